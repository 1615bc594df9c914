#include "commands/search/arrivals.h"

#include "analysis/lines/line_moves.h"
#include "base/text/numbers.h"
#include "commands/framework/history.h"
#include "commands/history/question.h"
#include "commands/places/followed_lines.h"

#include <inttypes.h>
#include <stdlib.h>

struct ptrail_arrivals {
    struct ptrail_question question;
    struct ptrail_followed_lines lines;
    struct ptrail_source_line to;
    struct ptrail_move_query query;
    struct ptrail_line_moves *moves; /* for each chosen thread */
    size_t thread_count;
    struct ptrail_hit hit;
};

static void clear(struct ptrail_arrivals *arrivals) {
    for (size_t i = 0; i < arrivals->thread_count; i++)
        free(arrivals->moves[i].ids.items);
    ptrail_followed_lines_deinit(&arrivals->lines);
    *arrivals = (struct ptrail_arrivals){arrivals->question};
}

static void deinit(void *state) {
    struct ptrail_arrivals *arrivals = state;
    clear(arrivals);
    ptrail_question_deinit(&arrivals->question);
}

static struct ptrail_error *parse_lines(struct ptrail_arrivals *arrivals,
                                        const struct ptrail_search_options *options) {
    struct ptrail_arena *arena = &arrivals->lines.arena;
    struct ptrail_source_line from;
    uint64_t number;
    PTRAIL_TRY(ptrail_parse_source_line(arena, options->line.items[0], &arrivals->to));
    arrivals->query.to_line = arrivals->to.line;
    if (ptrail_parse_number(options->from, &number) && number <= UINT32_MAX) {
        arrivals->query.from_line = (uint32_t)number;
        return NULL;
    }
    PTRAIL_TRY(ptrail_parse_source_line(arena, options->from, &from));
    arrivals->query.from_line = from.line;
    return strcmp(basename(from.file), basename(arrivals->to.file)) != 0
               ? ptrail_fail("--from takes a line of the same function, and so of the same file")
               : NULL;
}

static struct ptrail_error *check_line(const struct ptrail_line_tracker *tracker, uint32_t number) {
    const struct ptrail_source_function *source = &tracker->functions->source;
    for (const struct ptrail_tracked_function *each = tracker->functions; each; each = each->next) {
        const struct ptrail_tracked_line *line = ptrail_map_get(&each->lines, number);
        if (number == each->source.first_line || (line && line->is_counted))
            return NULL;
    }
    if (number < source->first_line || number > source->last_line)
        return ptrail_fail("line %" PRIu32 " is outside %s, which has lines %" PRIu32
                           " to %" PRIu32,
                           number, source->name, source->first_line, source->last_line);
    return ptrail_fail("no statement begins on line %" PRIu32
                       "; `thread trace dump lines -n %s` shows the lines that have a count",
                       number, source->name);
}

static struct ptrail_error *prepare(struct ptrail_arrivals *arrivals,
                                    struct ptrail_describer *describer,
                                    const struct ptrail_search_options *options,
                                    size_t thread_count, struct ptrail_points *points) {
    struct ptrail_followed_lines *lines = &arrivals->lines;
    clear(arrivals);
    arrivals->query.tracker = &lines->tracker;
    PTRAIL_TRY(ptrail_invocation_history(describer->invocation, &arrivals->query.history));
    PTRAIL_TRY(parse_lines(arrivals, options));
    PTRAIL_TRY(ptrail_find_line(describer->invocation, options->line.items[0], points));
    PTRAIL_TRY(ptrail_follow_lines(lines, describer, points->points.items, points->points.count,
                                   ptrail_choose_by_line(&arrivals->to)));
    if (!lines->tracker.functions)
        return ptrail_fail("no function that was traced holds '%s'", options->line.items[0]);
    PTRAIL_TRY(check_line(&lines->tracker, arrivals->query.to_line));
    PTRAIL_TRY(check_line(&lines->tracker, arrivals->query.from_line));
    arrivals->moves = ptrail_arena_allocate(&lines->arena, thread_count * sizeof *arrivals->moves);
    if (!arrivals->moves)
        return ptrail_out_of_memory();
    arrivals->thread_count = thread_count;
    arrivals->question.is_answered = true;
    return NULL;
}

struct ptrail_error *ptrail_arrivals_open(struct ptrail_describer *describer,
                                          const struct ptrail_search_options *options,
                                          const struct ptrail_chosen_threads *threads,
                                          struct ptrail_arrivals **arrivals) {
    static const struct ptrail_state_kind kind = {sizeof **arrivals, deinit};
    struct ptrail_arrivals *kept = ptrail_states_get(describer->invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    ptrail_question_add_text(&kept->question, options->line.items[0]);
    ptrail_question_add_text(&kept->question, options->from);
    kept->question.is_answered &= options->continued; /* symbols may have been added */
    if (ptrail_question_is_new(&kept->question, threads)) {
        struct ptrail_points points = {0};
        struct ptrail_error *error = prepare(kept, describer, options, threads->count, &points);
        ptrail_points_deinit(&points);
        PTRAIL_TRY(error);
    }
    kept->query.forwards = options->forwards;
    *arrivals = kept;
    return NULL;
}

struct ptrail_error *ptrail_arrivals_next(struct ptrail_arrivals *arrivals, size_t index,
                                          struct ptrail_search *search,
                                          const struct ptrail_hit **hit) {
    struct ptrail_query *range = &search->query;
    uint64_t id;
    *hit = NULL;
    PTRAIL_TRY(ptrail_line_moves_find(&arrivals->moves[index], &arrivals->query, search->thread,
                                      range->first_id, range->end_id, &id));
    if (id == PTRAIL_NO_ID)
        return NULL;
    if (range->forwards)
        range->first_id = id + 1;
    else
        range->end_id = id;
    arrivals->hit = (struct ptrail_hit){id};
    *hit = &arrivals->hit;
    return NULL;
}

const struct ptrail_source_line *ptrail_arrivals_line(const struct ptrail_arrivals *arrivals) {
    return &arrivals->to;
}
