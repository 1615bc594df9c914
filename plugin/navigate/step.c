/* Forwards, the rules are those that LLDB's thread plans follow in a live process. Backwards, a
 * step ends where a step forwards would have. */
#include "navigate/step.h"

#include "base/progress.h"
#include "navigate/frame_cursor.h"
#include "trace/trace.h"

#include <string.h>

enum { STEPS_PER_REPORT = 256 };

/* An instruction as a user sees it: in the innermost scope that is not hidden. */
struct view {
    struct ptrail_frame_item item;
    const struct ptrail_place *place;
    unsigned level;
};

enum relation { SAME_FRAME, YOUNGER, SIBLING, OLDER };

struct stepper {
    const struct ptrail_step *step;
    struct ptrail_frame_cursor cursor;
    struct view view; /* of the cursor's item */
};

static const struct ptrail_scope *scope_of(const struct view *view) {
    return &view->place->scopes[view->level];
}

static unsigned hidden_inlines(const struct view *view) {
    return view->place->scope_count - 1 - view->level;
}

static bool same_file(const struct view *one, const struct view *other) {
    const char *a = scope_of(one)->file, *b = scope_of(other)->file;
    return a && b && (a == b || strcmp(a, b) == 0);
}

static bool same_line(const struct view *one, const struct view *other) {
    return scope_of(one)->line == scope_of(other)->line && same_file(one, other);
}

/* Code that the compiler attributes to no line is never a place to stop. */
static bool has_line_zero(const struct view *view) {
    return scope_of(view)->file && !scope_of(view)->line;
}

static bool begins_line(const struct view *view) {
    return view->place->begins_line || hidden_inlines(view);
}

static bool is_worth_entering(const struct view *view) {
    return scope_of(view)->file && !scope_of(view)->is_avoided;
}

static bool is_in_prologue(const struct view *view) {
    uint64_t address = ptrail_frame_item_address(&view->item);
    return address >= view->place->function_start && address < view->place->prologue_end;
}

static bool same_call(const struct ptrail_frame_item *one, const struct ptrail_frame_item *other) {
    return one->stack == other->stack && one->depth == other->depth &&
           one->entered_id == other->entered_id;
}

/* How many inlined scopes two places have in common, up to `most`. */
static unsigned shared_levels(const struct view *one, const struct view *other, unsigned most) {
    unsigned level = 0;
    while (level < most && one->place->scopes[level + 1].key == other->place->scopes[level + 1].key)
        level++;
    return level;
}

static enum relation relate(const struct view *view, const struct view *base) {
    if (view->item.stack != base->item.stack || view->item.depth < base->item.depth)
        return OLDER;
    if (view->item.depth > base->item.depth)
        return YOUNGER;
    if (!same_call(&view->item, &base->item))
        return base->level ? OLDER : SIBLING;
    unsigned shared = shared_levels(view, base, PTRAIL_MIN(view->level, base->level));
    if (shared == base->level)
        return view->level == shared ? SAME_FRAME : YOUNGER;
    return shared + 1 == base->level && view->level == base->level ? SIBLING : OLDER;
}

/* Whether `view` is in the scope of `base`, even if that is hidden there. */
static bool is_within(const struct view *view, const struct view *base) {
    return same_call(&view->item, &base->item) && view->place->scope_count > base->level &&
           shared_levels(view, base, base->level) == base->level;
}

static struct ptrail_error *look(struct stepper *stepper) {
    const struct ptrail_source_reader *source = &stepper->step->source;
    struct view *view = &stepper->view;
    view->item = stepper->cursor.item;
    PTRAIL_TRY(source->describe(source->context, view->item.block->space,
                                ptrail_frame_item_address(&view->item), &view->place));
    view->level = view->place->scope_count - 1 - view->place->beginning_inlines;
    return NULL;
}

