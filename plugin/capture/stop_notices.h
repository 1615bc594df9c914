/* Word from the debugger that a process has stopped, sooner than any command could learn of it. */
#ifndef PTRAIL_CAPTURE_STOP_NOTICES_H
#define PTRAIL_CAPTURE_STOP_NOTICES_H

/* A zeroed one gives no notices. */
struct ptrail_stop_notices {
    /* From now on `on_stop` is called on a thread of the debugger's, which lets no command see the
     * stop and does not resume the process until it returns. The process stands still. */
    void (*subscribe)(void *context, void (*on_stop)(void *listener), void *listener);
    /* Waits for a call of `on_stop` that is under way. No other follows. */
    void (*release)(void *context);
    void *context;
};

#endif
