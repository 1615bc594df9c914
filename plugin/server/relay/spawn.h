/* Starting the emulator, as the debugger's packets describe a launch. */
#ifndef PTRAIL_SERVER_RELAY_SPAWN_H
#define PTRAIL_SERVER_RELAY_SPAWN_H

#include "base/arena.h"
#include "base/array.h"
#include "server/protocol/packet.h"
#include "server/relay/relay.h"

#include <sys/types.h>

/* A zeroed one is empty. */
struct ptrail_spawn {
    struct ptrail_arena arena;
    PTRAIL_ARRAY(const char *) arguments, environment;
    const char *folder, *streams[3]; /* null if none was named */
};

void ptrail_spawn_deinit(struct ptrail_spawn *spawn);

/* Takes note of a packet that sets the environment, the folder or a stream. Any other leaves
 * `is_known` false. */
struct ptrail_error *ptrail_spawn_configure(struct ptrail_spawn *spawn,
                                            struct ptrail_gdb_packet packet, bool *is_known);
/* `arguments` is what follows `vRun;`. `socket` is the end of the stub's sockets that is ours. */
struct ptrail_error *ptrail_spawn_run(struct ptrail_spawn *spawn,
                                      struct ptrail_gdb_packet arguments,
                                      const struct ptrail_relay_options *options, pid_t *pid,
                                      int *socket);

#endif
