#include "support/fuzz/loading.h"

static const char *input, *libraries;

void fuzz_prepare(void) {
    static const struct sample_perf styles[] = {
        {0},
        {.lacks_times = true, .is_pipe = true},
        {.is_snapshots = true},
        {.traces_kernel = true, .filters = "filter 0x1000/0x2@/a,b,stop 0x10/0x1"},
        {.is_per_cpu = true, .packing = SAMPLE_COMPRESSED},
        {.is_per_cpu = true, .is_pipe = true, .packing = SAMPLE_COMPRESSED_PADDED},
        {.is_per_cpu = true, .is_system_wide = true, .traces_kernel = true},
        {.is_per_cpu = true, .traces_kernel = true, .skips_user = true},
    };
    input = scratch_path("perf.data");
    libraries = scratch_path("lib");
    for (size_t i = 0; i < PTRAIL_COUNT_OF(styles); i++)
        add_file_as_seed(sample_recording_write(styles[i], input));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    try_loading(write_file(input, bytes, size), libraries);
    return 0;
}
