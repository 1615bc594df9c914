#include "analysis/calls.h"

#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

/* Every frame has one of these, whether or not it is selected. */
struct level {
    bool is_selected;
    bool follows_tail_call; /* so the level below ends with it */
    uint8_t tail_calls;     /* how many in a row are nested up to here */
};

struct levels {
    struct level *items;
    size_t count, capacity;
    size_t frames; /* those on the real stack */
};

/* A stack that is not running, as the walk left it. */
struct suspended {
    uint64_t stack;
    struct ptrail_calls calls;
    struct levels levels;
};

struct call_walk {
    struct ptrail_calls calls;
    struct ptrail_selection selection;
    struct ptrail_call_visitor visitor;
    struct levels levels;
    struct ptrail_cost meters;                /* of the whole thread */
    struct ptrail_cost elsewhere;             /* the part of that which `calls.now` leaves out */
    PTRAIL_ARRAY(struct suspended) suspended; /* oldest first */
    const struct ptrail_recording *recording;
    size_t stops_passed;
    double held_ns, next_stop_ns;
    bool awaits_tail_call, has_time, is_paused;
};

/* How long the debugger has held the program up to the time `ns`, which never decreases. */
static double time_held(struct call_walk *call_walk, const struct ptrail_window *window,
                        double ns) {
    const struct ptrail_recording *recording = call_walk->recording;
    while (call_walk->stops_passed < recording->stops.count && ns > call_walk->next_stop_ns) {
        const struct ptrail_stop_span *stop = &recording->stops.items[call_walk->stops_passed];
        double from = call_walk->next_stop_ns = ptrail_window_ns_at(window, stop->from_tsc);
        double to = ptrail_window_ns_at(window, stop->to_tsc);
        if (ns < to)
            return call_walk->held_ns + PTRAIL_MAX(ns - from, 0);
        call_walk->held_ns += to - from;
        call_walk->stops_passed++;
    }
    return call_walk->held_ns;
}

static void read_clock(struct call_walk *call_walk, struct ptrail_window *window, uint64_t id) {
    static const double longest_ps = 0x1p63;
    struct ptrail_calls *calls = &call_walk->calls;
    struct ptrail_cost *meters = &call_walk->meters;
    struct ptrail_time time;
    if (!ptrail_window_time(window, PTRAIL_MIN(id, window->end_id - 1), &time))
        return;
    double ns = time.ns - time_held(call_walk, window, time.ns);
    uint64_t ps = (uint64_t)PTRAIL_MIN(PTRAIL_MAX(ns, 0) * PTRAIL_PS_PER_NS, longest_ps);
    if (!call_walk->has_time)
        calls->origin_ps = ps;
    call_walk->has_time = true;
    if (ps <= calls->origin_ps + meters->ps)
        return;
    uint64_t passed = ps - calls->origin_ps - meters->ps;
    meters->ps += passed;
    meters->untraced_ps += call_walk->is_paused ? passed : 0;
}

static inline void read_meters(struct call_walk *call_walk, struct ptrail_walk *walk) {
    const struct ptrail_walk_options *range = &call_walk->selection.walk;
    /* A walk overshoots its range only within a block, where every item is an instruction. */
    uint64_t id = PTRAIL_MIN(PTRAIL_MAX(walk->id, range->first_id), range->end_id);
    call_walk->meters.instructions = walk->instructions + id - walk->id;
    if (range->timed)
        read_clock(call_walk, walk->window, id);
    call_walk->calls.walk = walk;
    call_walk->calls.now = ptrail_cost_less(call_walk->meters, call_walk->elsewhere);
}

static bool is_in_modules(const struct ptrail_selection *selection,
                          const struct ptrail_function *function) {
    for (size_t i = 0; i < selection->module_count; i++)
        if (selection->modules[i] == function->module)
            return true;
    return false;
}

