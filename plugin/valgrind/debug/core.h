/* What the debug stub needs of Valgrind beyond the tool interface. */
#ifndef PTRAIL_VALGRIND_DEBUG_CORE_H
#define PTRAIL_VALGRIND_DEBUG_CORE_H

#include "valgrind/internals.h"

/* Valgrind keeps the last signal for itself, and no system call of the program's blocks it. */
enum { CORE_SIGNAL = 64, CORE_THREAD_YIELDS = 4 };

void VG_(acquire_BigLock)(ThreadId tid, const HChar *who);
void VG_(release_BigLock)(ThreadId tid, Int state, const HChar *who);
void VG_(acquire_BigLock_LL)(const HChar *who);
void VG_(release_BigLock_LL)(const HChar *who);
Bool VG_(is_exiting)(ThreadId tid);
SysRes VG_(am_mmap_anon_float_client)(SizeT size, Int permissions);
Bool VG_(am_addr_is_in_extensible_client_stack)(Addr address);
Bool VG_(extend_stack)(ThreadId tid, Addr address);
Int VG_(sigaction)(Int signal, const vki_sigaction_toK_t *action, vki_sigaction_fromK_t *old);
SysRes VG_(do_sys_sigaction)(Int signal, const vki_sigaction_toK_t *action,
                             vki_sigaction_fromK_t *old);
SysRes VG_(do_sys_sigprocmask)(ThreadId tid, Int how, vki_sigset_t *set, vki_sigset_t *old);
void VG_(fixup_guest_state_after_syscall_interrupted)(ThreadId tid, Addr ip, SysRes result,
                                                      Bool restart, struct vki_ucontext *context);
Bool VG_(gdbserver_report_signal)(vki_siginfo_t *info, ThreadId tid);
Long do_syscall_clone_amd64_linux(Word (*run)(void *), void *stack, Long flags, void *argument,
                                  Int *child_tid, Int *parent_tid, void *tls);

#endif
