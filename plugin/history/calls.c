#include "history/calls.h"

#include <stdlib.h>
#include <string.h>

/* Every frame has one of these, whether or not it is selected. */
struct level {
    bool is_selected;
    bool follows_tail_call; /* so the level below ends with it */
    uint8_t tail_calls;     /* how many in a row are nested up to here */
};

struct walker {
    struct ptrail_calls calls;
    struct ptrail_selection selection;
    struct ptrail_call_visitor visitor;
    PTRAIL_ARRAY(struct level) levels;
    size_t frames; /* on the real stack */
    bool awaits_tail_call, has_time, is_paused;
    uint64_t events_first_id, events_end_id; /* the latest row of items that are no instructions */
    uint64_t stack;
};

static void read_clock(struct walker *walker, struct ptrail_window *window, uint64_t id) {
    static const double longest_ps = 0x1p63;
    struct ptrail_calls *calls = &walker->calls;
    struct ptrail_time time;
    if (!ptrail_window_time(window, PTRAIL_MIN(id, window->end_id - 1), &time))
        return;
    uint64_t ps = (uint64_t)PTRAIL_MIN(time.ns * PTRAIL_PS_PER_NS, longest_ps);
    if (!walker->has_time)
        calls->origin_ps = ps;
    walker->has_time = true;
    if (ps <= calls->origin_ps + calls->now.ps)
        return;
    uint64_t passed = ps - calls->origin_ps - calls->now.ps;
    calls->now.ps += passed;
    calls->now.untraced_ps += walker->is_paused ? passed : 0;
}

static inline void read_meters(struct walker *walker, struct ptrail_walk *walk) {
    walker->calls.walk = walk;
    walker->calls.now.instructions = walk->instructions;
    if (walker->selection.walk.timed)
        read_clock(walker, walk->window, walk->id);
}

static void begin_stretch(struct walker *walker, struct ptrail_walk *walk) {
    read_meters(walker, walk);
    walker->calls.stretch_start = walker->calls.now;
    walker->calls.stretch_id = walk->id;
    walker->stack = walk->stack;
}

static bool is_in_modules(const struct ptrail_selection *selection,
                          const struct ptrail_function *function) {
    for (size_t i = 0; i < selection->module_count; i++)
        if (selection->modules[i] == function->module)
            return true;
    return false;
}

static bool is_selected(const struct walker *walker, const struct ptrail_frame *frame) {
    const struct ptrail_selection *selection = &walker->selection;
    const struct ptrail_call_span *root = selection->root;
    size_t depth = walker->calls.open.count;
    if (!depth)
        return !root ||
               (frame->function == root->function && frame->entered_id == root->entered_id &&
                (root->entered_id != PTRAIL_NO_ID || walker->frames == root->level));
    if (depth == selection->most_levels)
        return false;
    return !selection->module_count || is_in_modules(selection, frame->function) ||
           is_in_modules(selection, ptrail_calls_top(&walker->calls)->function);
}

static inline struct ptrail_error *push(struct walker *walker, struct ptrail_walk *walk,
                                        const struct ptrail_frame *frame, bool is_new,
                                        bool is_revealed) {
    struct ptrail_calls *calls = &walker->calls;
    walker->frames++;
    struct level level = {is_selected(walker, frame), walker->awaits_tail_call};
    if (level.follows_tail_call && calls->open.count)
        level.tail_calls = walker->levels.items[walker->levels.count - 1].tail_calls + 1;
    walker->awaits_tail_call = false;
    if (!PTRAIL_PUSH(&walker->levels, level) || !PTRAIL_RESERVE(&calls->open, 1))
        return ptrail_out_of_memory();
    if (!level.is_selected)
        return NULL;

    if (walk->stack != walker->stack || walker->calls.stretch_id == PTRAIL_NO_ID)
        begin_stretch(walker, walk);
    read_meters(walker, walk);
    calls->open.items[calls->open.count++] = (struct ptrail_open_call){
        .function = frame->function,
        .entered_id = frame->entered_id,
        .site = frame->site,
        .first_id = is_revealed ? walker->calls.stretch_id : walk->id,
        .start = is_revealed ? walker->calls.stretch_start : calls->now,
        .entry = frame->entry,
        .is_new = is_new,
        .is_revealed = is_revealed,
    };
    return walker->visitor.enter ? walker->visitor.enter(walker->visitor.context, calls) : NULL;
}

