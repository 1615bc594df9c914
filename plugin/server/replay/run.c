/* Where a resumed process stops. The debugger resumes it several times for one command, as it steps
 * off breakpoints and passes those whose conditions fail; `replay->move` spans them all. */
#include "server/replay/internals.h"

#include "navigate/search.h"

#include <stdlib.h>

const char PTRAIL_AT_START[] = "start of the trace";
const char PTRAIL_AT_END[] = "end of the trace";
const char PTRAIL_AT_GAP[] = "gap in the trace (go on to cross it)";
const char PTRAIL_CROSSED_GAP[] = "crossed a gap in the trace";

struct run {
    struct ptrail_replay *replay;
    struct ptrail_replay_thread *followed; /* the thread that the user has in mind */
    bool forwards, is_stepping, moves_together;
    PTRAIL_ARRAY(struct ptrail_point) points;

    /* The nearest reason to stop so far. Nothing beyond it needs to be searched. */
    struct ptrail_replay_stop stop;
};

static bool contains(const uint64_t *addresses, size_t count, uint64_t address) {
    while (count && addresses[count - 1] != address)
        count--;
    return count;
}

bool ptrail_replay_has_breakpoint(const struct ptrail_replay *replay, uint64_t address) {
    return contains(replay->breakpoints.items, replay->breakpoints.count, address);
}

static bool stops_at(const struct ptrail_replay *replay, uint64_t address) {
    return ptrail_replay_has_breakpoint(replay, address) &&
           !contains(replay->ignored.items, replay->ignored.count, address);
}

/* A breakpoint is meant for the file that the debugger now sees at its address. */
static struct ptrail_error *list_points(struct run *run) {
    const struct ptrail_replay *replay = run->replay;
    const struct ptrail_space *space = ptrail_replay_space(replay);
    for (size_t index = 0; index < replay->breakpoints.count; index++) {
        struct ptrail_point point = {replay->breakpoints.items[index]};
        const struct ptrail_mapping *mapping = ptrail_space_find(space, point.address);
        point.module = mapping && mapping->module->is_elf ? mapping->module : NULL;
        if (stops_at(replay, point.address) && !PTRAIL_PUSH(&run->points, point))
            return ptrail_out_of_memory();
    }
    ptrail_sort_points(run->points.items, run->points.count);
    return NULL;
}

static void choose(struct run *run, enum ptrail_replay_stop_kind kind,
                   struct ptrail_replay_thread *thread, uint64_t id, const char *reason) {
    run->stop = (struct ptrail_replay_stop){kind, thread, {id}, reason};
}

static const char *edge_reason(bool forwards) {
    return forwards ? PTRAIL_AT_END : PTRAIL_AT_START;
}

/* A thread's last instruction leads to the end of the process, unless others have outlived it. */
static struct ptrail_error *choose_thread_edge(struct run *run,
                                               struct ptrail_replay_thread *thread) {
    struct ptrail_neighbour edge;
    bool is_alone = run->replay->thread_count == 1;
    PTRAIL_TRY(ptrail_neighbour_of(thread, run->forwards ? PTRAIL_NO_ID : PTRAIL_NOT_BEGUN,
                                   !run->forwards, &edge));
    if (run->forwards &&
        (is_alone || thread->recorded->ending.address || thread->id == PTRAIL_NO_ID))
        choose(run, PTRAIL_REPLAY_ARRIVED, thread, PTRAIL_NO_ID, edge_reason(true));
    else if (edge.exists)
        choose(run, PTRAIL_REPLAY_ARRIVED, thread, edge.id,
               is_alone        ? edge_reason(false)
               : run->forwards ? "end of this thread's trace"
                               : "start of this thread's trace");
    else
        return ptrail_fail("this thread's trace has no instructions");
    run->stop.is_at_edge = true;
    return NULL;
}

static struct ptrail_error *choose_process_edge(struct run *run) {
    struct ptrail_instant earliest = {0};
    choose(run, PTRAIL_REPLAY_ARRIVED, run->followed, PTRAIL_NO_ID, edge_reason(run->forwards));
    for (size_t index = 0; !run->forwards && index < run->replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &run->replay->threads[index];
        struct ptrail_neighbour first;
        struct ptrail_instant instant;
        PTRAIL_TRY(ptrail_neighbour_of(thread, PTRAIL_NOT_BEGUN, true, &first));
        if (!first.exists)
            continue;
        PTRAIL_TRY(ptrail_instant_of(thread, first.id, &instant));
        if (!earliest.thread || instant.ns < earliest.ns) {
            earliest = instant;
            choose(run, PTRAIL_REPLAY_ARRIVED, thread, first.id, edge_reason(false));
        }
    }
    return NULL;
}