/* Moves one instruction, and on through stubs, signal handlers and, unless `enters`, calls. */
static struct ptrail_error *advance(struct stepper *stepper, bool enters) {
    struct ptrail_frame_cursor *cursor = &stepper->cursor;
    struct ptrail_frame_item from = cursor->item;
    PTRAIL_TRY(ptrail_frame_cursor_move(cursor, false));
    while (!cursor->limit) {
        const struct ptrail_frame_item *item = &cursor->item;
        bool is_inside = item->stack == from.stack && item->depth > from.depth;
        if (is_inside && !enters)
            PTRAIL_TRY(ptrail_frame_cursor_leave(cursor, from.stack, from.depth));
        else if (is_inside && item->in_handler)
            PTRAIL_TRY(ptrail_frame_cursor_leave(cursor, from.stack, item->depth - 1));
        else if (item->in_stub && !from.in_stub) {
            int64_t depth = item->depth;
            PTRAIL_TRY(ptrail_frame_cursor_move(cursor, false));
            if (cursor->item.stack == from.stack) /* the lazy binder makes calls */
                PTRAIL_TRY(ptrail_frame_cursor_leave(cursor, from.stack, depth));
        } else
            break;
    }
    return look(stepper);
}

struct skip_ahead {
    const struct stepper *stepper;
    const struct view *base;
    bool keeps_line, enters;
};

static struct ptrail_error *is_in_range(void *context, uint64_t start, uint64_t end, bool *holds) {
    const struct skip_ahead *skip_ahead = context;
    const struct ptrail_source_reader *source = &skip_ahead->stepper->step->source;
    struct view view = *skip_ahead->base;
    *holds = true;
    for (uint64_t address = start; *holds && address < end;
         address = PTRAIL_MAX(view.place->end, address + 1)) {
        PTRAIL_TRY(source->describe(source->context, view.item.block->space, address, &view.place));
        *holds =
            is_within(&view, skip_ahead->base) && !(skip_ahead->enters && hidden_inlines(&view)) &&
            (!skip_ahead->keeps_line || same_line(&view, skip_ahead->base) || has_line_zero(&view));
    }
    return NULL;
}

/* Like advance(), for a step that goes on as long as it is in the scope of `base` and, with
 * `keeps_line`, on its line. */
static struct ptrail_error *go_on(struct stepper *stepper, const struct view *base, bool keeps_line,
                                  bool enters) {
    struct skip_ahead skip_ahead = {stepper, base, keeps_line, enters};
    if (same_call(&stepper->cursor.item, &base->item))
        PTRAIL_TRY(ptrail_frame_cursor_skip_ahead(
            &stepper->cursor, &(struct ptrail_step_range){is_in_range, &skip_ahead, !enters}));
    return advance(stepper, enters);
}

/* Moves out of the frame of the present view, be it inlined or real. */
static struct ptrail_error *leave_frame(struct stepper *stepper) {
    struct view base = stepper->view;
    if (base.level == 0) {
        PTRAIL_TRY(
            ptrail_frame_cursor_leave(&stepper->cursor, base.item.stack, base.item.depth - 1));
        return look(stepper);
    }
    do
        PTRAIL_TRY(go_on(stepper, &base, false, false));
    while (!stepper->cursor.limit && is_within(&stepper->view, &base));
    return NULL;
}

static struct ptrail_error *skip_prologue(struct stepper *stepper) {
    struct view base = stepper->view;
    if (ptrail_frame_item_address(&base.item) != base.place->function_start)
        return NULL;
    while (!stepper->cursor.limit && same_call(&stepper->view.item, &base.item) &&
           is_in_prologue(&stepper->view))
        PTRAIL_TRY(advance(stepper, false));
    return NULL;
}

/* Whether a step that began at `base` goes on at a view in the same frame. Landing in the middle
 * of another line makes that the line to step through. */
static bool stays_on_line(const struct view *view, struct view *base, bool enters) {
    /* GCC may leave part of an inlined call's line outside that call. */
    struct view innermost = {view->item, view->place, view->place->scope_count - 1};
    if (same_line(view, base) || (!enters && same_line(&innermost, base)) || has_line_zero(view))
        return true;
    if (!same_file(view, base) || begins_line(view))
        return false;
    *base = *view;
    return true;
}