bool ptrail_selects(const struct ptrail_selection *selection, size_t level,
                    const struct ptrail_function *caller, const struct ptrail_function *function) {
    if (!level) {
        for (size_t i = 0; i < selection->root_count; i++)
            if (selection->roots[i] == function)
                return true;
        return !selection->root_count;
    }
    if (level == selection->most_levels)
        return false;
    return !selection->module_count || is_in_modules(selection, function) ||
           is_in_modules(selection, caller);
}

static bool is_selected(const struct call_walk *call_walk, const struct ptrail_frame *frame) {
    const struct ptrail_call_span *root = call_walk->selection.root;
    size_t level = call_walk->calls.open.count;
    if (root && !level)
        return frame->function == root->function && frame->entered_id == root->entered_id &&
               (root->entered_id != PTRAIL_NO_ID || call_walk->levels.frames == root->level);
    return ptrail_selects(&call_walk->selection, level,
                          level ? ptrail_calls_top(&call_walk->calls)->function : NULL,
                          frame->function);
}

static struct level *top_level(const struct call_walk *call_walk) {
    return &call_walk->levels.items[call_walk->levels.count - 1];
}

/* The meters have been read. */
static inline struct ptrail_error *pop(struct call_walk *call_walk, enum ptrail_exit exit) {
    struct ptrail_calls *calls = &call_walk->calls;
    if (!call_walk->levels.items[--call_walk->levels.count].is_selected)
        return NULL;
    if (call_walk->visitor.leave)
        PTRAIL_TRY(call_walk->visitor.leave(call_walk->visitor.context, calls, exit));
    calls->open.count--;
    if (calls->walk) {
        calls->walk->deepest_wanted = INT64_MAX;
        calls->walk->stop |=
            !calls->open.count && call_walk->selection.root && exit != PTRAIL_EXIT_SUSPENDED;
    }
    return NULL;
}

/* Ends the innermost frame, and those that became it by tail calls. */
static inline struct ptrail_error *pop_chain(struct call_walk *call_walk, enum ptrail_exit exit) {
    call_walk->awaits_tail_call = false;
    const struct level *level = top_level(call_walk);
    PTRAIL_TRY(pop(call_walk, exit));
    /* A coroutine that is announced again comes back without those. */
    bool is_final = exit == PTRAIL_EXIT_SUSPENDED && !call_walk->visitor.keeps_suspended;
    for (; level->follows_tail_call; level--)
        PTRAIL_TRY(pop(call_walk, is_final ? PTRAIL_EXIT_TAIL_CALL : exit));
    return NULL;
}

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    struct call_walk *call_walk = context;
    struct ptrail_calls *calls = &call_walk->calls;
    if (call_walk->awaits_tail_call && frame->entry != PTRAIL_ENTRY_TAIL_CALL)
        PTRAIL_TRY(pop_chain(call_walk, PTRAIL_EXIT_TAIL_CALL));
    call_walk->levels.frames++;
    struct level level = {is_selected(call_walk, frame), call_walk->awaits_tail_call};
    if (level.follows_tail_call)
        level.tail_calls = top_level(call_walk)->tail_calls + 1;
    call_walk->awaits_tail_call = false;
    if (!PTRAIL_PUSH(&call_walk->levels, level) || !PTRAIL_RESERVE(&calls->open, 1))
        return ptrail_out_of_memory();
    if (!level.is_selected)
        return NULL;

    read_meters(call_walk, walk);
    calls->open.items[calls->open.count++] = (struct ptrail_open_call){
        .function = frame->function,
        .entered_id = frame->entered_id,
        .site = frame->site,
        .first_id = walk->id,
        .start = calls->now,
        .entry = frame->entry,
        .is_new = is_new,
    };
    /* Nothing inside a call at the last level is selected, so only the clock could tell. */
    if (calls->open.count == call_walk->selection.most_levels && !call_walk->selection.walk.timed &&
        !call_walk->visitor.run)
        walk->deepest_wanted = walk->depth;
    return call_walk->visitor.enter ? call_walk->visitor.enter(call_walk->visitor.context, calls)
                                    : NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_walk *walk, enum ptrail_exit exit) {
    struct call_walk *call_walk = context;
    call_walk->levels.frames--;
    read_meters(call_walk, walk);
    call_walk->calls.last_id = walk->last_id;
    if (call_walk->awaits_tail_call)
        PTRAIL_TRY(pop_chain(call_walk, PTRAIL_EXIT_TAIL_CALL));
    if (exit != PTRAIL_EXIT_TAIL_CALL)
        return pop_chain(call_walk, exit);
    call_walk->awaits_tail_call = true;
    return top_level(call_walk)->tail_calls < PTRAIL_NESTED_TAIL_CALLS ? NULL
                                                                       : pop(call_walk, exit);
}

