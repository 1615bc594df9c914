#include "analysis/lines/tracked_rows.h"

#include <stdlib.h>

/* Each row that runs advances a clock. What a call has done so far is in stamps on lines, columns
 * and functions; a stamp counts only if it is no older than the call. A callee saves each stamp
 * before it first writes it, so recursion does not disturb a line that is waiting for it.
 *
 * A line's `seen.value` is the tick at which its execution began, and a function's is the index of
 * its latest row. Only calls in which a row has run are tracked. */
struct ptrail_tracked_call {
    uint64_t key;
    uint64_t first_tick, loop_tick; /* the latter is of its latest backward branch */
    size_t saved_count;
    uint64_t block_end; /* of its latest block */
    struct ptrail_tracked_line *latest_line;
    bool awaits_entry;
};

struct ptrail_saved_stamp {
    struct ptrail_line_stamp *stamp, before;
};

enum { STAMPS_PER_ROW = 3 };

static struct ptrail_tracked_call *innermost(const struct ptrail_line_tracker *tracker) {
    return &tracker->calls.items[tracker->calls.count - 1];
}

/* There must be room to save it. */
static void stamp(struct ptrail_line_tracker *tracker, struct ptrail_line_stamp *stamp,
                  uint64_t value) {
    if (stamp->tick < innermost(tracker)->first_tick)
        tracker->saved.items[tracker->saved.count++] = (struct ptrail_saved_stamp){stamp, *stamp};
    *stamp = (struct ptrail_line_stamp){tracker->tick, value};
}

/* The row of this function that ran last in this call and since the last gap, or null. */
static const struct ptrail_tracked_row *latest_row(const struct ptrail_line_tracker *tracker,
                                                   const struct ptrail_tracked_function *function) {
    uint64_t oldest = PTRAIL_MAX(innermost(tracker)->first_tick, tracker->gap_tick);
    return function->seen.tick >= oldest ? &tracker->rows.items[function->seen.value] : NULL;
}

static bool begins_execution(const struct ptrail_tracked_call *call,
                             const struct ptrail_tracked_row *latest,
                             const struct ptrail_tracked_row *row) {
    const struct ptrail_tracked_line *line = row->line;
    if (!latest || line->seen.tick < call->first_tick)
        return true;
    bool repeats = row->column->seen.tick >= line->seen.value;
    if (latest->line != line)
        return row->style == PTRAIL_LINES_MARKED || repeats || call->loop_tick > line->seen.tick;
    /* All of a macro's statements have one column. */
    return repeats &&
           (row->call_size || latest->column != row->column || call->loop_tick > line->seen.tick);
}

static struct ptrail_error *count_execution(struct ptrail_line_tracker *tracker,
                                            struct ptrail_tracked_line *line, uint64_t id) {
    line->count++;
    line->is_counted = true;
    return tracker->report ? tracker->report(tracker->context, line, id) : NULL;
}

static bool count_successor(struct ptrail_line_tracker *tracker, struct ptrail_tracked_line *from,
                            uint32_t to) {
    struct ptrail_line_successor **place = &from->successors;
    while (*place && (*place)->line < to)
        place = &(*place)->next;
    if (!*place || (*place)->line != to) {
        struct ptrail_line_successor *added = ptrail_arena_allocate(&tracker->arena, sizeof *added);
        if (!added)
            return false;
        *added = (struct ptrail_line_successor){.line = to, .next = *place};
        *place = added;
    }
    (*place)->count++;
    return true;
}

static struct ptrail_error *note_move(struct ptrail_line_tracker *tracker,
                                      struct ptrail_tracked_line *from,
                                      const struct ptrail_tracked_line *to, uint64_t id) {
    if (!count_successor(tracker, from, to->number))
        return ptrail_out_of_memory();
    return tracker->report_move ? tracker->report_move(tracker->context, from, to, id) : NULL;
}

/* GCC drops the row for a `for` loop's first test when it knows the outcome. Control then passes
 * over the line and comes back to it from the body, which shows that it did run. */
