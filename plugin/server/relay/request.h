/* One packet on its way through present.c, and the answers that inspect.c gives. */
#ifndef PTRAIL_SERVER_RELAY_REQUEST_H
#define PTRAIL_SERVER_RELAY_REQUEST_H

#include "base/text/writer.h"
#include "server/protocol/packet.h"
#include "server/relay/debuggee.h"

struct ptrail_relay_request {
    struct ptrail_present *present;
    struct ptrail_debuggee *debuggee;
    struct ptrail_gdb_packet packet; /* what follows its name */
    struct ptrail_writer *reply;
};

static inline bool ptrail_relay_agree(struct ptrail_relay_request *request) {
    ptrail_write_text(request->reply, "OK");
    return true;
}

/* Each gives false, and writes nothing, if the request is malformed or fails. */
bool ptrail_relay_read_memory(struct ptrail_relay_request *request);
bool ptrail_relay_write_memory(struct ptrail_relay_request *request);
bool ptrail_relay_describe_region(struct ptrail_relay_request *request);
bool ptrail_relay_allocate(struct ptrail_relay_request *request);
bool ptrail_relay_read_register(struct ptrail_relay_request *request);
bool ptrail_relay_write_register(struct ptrail_relay_request *request);
bool ptrail_relay_begin_call(struct ptrail_relay_request *request);
bool ptrail_relay_end_call(struct ptrail_relay_request *request);

#endif