/* Makes a suspended stack the running one, in place of an empty one. */
static void take_up(struct call_walk *call_walk, size_t index) {
    struct suspended *slot = &call_walk->suspended.items[index];
    struct ptrail_calls *calls = &call_walk->calls;
    free(calls->open.items);
    free(call_walk->levels.items);
    calls->open = slot->calls.open;
    calls->now = slot->calls.now;
    calls->last_id = slot->calls.last_id;
    call_walk->levels = slot->levels;
    call_walk->elsewhere = ptrail_cost_less(call_walk->meters, calls->now);
    memmove(slot, slot + 1, (--call_walk->suspended.count - index) * sizeof *slot);
    if (call_walk->visitor.resume)
        call_walk->visitor.resume(call_walk->visitor.context, calls);
}

static struct ptrail_error *end_oldest_suspended(struct call_walk *call_walk) {
    take_up(call_walk, 0);
    while (call_walk->levels.count)
        PTRAIL_TRY(pop_chain(call_walk, PTRAIL_EXIT_SUSPENDED));
    call_walk->levels.frames = 0;
    return NULL;
}

static struct ptrail_error *suspend(void *context, struct ptrail_walk *walk) {
    struct call_walk *call_walk = context;
    struct ptrail_calls *calls = &call_walk->calls;
    read_meters(call_walk, walk);
    call_walk->calls.last_id = walk->last_id;
    walk->deepest_wanted = INT64_MAX;
    if (call_walk->visitor.suspend)
        call_walk->visitor.suspend(call_walk->visitor.context, calls);
    if (!PTRAIL_PUSH(&call_walk->suspended,
                     (struct suspended){walk->stack, *calls, call_walk->levels}))
        return ptrail_out_of_memory();
    memset(&calls->open, 0, sizeof calls->open);
    call_walk->levels = (struct levels){0};
    /* The stack that is about to resume is still among these. */
    return call_walk->suspended.count > PTRAIL_MAX_SUSPENDED + 1 ? end_oldest_suspended(call_walk)
                                                                 : NULL;
}

static struct ptrail_error *resume(void *context, struct ptrail_walk *walk, bool *is_kept) {
    struct call_walk *call_walk = context;
    for (size_t i = 0; i < call_walk->suspended.count && !*is_kept; i++) {
        if ((*is_kept = call_walk->suspended.items[i].stack == walk->stack)) {
            read_meters(call_walk, walk);
            take_up(call_walk, i);
        }
    }
    return NULL;
}

static struct ptrail_error *run(void *context, struct ptrail_walk *walk,
                                const struct ptrail_block *const *blocks, size_t count) {
    struct call_walk *call_walk = context;
    if (call_walk->is_paused) {
        read_meters(call_walk, walk);
        call_walk->is_paused = false;
    }
    if (!call_walk->visitor.run || !call_walk->calls.open.count)
        return NULL;
    return call_walk->visitor.run(call_walk->visitor.context, &call_walk->calls, blocks, count);
}