static inline struct ptrail_error *pop(struct walker *walker, struct ptrail_walk *walk,
                                       enum ptrail_exit exit) {
    struct ptrail_calls *calls = &walker->calls;
    if (!walker->levels.items[--walker->levels.count].is_selected)
        return NULL;
    read_meters(walker, walk);
    calls->last_id = (walk->id == walker->events_end_id ? walker->events_first_id : walk->id) - 1;
    if (walker->visitor.leave)
        PTRAIL_TRY(walker->visitor.leave(walker->visitor.context, calls, exit));
    if (!--calls->open.count && walker->selection.root && exit != PTRAIL_EXIT_SUSPENDED)
        walk->stop = true;
    return NULL;
}

/* Ends the innermost frame, and those that became it by tail calls. */
static inline struct ptrail_error *pop_chain(struct walker *walker, struct ptrail_walk *walk,
                                             enum ptrail_exit exit) {
    walker->awaits_tail_call = false;
    const struct level *level = &walker->levels.items[walker->levels.count - 1];
    PTRAIL_TRY(pop(walker, walk, exit));
    /* A coroutine comes back without those. */
    for (; level->follows_tail_call; level--)
        PTRAIL_TRY(pop(walker, walk, exit == PTRAIL_EXIT_SUSPENDED ? PTRAIL_EXIT_TAIL_CALL : exit));
    return NULL;
}

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    struct walker *walker = context;
    if (walker->awaits_tail_call && frame->entry != PTRAIL_ENTRY_TAIL_CALL)
        PTRAIL_TRY(pop_chain(walker, walk, PTRAIL_EXIT_TAIL_CALL));
    return push(walker, walk, frame, is_new, false);
}

static struct ptrail_error *reveal(void *context, struct ptrail_walk *walk,
                                   const struct ptrail_frame *frame) {
    struct walker *walker = context;
    return push(walker, walk, frame, false, !walker->selection.walk.hindsight);
}

static struct ptrail_error *leave(void *context, struct ptrail_walk *walk, enum ptrail_exit exit) {
    struct walker *walker = context;
    walker->frames--;
    if (walker->awaits_tail_call)
        PTRAIL_TRY(pop_chain(walker, walk, PTRAIL_EXIT_TAIL_CALL));
    if (exit != PTRAIL_EXIT_TAIL_CALL)
        return pop_chain(walker, walk, exit);
    walker->awaits_tail_call = true;
    bool nests =
        walker->levels.items[walker->levels.count - 1].tail_calls < PTRAIL_NESTED_TAIL_CALLS;
    return nests ? NULL : pop(walker, walk, exit);
}

static struct ptrail_error *run(void *context, struct ptrail_walk *walk,
                                const struct ptrail_block *const *blocks, size_t count) {
    struct walker *walker = context;
    if (walker->is_paused) {
        read_meters(walker, walk);
        walker->is_paused = false;
    }
    if (!walker->visitor.run || !walker->calls.open.count)
        return NULL;
    return walker->visitor.run(walker->visitor.context, &walker->calls, blocks, count);
}

static struct ptrail_error *note_mark(void *context, struct ptrail_walk *walk,
                                      const struct ptrail_mark *mark) {
    struct walker *walker = context;
    if (!ptrail_mark_is_item(mark))
        return NULL;
    if (mark->id != walker->events_end_id)
        walker->events_first_id = mark->id;
    walker->events_end_id = mark->id + 1;
    if (mark->kind != PTRAIL_MARK_ERROR && mark->kind != PTRAIL_EVENT_DISABLED_BY_HARDWARE &&
        mark->kind != PTRAIL_EVENT_DISABLED_BY_SOFTWARE)
        return NULL;

    read_meters(walker, walk);
    walker->calls.now.pauses += walker->selection.walk.timed && !walker->is_paused;
    walker->is_paused = true;
    if (mark->kind == PTRAIL_MARK_ERROR)
        begin_stretch(walker, walk);
    if (!walker->visitor.pause || (walker->selection.root && !walker->calls.open.count))
        return NULL;
    return walker->visitor.pause(walker->visitor.context, &walker->calls, mark);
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
    struct walker walker = {
        .selection = *selection, .visitor = *visitor, .calls.stretch_id = PTRAIL_NO_ID};
    struct ptrail_walk_options options = selection->walk;
    if (selection->root) {
        options.first_id = selection->root->first_id;
        options.hindsight = true;
    } else if (options.hindsight && !options.first_id) {
        bool whole;
        PTRAIL_TRY(is_whole(history, thread, &whole));
        options.hindsight = !whole;
    }
    struct ptrail_visitor frames = {.context = &walker,
                                    .enter = enter,
                                    .leave = leave,
                                    .reveal = reveal,
                                    .run = visitor->run || options.timed ? run : NULL,
                                    .mark = note_mark};
    struct ptrail_error *error = ptrail_walk_thread(history, thread, &options, &frames);
    free(walker.levels.items);
    free(walker.calls.open.items);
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
