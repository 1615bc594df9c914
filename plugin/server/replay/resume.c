/* Where a resumed process stops. The debugger resumes it several times for one command, as it steps
 * off breakpoints and passes those whose conditions fail; `replay->move` spans them all. */
#include "server/replay/resume.h"

#include "trace/trace.h"

#include <math.h>
#include <stdlib.h>

const char PTRAIL_AT_START[] = "start of the trace";
const char PTRAIL_AT_END[] = "end of the trace";
const char PTRAIL_AT_GAP[] = "gap in the trace (go on to cross it)";
const char PTRAIL_CROSSED_GAP[] = "crossed a gap in the trace";

static const char *edge_reason(bool forwards) {
    return forwards ? PTRAIL_AT_END : PTRAIL_AT_START;
}

/* A thread's last instruction leads to the end of the process, unless others have outlived it. */
static struct ptrail_error *choose_thread_edge(struct ptrail_resume *resume,
                                               struct ptrail_replay_thread *thread) {
    struct ptrail_neighbour edge;
    bool is_alone = resume->replay->thread_count == 1;
    PTRAIL_TRY(ptrail_neighbour_of(thread, resume->forwards ? PTRAIL_NO_ID : PTRAIL_NOT_BEGUN,
                                   !resume->forwards, &edge));
    if (resume->forwards &&
        (is_alone || thread->recorded->ending.address || thread->id == PTRAIL_NO_ID))
        ptrail_resume_choose(resume, PTRAIL_REPLAY_ARRIVED, thread, PTRAIL_NO_ID,
                             edge_reason(true));
    else if (edge.exists)
        ptrail_resume_choose(resume, PTRAIL_REPLAY_ARRIVED, thread, edge.id,
                             is_alone           ? edge_reason(false)
                             : resume->forwards ? "end of this thread's trace"
                                                : "start of this thread's trace");
    else
        return ptrail_fail("this thread's trace has no instructions");
    resume->stop.is_at_edge = true;
    return NULL;
}

static struct ptrail_error *choose_process_edge(struct ptrail_resume *resume) {
    long double earliest = INFINITY, time;
    ptrail_resume_choose(resume, PTRAIL_REPLAY_ARRIVED, resume->followed, PTRAIL_NO_ID,
                         edge_reason(resume->forwards));
    for (size_t index = 0; !resume->forwards && index < resume->replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &resume->replay->threads[index];
        struct ptrail_neighbour first;
        PTRAIL_TRY(ptrail_neighbour_of(thread, PTRAIL_NOT_BEGUN, true, &first));
        if (!first.exists)
            continue;
        PTRAIL_TRY(ptrail_time_of(thread, first.id, &time));
        if (time < earliest) {
            earliest = time;
            ptrail_resume_choose(resume, PTRAIL_REPLAY_ARRIVED, thread, first.id,
                                 edge_reason(false));
        }
    }
    return NULL;
}

static struct ptrail_error *go_on(struct ptrail_resume *resume, bool is_alone) {
    struct ptrail_replay *replay = resume->replay;
    const struct ptrail_move *move = &replay->move;
    if (move->kind == PTRAIL_MOVE_STEP && move->reason == PTRAIL_AT_END)
        PTRAIL_TRY(choose_thread_edge(resume, resume->followed));
    else if (move->kind != PTRAIL_MOVE_CONTINUE)
        resume->stop = (struct ptrail_replay_stop){
            move->reason == PTRAIL_AT_GAP ? PTRAIL_REPLAY_BEFORE_GAP : PTRAIL_REPLAY_ARRIVED,
            resume->followed, move->destination, move->reason};
    else if (is_alone || resume->is_stepping || (!resume->moves_together && !resume->forwards))
        PTRAIL_TRY(choose_thread_edge(resume, resume->followed));
    else
        PTRAIL_TRY(choose_process_edge(resume));
    if (move->kind == PTRAIL_MOVE_JUMP)
        return NULL;
    PTRAIL_TRY(ptrail_resume_find_breakpoint(resume));
    return ptrail_resume_find_write(resume);
}

static struct ptrail_error *step(struct ptrail_resume *resume,
                                 struct ptrail_replay_thread *thread) {
    struct ptrail_neighbour next;
    PTRAIL_TRY(ptrail_replay_locate(resume->replay, thread));
    PTRAIL_TRY(ptrail_neighbour_of(thread, thread->shown_id, resume->forwards, &next));
    if (!next.exists)
        return choose_thread_edge(resume, thread);
    if (next.is_beyond_gap && thread->id < PTRAIL_NOT_BEGUN)
        ptrail_resume_choose(resume, PTRAIL_REPLAY_ARRIVED, thread, next.id, PTRAIL_CROSSED_GAP);
    else
        ptrail_resume_choose(resume, PTRAIL_REPLAY_STEPPED, thread, next.id, NULL);
    return NULL;
}