static struct ptrail_error *count_skipped_tests(struct ptrail_line_tracker *tracker, uint32_t from,
                                                struct ptrail_tracked_line *to, uint64_t id) {
    if (to->number < from && to->skipped.tick > to->seen.tick &&
        to->skipped.tick >= innermost(tracker)->first_tick) {
        to->count++;
        return note_move(tracker, to, ptrail_map_get(&to->function->lines, to->skipped.value),
                         to->skipped_at.value);
    }
    struct ptrail_tracked_line *loop = to->number > from + 1 ? to->function->for_loops : NULL;
    for (; loop; loop = loop->next_for_loop) {
        if (loop->number <= from || loop->number >= to->number)
            continue;
        if (!PTRAIL_RESERVE(&tracker->saved, 2))
            return ptrail_out_of_memory();
        stamp(tracker, &loop->skipped, to->number);
        stamp(tracker, &loop->skipped_at, id);
    }
    return NULL;
}

/* GCC also drops the row of a last `return` on the way out of a loop. If a function is left from
 * the test of a loop that is indented like that statement, it did run. */
static struct ptrail_error *count_skipped_return(struct ptrail_line_tracker *tracker,
                                                 struct ptrail_tracked_line *from, uint64_t id) {
    struct ptrail_tracked_line *last = from->function->last_marked;
    if (!from->loop_end || !from->indent || last->indent != from->indent ||
        last->number <= from->loop_end)
        return NULL;
    PTRAIL_TRY(note_move(tracker, from, last, id));
    return count_execution(tracker, last, id);
}

static struct ptrail_error *count_move(struct ptrail_line_tracker *tracker,
                                       struct ptrail_tracked_line *from,
                                       struct ptrail_tracked_line *to, uint64_t id) {
    /* Coming to the first line from further down is another inlined call. */
    if (to->number == to->function->source.first_line && from != to)
        return count_skipped_return(tracker, from, id);
    if (from->number > to->number)
        to->loop_end = PTRAIL_MAX(to->loop_end, from->number);
    PTRAIL_TRY(note_move(tracker, from, to, id));
    return count_skipped_tests(tracker, from->number, to, id);
}

static unsigned index_in_block(const struct ptrail_tracked_row *row,
                               const struct ptrail_block *block) {
    unsigned index = 0;
    while (index + 1 < block->count && ptrail_block_instruction(block, index) < row->address)
        index++;
    return index;
}

/* Without optimisation, the jump or nop that leaves an `if` or a loop has that statement's line. */
static bool is_way_out(const struct ptrail_tracked_row *row, const struct ptrail_block *block) {
    if (row->style != PTRAIL_LINES_IN_ORDER || row->is_first || row->call_size)
        return false;
    unsigned index = index_in_block(row, block);
    return block->offsets[index + 1] - block->offsets[index] == 1 ||
           (index + 1 == block->count && block->branch == PTRAIL_BRANCH_JUMP);
}

static bool is_loop_in_call(const struct ptrail_tracked_call *call,
                            const struct ptrail_tracked_row *row) {
    return call->block_end > row->address && call->block_end <= row->address + row->call_size;
}

static struct ptrail_error *run_row(struct ptrail_line_tracker *tracker,
                                    const struct ptrail_tracked_row *row,
                                    const struct ptrail_block *block, uint64_t block_id) {
    struct ptrail_tracked_line *line = row->line;
    const struct ptrail_tracked_row *latest = latest_row(tracker, line->function);
    bool has_run = line->seen.tick >= innermost(tracker)->first_tick;
    if (is_loop_in_call(innermost(tracker), row))
        return NULL;
    /* LLVM marks only the first row of a line, even if a loop leads to another. */
    bool is_statement =
        row->is_statement || (has_run && innermost(tracker)->loop_tick == tracker->tick);
    if ((!latest || latest->line != line) && (!is_statement || (has_run && is_way_out(row, block))))
        return NULL;
    tracker->tick++;
    bool begins = begins_execution(innermost(tracker), latest, row);
    uint64_t id =
        tracker->report || tracker->report_move ? block_id + index_in_block(row, block) : 0;
    if (begins && latest)
        PTRAIL_TRY(count_move(tracker, latest->line, line, id));
    if (!PTRAIL_RESERVE(&tracker->saved, STAMPS_PER_ROW))
        return ptrail_out_of_memory();
    stamp(tracker, &line->seen, begins ? tracker->tick : line->seen.value);
    stamp(tracker, &row->column->seen, 0);
    stamp(tracker, &line->function->seen, (uint64_t)(row - tracker->rows.items));
    innermost(tracker)->latest_line = line;
    return begins ? count_execution(tracker, line, id) : NULL;
}

