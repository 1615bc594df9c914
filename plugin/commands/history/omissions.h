/* What a trace does not hold of some threads. Where there is any such thing, finding nothing does
 * not show that nothing happened, and a count is only a lower bound. */
#ifndef PTRAIL_COMMANDS_HISTORY_OMISSIONS_H
#define PTRAIL_COMMANDS_HISTORY_OMISSIONS_H

#include "commands/framework/threads.h"

struct ptrail_omissions {
    uint64_t gaps, uncounted_loops;
    bool lacks_start;    /* of a thread: it was overwritten, or tracing began late */
    bool may_lack_start; /* the recording does not say */
    bool lacks_threads;  /* "all" stands for some that are not traced */
    bool is_filtered;
};

/* `threads` are all traced. It warns of what may be wrong without being missing: uncounted loops,
 * and code that may have changed. */
struct ptrail_error *ptrail_find_omissions(struct ptrail_invocation *invocation,
                                           const struct ptrail_chosen_threads *threads,
                                           struct ptrail_omissions *omissions);

/* For output that has no place to say so itself. */
void ptrail_warn_of_omissions(struct ptrail_invocation *invocation,
                              const struct ptrail_omissions *omissions);

static inline bool ptrail_has_known_omissions(const struct ptrail_omissions *omissions) {
    return omissions->gaps || omissions->lacks_start || omissions->lacks_threads ||
           omissions->is_filtered || omissions->uncounted_loops;
}

static inline bool ptrail_has_omissions(const struct ptrail_omissions *omissions) {
    return ptrail_has_known_omissions(omissions) || omissions->may_lack_start;
}

#endif
