#include "support/fuzz/loading.h"

#include "recording/bundle/save.h"
#include "support/check.h"

static const char *input, *libraries;

void fuzz_prepare(void) {
    static const struct sample_perf styles[] = {
        {.clock = {.tsc_ctc_numerator = 100, .tsc_ctc_denominator = 1}},
        {.is_per_cpu = true, .filters = "filter 0x1/0x1@/a"},
        {.is_per_cpu = true, .traces_kernel = true, .skips_user = true},
    };
    input = scratch_path("bundle/trace.json");
    libraries = scratch_path("lib");
    for (size_t i = 0; i < PTRAIL_COUNT_OF(styles); i++) {
        struct ptrail_recording *recording =
            load_recording(sample_recording_write(styles[i], scratch_path("perf.data")), libraries);
        assert_ok(ptrail_recording_save(recording, scratch_path("bundle"), NULL, NULL));
        ptrail_recording_release(recording);
        add_file_as_seed(input);
    }
    struct ptrail_recording *live = sample_live_recording(1, 20);
    assert_ok(ptrail_recording_save(live, scratch_path("bundle"), NULL, NULL));
    ptrail_recording_release(live);
    add_file_as_seed(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    try_loading(write_file(input, bytes, size), libraries);
    return 0;
}