static struct ptrail_error *step_forwards(struct stepper *stepper, bool enters) {
    struct view base = stepper->view, *view = &stepper->view;
    if (enters && hidden_inlines(view))
        view->level++;
    else
        PTRAIL_TRY(advance(stepper, enters));
    while (!stepper->cursor.limit) {
        enum relation relation = relate(view, &base);
        bool is_avoided = relation == YOUNGER ? !enters || !is_worth_entering(view)
                                              : relation == SIBLING && !scope_of(view)->file;
        if (is_avoided) {
            PTRAIL_TRY(leave_frame(stepper));
            continue;
        }
        if (relation == YOUNGER)
            PTRAIL_TRY(skip_prologue(stepper));
        bool is_level = relation == SAME_FRAME || (relation == SIBLING && !enters);
        if (!(is_level ? stays_on_line(view, &base, enters) : has_line_zero(view)))
            break;
        if (!is_level)
            base = *view;
        if (enters && hidden_inlines(view))
            view->level++;
        else
            PTRAIL_TRY(go_on(stepper, &base, true, enters));
    }
    return NULL;
}

/* Whether a step forwards would stop at `start`, the first instruction of a line, coming from
 * `before`. */
static bool would_stop(const struct view *start, const struct view *before) {
    if (is_in_prologue(start))
        return false;
    return relate(before, start) != SAME_FRAME || begins_line(start) || !same_file(before, start);
}

/* Going back: whether `view` is in a coroutine that ran while a call from `base` was waiting. A
 * stack is named after its first instruction, before which nothing of it waits. */
static bool ran_meanwhile(const struct view *view, const struct view *base) {
    return view->item.stack != base->item.stack &&
           base->item.stack < ptrail_frame_item_id(&base->item);
}

/* Goes to the start of this line or, from there, of the one that ran before. */
static struct ptrail_error *find_line_start(struct stepper *stepper, bool enters) {
    struct view base = stepper->view, *view = &stepper->view;
    bool has_start = false; /* `base` is then the earliest instruction so far of the line */
    PTRAIL_TRY(advance(stepper, enters));
    while (!stepper->cursor.limit) {
        if (view->level < base.level && is_within(view, &base))
            view->level = base.level;
        enum relation relation = relate(view, &base);
        bool passes_over = !enters || !is_worth_entering(view);
        if (passes_over && relation == YOUNGER) {
            PTRAIL_TRY(leave_frame(stepper));
            continue;
        }
        if (passes_over && ran_meanwhile(view, &base)) {
            PTRAIL_TRY(
                ptrail_frame_cursor_leave(&stepper->cursor, base.item.stack, base.item.depth));
            PTRAIL_TRY(look(stepper));
            continue;
        }
        if (!has_line_zero(view)) {
            bool is_same = relation == SAME_FRAME && same_line(view, &base);
            if (has_start && !is_same && would_stop(&base, view))
                break;
            base = *view;
            has_start = true;
            if (!scope_of(view)->file)
                break;
        }
        PTRAIL_TRY(go_on(stepper, &base, true, enters));
    }
    if (!has_start || (stepper->cursor.limit && !would_stop(&base, view)))
        return NULL;
    *view = base;
    if (ptrail_frame_item_id(&base.item) != ptrail_frame_item_id(&stepper->cursor.item))
        stepper->cursor.limit = PTRAIL_LIMIT_NONE;
    return NULL;
}

static bool precedes(const struct view *one, const struct view *other) {
    uint64_t a = ptrail_frame_item_id(&one->item), b = ptrail_frame_item_id(&other->item);
    return a < b || (a == b && one->level < other->level);
}

/* Optimised code has stops within a line, too. Steps forwards from its start find the last. */
static struct ptrail_error *step_backwards(struct stepper *stepper, bool enters) {
    struct ptrail_frame_cursor *cursor = &stepper->cursor;
    struct view origin = stepper->view, *view = &stepper->view;
    if (enters && hidden_inlines(view) < view->place->beginning_inlines) {
        view->level--;
        return NULL;
    }
    PTRAIL_TRY(find_line_start(stepper, enters));
    if (cursor->limit || !scope_of(view)->file)
        return NULL;
    struct view last;
    cursor->forwards = true;
    PTRAIL_TRY(ptrail_frame_cursor_seek(cursor, ptrail_frame_item_id(&view->item)));
    do {
        last = *view;
        PTRAIL_TRY(step_forwards(stepper, enters));
    } while (!cursor->limit && precedes(view, &origin) && scope_of(view)->file);
    *view = last;
    cursor->limit = PTRAIL_LIMIT_NONE;
    return NULL;
}