static struct ptrail_error *note_skip(void *context, struct ptrail_walk *walk,
                                      struct ptrail_skip skip) {
    struct call_walk *call_walk = context;
    read_meters(call_walk, walk);
    return call_walk->visitor.skip(call_walk->visitor.context, &call_walk->calls, skip);
}

static struct ptrail_error *note_mark(void *context, struct ptrail_walk *walk,
                                      const struct ptrail_mark *mark) {
    struct call_walk *call_walk = context;
    if (mark->kind != PTRAIL_MARK_ERROR && mark->kind != PTRAIL_EVENT_DISABLED_BY_HARDWARE &&
        mark->kind != PTRAIL_EVENT_DISABLED_BY_SOFTWARE)
        return NULL;

    read_meters(call_walk, walk);
    bool is_counted = call_walk->selection.walk.timed && !call_walk->is_paused;
    call_walk->meters.pauses += is_counted;
    call_walk->calls.now.pauses += is_counted;
    call_walk->is_paused = true;
    bool has_roots = call_walk->selection.root || call_walk->selection.root_count;
    if (!call_walk->visitor.pause || (has_roots && !call_walk->calls.open.count))
        return NULL;
    return call_walk->visitor.pause(call_walk->visitor.context, &call_walk->calls, mark);
}

struct ptrail_error *ptrail_walk_calls(struct ptrail_history *history, struct ptrail_thread *thread,
                                       const struct ptrail_selection *selection,
                                       const struct ptrail_call_visitor *visitor) {
    struct call_walk call_walk = {.selection = *selection,
                                  .visitor = *visitor,
                                  .recording =
                                      ptrail_trace_recording(ptrail_history_trace(history))};
    struct ptrail_walk_options *options = &call_walk.selection.walk;
    if (selection->root)
        options->first_id = selection->root->first_id;
    if (!options->end_id)
        options->end_id = PTRAIL_NO_ID;
    struct ptrail_visitor frames = {.context = &call_walk,
                                    .enter = enter,
                                    .leave = leave,
                                    .run = visitor->run || options->timed ? run : NULL,
                                    .mark = note_mark,
                                    .suspend = visitor->keeps_suspended ? suspend : NULL,
                                    .resume = visitor->keeps_suspended ? resume : NULL,
                                    .skip = visitor->skip ? note_skip : NULL};
    struct ptrail_error *error = ptrail_walk_thread(history, thread, options, &frames);
    call_walk.calls.walk = NULL;
    while (!error && call_walk.suspended.count)
        error = end_oldest_suspended(&call_walk);
    for (size_t i = 0; i < call_walk.suspended.count; i++) {
        free(call_walk.suspended.items[i].calls.open.items);
        free(call_walk.suspended.items[i].levels.items);
    }
    free(call_walk.suspended.items);
    free(call_walk.levels.items);
    free(call_walk.calls.open.items);
    return error;
}

bool ptrail_is_split_part(const struct ptrail_function *function) {
    return function->symbol && strstr(function->symbol, ".part.");
}

struct ptrail_error *ptrail_count_errors(struct ptrail_thread *thread, uint64_t *count) {
    struct ptrail_statistics statistics;
    PTRAIL_TRY(ptrail_thread_statistics(thread, &statistics));
    *count = statistics.items - statistics.instructions;
    for (size_t i = 0; i < PTRAIL_EVENT_COUNT; i++)
        *count -= statistics.events[i];
    return NULL;
}

struct ptrail_error *ptrail_has_time(struct ptrail_thread *thread, bool *has_time) {
    struct ptrail_cursor *cursor;
    struct ptrail_time time;
    PTRAIL_TRY(ptrail_cursor_create(thread, &cursor));
    *has_time = false;
    struct ptrail_error *error =
        ptrail_cursor_item_count(cursor) ? ptrail_cursor_time(cursor, has_time, &time) : NULL;
    ptrail_cursor_destroy(cursor);
    return error;
}
