/* The requests that the jLLDBTrace packets make of a server. A null `tid` means the process. */
#ifndef PTRAIL_CAPTURE_REMOTE_REQUESTS_H
#define PTRAIL_CAPTURE_REMOTE_REQUESTS_H

#include "capture/recorder.h"
#include "capture/remote/link.h"

struct ptrail_error *ptrail_remote_check_support(const struct ptrail_remote_link *link);
struct ptrail_error *ptrail_remote_start(const struct ptrail_remote_link *link, const uint64_t *tid,
                                         const struct ptrail_capture_options *options);
struct ptrail_error *ptrail_remote_stop(const struct ptrail_remote_link *link, const uint64_t *tid);

/* A thread's whole ring, oldest byte first. One that is not full yet begins with zeros. */
struct ptrail_error *ptrail_remote_fetch_packets(const struct ptrail_remote_link *link,
                                                 uint64_t tid, struct ptrail_data **packets);
/* Raises `*tsc` to the newest in any ring. No request reads the server's clock itself. */
struct ptrail_error *ptrail_remote_raise_tsc(const struct ptrail_remote_link *link, uint64_t *tsc);
/* Does what recorder.h asks of `collect`. */
struct ptrail_error *ptrail_remote_fetch_recording(const struct ptrail_remote_link *link,
                                                   struct ptrail_recording *recording);

#endif