/* Narrows `query` to the thread's items that come no later than the stop chosen so far. */
static struct ptrail_error *bound_by_stop(const struct run *run,
                                          struct ptrail_replay_thread *thread,
                                          struct ptrail_query *query) {
    uint64_t id = run->stop.position.id;
    if (thread != run->stop.thread && id != PTRAIL_NO_ID) {
        struct ptrail_instant instant;
        PTRAIL_TRY(ptrail_instant_of(run->stop.thread, id, &instant));
        PTRAIL_TRY(ptrail_last_before(thread, &instant, &id));
        id = id == PTRAIL_NOT_BEGUN ? 0 : id + 1;
    } else if (run->forwards && id != PTRAIL_NO_ID) {
        id++;
    }
    *(run->forwards ? &query->end_id : &query->first_id) = id;
    return NULL;
}

static struct ptrail_error *search(struct run *run, struct ptrail_replay_thread *thread,
                                   struct ptrail_query query) {
    struct ptrail_search search = {run->replay->history, thread->traced, query};
    const struct ptrail_hit *hit = NULL;
    struct ptrail_neighbour near = {0}, far = {0};
    struct ptrail_error *error = ptrail_search_next(&search, &hit);
    if (!error && hit && !hit->is_error)
        choose(run, PTRAIL_REPLAY_BREAKPOINT, thread, hit->id, NULL);
    else if (!error && hit && !(error = ptrail_neighbour_of(thread, hit->id, run->forwards, &far)))
        error = ptrail_neighbour_of(thread, hit->id, !run->forwards, &near);
    /* An error that no instruction follows is only the edge of the trace. */
    if (near.exists && far.exists)
        choose(run, PTRAIL_REPLAY_BEFORE_GAP, thread, near.id, PTRAIL_AT_GAP);
    ptrail_search_deinit(&search);
    return error;
}

/* Makes the thread's next breakpoint or gap the stop, if it is nearer than the one chosen. */
static struct ptrail_error *search_thread(struct run *run, struct ptrail_replay_thread *thread) {
    const struct ptrail_replay *replay = run->replay;
    bool leads = thread == replay->stop.thread || !run->moves_together;
    /* A gap in another thread may hide a hit, but is no reason to give up a step. */
    bool finds_gaps = replay->move.kind == PTRAIL_MOVE_CONTINUE &&
                      (thread == run->followed || (run->points.count && !run->is_stepping));
    if (!thread->is_resumed || (!run->points.count && !finds_gaps))
        return NULL;

    struct ptrail_neighbour next = {true, false, thread->searched_id};
    /* A thread that another has left behind has run the instruction that it stands at. */
    if (leads || run->forwards || thread->searched_id >= PTRAIL_NOT_BEGUN)
        PTRAIL_TRY(ptrail_neighbour_of(thread, thread->searched_id, run->forwards, &next));
    if (!next.exists)
        return NULL;
    if (next.is_beyond_gap && finds_gaps && leads && thread->id < PTRAIL_NOT_BEGUN &&
        replay->stop.kind != PTRAIL_REPLAY_BEFORE_GAP) {
        choose(run, PTRAIL_REPLAY_BEFORE_GAP, thread, thread->id, PTRAIL_AT_GAP);
        return NULL;
    }
    struct ptrail_query query = {run->points.items,    run->points.count,
                                 .errors = finds_gaps, .forwards = run->forwards,
                                 .first_id = next.id,  .end_id = next.id + 1};
    PTRAIL_TRY(bound_by_stop(run, thread, &query));
    return query.first_id < query.end_id ? search(run, thread, query) : NULL;
}

static struct ptrail_error *run_on(struct run *run, bool is_alone) {
    struct ptrail_replay *replay = run->replay;
    const struct ptrail_move *move = &replay->move;
    if (move->kind == PTRAIL_MOVE_STEP && move->reason == PTRAIL_AT_END)
        PTRAIL_TRY(choose_thread_edge(run, run->followed));
    else if (move->kind != PTRAIL_MOVE_CONTINUE)
        run->stop = (struct ptrail_replay_stop){
            move->reason == PTRAIL_AT_GAP ? PTRAIL_REPLAY_BEFORE_GAP : PTRAIL_REPLAY_ARRIVED,
            run->followed, move->destination, move->reason};
    else if (is_alone || run->is_stepping || (!run->moves_together && !run->forwards))
        PTRAIL_TRY(choose_thread_edge(run, run->followed));
    else
        PTRAIL_TRY(choose_process_edge(run));
    if (move->kind == PTRAIL_MOVE_JUMP)
        return NULL;

