/* The socket to the relay. Only the holder of Valgrind's lock may use it. */
#ifndef PTRAIL_VALGRIND_DEBUG_LINK_H
#define PTRAIL_VALGRIND_DEBUG_LINK_H

#include "server/relay/stub_protocol.h"
#include "valgrind/system.h"

/* The last request, and then the next message to send. */
extern struct ptrail_stub_message link_message;

/* Takes over an inherited descriptor. */
void link_open(Int socket);
void link_close(void);
/* -1 if there is no debugger. */
Int link_socket(void);

/* Sends the message with `size` bytes after its header. */
void link_send(enum ptrail_stub_message_kind kind, SizeT size);
/* Gives the number of bytes after the header. If the debugger is gone, it kills the program. */
SizeT link_receive(void);
bool link_has_message(void);

/* Starts a thread that is not the program's. Whenever the relay sends something, that thread takes
 * the lock and calls `attend`, so the program can be stopped while all its threads wait in the
 * kernel. It ends once the link is closed. */
void link_listen(void (*attend)(void));

#endif
