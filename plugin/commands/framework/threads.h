/* The threads that a command's arguments name. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_THREADS_H
#define PTRAIL_COMMANDS_FRAMEWORK_THREADS_H

#include "commands/framework/invocation.h"

struct ptrail_chosen_thread {
    uint32_t index; /* as `thread list` shows it */
    uint64_t tid;
    struct ptrail_thread
        *traced; /* null if the invocation has no trace, or the thread is not in it */
};

/* The items live as long as the invocation. */
struct ptrail_chosen_threads {
    struct ptrail_chosen_thread *items;
    size_t count;
    bool all; /* whether the user said "all" */
};

/* `words` are thread indexes, or "all"; none means the current thread. Each thread comes once. */
struct ptrail_error *ptrail_choose_threads(struct ptrail_invocation *invocation,
                                           struct ptrail_texts words,
                                           struct ptrail_chosen_threads *threads);
/* The one thread that the invocation's argument names, or the current one. Fails unless it is
 * traced. */
struct ptrail_error *ptrail_choose_traced_thread(struct ptrail_invocation *invocation,
                                                 struct ptrail_chosen_thread *thread);

/* "thread #1: tid = 1000", with no newline. */
void ptrail_write_thread_heading(struct ptrail_writer *out,
                                 const struct ptrail_chosen_thread *thread);

#endif
