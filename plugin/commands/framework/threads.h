/* The threads that a command's arguments name.
 *
 * They are the debugger's threads and those of the trace that have exited. The latter get index
 * numbers from the debugger's own series, so no two threads of a process ever share one. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_THREADS_H
#define PTRAIL_COMMANDS_FRAMEWORK_THREADS_H

#include "commands/framework/invocation.h"
#include "recording/recording.h"

struct ptrail_chosen_thread {
    uint32_t index; /* as `thread list` shows it */
    uint64_t tid;
    struct ptrail_thread
        *traced; /* null if there is no trace, or the thread has no packets in it */
    enum ptrail_coverage coverage;
    bool has_exited; /* so the debugger does not list it */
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
/* The same for searches and counts: "all" leaves out threads that are not traced, and naming one is
 * an error. It also calls ptrail_warn_of_coverage(). */
struct ptrail_error *ptrail_choose_traced_threads(struct ptrail_invocation *invocation,
                                                  struct ptrail_texts words,
                                                  struct ptrail_chosen_threads *threads);
/* The one thread that the invocation's argument names, or the current one. Fails unless it is
 * traced. */
struct ptrail_error *ptrail_choose_traced_thread(struct ptrail_invocation *invocation,
                                                 struct ptrail_chosen_thread *thread);

/* Says what the trace leaves out of these threads, so that nobody takes "not in the trace" for "did
 * not happen". */
void ptrail_warn_of_coverage(struct ptrail_invocation *invocation,
                             const struct ptrail_chosen_threads *threads);

/* "thread #1: tid = 1000", with no newline. */
void ptrail_write_thread_heading(struct ptrail_writer *out,
                                 const struct ptrail_chosen_thread *thread);

#endif