static struct ptrail_error *step_out(struct stepper *stepper) {
    struct view *view = &stepper->view;
    bool returns = view->level == 0;
    PTRAIL_TRY(leave_frame(stepper));
    if (returns) /* LLDB hides no inlined call at a return address */
        view->level += hidden_inlines(view);
    bool goes_on = stepper->step->forwards && !stepper->cursor.limit && has_line_zero(view);
    return goes_on ? step_forwards(stepper, true) : NULL;
}

static struct ptrail_error *take_step(struct stepper *stepper) {
    enum ptrail_step_kind kind = stepper->step->kind;
    if (kind == PTRAIL_STEP_OUT)
        return step_out(stepper);
    if (kind == PTRAIL_STEP_INSTRUCTION ||
        (kind == PTRAIL_STEP_IN && !scope_of(&stepper->view)->file)) {
        PTRAIL_TRY(ptrail_frame_cursor_move(&stepper->cursor, false));
        return look(stepper);
    }
    if (!scope_of(&stepper->view)->file)
        return advance(stepper, false);
    return stepper->step->forwards ? step_forwards(stepper, kind == PTRAIL_STEP_IN)
                                   : step_backwards(stepper, kind == PTRAIL_STEP_IN);
}

static struct ptrail_error *step_from(struct stepper *stepper, struct ptrail_position from,
                                      struct ptrail_stop *stop) {
    struct ptrail_frame_cursor *cursor = &stepper->cursor;
    struct view *view = &stepper->view;
    cursor->forwards = stepper->step->forwards;
    cursor->limit = PTRAIL_LIMIT_NONE;
    PTRAIL_TRY(ptrail_frame_cursor_seek(cursor, from.id));
    from.id = ptrail_frame_item_id(&cursor->item);
    PTRAIL_TRY(look(stepper));
    view->level = view->place->scope_count - 1 -
                  PTRAIL_MIN(from.hidden_inlines, view->place->beginning_inlines);
    PTRAIL_TRY(take_step(stepper));
    static const enum ptrail_stop_reason reasons[] = {
        [PTRAIL_LIMIT_NONE] = PTRAIL_STOP_DONE,
        [PTRAIL_LIMIT_GAP] = PTRAIL_STOP_BEFORE_GAP,
        [PTRAIL_LIMIT_EDGE] = PTRAIL_STOP_EDGE,
    };
    *stop = (struct ptrail_stop){{ptrail_frame_item_id(&view->item), hidden_inlines(view)},
                                 reasons[cursor->limit]};
    if (stop->reason == PTRAIL_STOP_BEFORE_GAP && stop->position.id == from.id) {
        PTRAIL_TRY(ptrail_frame_cursor_move(cursor, true));
        *stop = (struct ptrail_stop){{ptrail_frame_item_id(&cursor->item)}, PTRAIL_STOP_BEYOND_GAP};
    }
    return NULL;
}

static struct ptrail_error *take_steps(struct stepper *stepper, struct ptrail_stop *stop) {
    uint64_t count = stepper->step->count;
    const struct ptrail_progress *progress =
        ptrail_trace_progress(ptrail_thread_trace(stepper->cursor.thread));
    for (uint64_t taken = 1;; taken++) {
        PTRAIL_TRY(step_from(stepper, stop->position, stop));
        if (taken >= count || stop->reason != PTRAIL_STOP_DONE)
            return NULL;
        if (taken % STEPS_PER_REPORT == 0)
            PTRAIL_TRY(ptrail_progress_report(progress, "Stepping", taken, count));
    }
}

struct ptrail_error *ptrail_step(struct ptrail_history *history, struct ptrail_thread *thread,
                                 const struct ptrail_step *step, struct ptrail_position from,
                                 struct ptrail_stop *stop) {
    struct stepper stepper = {step, {history, thread}};
    *stop = (struct ptrail_stop){from};
    struct ptrail_error *error = take_steps(&stepper, stop);
    if (stepper.cursor.end.block && stop->position.id == stepper.cursor.end.id)
        stop->position.id = PTRAIL_NO_ID;
    ptrail_frame_cursor_deinit(&stepper.cursor);
    return error;
}
