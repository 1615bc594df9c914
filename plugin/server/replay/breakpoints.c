/* The nearest breakpoint or gap on the way of a resume, in any thread. */
#include "server/replay/resume.h"

#include "base/text/text.h"
#include "navigate/frame_cursor.h"

enum { PLACED, UNPLACED }; /* the tags of points */

static bool contains(const uint64_t *addresses, size_t count, uint64_t address) {
    while (count && addresses[count - 1] != address)
        count--;
    return count;
}

bool ptrail_replay_has_breakpoint(const struct ptrail_replay *replay, uint64_t address) {
    return contains(replay->breakpoints.items, replay->breakpoints.count, address);
}

bool ptrail_replay_stops_at(const struct ptrail_replay *replay, uint64_t address) {
    return ptrail_replay_has_breakpoint(replay, address) &&
           !contains(replay->ignored.items, replay->ignored.count, address);
}

/* A breakpoint in a file that is not mapped at this moment has no address that the debugger could
 * have told. */
static bool add_unplaced(void *context, const char *file, uint64_t file_address) {
    struct ptrail_resume *resume = context;
    const struct ptrail_process *process = resume->replay->process;
    for (size_t index = 0; index < process->modules.count; index++) {
        const struct ptrail_module *module = process->modules.items[index];
        struct ptrail_point point = {file_address + module->bias, module, .tag = UNPLACED};
        if (ptrail_text_equal(module->file, file) && !PTRAIL_PUSH(&resume->points, point))
            return false;
    }
    return true;
}

/* A breakpoint is meant for the file that the debugger now sees at its address. */
static struct ptrail_error *list_points(struct ptrail_resume *resume) {
    const struct ptrail_replay *replay = resume->replay;
    const struct ptrail_space *space = ptrail_replay_space(replay);
    for (size_t index = 0; index < replay->breakpoints.count; index++) {
        struct ptrail_point point = {replay->breakpoints.items[index]};
        const struct ptrail_mapping *mapping = ptrail_space_find(space, point.address);
        point.module = mapping && mapping->module->is_elf ? mapping->module : NULL;
        if (point.address != resume->return_address &&
            ptrail_replay_stops_at(replay, point.address) && !PTRAIL_PUSH(&resume->points, point))
            return ptrail_out_of_memory();
    }
    if (replay->process->epochs.count > 1 &&
        !replay->client.list_unplaced(replay->client.context, add_unplaced, resume))
        return ptrail_out_of_memory();
    ptrail_sort_points(resume->points.items, resume->points.count);
    return NULL;
}

/* Narrows `query` to the thread's items that come no later than the stop chosen so far. */
static struct ptrail_error *bound_by_stop(const struct ptrail_resume *resume,
                                          struct ptrail_replay_thread *thread,
                                          struct ptrail_query *query) {
    uint64_t id = resume->stop.position.id;
    if (thread != resume->stop.thread && id != PTRAIL_NO_ID) {
        struct ptrail_instant instant;
        PTRAIL_TRY(ptrail_instant_of(resume->stop.thread, id, &instant));
        PTRAIL_TRY(ptrail_last_before(thread, &instant, &id));
        id = id == PTRAIL_NOT_BEGUN ? 0 : id + 1;
    } else if (resume->forwards && id != PTRAIL_NO_ID) {
        id++;
    }
    *(resume->forwards ? &query->end_id : &query->first_id) = id;
    return NULL;
}

static struct ptrail_error *search(struct ptrail_resume *resume,
                                   struct ptrail_replay_thread *thread, struct ptrail_query query) {
    struct ptrail_search search = {resume->replay->history, thread->traced, query};
    const struct ptrail_hit *hit = NULL;
    struct ptrail_neighbour near = {0}, far = {0};
    struct ptrail_error *error = ptrail_search_next(&search, &hit);
    if (!error && hit && !hit->is_error && hit->point->tag == UNPLACED)
        ptrail_resume_choose(resume, PTRAIL_REPLAY_NEW_CODE, thread, hit->id,
                             "other code was loaded here");
    else if (!error && hit && !hit->is_error)
        ptrail_resume_choose(resume, PTRAIL_REPLAY_BREAKPOINT, thread, hit->id, NULL);
    else if (!error && hit &&
             !(error = ptrail_neighbour_of(thread, hit->id, resume->forwards, &far)))
        error = ptrail_neighbour_of(thread, hit->id, !resume->forwards, &near);
    /* An error that no instruction follows is only the edge of the trace. */
    if (near.exists && far.exists)
        ptrail_resume_choose(resume, PTRAIL_REPLAY_BEFORE_GAP, thread, near.id, PTRAIL_AT_GAP);
    ptrail_search_deinit(&search);
    return error;
}

