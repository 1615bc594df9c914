/* Serves a replay that has no real process behind it, from a thread of its own. */
#ifndef PTRAIL_SERVER_REPLAY_SERVER_H
#define PTRAIL_SERVER_REPLAY_SERVER_H

#include "server/replay/client.h"

struct ptrail_replay_server;

/* Retains `replay`, which shows a trace already. The debugger connects to `*descriptor`, which
 * belongs to the server. */
struct ptrail_error *ptrail_replay_server_create(struct ptrail_replay *replay,
                                                 struct ptrail_replay_server **server,
                                                 int *descriptor);
/* Accepts null. The debugger must be done with the descriptor. */
void ptrail_replay_server_destroy(struct ptrail_replay_server *server);

#endif