    PTRAIL_TRY(list_points(run));
    /* The thread of the last hit is the likeliest to have the next, which bounds the rest. */
    struct ptrail_replay_thread *first = run->moves_together ? replay->stop.thread : run->followed;
    PTRAIL_TRY(search_thread(run, first));
    for (size_t index = 0; run->moves_together && index < replay->thread_count; index++)
        if (&replay->threads[index] != first)
            PTRAIL_TRY(search_thread(run, &replay->threads[index]));
    return NULL;
}

static struct ptrail_error *step(struct run *run, struct ptrail_replay_thread *thread) {
    struct ptrail_neighbour next;
    PTRAIL_TRY(ptrail_replay_locate(thread));
    PTRAIL_TRY(ptrail_neighbour_of(thread, thread->shown_id, run->forwards, &next));
    if (!next.exists)
        return choose_thread_edge(run, thread);
    if (next.is_beyond_gap && thread->id < PTRAIL_NOT_BEGUN)
        choose(run, PTRAIL_REPLAY_ARRIVED, thread, next.id, PTRAIL_CROSSED_GAP);
    else
        choose(run, PTRAIL_REPLAY_STEPPED, thread, next.id, NULL);
    return NULL;
}

static struct ptrail_error *find_stop(struct run *run, struct ptrail_replay_thread *stepped,
                                      bool goes_on, bool is_alone) {
    struct ptrail_replay *replay = run->replay;
    struct ptrail_replay_thread *last = replay->stop.thread;
    /* As on a CPU, a step onto a breakpoint has not hit it yet. */
    if (goes_on && replay->stop.kind == PTRAIL_REPLAY_STEPPED && last->is_resumed &&
        stops_at(replay, last->address)) {
        choose(run, PTRAIL_REPLAY_BREAKPOINT, last, last->id, NULL);
        return NULL;
    }
    if (stepped)
        return step(run, stepped);
    if (replay->move.kind != PTRAIL_MOVE_JUMP)
        PTRAIL_TRY(ptrail_replay_moves_together(replay, &run->moves_together));
    return run_on(run, is_alone);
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
    for (size_t index = 0; index < replay->thread_count; index++)
        replay->threads[index].searched_id = replay->threads[index].id;
    return goes_on;
}

struct ptrail_error *ptrail_replay_run(struct ptrail_replay *replay, bool forwards,
                                       struct ptrail_replay_thread *stepped,
                                       struct ptrail_resume_facts facts) {
    bool is_ours = replay->is_planned, goes_on = begin_move(replay, forwards, facts);
    struct run run = {replay, ptrail_replay_find(replay, replay->move.thread),
                      replay->move.forwards, facts.is_stepping};
    size_t resumed = 0;
    for (size_t index = 0; index < replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &replay->threads[index];
        resumed += thread->is_resumed |= is_ours;
        if (thread->is_resumed && (!run.followed || !run.followed->is_resumed))
            run.followed = thread;
    }
    if (!run.followed)
        return ptrail_fail("this thread is not in the trace");
    bool is_alone = resumed == 1 && replay->thread_count > 1;
    struct ptrail_error *error = find_stop(&run, is_ours ? NULL : stepped, goes_on, is_alone);
    free(run.points.items);
    PTRAIL_TRY(error);
    struct ptrail_replay_thread *final = replay->final_thread;
    if (run.stop.position.id == PTRAIL_NO_ID && final->is_resumed &&
        (final->recorded->ending.kind == PTRAIL_ENDING_SIGNAL ||
         run.stop.thread->recorded->ending.kind == PTRAIL_ENDING_EXITED))
        run.stop.thread = final;
    PTRAIL_TRY(ptrail_replay_go(replay, run.stop.thread, run.stop.position.id));
    replay->stop = run.stop;

    for (size_t index = 0; index < replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &replay->threads[index];
        if ((thread->is_resumed && !stepped) || thread == run.stop.thread)
            thread->searched_id = thread->id;
        if (is_ours)
            thread->origin = (struct ptrail_frame_origin){thread->id};
    }
    return ptrail_replay_publish(replay);
}
