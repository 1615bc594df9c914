#include "support/fuzz/loading.h"

#include "recording/bundle/save.h"
#include "support/check.h"

static const char *folder, *input;

void fuzz_prepare(void) {
    folder = scratch_path("bundle");
    input = scratch_path("bundle/code/1.history");
    struct ptrail_recording *recording = sample_live_recording(1, 24);
    assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
    ptrail_recording_release(recording);
    add_file_as_seed(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    write_file(input, bytes, size);
    try_loading(folder, folder);
    return 0;
}
