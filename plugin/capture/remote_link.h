/* The jLLDBTrace packets, as the debugger sends them to a server for us. */
#ifndef PTRAIL_CAPTURE_REMOTE_LINK_H
#define PTRAIL_CAPTURE_REMOTE_LINK_H

#include "ptrail.h"

#define PTRAIL_REMOTE_TRACE_TYPE "intel-pt"

enum ptrail_remote_packet {
    PTRAIL_REMOTE_SUPPORTED, /* the reply is the name of the kind of trace */
    PTRAIL_REMOTE_START,
    PTRAIL_REMOTE_STOP,
    PTRAIL_REMOTE_GET_STATE,
    PTRAIL_REMOTE_GET_BINARY_DATA,
};

struct ptrail_remote_request {
    enum ptrail_remote_packet packet;
    const char *text; /* to start, the JSON; to get binary data, its kind */
    /* What to stop, or to get data of. With both null, it is the process. */
    const uint64_t *tid, *cpu;
};

struct ptrail_remote_reply {
    char *bytes; /* from malloc(), and followed by a NUL */
    size_t size;
};

struct ptrail_remote_link {
    /* `reply` is null for the packets that are answered with a mere OK. */
    struct ptrail_error *(*send)(void *context, const struct ptrail_remote_request *request,
                                 struct ptrail_remote_reply *reply);
    void (*release)(void *context);
    void *context;
};

#endif
