/* The process whose code is scanned is the test itself. */
#include "capture/code/code_scan.h"
#include "support/check.h"
#include "support/sample_elf.h"
#include "support/scratch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = PTRAIL_CODE_PAGE_SIZE, MISSING = -1 };

static struct ptrail_code_scan scan;
static struct ptrail_live_code code;
static uint8_t *page;

static bool read_memory(void *context, uint64_t address, size_t size, void *out) {
    (void)context;
    int memory = open("/proc/self/mem", O_RDONLY);
    bool is_read = pread(memory, out, size, (off_t)address) == (ssize_t)size;
    close(memory);
    return is_read;
}

static void look(uint64_t tsc) {
    struct ptrail_inferior self = {(uint64_t)getpid(), true, true, .read_memory = read_memory};
    assert_ok(ptrail_code_scan_update(&scan, &self, tsc, &code));
}

static void unmap(void) {
    page = mmap(page, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (page ? MAP_FIXED : 0), -1, 0);
}

/* A `file` of -1 gives anonymous memory. */
static void map_code(int file, off_t offset) {
    int flags = MAP_PRIVATE | MAP_FIXED | (file < 0 ? MAP_ANONYMOUS : 0);
    /* NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): as a JIT compiler would */
    void *mapped = mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, file, offset);
    assert_ptr_equal(mapped, page);
}

/* Its code is the one byte `id`. */
static const char *map_library(uint8_t id) {
    const char *path = sample_elf_write(scratch_path(scratch_format("%d.so", id)), id, &id, 1);
    int file = open(path, O_RDONLY);
    map_code(file, SAMPLE_CODE_OFFSET);
    close(file);
    return path;
}

struct finding {
    int byte;
    bool is_elf, may_have_changed;
    const struct ptrail_data *data;
};

static struct finding find(uint64_t address, uint64_t tsc) {
    struct ptrail_builder builder;
    struct ptrail_recording *recording;
    size_t process;
    assert_ok(ptrail_builder_init(&builder));
    assert_ok(ptrail_builder_add_process(&builder, 1, NULL, &process));
    assert_ok(ptrail_live_code_build(&code, process, &builder));
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_builder_deinit(&builder);

    const struct ptrail_process *owner = recording->processes.items;
    size_t epoch = PTRAIL_COUNT_UP_TO(owner->epochs.items, owner->epochs.count, from_tsc, tsc) - 1;
    const struct ptrail_mapping *mapping =
        ptrail_space_find(owner->epochs.items[epoch].space, address);
    struct finding finding = {MISSING};
    if (mapping && mapping->module->data) {
        uint8_t byte;
        assert_ok(ptrail_data_read(mapping->module->data,
                                   mapping->offset + address - mapping->start, 1, &byte));
        finding = (struct finding){byte, mapping->module->is_elf, mapping->module->may_have_changed,
                                   mapping->module->data};
    }
    ptrail_recording_release(recording);
    return finding;
}

static int byte_at(uint64_t tsc) {
    return find((uintptr_t)page, tsc).byte;
}

static int reset(void **state) {
    (void)state;
    ptrail_code_scan_deinit(&scan);
    ptrail_live_code_deinit(&code);
    unmap();
    return 0;
}

static void files_and_the_vdso_keep_their_data_from_stop_to_stop(void **state) {
    (void)state;
    const uint64_t addresses[] = {(uintptr_t)look, getauxval(AT_SYSINFO_EHDR)};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(addresses); i++) {
        look(10 + 2 * i);
        struct finding first = find(addresses[i], 1);
        look(11 + 2 * i);
        assert_true(first.is_elf);
        assert_false(first.may_have_changed);
        assert_ptr_equal(find(addresses[i], 20).data, first.data);
    }
}

static void a_library_in_the_place_of_an_unloaded_one_begins_an_epoch(void **state) {
    (void)state;
    map_library(1);
    look(10);
    unmap();
    look(20);
    map_library(2);
    look(30);
    assert_int_equal(byte_at(19), 1);
    assert_int_equal(byte_at(21), 2);
}

static void code_that_was_swapped_unseen_is_missing_meanwhile(void **state) {
    (void)state;
    map_library(1);
    look(10);
    map_library(2);
    look(20);
    *page = 3;
    look(30);
    assert_int_equal(byte_at(9), 1);
    assert_int_equal(byte_at(15), MISSING);
    assert_int_equal(byte_at(25), MISSING);
    assert_int_equal(byte_at(31), 3);
}

static void generated_code_may_grow_between_stops(void **state) {
    (void)state;
    map_code(-1, 0);
    page[0] = 1;
    look(10);
    page[1] = 2;
    look(20);
    assert_int_equal(byte_at(0), 1);
    assert_int_equal(find((uintptr_t)page + 1, 15).byte, 2);
    assert_true(find((uintptr_t)page, 15).may_have_changed);
}

static void patched_and_deleted_libraries_are_copied(void **state) {
    (void)state;
    map_library(1);
    *page = 7;
    look(10);
    assert_int_equal(byte_at(0), 7);
    reset(NULL);
    unlink(map_library(4));
    assert_int_equal(*page, 4); /* only a page that was touched can have run */
    look(10);
    assert_int_equal(byte_at(0), 4);
    assert_int_equal(find((uintptr_t)page, 0).is_elf, geteuid() == 0);
}

static void only_the_oldest_of_very_many_versions_are_given_up(void **state) {
    (void)state;
    enum { VERSIONS = PTRAIL_MAX_LIVE_EPOCHS + 616 };
    assert_ok(ptrail_live_code_add_page(&code, (uintptr_t)page, (uint8_t[PAGE]){0}, 0));
    for (uint64_t version = 1; version < VERSIONS; version++)
        assert_ok(ptrail_live_code_add_change(&code, (uintptr_t)page, &(uint8_t){(uint8_t)version},
                                              1, 10 * version));
    assert_int_equal(byte_at(15), MISSING);
    assert_int_equal(byte_at(10 * 1000 + 5), 1000 % 256);
    assert_int_equal(byte_at(10 * VERSIONS), (VERSIONS - 1) % 256);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(files_and_the_vdso_keep_their_data_from_stop_to_stop, reset),
        cmocka_unit_test_teardown(a_library_in_the_place_of_an_unloaded_one_begins_an_epoch, reset),
        cmocka_unit_test_teardown(code_that_was_swapped_unseen_is_missing_meanwhile, reset),
        cmocka_unit_test_teardown(generated_code_may_grow_between_stops, reset),
        cmocka_unit_test_teardown(patched_and_deleted_libraries_are_copied, reset),
        cmocka_unit_test_teardown(only_the_oldest_of_very_many_versions_are_given_up, reset),
    };
    return cmocka_run_group_tests(tests, reset, NULL);
}
