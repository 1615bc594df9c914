/* Word from the debugger that a process has stopped or is about to run, sooner than any command
 * could learn of it. */
#ifndef PTRAIL_CAPTURE_STOP_HOOKS_H
#define PTRAIL_CAPTURE_STOP_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

struct ptrail_resumption {
    /* The thread that will run a function for the debugger, which is no part of the program's
     * history; else 0. */
    uint64_t expression_tid;
    bool others_run;
};

/* Either may be null. Both are called while the process stands still, perhaps on a thread of the
 * debugger's, which lets no command see the stop and does not resume the process until they return.
 */
struct ptrail_stop_listener {
    void (*on_stop)(void *context);
    void (*on_resume)(void *context, struct ptrail_resumption resumption);
    void *context;
};

/* A zeroed one calls no listener. */
struct ptrail_stop_hooks {
    /* The first call is for the present stop. */
    void (*subscribe)(void *context, struct ptrail_stop_listener listener);
    /* Waits for a call that is under way. No other follows. */
    void (*release)(void *context);
    void *context;
};

static inline void ptrail_stop_hooks_release(struct ptrail_stop_hooks hooks) {
    if (hooks.release)
        hooks.release(hooks.context);
}

#endif
