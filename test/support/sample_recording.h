/* Loading recordings in tests, comparing them, and a rich one to start from. */
#ifndef PTRAIL_TEST_SAMPLE_RECORDING_H
#define PTRAIL_TEST_SAMPLE_RECORDING_H

#include "recording/load.h"
#include "support/sample_perf.h"

/* `search_path` may be null. */
struct ptrail_recording *load_recording(const char *path, const char *search_path);
/* How many of its warnings contain `text`. */
size_t count_warnings(const struct ptrail_recording *recording, const char *text);

/* Everything that decoding depends on, as text that the caller frees. Paths here do not count. */
char *describe_recording(const struct ptrail_recording *recording);
void assert_same_recording(const struct ptrail_recording *a, const struct ptrail_recording *b);
/* Aborts unless the recording keeps the promises of recording.h. */
void check_recording(const struct ptrail_recording *recording);

/* The addresses of a thread's instructions in hex, and its errors, as "1000 1001 (overflow)". */
const char *list_instructions(struct ptrail_recording *recording, uint64_t tid);

/* Records in the style that `perf` is set to: two processes, with an exec, a library that is
 * replaced, missing code and lost data. The files that it maps go in the scratch folder "lib". */
const char *sample_recording_write(struct sample_perf perf, const char *path);

/* As a live recorder makes them: a process and its child, threads that ended in all ways, and small
 * pieces of generated code that replace one another. Its traces cannot be decoded. */
struct ptrail_recording *sample_live_recording(uint64_t seed, uint64_t change_count);

#endif
