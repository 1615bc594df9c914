/* Turning the branches of the running thread into the packets that a CPU would write for them.
 *
 * As with user-mode tracing on hardware, tracing is off during system calls, signals and stops, and
 * while another thread has its turn. Between two instructions all branches so far are known, so a
 * block may be left anywhere. */
#ifndef PTRAIL_VALGRIND_TRACE_FLOW_H
#define PTRAIL_VALGRIND_TRACE_FLOW_H

#include "valgrind/channel.h"

#include <libvex_guest_amd64.h>

/* What generated code updates by itself. It lies in the first shadow of the thread's registers. */
struct branches {
    uint64_t outcomes; /* see packets.h; 0 while a filter keeps tracing off */
    /* Backward jumps and calls that wrote nothing, counted while `outcomes` equalled the other. */
    uint64_t rounds, outcomes_at_round;
};

/* For generated code. `next` is the instruction that runs next. */
void flow_write_outcomes(VexGuestAMD64State *registers, Addr next);
void flow_jump(VexGuestAMD64State *registers, Addr next);
void flow_call(Addr return_address);
void flow_call_indirectly(VexGuestAMD64State *registers, Addr next, Addr return_address);
void flow_return(VexGuestAMD64State *registers, Addr next);
void flow_enter_kernel(VexGuestAMD64State *registers);
/* Only filtered code is instrumented, so it tells of both its ends. It is left by a branch, or by
 * running past its end. */
void flow_enter_filter(VexGuestAMD64State *registers, Addr next);
void flow_branch_out(VexGuestAMD64State *registers, Addr next);
void flow_fall_out(VexGuestAMD64State *registers, Addr next);

void flow_start(void);
void flow_add_thread(ThreadId thread, struct ptrail_channel_thread *slot);
struct ptrail_channel_thread *flow_slot(ThreadId thread); /* null if it was never added */
void flow_remove_thread(ThreadId thread);
/* In a new child. */
void flow_forget_threads(void);
/* There is more than one thread or process, so from now on the packets tell their order. */
void flow_keep_order(void);

void flow_begin_run(ThreadId thread);
void flow_end_run(ThreadId thread);
/* Turns tracing off until the next run, and so brings all rings up to date. */
void flow_disable(void);
/* The same for a stop in the debugger, whose time is charged to no code. */
void flow_pause(void);
/* What the thread runs in between leaves no trace. */
void flow_set_unrecorded(ThreadId thread, bool is_unrecorded);
bool flow_is_recorded(ThreadId thread);

#endif
