/* Fetching what a remote server has recorded. */
#ifndef PTRAIL_CAPTURE_REMOTE_STATE_H
#define PTRAIL_CAPTURE_REMOTE_STATE_H

#include "capture/remote_link.h"
#include "recording/recording.h"

/* A thread's whole ring, oldest byte first. One that is not full yet begins with zeros. */
struct ptrail_error *ptrail_remote_fetch_packets(const struct ptrail_remote_link *link,
                                                 uint64_t tid, struct ptrail_data **packets);

/* Does what recorder.h asks of `collect`. */
struct ptrail_error *ptrail_remote_fetch_recording(const struct ptrail_remote_link *link,
                                                   struct ptrail_recording *recording);

#endif