/* Makes the thread's next breakpoint or gap the stop, if it is nearer than the one chosen. */
static struct ptrail_error *search_thread(struct ptrail_resume *resume,
                                          struct ptrail_replay_thread *thread) {
    const struct ptrail_replay *replay = resume->replay;
    bool leads = thread == replay->stop.thread || !resume->moves_together;
    /* A gap in another thread may hide a hit, but is no reason to give up a step. */
    bool finds_gaps =
        replay->move.kind == PTRAIL_MOVE_CONTINUE &&
        (thread == resume->followed || (resume->points.count && !resume->is_stepping));
    if (!thread->is_resumed || (!resume->points.count && !finds_gaps))
        return NULL;

    struct ptrail_neighbour next = {true, false, thread->searched_id};
    /* A thread that another has left behind has run the instruction that it stands at. */
    if (leads || resume->forwards || thread->searched_id >= PTRAIL_NOT_BEGUN)
        PTRAIL_TRY(ptrail_neighbour_of(thread, thread->searched_id, resume->forwards, &next));
    if (!next.exists)
        return NULL;
    if (next.is_beyond_gap && finds_gaps && leads && thread->id < PTRAIL_NOT_BEGUN &&
        replay->stop.kind != PTRAIL_REPLAY_BEFORE_GAP) {
        ptrail_resume_choose(resume, PTRAIL_REPLAY_BEFORE_GAP, thread, thread->id, PTRAIL_AT_GAP);
        return NULL;
    }
    struct ptrail_query query = {resume->points.items, resume->points.count,
                                 .errors = finds_gaps, .forwards = resume->forwards,
                                 .first_id = next.id,  .end_id = next.id + 1};
    PTRAIL_TRY(bound_by_stop(resume, thread, &query));
    return query.first_id < query.end_id ? search(resume, thread, query) : NULL;
}

void ptrail_resume_await_return(struct ptrail_resume *resume, struct ptrail_resume_facts facts) {
    struct ptrail_replay *replay = resume->replay;
    const struct ptrail_replay_thread *thread = resume->followed;
    if (!resume->forwards || !facts.return_address || thread->id >= PTRAIL_NOT_BEGUN)
        return;
    if (replay->awaited.wait != facts.wait)
        replay->awaited = (struct ptrail_awaited_return){facts.wait, thread->id};
    else if (replay->stop.kind == PTRAIL_REPLAY_BREAKPOINT &&
             thread->address == facts.return_address)
        replay->awaited.missed_id = thread->id;
    if (ptrail_replay_stops_at(replay, facts.return_address))
        resume->return_address = facts.return_address;
}

/* The return leads further out than the thread has been since the wait began. */
static struct ptrail_error *pass_deeper_calls(struct ptrail_frame_cursor *cursor,
                                              struct ptrail_awaited_return *awaited) {
    while (awaited->missed_id && awaited->from_id <= awaited->missed_id && !cursor->limit) {
        PTRAIL_TRY(ptrail_frame_cursor_seek(cursor, awaited->from_id));
        PTRAIL_TRY(ptrail_frame_cursor_leave(cursor, cursor->item.stack, cursor->item.depth - 1));
        awaited->from_id = ptrail_frame_item_id(&cursor->item);
    }
    return NULL;
}

/* The debugger would turn down a hit in any other thread, and in each deeper call of a recursion,
 * of which there may be millions. */
static struct ptrail_error *search_return(struct ptrail_resume *resume) {
    struct ptrail_replay_thread *thread = resume->followed;
    if (!resume->return_address)
        return NULL;
    struct ptrail_frame_cursor cursor = {resume->replay->history, thread->traced, true};
    struct ptrail_error *error = pass_deeper_calls(&cursor, &resume->replay->awaited);
    ptrail_frame_cursor_deinit(&cursor);
    PTRAIL_TRY(error);
    struct ptrail_point point = {resume->return_address};
    struct ptrail_query query = {&point, 1, .forwards = true,
                                 .first_id =
                                     PTRAIL_MAX(thread->id + 1, resume->replay->awaited.from_id)};
    PTRAIL_TRY(bound_by_stop(resume, thread, &query));
    return query.first_id < query.end_id ? search(resume, thread, query) : NULL;
}

struct ptrail_error *ptrail_resume_find_breakpoint(struct ptrail_resume *resume) {
    struct ptrail_replay *replay = resume->replay;
    PTRAIL_TRY(list_points(resume));
    PTRAIL_TRY(search_return(resume));
    /* The thread of the last hit is the likeliest to have the next, which bounds the rest. */
    struct ptrail_replay_thread *first =
        resume->moves_together ? replay->stop.thread : resume->followed;
    PTRAIL_TRY(search_thread(resume, first));
    for (size_t index = 0; resume->moves_together && index < replay->thread_count; index++)
        if (&replay->threads[index] != first)
            PTRAIL_TRY(search_thread(resume, &replay->threads[index]));
    return NULL;
}