/* A function's first row is at its opening brace, but its calls belong on the line of its name. */
static struct ptrail_error *count_name_line(struct ptrail_line_tracker *tracker,
                                            const struct ptrail_tracked_row *row, uint64_t id) {
    struct ptrail_tracked_function *function = row->line->function;
    uint32_t first_line = function->source.first_line;
    if (row->line->number == first_line || row->style == PTRAIL_LINES_SCHEDULED)
        return NULL;
    /* Any row above it shows that this is a lambda, but inlined copies are marked at the name. */
    for (uint32_t number = first_line; number < row->line->number; number++) {
        const struct ptrail_tracked_line *above = ptrail_map_get(&function->lines, number);
        if (above &&
            (number > first_line || (above->counted_in && row->style == PTRAIL_LINES_IN_ORDER)))
            return NULL;
    }
    struct ptrail_tracked_line *line = ptrail_tracked_line(tracker, function, first_line);
    return line ? count_execution(tracker, line, id) : ptrail_out_of_memory();
}

/* The table cannot say which rows at an address come before a label there, and so do not run on a
 * jump to it. Two kinds must: a copy of the statement that has only just run, and lines that
 * control has passed already, if it goes straight on to one that it has not. */
static const struct ptrail_tracked_row *after_label(const struct ptrail_line_tracker *tracker,
                                                    const struct ptrail_tracked_row *first,
                                                    const struct ptrail_tracked_row *end) {
    const struct ptrail_tracked_function *function = first->line->function;
    const struct ptrail_tracked_row *latest = latest_row(tracker, function);
    for (const struct ptrail_tracked_row *row = first;
         latest && row < end && row->address == first->address && row->line->function == function &&
         row->line->number != function->source.first_line;
         row++) {
        if (row->line->number > latest->line->number)
            return row;
        if (row != latest && row->column == latest->column)
            return row + 1;
    }
    return first;
}

static struct ptrail_error *run_rows(struct ptrail_line_tracker *tracker,
                                     const struct ptrail_function *function,
                                     const struct ptrail_block *block, uint64_t id) {
    struct ptrail_tracked_call *call = innermost(tracker);
    struct ptrail_block_rows rows = tracker->blocks.items[block->index];
    const struct ptrail_tracked_row *row = tracker->rows.items + rows.first;
    const struct ptrail_tracked_row *end = row + rows.count;
    if (row->address == block->address && block->address == function->address) {
        if (call->awaits_entry && !ptrail_is_split_part(function))
            PTRAIL_TRY(count_name_line(tracker, row, id));
        else if (row->style == PTRAIL_LINES_MARKED)
            row++;
        call->awaits_entry = false;
    } else if (row->address == block->address && block->address != call->block_end) {
        row = after_label(tracker, row, end);
    }
    for (; row < end; row++)
        PTRAIL_TRY(run_row(tracker, row, block, id));
    return NULL;
}

/* Inner calls have higher keys. One whose entry was not seen has the lowest. */
static uint64_t key_of(const struct ptrail_open_call *call) {
    return call->entered_id + 1;
}

static void end_call(struct ptrail_line_tracker *tracker) {
    while (tracker->saved.count > innermost(tracker)->saved_count) {
        struct ptrail_saved_stamp *saved = &tracker->saved.items[--tracker->saved.count];
        *saved->stamp = saved->before;
    }
    tracker->calls.count--;
}

