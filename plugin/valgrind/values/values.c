#include "valgrind/values/values.h"

#include "valgrind/channel.h"
#include "valgrind/part.h"
#include "valgrind/values/instrument.h"
#include "valgrind/values/kernel.h"

#include <pub_tool_libcproc.h>
#include <pub_tool_threadstate.h>

static bool was_debugged;

static void open_log(bool takes_over) {
    value_log_open(takes_over);
    if (!value_header)
        return;
    was_debugged = parts_have_debugger();
    value_memory_open();
    value_kernel_reset();
}

static void start(void) {
    open_log(false);
    if (value_header)
        value_kernel_track();
}

/* Nobody will read the log once the debugger has let go of the process. */
static bool is_logging(void) {
    if (was_debugged && value_header && !parts_have_debugger())
        value_log_close();
    return value_header;
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block) {
    (void)closure;
    return is_logging() ? value_instrument(block) : block;
}

static void add_thread(ThreadId thread, int tid) {
    if (!is_logging())
        return;
    value_log_add_thread(thread, (ULong)tid);
    value_kernel_add_thread(thread);
}

static void end_thread(ThreadId thread) {
    if (is_logging())
        value_kernel_end_thread(thread);
}

static void follow_fork(ThreadId thread, bool is_child) {
    if (!is_child || !value_header)
        return;
    value_log_close();
    if (parts_have_debugger())
        open_log(true);
    add_thread(thread, VG_(getpid)());
}

static void begin_run(ThreadId thread) {
    /* The packets would leave out instructions that the log counts. */
    if (is_logging() && channel->filter_count)
        value_log_give_up(PTRAIL_PHASE_FILTERED);
    if (!is_logging())
        return;
    value_kernel_catch_up(thread);
    value_log_enter(thread, !parts_is_debuggers_call(thread));
}

static void end_run(ThreadId thread) {
    if (is_logging())
        value_log_leave(thread);
}

static bool note_signal(ThreadId thread, vki_siginfo_t *info) {
    (void)info;
    if (is_logging())
        value_log_cut(thread);
    return true;
}

static void note_psb(int tid, uint64_t position) {
    if (is_logging())
        value_log_note((struct ptrail_value_note){PTRAIL_NOTE_PSB, 0, (uint64_t)tid, position},
                       NULL);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): `struct part` has it so */
static void begin_call(ThreadId thread, UInt number, UWord *arguments) {
    if (is_logging())
        value_kernel_begin_call(thread, number, arguments);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void end_call(ThreadId thread, UInt number, UWord *arguments, SysRes result) {
    if (is_logging())
        value_kernel_end_call(thread, number, arguments, result);
}

static void note_write(ThreadId thread, Addr address, size_t size) {
    if (is_logging())
        value_kernel_preserve(thread, address, size);
}

static void publish(enum ptrail_value_phase phase, void (*describe_memory)(XArray *unsettled)) {
    if (!is_logging())
        return;
    value_kernel_catch_up(VG_INVALID_THREADID);
    XArray *unsettled = value_kernel_list_unsettled();
    describe_memory(unsettled);
    VG_(deleteXA)(unsettled);
    value_log_publish(phase);
}

static void end_process(int status, int signal) {
    (void)status, (void)signal;
    values_resume();
    publish(PTRAIL_PHASE_ENDED, value_memory_save);
    value_log_close();
}

static void begin_exec(bool stays_in_emulator) {
    if (!stays_in_emulator)
        end_process(0, 0);
}

void values_stop(void) {
    publish(PTRAIL_PHASE_STOPPED, value_memory_list);
}

void values_resume(void) {
    if (!is_logging())
        return;
    value_header->phase = PTRAIL_PHASE_RUNNING;
    __atomic_add_fetch(&value_header->generation, 1, __ATOMIC_SEQ_CST);
}

void values_before_debugger_write(Addr address, SizeT size) {
    if (!is_logging())
        return;
    values_resume();
    value_memory_preserve((struct ptrail_value_note){.cause = PTRAIL_CAUSE_DEBUGGER}, address,
                          size);
    value_log_publish(PTRAIL_PHASE_STOPPED);
}

const struct part values_part = {
    .instrument = instrument,
    .start = start,
    .thread_created = add_thread,
    .turn_begins = begin_run,
    .after_syscall = end_call,
    .forked = follow_fork,
    .turn_ends = end_run,
    .before_syscall = begin_call,
    .signal = note_signal,
    .before_exec = begin_exec,
    .thread_exits = end_thread,
    .exits = end_process,
    .before_write = note_write,
    .psb = note_psb,
};
