/* The nearest write to a watchpoint on the way of a resume. Going forwards it stops after the
 * write, as a CPU does, and going back at the instruction that is about to make it. */
#include "server/replay/resume.h"

static struct ptrail_replay_thread *writer_of(const struct ptrail_replay *replay,
                                              const struct ptrail_write *write) {
    struct ptrail_replay_thread *thread =
        ptrail_replay_find(replay, ptrail_replay_thread_id(write->tid));
    return thread && thread->traced && thread->traced == write->thread && thread->is_resumed
               ? thread
               : NULL;
}

static struct ptrail_error *find_write(struct ptrail_resume *resume,
                                       struct ptrail_write_query *query, bool *found) {
    struct ptrail_write write;
    struct ptrail_neighbour stop = {0};
    struct ptrail_replay_thread *thread = NULL;
    while (!stop.exists) {
        PTRAIL_TRY(ptrail_values_next_write(resume->replay->values, query, found, &write));
        if (!*found)
            return NULL;
        thread = writer_of(resume->replay, &write);
        stop = (struct ptrail_neighbour){.exists = thread, .id = write.id};
        if (thread && resume->forwards)
            PTRAIL_TRY(ptrail_neighbour_of(thread, write.id, true, &stop));
        if (thread && !stop.exists && resume->stop.position.id == PTRAIL_NO_ID)
            resume->stop.reason = "end of the trace, just after a write to a watchpoint";
    }
    ptrail_resume_choose(resume, PTRAIL_REPLAY_WRITE, thread, stop.id, NULL);
    resume->stop.watched = write.written.start;
    resume->stop.before_write = write.before;
    resume->stop.after_write = write.after;
    return NULL;
}

/* Beyond it no write would be noticed, which must not look as if there had been none. */
static struct ptrail_error *stop_where_values_begin(struct ptrail_resume *resume) {
    struct ptrail_replay_thread *thread = resume->replay->stop.thread;
    uint64_t id;
    struct ptrail_neighbour earlier;
    if (!thread->traced || !thread->is_resumed || ptrail_values_are_whole(resume->replay->values))
        return NULL;
    PTRAIL_TRY(ptrail_values_first_id(resume->replay->values, thread->traced, &id));
    PTRAIL_TRY(ptrail_neighbour_of(thread, thread->id, false, &earlier));
    if (earlier.exists && id <= earlier.id)
        ptrail_resume_choose(resume, PTRAIL_REPLAY_ARRIVED, thread, id,
                             "start of the recorded values (watchpoints miss earlier writes)");
    return NULL;
}

struct ptrail_error *ptrail_resume_find_write(struct ptrail_resume *resume) {
    struct ptrail_replay *replay = resume->replay;
    if (!replay->values || !replay->watchpoints.count)
        return NULL;
    struct ptrail_moment from = ptrail_replay_now(replay), to = ptrail_values_end(replay->values);
    if (resume->stop.position.id != PTRAIL_NO_ID)
        PTRAIL_TRY(
            ptrail_replay_moment_of(replay, resume->stop.thread, resume->stop.position.id, &to));
    struct ptrail_write_query query = {replay->watchpoints.items, replay->watchpoints.count,
                                       resume->forwards ? from : to, resume->forwards ? to : from,
                                       resume->forwards};
    if (!query.newest.has_memory)
        return NULL;
    bool found;
    PTRAIL_TRY(find_write(resume, &query, &found));
    return found || to.has_memory ? NULL : stop_where_values_begin(resume);
}
