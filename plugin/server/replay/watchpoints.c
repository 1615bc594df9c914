/* The nearest write to a watchpoint on the way of a run. Going forwards it stops after the write,
 * as a CPU does, and going back at the instruction that is about to make it. */
#include "server/replay/run.h"

static struct ptrail_replay_thread *writer_of(const struct ptrail_replay *replay,
                                              const struct ptrail_write *write) {
    struct ptrail_replay_thread *thread =
        ptrail_replay_find(replay, ptrail_replay_thread_id(write->tid));
    return thread && thread->traced && thread->traced == write->thread && thread->is_resumed
               ? thread
               : NULL;
}

static struct ptrail_error *find_write(struct ptrail_resume *run, struct ptrail_write_query *query,
                                       bool *found) {
    struct ptrail_write write;
    struct ptrail_neighbour stop = {0};
    struct ptrail_replay_thread *thread = NULL;
    while (!stop.exists) {
        PTRAIL_TRY(ptrail_values_next_write(run->replay->values, query, found, &write));
        if (!*found)
            return NULL;
        thread = writer_of(run->replay, &write);
        stop = (struct ptrail_neighbour){.exists = thread, .id = write.id};
        if (thread && run->forwards)
            PTRAIL_TRY(ptrail_neighbour_of(thread, write.id, true, &stop));
    }
    ptrail_resume_choose(run, PTRAIL_REPLAY_WRITE, thread, stop.id, NULL);
    run->stop.watched = write.written.start;
    run->stop.before_write = write.before;
    run->stop.after_write = write.after;
    return NULL;
}

/* Beyond it no write would be noticed, which must not look as if there had been none. */
static struct ptrail_error *stop_where_values_begin(struct ptrail_resume *run) {
    struct ptrail_replay_thread *thread = run->replay->stop.thread;
    uint64_t id;
    struct ptrail_neighbour earlier;
    if (!thread->traced || !thread->is_resumed || ptrail_values_are_whole(run->replay->values))
        return NULL;
    PTRAIL_TRY(ptrail_values_first_id(run->replay->values, thread->traced, &id));
    PTRAIL_TRY(ptrail_neighbour_of(thread, thread->id, false, &earlier));
    if (earlier.exists && id <= earlier.id)
        ptrail_resume_choose(run, PTRAIL_REPLAY_ARRIVED, thread, id,
                             "start of the recorded values (watchpoints miss earlier writes)");
    return NULL;
}

struct ptrail_error *ptrail_resume_find_write(struct ptrail_resume *run) {
    struct ptrail_replay *replay = run->replay;
    if (!replay->values || !replay->watchpoints.count)
        return NULL;
    struct ptrail_moment from = ptrail_replay_now(replay), to = ptrail_values_end(replay->values);
    if (run->stop.position.id != PTRAIL_NO_ID)
        PTRAIL_TRY(ptrail_replay_moment_of(replay, run->stop.thread, run->stop.position.id, &to));
    struct ptrail_write_query query = {replay->watchpoints.items, replay->watchpoints.count,
                                       run->forwards ? from : to, run->forwards ? to : from,
                                       run->forwards};
    if (!query.newest.has_memory)
        return NULL;
    bool found;
    PTRAIL_TRY(find_write(run, &query, &found));
    return found || to.has_memory ? NULL : stop_where_values_begin(run);
}
