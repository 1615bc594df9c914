/* One resume of a replayed process, while its stop is looked for. Private to server/replay/. */
#ifndef PTRAIL_SERVER_REPLAY_RESUME_H
#define PTRAIL_SERVER_REPLAY_RESUME_H

#include "navigate/search.h"
#include "server/replay/internals.h"

struct ptrail_resume {
    struct ptrail_replay *replay;
    struct ptrail_replay_thread *followed; /* the thread that the user has in mind */
    bool forwards, is_stepping, moves_together;
    uint64_t return_address; /* as in the facts; it is not among the points */
    PTRAIL_ARRAY(struct ptrail_point) points;

    /* The nearest reason to stop so far. Nothing beyond it needs to be searched. */
    struct ptrail_replay_stop stop;
};

static inline void ptrail_resume_choose(struct ptrail_resume *resume,
                                        enum ptrail_replay_stop_kind kind,
                                        struct ptrail_replay_thread *thread, uint64_t id,
                                        const char *reason) {
    resume->stop = (struct ptrail_replay_stop){kind, thread, {id}, reason};
}

void ptrail_resume_await_return(struct ptrail_resume *resume, struct ptrail_resume_facts facts);
/* Each replaces the stop if it finds a nearer one. The first also finds gaps. */
struct ptrail_error *ptrail_resume_find_breakpoint(struct ptrail_resume *resume);
struct ptrail_error *ptrail_resume_find_write(struct ptrail_resume *resume);

bool ptrail_replay_stops_at(const struct ptrail_replay *replay, uint64_t address);

#endif