static struct ptrail_tracked_call *find_call(const struct ptrail_line_tracker *tracker,
                                             uint64_t key) {
    return tracker->calls.count && innermost(tracker)->key == key ? innermost(tracker) : NULL;
}

/* Calls with higher keys have ended where the walk passed over them, or wait on another stack.
 * Gives null if memory runs out. */
static struct ptrail_tracked_call *take_up_call(struct ptrail_line_tracker *tracker, uint64_t key) {
    while (tracker->calls.count && innermost(tracker)->key > key)
        end_call(tracker);
    if (find_call(tracker, key))
        return innermost(tracker);
    struct ptrail_tracked_call call = {key, ++tracker->tick, .saved_count = tracker->saved.count,
                                       .awaits_entry = true};
    return PTRAIL_PUSH(&tracker->calls, call) ? innermost(tracker) : NULL;
}

static struct ptrail_error *run(void *context, struct ptrail_calls *calls,
                                const struct ptrail_block *const *blocks, size_t count) {
    struct ptrail_line_tracker *tracker = context;
    if (ptrail_pace_stops(&tracker->pace, calls->walk))
        return NULL;
    const struct ptrail_open_call *open = ptrail_calls_top(calls);
    struct ptrail_tracked_call *call = find_call(tracker, key_of(open));
    uint64_t id = calls->walk->id;
    for (size_t i = 0; i < count; id += blocks[i++]->count) {
        const struct ptrail_block *block = blocks[i];
        if (block->index >= tracker->blocks.count || !tracker->blocks.items[block->index].is_known)
            PTRAIL_TRY(ptrail_block_rows_find(tracker, block));
        bool has_rows = tracker->blocks.items[block->index].count;
        if (!call && !has_rows)
            continue;
        if (!call && !(call = take_up_call(tracker, key_of(open))))
            return ptrail_out_of_memory();
        if (block->address < call->block_end)
            call->loop_tick = ++tracker->tick;
        if (has_rows) {
            PTRAIL_TRY(run_rows(tracker, open->function, block, id));
            ptrail_pace_note(&tracker->pace, id);
        }
        call->block_end = ptrail_block_end(block);
    }
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    struct ptrail_line_tracker *tracker = context;
    const struct ptrail_tracked_call *call = find_call(tracker, key_of(ptrail_calls_top(calls)));
    if (!call || tracker->pace.stopped_id)
        return NULL;
    struct ptrail_tracked_line *latest = call->latest_line;
    if (exit == PTRAIL_EXIT_RETURN && latest && latest_row(tracker, latest->function))
        PTRAIL_TRY(count_skipped_return(tracker, latest, calls->last_id));
    end_call(tracker);
    return NULL;
}

static struct ptrail_error *note_gap(void *context, struct ptrail_calls *calls,
                                     const struct ptrail_mark *mark) {
    (void)calls;
    struct ptrail_line_tracker *tracker = context;
    if (mark->kind == PTRAIL_MARK_ERROR)
        tracker->gap_tick = ++tracker->tick;
    return NULL;
}

struct ptrail_call_visitor ptrail_line_tracker_visitor(struct ptrail_line_tracker *tracker) {
    while (tracker->calls.count)
        end_call(tracker);
    return (struct ptrail_call_visitor){tracker, NULL, leave, run, note_gap};
}

struct ptrail_error *ptrail_line_tracker_walk(struct ptrail_line_tracker *tracker,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *thread) {
    struct ptrail_point *points = malloc((tracker->rows.count + 1) * sizeof *points);
    if (!points)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < tracker->rows.count; i++)
        points[i] =
            (struct ptrail_point){tracker->rows.items[i].address, tracker->rows.items[i].module};
    ptrail_sort_points(points, tracker->rows.count);
    struct ptrail_call_visitor visitor = ptrail_line_tracker_visitor(tracker);
    visitor.keeps_suspended = true;
    struct ptrail_error *error =
        ptrail_walk_sparsely(history, thread, &(struct ptrail_selection){0}, &visitor, points,
                             tracker->rows.count, &tracker->pace);
    free(points);
    return error;
}
