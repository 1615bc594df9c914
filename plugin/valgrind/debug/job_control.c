#include "valgrind/debug/job_control.h"

#include "base/array.h"
#include "valgrind/debug/signals.h"
#include "valgrind/internals.h"

#include <pub_tool_libcproc.h>

static struct stop_signal {
    Int number;
    bool is_left_to_kernel;
    vki_sigaction_toK_t valgrinds_action; /* while it is */
} stop_signals[] = {{VKI_SIGTSTP}, {VKI_SIGTTIN}, {VKI_SIGTTOU}};

static bool stops_process(const struct stop_signal *signal) {
    return signals_are_unattended() && internals_has_default_action(signal->number);
}

static void leave_to_kernel(struct stop_signal *signal, bool leaves) {
    if (leaves == signal->is_left_to_kernel)
        return;
    const vki_sigaction_toK_t action =
        leaves ? (vki_sigaction_toK_t){VKI_SIG_DFL} : signal->valgrinds_action;
    SYSTEM_CALL(rt_sigaction, signal->number, (Word)&action, (Word)&signal->valgrinds_action,
                sizeof(vki_sigset_t));
    signal->is_left_to_kernel = leaves;
}

/* Valgrind expects to find its own handler when the program sets another. */
void job_control_before_syscall(UInt number, const UWord *arguments) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(stop_signals); i++) {
        struct stop_signal *signal = &stop_signals[i];
        bool is_set = number == __NR_rt_sigaction && (Int)arguments[0] == signal->number;
        leave_to_kernel(signal, !is_set && stops_process(signal));
    }
}

bool job_control_take(Int number) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(stop_signals); i++) {
        if (number != stop_signals[i].number || !stops_process(&stop_signals[i]))
            continue;
        vki_sigset_t only = {{1ULL << (number - 1)}}, usual;
        leave_to_kernel(&stop_signals[i], true);
        SYSTEM_CALL(rt_sigprocmask, VKI_SIG_UNBLOCK, (Word)&only, (Word)&usual, sizeof only);
        SYSTEM_CALL(tgkill, VG_(getpid)(), VG_(gettid)(), number);
        SYSTEM_CALL(rt_sigprocmask, VKI_SIG_SETMASK, (Word)&usual, 0, sizeof usual);
        return true;
    }
    return false;
}
