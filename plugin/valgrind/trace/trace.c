/* The part of the tool that records control flow. */
#include "valgrind/internals.h"
#include "valgrind/part.h"
#include "valgrind/process/launch.h"
#include "valgrind/process/slots.h"
#include "valgrind/trace/branches.h"
#include "valgrind/trace/code.h"
#include "valgrind/trace/fidelity.h"
#include "valgrind/trace/filter.h"
#include "valgrind/trace/flow.h"

#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

static void start(void) {
    code_start(launch_follows_exec());
    flow_start();
    filter_refresh();
}

static IRSB *prepare(VgCallbackClosure *closure, IRSB *block) {
    (void)closure;
    return fidelity_prepare(block);
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block) {
    Addr end = closure->readdr;
    for (Int i = 0; i < block->stmts_used; i++)
        if (block->stmts[i]->tag == Ist_IMark)
            end = block->stmts[i]->Ist.IMark.addr + block->stmts[i]->Ist.IMark.len;
    /* Where VEX finds no instruction, the decoder must still find the page. */
    code_note(closure->readdr, end - closure->readdr + (end == closure->readdr));
    return branches_instrument(block);
}

static void thread_created(ThreadId thread, int tid) {
    flow_add_thread(thread, slots_add_thread(tid));
    if ((uint32_t)tid == this_process->pid)
        slots_name_thread(flow_slot(thread));
    else
        flow_keep_order();
}

/* The run's first block has been chosen already, so the run is made to end before it. */
static void translate_anew(ThreadId thread) {
    flow_disable();
    internals_discard_translations(0, UINT64_C(1) << 47);
    VG_(set_shadow_regs_area)(thread, 0, offsetof(VexGuestAMD64State, host_EvC_COUNTER),
                              sizeof(UInt), (const UChar *)&(UInt){0});
}

static void turn_begins(ThreadId thread) {
    if (filter_refresh())
        translate_anew(thread);
    flow_slot(thread)->ending.signal = 0;
    flow_begin_run(thread);
}

static void before_syscall(ThreadId thread, UInt number, UWord *arguments) {
    if (number != __NR_exit)
        return;
    flow_slot(thread)->has_called_exit = true;
    flow_slot(thread)->ending.exit_status = (int)(arguments[0] & 0xff);
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, SysRes result) {
    fidelity_after_syscall(thread, number, arguments, result);
    if (sr_isError(result))
        return;
    if (number == __NR_wait4 && sr_Res(result) && arguments[1])
        slots_note_wait((uint32_t)sr_Res(result), *(const int *)arguments[1]);
    if (number == __NR_mmap && !(arguments[3] & VKI_MAP_ANONYMOUS))
        code_note_mapping(sr_Res(result), arguments[1], (int)arguments[4]);
    if (number == __NR_prctl && arguments[0] == VKI_PR_SET_NAME)
        slots_name_thread(flow_slot(thread));
}

static bool note_signal(ThreadId thread, vki_siginfo_t *info) {
    struct ptrail_channel_ending *ending = &flow_slot(thread)->ending;
    int signal = info->si_signo;
    bool is_access = signal == VKI_SIGSEGV || signal == VKI_SIGBUS;
    flow_disable();
    ending->signal = signal;
    ending->is_fault =
        info->si_code > 0 && (is_access || signal == VKI_SIGILL || signal == VKI_SIGFPE);
    ending->has_fault_address =
        ending->is_fault && is_access && info->si_code != INTERNALS_PROTECTION_FAULT;
    ending->fault_address = (Addr)info->_sifields._sigfault._addr;
    /* If the process dies of this, the notice of its crash names the address. */
    this_process->ending.has_fault_address = ending->has_fault_address;
    this_process->ending.fault_address = ending->fault_address;
    return true;
}

static void before_fork(ThreadId thread) {
    (void)thread;
    flow_keep_order();
}

static void forked(ThreadId thread, bool is_child) {
    if (!is_child)
        return;
    slots_add_process();
    code_inherit();
    flow_forget_threads();
    thread_created(thread, (int)this_process->pid);
}

static void thread_exits(ThreadId thread) {
    struct ptrail_channel_thread *slot = flow_slot(thread);
    flow_remove_thread(thread);
    slots_end_thread(slot);
}

static void before_exec(bool stays_in_emulator) {
    (void)stays_in_emulator;
    ThreadId thread = VG_(get_running_tid)();
    /* The new program runs in the first thread, whichever has called exec. */
    if (flow_slot(thread)->tid != this_process->pid)
        thread_exits(thread);
}

const struct part trace_part = {
    .prepare = prepare,
    .instrument = instrument,
    .start = start,
    .thread_created = thread_created,
    .turn_begins = turn_begins,
    .after_syscall = after_syscall,
    .forked = forked,
    .turn_ends = flow_end_run,
    .before_syscall = before_syscall,
    .signal = note_signal,
    .before_fork = before_fork,
    .before_exec = before_exec,
    .thread_exits = thread_exits,
    .exits = slots_end_process,
};
