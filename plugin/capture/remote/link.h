/* The debugger's connection to a remote server. */
#ifndef PTRAIL_CAPTURE_REMOTE_LINK_H
#define PTRAIL_CAPTURE_REMOTE_LINK_H

#include "capture/stop_hooks.h"
#include "ptrail.h"

#define PTRAIL_REMOTE_TRACE_TYPE "intel-pt"

struct ptrail_remote_reply {
    char *bytes; /* from malloc(), and followed by a NUL */
    size_t size;
};

struct ptrail_remote_link {
    /* Sends a packet, escaped already, whose reply is text. That may tell of an error. */
    struct ptrail_error *(*send)(void *context, const char *packet,
                                 struct ptrail_remote_reply *reply);
    /* Sends jLLDBTraceGetBinaryData about a thread, a CPU or, with both null, the process. */
    struct ptrail_error *(*get_binary_data)(void *context, const char *kind, const uint64_t *tid,
                                            const uint64_t *cpu, struct ptrail_remote_reply *reply);
    void (*release)(void *context);
    void *context;
    struct ptrail_stop_hooks hooks; /* released apart */
};

#endif
