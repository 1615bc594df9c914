#include "support/fuzz/fuzz.h"

#include "recording/switches.h"
#include "support/check.h"

#include <stdlib.h>

static const struct ptrail_clock CLOCK = {true, 1076264588, 31, UINT64_C(18433473881008870804)};

void fuzz_prepare(void) {
    static const struct ptrail_switch switches[] = {{40450075477000000, 1, 2, PTRAIL_SWITCH_IN},
                                                    {40450075477000000, 1, 2, PTRAIL_SWITCH_OUT},
                                                    {40450075477000000, 0, 0, PTRAIL_SWITCH_LOST},
                                                    {40450075477704372, 3, 3, PTRAIL_SWITCH_IN}};
    struct ptrail_data *records;
    uint8_t bytes[512];
    assert_ok(ptrail_switches_encode(switches, PTRAIL_COUNT_OF(switches), &CLOCK, &records));
    assert_ok(ptrail_data_read(records, 0, records->size, bytes));
    fuzz_add_seed(bytes, records->size);
    ptrail_data_release(records);
}

/* What parses is written, and must parse to the same again. */
static void check_round_trip(const struct ptrail_cpu *cpu) {
    struct ptrail_data *records;
    struct ptrail_cpu again = {0};
    assert_ok(ptrail_switches_encode(cpu->switches.items, cpu->switches.count, &CLOCK, &records));
    assert_ok(ptrail_switches_parse(records, &CLOCK, &again));
    if (again.switches.count != cpu->switches.count)
        abort();
    for (size_t i = 0; i < again.switches.count; i++) {
        const struct ptrail_switch *a = &cpu->switches.items[i], *b = &again.switches.items[i];
        if (a->tsc != b->tsc || a->pid != b->pid || a->tid != b->tid || a->kind != b->kind)
            abort();
    }
    free(again.switches.items);
    ptrail_data_release(records);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct ptrail_data *records;
    struct ptrail_cpu cpu = {0};
    assert_ok(ptrail_data_copy(bytes, size, &records));
    ptrail_error_destroy(ptrail_switches_parse(records, &CLOCK, &cpu));
    check_round_trip(&cpu);
    free(cpu.switches.items);
    ptrail_data_release(records);
    return 0;
}
