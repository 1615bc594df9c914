/* A thread's registers, as the debugger reads and writes them. */
#ifndef PTRAIL_VALGRIND_DEBUG_REGISTERS_H
#define PTRAIL_VALGRIND_DEBUG_REGISTERS_H

#include "server/relay/stub_protocol.h"
#include "valgrind/system.h"

#include <libvex_guest_amd64.h>

#define GUEST_REGISTER(id, member) registers_get(id, offsetof(VexGuestAMD64State, member))
#define SET_GUEST_REGISTER(id, member, value)                                                      \
    registers_set(id, offsetof(VexGuestAMD64State, member), value)

ULong registers_get(ThreadId id, SizeT offset);
void registers_set(ThreadId id, SizeT offset, ULong value);

void registers_read(ThreadId id, struct ptrail_stub_registers *registers);
void registers_write(ThreadId id, const struct ptrail_stub_registers *registers);

/* Nothing that the thread runs between these two is recorded. Calls nest, and ending one ends those
 * inside it. The second gives false if the first never gave `serial`. */
ULong registers_begin_call(ThreadId id);
bool registers_end_call(ThreadId id, ULong serial);
void registers_forget_calls(ThreadId id);

#endif
