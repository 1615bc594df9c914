/* Answers the debugger's packets from the process as it is now. It does no I/O with the debugger.
 */
#ifndef PTRAIL_SERVER_RELAY_PRESENT_H
#define PTRAIL_SERVER_RELAY_PRESENT_H

#include "base/text/writer.h"
#include "server/relay/debuggee.h"
#include "server/relay/spawn.h"

/* Set up the debuggee in a zeroed one. */
struct ptrail_present {
    struct ptrail_debuggee debuggee;
    struct ptrail_spawn spawn;
    bool has_resumed;
    _Atomic bool keeps_values; /* when it is killed */
    uint64_t selected_tid, passed_signals;
    PTRAIL_ARRAY(uint64_t) auxiliary_vector;
};

void ptrail_present_deinit(struct ptrail_present *present);

/* An empty reply says that the packet is unknown. A packet that resumes the process leaves it
 * running, and gets its reply from ptrail_present_report() once it runs no more. */
void ptrail_present_answer(struct ptrail_present *present, struct ptrail_gdb_packet packet,
                           struct ptrail_writer *reply);
void ptrail_present_report(struct ptrail_present *present, struct ptrail_writer *reply);

#endif
