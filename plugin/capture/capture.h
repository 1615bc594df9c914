/* Live tracing of one process, with whichever recorder.
 *
 * A thread is traced either on its own or as part of the process, and each kind of stop ends only
 * its own kind. The process stands still during every call but destroy. */
#ifndef PTRAIL_CAPTURE_CAPTURE_H
#define PTRAIL_CAPTURE_CAPTURE_H

#include "capture/inferior.h"
#include "capture/recorder.h"

#define PTRAIL_DEFAULT_TOTAL_SIZE_LIMIT (UINT64_C(500) << 20)

struct ptrail_capture;

/* Takes over the recorder, even on failure. */
struct ptrail_error *ptrail_capture_create(struct ptrail_recorder *recorder,
                                           struct ptrail_capture **capture);
void ptrail_capture_destroy(struct ptrail_capture *capture);
struct ptrail_recorder *ptrail_capture_recorder(const struct ptrail_capture *capture);
bool ptrail_capture_is_tracing(const struct ptrail_capture *capture);

/* Whether a size that the user gave will do for a buffer. */
struct ptrail_error *ptrail_capture_check_size(uint64_t size);

/* Both put their choice in place of a size or limit of 0, and start nothing if they fail. With
 * `and_later_ones`, threads that a local process creates from now on are traced too. */
struct ptrail_error *ptrail_capture_start_threads(struct ptrail_capture *capture,
                                                  const struct ptrail_inferior *inferior,
                                                  const uint64_t *tids, size_t count,
                                                  bool and_later_ones,
                                                  struct ptrail_capture_options *options);
struct ptrail_error *ptrail_capture_start_process(struct ptrail_capture *capture,
                                                  const struct ptrail_inferior *inferior,
                                                  struct ptrail_capture_options *options);

struct ptrail_error *ptrail_capture_stop_thread(struct ptrail_capture *capture, uint64_t tid);
struct ptrail_error *ptrail_capture_stop_all_threads(struct ptrail_capture *capture);
struct ptrail_error *ptrail_capture_stop_process(struct ptrail_capture *capture);

/* Takes note of threads and code that have come or gone; due at each stop before any other call.
 * Unless the recorder sees these itself, the sooner after the event, the less is lost. */
struct ptrail_error *ptrail_capture_follow(struct ptrail_capture *capture,
                                           const struct ptrail_inferior *inferior);
/* Why a thread that appeared could not be traced, or null. If nobody takes this, the next snapshot
 * has it as a warning. */
struct ptrail_error *ptrail_capture_take_refusal(struct ptrail_capture *capture);
/* All that the buffers hold now. It also works once the process has died. */
struct ptrail_error *ptrail_capture_snapshot(struct ptrail_capture *capture,
                                             const struct ptrail_inferior *inferior,
                                             struct ptrail_recording **recording);

#endif
