/* The tool has three parts: the trace, the log of values, and the debugger's stub. Valgrind takes
 * one callback for each event, so main.c passes each on to all parts. Any member may be null.
 *
 * Events on the way into the program's code reach the stub first and the trace last. Those on the
 * way out reach the trace first and the stub last, as it may stop the process there. Only one
 * thread is ever in the tool. */
#ifndef PTRAIL_VALGRIND_PART_H
#define PTRAIL_VALGRIND_PART_H

#include "valgrind/system.h"

#include <pub_tool_tooliface.h>

struct part {
    /* Gives whether the option is the part's own. */
    bool (*option)(const char *argument);
    /* Each of the three passes over a block may give a new one. `prepare` sees the block as VEX
     * made it; `instrument` then runs for values, for the trace, and for the stub. */
    IRSB *(*prepare)(VgCallbackClosure *closure, IRSB *block);
    IRSB *(*instrument)(VgCallbackClosure *closure, IRSB *block);

    /* On the way in. */
    void (*start)(void); /* of a program: the first, or one that exec has loaded */
    void (*thread_created)(ThreadId thread, int tid); /* before it runs; the first thread too */
    void (*turn_begins)(ThreadId thread);
    void (*after_syscall)(ThreadId thread, UInt number, UWord *arguments, SysRes result);
    /* Both sides of a fork, before `after_syscall`. The child has only this thread. */
    void (*forked)(ThreadId thread, bool is_child);

    /* On the way out. */
    void (*turn_ends)(ThreadId thread);
    void (*before_syscall)(ThreadId thread, UInt number, UWord *arguments);
    /* Gives whether to deliver it. For a fault, this comes before `turn_ends`. */
    bool (*signal)(ThreadId thread, vki_siginfo_t *info);
    void (*before_fork)(ThreadId thread);
    /* The exec can no longer fail, and the other threads are gone. See process/exec.h. */
    void (*before_exec)(bool stays_in_emulator);
    void (*thread_exits)(ThreadId thread);
    void (*exits)(int status, int signal); /* `signal` is 0 unless one has killed the process */

    /* From the trace: a PSB is written at this position of the thread's stream, between blocks. */
    void (*psb)(int tid, uint64_t position);
    /* In a system call: the tool is about to write to the program's memory, for the kernel. */
    void (*before_write)(ThreadId thread, Addr address, size_t size);
};

extern const struct part trace_part, values_part, debug_part;

void parts_note_psb(int tid, uint64_t position);
void parts_note_write(ThreadId thread, Addr address, size_t size);

/* The stub builds on the other two parts, which ask it through these; see debug/debug.h. */
bool parts_have_debugger(void);
bool parts_is_debuggers_call(ThreadId thread);
void parts_halt(ThreadId thread, const HChar *reason);

#endif
