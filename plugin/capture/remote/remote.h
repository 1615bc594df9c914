/* The recorder for a process on another machine, whose lldb-server does the tracing and answers
 * the jLLDBTrace packets. */
#ifndef PTRAIL_CAPTURE_REMOTE_REMOTE_H
#define PTRAIL_CAPTURE_REMOTE_REMOTE_H

#include "capture/recorder.h"
#include "capture/remote/link.h"

/* Takes over the link, even on failure. Fails with the server's reason if that cannot trace. */
struct ptrail_error *ptrail_remote_create(struct ptrail_remote_link link,
                                          struct ptrail_recorder **recorder);

#endif