static struct ptrail_error *find_stop(struct ptrail_resume *resume,
                                      struct ptrail_replay_thread *stepped, bool goes_on,
                                      bool is_alone) {
    struct ptrail_replay *replay = resume->replay;
    struct ptrail_replay_thread *last = replay->stop.thread;
    /* As on a CPU, a step onto a breakpoint has not hit it yet. */
    if (goes_on && replay->stop.kind < PTRAIL_REPLAY_BREAKPOINT && last->is_resumed &&
        ptrail_replay_stops_at(replay, last->address)) {
        ptrail_resume_choose(resume, PTRAIL_REPLAY_BREAKPOINT, last, last->id, NULL);
        return NULL;
    }
    if (stepped) {
        PTRAIL_TRY(step(resume, stepped));
        return ptrail_resume_find_write(resume);
    }
    if (replay->move.kind != PTRAIL_MOVE_JUMP)
        PTRAIL_TRY(ptrail_replay_moves_together(replay, &resume->moves_together));
    return go_on(resume, is_alone);
}

/* Gives whether the process goes the same way as before, with no command of ours in between. */
static bool begin_move(struct ptrail_replay *replay, bool forwards,
                       struct ptrail_resume_facts facts) {
    if (facts.is_automatic && !replay->is_planned && replay->stop.kind < PTRAIL_REPLAY_BEFORE_GAP)
        return true;
    bool goes_on = !replay->is_planned && forwards == replay->move.forwards;
    if (!replay->is_planned)
        replay->move = (struct ptrail_move){PTRAIL_MOVE_CONTINUE, forwards, facts.thread};
    /* The gap that the last stop told of lies the other way. */
    if (replay->stop.kind == PTRAIL_REPLAY_BEFORE_GAP &&
        replay->went_forwards != replay->move.forwards)
        replay->stop.kind = PTRAIL_REPLAY_ARRIVED;
    replay->went_forwards = replay->move.forwards;
    replay->is_planned = false;
    /* A step knows its frame by an address, which values would change under it. */
    replay->hides_values = facts.is_stepping && replay->lacks_values;
    for (size_t index = 0; index < replay->thread_count; index++)
        replay->threads[index].searched_id = replay->threads[index].id;
    return goes_on;
}

struct ptrail_error *ptrail_replay_resume(struct ptrail_replay *replay, bool forwards,
                                          struct ptrail_replay_thread *stepped,
                                          struct ptrail_resume_facts facts) {
    bool is_ours = replay->is_planned, goes_on = begin_move(replay, forwards, facts);
    struct ptrail_resume resume = {replay, ptrail_replay_find(replay, replay->move.thread),
                                   replay->move.forwards, facts.is_stepping};
    size_t resumed = 0;
    for (size_t index = 0; index < replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &replay->threads[index];
        resumed += thread->is_resumed |= is_ours;
        if (thread->is_resumed && (!resume.followed || !resume.followed->is_resumed))
            resume.followed = thread;
    }
    if (!resume.followed)
        return ptrail_fail("this thread is not in the trace");
    ptrail_resume_await_return(&resume, facts);
    bool is_alone = resumed == 1 && replay->thread_count > 1;
    struct ptrail_error *error = find_stop(&resume, is_ours ? NULL : stepped, goes_on, is_alone);
    free(resume.points.items);
    PTRAIL_TRY(error);
    struct ptrail_replay_thread *final = replay->final_thread;
    if (resume.stop.position.id == PTRAIL_NO_ID && final->is_resumed &&
        (final->recorded->ending.kind == PTRAIL_ENDING_SIGNAL ||
         resume.stop.thread->recorded->ending.kind == PTRAIL_ENDING_EXITED))
        resume.stop.thread = final;
    PTRAIL_TRY(ptrail_replay_go(replay, resume.stop.thread, resume.stop.position.id));
    replay->stop = resume.stop;
    replay->lacks_values = !ptrail_replay_knows_values(replay, resume.stop.thread);

    for (size_t index = 0; index < replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &replay->threads[index];
        if ((thread->is_resumed && !stepped) || thread == resume.stop.thread)
            thread->searched_id = thread->id;
        if (is_ours)
            thread->origin = (struct ptrail_frame_origin){thread->id};
    }
    /* Now that the threads have moved, it is too late for an interrupt. */
    ptrail_trace_set_progress(ptrail_history_trace(replay->history), (struct ptrail_progress){0});
    return ptrail_replay_publish(replay);
}
