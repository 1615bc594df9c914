/* A thread's registers, as the debugger reads and writes them. */
#ifndef PTRAIL_VALGRIND_DEBUG_REGISTERS_H
#define PTRAIL_VALGRIND_DEBUG_REGISTERS_H

#include "server/relay/stub_protocol.h"
#include "valgrind/system.h"

#include <libvex_guest_amd64.h>

#define GUEST_REGISTER(tid, member) registers_get(tid, offsetof(VexGuestAMD64State, member))
#define SET_GUEST_REGISTER(tid, member, value)                                                     \
    registers_set(tid, offsetof(VexGuestAMD64State, member), value)

ULong registers_get(ThreadId tid, SizeT offset);
void registers_set(ThreadId tid, SizeT offset, ULong value);

void registers_read(ThreadId tid, struct ptrail_stub_registers *registers);
void registers_write(ThreadId tid, const struct ptrail_stub_registers *registers);

/* Nothing that the thread runs between these two is recorded. Calls nest, and ending one ends those
 * inside it. The second gives false if the first never gave `id`. */
ULong registers_begin_call(ThreadId tid);
bool registers_end_call(ThreadId tid, ULong id);
void registers_forget_calls(ThreadId tid);

#endif
