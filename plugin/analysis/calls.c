#include "analysis/calls.h"

#include <stdlib.h>
#include <string.h>

/* Every frame has one of these, whether or not it is selected. */
struct level {
    bool is_selected;
    bool follows_tail_call; /* so the level below ends with it */
    uint8_t tail_calls;     /* how many in a row are nested up to here */
};

struct call_walk {
    struct ptrail_calls calls;
    struct ptrail_selection selection;
    struct ptrail_call_visitor visitor;
    PTRAIL_ARRAY(struct level) levels;
    size_t frames; /* on the real stack */
    bool awaits_tail_call, has_time, is_paused;
    uint64_t events_first_id, events_end_id; /* the latest row of items that are no instructions */
    uint64_t stack;
};

static void read_clock(struct call_walk *call_walk, struct ptrail_window *window, uint64_t id) {
    static const double longest_ps = 0x1p63;
    struct ptrail_calls *calls = &call_walk->calls;
    struct ptrail_time time;
    if (!ptrail_window_time(window, PTRAIL_MIN(id, window->end_id - 1), &time))
        return;
    uint64_t ps = (uint64_t)PTRAIL_MIN(time.ns * PTRAIL_PS_PER_NS, longest_ps);
    if (!call_walk->has_time)
        calls->origin_ps = ps;
    call_walk->has_time = true;
    if (ps <= calls->origin_ps + calls->now.ps)
        return;
    uint64_t passed = ps - calls->origin_ps - calls->now.ps;
    calls->now.ps += passed;
    calls->now.untraced_ps += call_walk->is_paused ? passed : 0;
}

static inline void read_meters(struct call_walk *call_walk, struct ptrail_walk *walk) {
    call_walk->calls.walk = walk;
    call_walk->calls.now.instructions = walk->instructions;
    if (call_walk->selection.walk.timed)
        read_clock(call_walk, walk->window, walk->id);
}

static void begin_episode(struct call_walk *call_walk, struct ptrail_walk *walk) {
    read_meters(call_walk, walk);
    call_walk->calls.episode_start = call_walk->calls.now;
    call_walk->calls.episode_id = walk->id;
    call_walk->stack = walk->stack;
}

static bool is_in_modules(const struct ptrail_selection *selection,
                          const struct ptrail_function *function) {
    for (size_t i = 0; i < selection->module_count; i++)
        if (selection->modules[i] == function->module)
            return true;
    return false;
}

static bool is_selected(const struct call_walk *call_walk, const struct ptrail_frame *frame) {
    const struct ptrail_selection *selection = &call_walk->selection;
    const struct ptrail_call_span *root = selection->root;
    size_t depth = call_walk->calls.open.count;
    if (!depth)
        return !root ||
               (frame->function == root->function && frame->entered_id == root->entered_id &&
                (root->entered_id != PTRAIL_NO_ID || call_walk->frames == root->level));
    if (depth == selection->most_levels)
        return false;
    return !selection->module_count || is_in_modules(selection, frame->function) ||
           is_in_modules(selection, ptrail_calls_top(&call_walk->calls)->function);
}

static inline struct ptrail_error *push(struct call_walk *call_walk, struct ptrail_walk *walk,
                                        const struct ptrail_frame *frame, bool is_new,
                                        bool is_revealed) {
    struct ptrail_calls *calls = &call_walk->calls;
    call_walk->frames++;
    struct level level = {is_selected(call_walk, frame), call_walk->awaits_tail_call};
    if (level.follows_tail_call && calls->open.count)
        level.tail_calls = call_walk->levels.items[call_walk->levels.count - 1].tail_calls + 1;
    call_walk->awaits_tail_call = false;
    if (!PTRAIL_PUSH(&call_walk->levels, level) || !PTRAIL_RESERVE(&calls->open, 1))
        return ptrail_out_of_memory();
    if (!level.is_selected)
        return NULL;

    if (walk->stack != call_walk->stack || call_walk->calls.episode_id == PTRAIL_NO_ID)
        begin_episode(call_walk, walk);
    read_meters(call_walk, walk);
    calls->open.items[calls->open.count++] = (struct ptrail_open_call){
        .function = frame->function,
        .entered_id = frame->entered_id,
        .site = frame->site,
        .first_id = is_revealed ? call_walk->calls.episode_id : walk->id,
        .start = is_revealed ? call_walk->calls.episode_start : calls->now,
        .entry = frame->entry,
        .is_new = is_new,
        .is_revealed = is_revealed,
    };
    return call_walk->visitor.enter ? call_walk->visitor.enter(call_walk->visitor.context, calls)
                                    : NULL;
}

static inline struct ptrail_error *pop(struct call_walk *call_walk, struct ptrail_walk *walk,
                                       enum ptrail_exit exit) {
    struct ptrail_calls *calls = &call_walk->calls;
    if (!call_walk->levels.items[--call_walk->levels.count].is_selected)
        return NULL;
    read_meters(call_walk, walk);
    calls->last_id =
        (walk->id == call_walk->events_end_id ? call_walk->events_first_id : walk->id) - 1;
    if (call_walk->visitor.leave)
        PTRAIL_TRY(call_walk->visitor.leave(call_walk->visitor.context, calls, exit));
    if (!--calls->open.count && call_walk->selection.root && exit != PTRAIL_EXIT_SUSPENDED)
        walk->stop = true;
    return NULL;
}

