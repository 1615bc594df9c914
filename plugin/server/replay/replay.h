/* One process of a trace, as a debugger's process that runs in both directions.
 *
 * A replay stands at one moment and answers gdb-remote requests for it. It does no I/O: a server
 * (server.h) or the relay to the emulator hands it each request. Any thread may call it.
 *
 * The trace is shared with commands, so the replay uses it only under the client's lock. Requests
 * to a stopped process never wait for that lock, since a command that holds it may have sent them.
 */
#ifndef PTRAIL_SERVER_REPLAY_REPLAY_H
#define PTRAIL_SERVER_REPLAY_REPLAY_H

#include "base/text/writer.h"
#include "server/protocol/packet.h"
#include "server/replay/client.h"
#include "stack/history.h"

/* At its end, a replay that `is_live` leaves requests to the real process. */
struct ptrail_error *ptrail_replay_create(bool is_live, struct ptrail_replay **replay);

/* Gives false, and writes nothing, for a request that is not the replay's to answer. A request to
 * resume is answered with the stop. It is cut short if `client_descriptor` has bytes to read. */
bool ptrail_replay_handle(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                          int client_descriptor, struct ptrail_writer *reply);

/* The protocol reserves two thread ids, for which others stand in. */
static inline uint64_t ptrail_replay_thread_id(uint64_t tid) {
    return tid == PTRAIL_ANY_ID ? UINT32_MAX : tid == PTRAIL_ALL_IDS ? UINT64_MAX - 1 : tid;
}

/* For commands, which hold the lock. */

/* Retains `history` and stands at its end, unless it shows that one already. It decodes nothing. */
struct ptrail_error *ptrail_replay_show(struct ptrail_replay *replay,
                                        struct ptrail_history *history, size_t process_index);

/* Stop reasons. The replay knows them by their addresses. */
extern const char PTRAIL_AT_START[], PTRAIL_AT_END[], PTRAIL_AT_GAP[], PTRAIL_CROSSED_GAP[];

enum ptrail_move_kind {
    PTRAIL_MOVE_CONTINUE, /* to a breakpoint, a gap or an edge */
    PTRAIL_MOVE_STEP,     /* to the destination, or a breakpoint on the way */
    PTRAIL_MOVE_JUMP,     /* to the destination */
};

struct ptrail_move {
    enum ptrail_move_kind kind;
    bool forwards;
    uint64_t thread; /* the protocol's id */
    struct ptrail_position destination;
    const char *reason; /* a constant, to show at the destination */
};

/* Null before the first ptrail_replay_show(). It lives until the next. */
const struct ptrail_process *ptrail_replay_process(const struct ptrail_replay *replay);

/* Makes the next resume carry out `move`, whatever it asks for. Null takes the move back. */
void ptrail_replay_plan(struct ptrail_replay *replay, const struct ptrail_move *move);

#endif
