#include "capture/code/code_scan.h"
#include "support/check.h"
#include "support/emulate.h"
#include "support/failing_allocator.h"

#include <string.h>

static struct ptrail_error *record_briefly(void *context) {
    (void)context;
    struct ptrail_recording *recording;
    PTRAIL_TRY(emulate((const char *[]){"/bin/true", NULL},
                       (struct emulation){.instruction_limit = 100}, &recording, NULL));
    assert_true(recording->threads.items[0].buffer.data->size > 16);
    ptrail_recording_release(recording);
    return NULL;
}

/* Every page seems to change between two looks. */
static bool read_changing_memory(void *context, uint64_t address, size_t size, void *out) {
    (void)address;
    memset(out, ++*(int *)context, size);
    return true;
}

static struct ptrail_error *scan_twice(void *context) {
    (void)context;
    int reads = 0;
    struct ptrail_inferior_code regions[] = {{0x1000, 0x3000},
                                             {0x400000, 0x500000, 0, "/bin/true"}};
    struct ptrail_inferior inferior = {.is_alive = true,
                                       .code = regions,
                                       .code_count = PTRAIL_COUNT_OF(regions),
                                       .read_memory = read_changing_memory,
                                       .context = &reads};
    struct ptrail_code_scan scan = {0};
    struct ptrail_live_code code = {0};
    struct ptrail_error *error = ptrail_code_scan_update(&scan, &inferior, 1, &code);
    regions[1].path = "/bin/false";
    if (!error)
        error = ptrail_code_scan_update(&scan, &inferior, 2, &code);
    if (!error)
        assert_int_equal(reads, 4);
    ptrail_code_scan_deinit(&scan);
    ptrail_live_code_deinit(&code);
    return error;
}

static void recording_survives_each_failed_allocation(void **state) {
    (void)state;
    fail_each_allocation(record_briefly, NULL);
}

static void scanning_survives_each_failed_allocation(void **state) {
    (void)state;
    fail_each_allocation(scan_twice, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recording_survives_each_failed_allocation),
        cmocka_unit_test(scanning_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