/* Ends the innermost frame, and those that became it by tail calls. */
static inline struct ptrail_error *pop_chain(struct call_walk *call_walk, struct ptrail_walk *walk,
                                             enum ptrail_exit exit) {
    call_walk->awaits_tail_call = false;
    const struct level *level = &call_walk->levels.items[call_walk->levels.count - 1];
    PTRAIL_TRY(pop(call_walk, walk, exit));
    /* A coroutine comes back without those. */
    for (; level->follows_tail_call; level--)
        PTRAIL_TRY(
            pop(call_walk, walk, exit == PTRAIL_EXIT_SUSPENDED ? PTRAIL_EXIT_TAIL_CALL : exit));
    return NULL;
}

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    struct call_walk *call_walk = context;
    if (call_walk->awaits_tail_call && frame->entry != PTRAIL_ENTRY_TAIL_CALL)
        PTRAIL_TRY(pop_chain(call_walk, walk, PTRAIL_EXIT_TAIL_CALL));
    return push(call_walk, walk, frame, is_new, false);
}

static struct ptrail_error *reveal(void *context, struct ptrail_walk *walk,
                                   const struct ptrail_frame *frame) {
    struct call_walk *call_walk = context;
    return push(call_walk, walk, frame, false, !call_walk->selection.walk.hindsight);
}

static struct ptrail_error *leave(void *context, struct ptrail_walk *walk, enum ptrail_exit exit) {
    struct call_walk *call_walk = context;
    call_walk->frames--;
    if (call_walk->awaits_tail_call)
        PTRAIL_TRY(pop_chain(call_walk, walk, PTRAIL_EXIT_TAIL_CALL));
    if (exit != PTRAIL_EXIT_TAIL_CALL)
        return pop_chain(call_walk, walk, exit);
    call_walk->awaits_tail_call = true;
    bool nests =
        call_walk->levels.items[call_walk->levels.count - 1].tail_calls < PTRAIL_NESTED_TAIL_CALLS;
    return nests ? NULL : pop(call_walk, walk, exit);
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

static struct ptrail_error *note_mark(void *context, struct ptrail_walk *walk,
                                      const struct ptrail_mark *mark) {
    struct call_walk *call_walk = context;
    if (!ptrail_mark_is_item(mark))
        return NULL;
    if (mark->id != call_walk->events_end_id)
        call_walk->events_first_id = mark->id;
    call_walk->events_end_id = mark->id + 1;
    if (mark->kind != PTRAIL_MARK_ERROR && mark->kind != PTRAIL_EVENT_DISABLED_BY_HARDWARE &&
        mark->kind != PTRAIL_EVENT_DISABLED_BY_SOFTWARE)
        return NULL;

    read_meters(call_walk, walk);
    call_walk->calls.now.pauses += call_walk->selection.walk.timed && !call_walk->is_paused;
    call_walk->is_paused = true;
    if (mark->kind == PTRAIL_MARK_ERROR)
        begin_episode(call_walk, walk);
    if (!call_walk->visitor.pause || (call_walk->selection.root && !call_walk->calls.open.count))
        return NULL;
    return call_walk->visitor.pause(call_walk->visitor.context, &call_walk->calls, mark);
}

static struct ptrail_error *note_start(void *context, struct ptrail_walk *walk,
                                       const struct ptrail_frame *frame, bool is_new) {
    *(bool *)context = is_new && frame->function->kind == PTRAIL_FUNCTION_START;
    walk->stop = true;
    return NULL;
}

/* Hindsight costs a pass, and has nothing to add to a trace that is whole from the program's start.
 */
static struct ptrail_error *is_whole(struct ptrail_history *history, struct ptrail_thread *thread,
                                     bool *whole) {
    uint64_t errors = 0;
    PTRAIL_TRY(ptrail_count_errors(thread, &errors));
    *whole = false;
    return errors ? NULL
                  : ptrail_walk_thread(history, thread, &(struct ptrail_walk_options){0},
                                       &(struct ptrail_visitor){whole, note_start});
}

struct ptrail_error *ptrail_walk_calls(struct ptrail_history *history, struct ptrail_thread *thread,
                                       const struct ptrail_selection *selection,
                                       const struct ptrail_call_visitor *visitor) {
    struct call_walk call_walk = {
        .selection = *selection, .visitor = *visitor, .calls.episode_id = PTRAIL_NO_ID};
    struct ptrail_walk_options options = selection->walk;
    if (selection->root) {
        options.first_id = selection->root->first_id;
        options.hindsight = true;
    } else if (options.hindsight && !options.first_id) {
        bool whole;
        PTRAIL_TRY(is_whole(history, thread, &whole));
        options.hindsight = !whole;
    }
    struct ptrail_visitor frames = {.context = &call_walk,
                                    .enter = enter,
                                    .leave = leave,
                                    .reveal = reveal,
                                    .run = visitor->run || options.timed ? run : NULL,
                                    .mark = note_mark};
    struct ptrail_error *error = ptrail_walk_thread(history, thread, &options, &frames);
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
