/* What the targets for the loaders share. */
#ifndef PTRAIL_TEST_SUPPORT_FUZZ_LOADING_H
#define PTRAIL_TEST_SUPPORT_FUZZ_LOADING_H

#include "support/fuzz/fuzz.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <stdlib.h>

static inline void add_file_as_seed(const char *path) {
    size_t size;
    const char *bytes = read_file(path, &size);
    fuzz_add_seed(bytes, size);
}

/* A file either fails to load, or gives a sound recording all of whose bytes can be read. */
static inline void try_loading(const char *path, const char *search_path) {
    struct ptrail_recording *recording = NULL;
    ptrail_error_destroy(
        ptrail_recording_load(path, &(struct ptrail_load_options){&search_path, 1}, &recording));
    if (!recording)
        return;
    check_recording(recording);
    free(describe_recording(recording));
    ptrail_recording_release(recording);
}

#endif
