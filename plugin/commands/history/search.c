#include "commands/history/history.h"
#include "commands/history/omissions.h"
#include "commands/places/describer.h"
#include "commands/places/points.h"
#include "navigate/merge.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { ID_COLUMNS = 9 };

struct searcher {
    struct ptrail_invocation *invocation;
    const struct ptrail_search_options *options;
    struct ptrail_chosen_threads threads; /* one for each lane */
    bool is_one_thread;
    struct ptrail_points points;
    struct ptrail_merge merge;
    struct ptrail_describer describer;
    struct ptrail_json json;
};

static const char *const unusual_names[] = {
    [PTRAIL_UNUSUAL_EXCEPTION] = "exception",
    [PTRAIL_UNUSUAL_LONGJMP] = "longjmp",
    [PTRAIL_UNUSUAL_SIGNAL] = "signal",
    [PTRAIL_UNUSUAL_SWITCH] = "stack switch",
    [PTRAIL_UNUSUAL_ABORT] = "transaction abort",
    [PTRAIL_UNUSUAL_MISMATCHED_RETURN] = "mismatched return",
    [PTRAIL_UNUSUAL_UNMAPPED] = "jump to unmapped address",
};

/* Where control arrives is shown in the frame that it arrives at, whatever is inlined there. */
static struct ptrail_error *write_place(struct searcher *searcher, const struct ptrail_hit *hit,
                                        uint64_t address) {
    const struct ptrail_place *place;
    PTRAIL_TRY(ptrail_describe(&searcher->describer, hit->space, address, &place));
    bool is_entry = hit->point && hit->point->is_entry;
    bool is_target = !hit->point && address == hit->unusual.to;
    unsigned level = place->scope_count - 1 - (is_target ? place->beginning_inlines : 0);
    const struct ptrail_scope *scope = &place->scopes[is_entry ? 0 : level];
    if (searcher->options->json) {
        ptrail_json_scope(&searcher->json, place, scope, address);
        return NULL;
    }
    if (!scope->file)
        ptrail_write_module(&searcher->invocation->out, place);
    ptrail_write_scope(&searcher->invocation->out, scope, address);
    return NULL;
}

static void write_interval(struct ptrail_writer *out, const struct ptrail_timed_hit *timed) {
    if (!timed->has_time)
        ptrail_write_text(out, "[time unknown] ");
    else if (isinf(timed->time.latest_ns))
        ptrail_write_format(out, "[%.3f us or later] ", timed->time.earliest_ns / 1e3);
    else
        ptrail_write_format(out, "[%.3f .. %.3f us] ", timed->time.earliest_ns / 1e3,
                            timed->time.latest_ns / 1e3);
}

static struct ptrail_error *write_text_hit(struct searcher *searcher,
                                           const struct ptrail_timed_hit *timed) {
    struct ptrail_writer *out = &searcher->invocation->out;
    const struct ptrail_hit *hit = &timed->hit;
    const struct ptrail_unusual_event *unusual = &hit->unusual;
    if (!searcher->is_one_thread)
        ptrail_write_format(out, "  thread #%" PRIu32, searcher->threads.items[timed->lane].index);
    if (searcher->options->time && timed->cpu != PTRAIL_NO_CPU)
        ptrail_write_format(out, " cpu %" PRIu32, timed->cpu);
    ptrail_write_format(out, " %*" PRIu64 ": ", ID_COLUMNS, hit->id);
    if (searcher->options->time)
        write_interval(out, timed);
    if (!hit->point) {
        ptrail_write_format(out, "%-9s  ", unusual_names[unusual->kind]);
        PTRAIL_TRY(write_place(searcher, hit, unusual->from));
        if (unusual->kind == PTRAIL_UNUSUAL_EXCEPTION && unusual->cause_id != PTRAIL_NO_ID)
            ptrail_write_format(out, " (thrown at %" PRIu64 ")", unusual->cause_id);
        ptrail_write_text(out, " -> ");
    }
    PTRAIL_TRY(write_place(searcher, hit, hit->point ? hit->point->address : unusual->to));
    ptrail_write_text(out, timed->order_is_unknown ? "  (order unknown)\n" : "\n");
    return NULL;
}

static struct ptrail_error *write_json_place(struct searcher *searcher, const char *key,
                                             const struct ptrail_hit *hit, uint64_t address) {
    ptrail_json_begin_object(&searcher->json, key);
    PTRAIL_TRY(write_place(searcher, hit, address));
    if (!address)
        ptrail_json_address(&searcher->json, "loadAddress", 0);
    ptrail_json_end_object(&searcher->json);
    return NULL;
}

static struct ptrail_error *write_json_hit(struct searcher *searcher,
                                           const struct ptrail_timed_hit *timed) {
    struct ptrail_json *json = &searcher->json;
    const struct ptrail_hit *hit = &timed->hit;
    const struct ptrail_unusual_event *unusual = &hit->unusual;
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "id", hit->id);
    ptrail_json_number(json, "tid", searcher->threads.items[timed->lane].tid);
    if (hit->point) {
        PTRAIL_TRY(write_place(searcher, hit, hit->point->address));
    } else {
        ptrail_json_string(json, "kind", unusual_names[unusual->kind]);
        PTRAIL_TRY(write_json_place(searcher, "from", hit, unusual->from));
        PTRAIL_TRY(write_json_place(searcher, "to", hit, unusual->to));
        if (unusual->cause_id != PTRAIL_NO_ID)
            ptrail_json_number(json, "causeId", unusual->cause_id);
    }
    if (searcher->options->time) {
        ptrail_json_real(json, "earliestNs", timed->has_time ? timed->time.earliest_ns : NAN);
        ptrail_json_real(json, "latestNs", timed->has_time ? timed->time.latest_ns : NAN);
        if (timed->cpu != PTRAIL_NO_CPU)
            ptrail_json_number(json, "cpu", timed->cpu);
    }
    if (timed->order_is_unknown)
        ptrail_json_bool(json, "orderUnknown", true);
    ptrail_json_end_object(json);
    return NULL;
}

static struct ptrail_error *write_hits(struct searcher *searcher) {
    const struct ptrail_search_options *options = searcher->options;
    struct ptrail_writer *out = &searcher->invocation->out;
    if (options->json) {
        ptrail_json_begin_array(&searcher->json, NULL);
    } else if (searcher->is_one_thread) {
        ptrail_write_thread_heading(out, searcher->threads.items);
        ptrail_write_char(out, '\n');
    }
    uint64_t count = 0;
    for (; count < options->count && !out->error; count++) {
        const struct ptrail_timed_hit *hit;
        PTRAIL_TRY(ptrail_merge_next(&searcher->merge, &hit));
        if (!hit)
            break;
        PTRAIL_TRY(options->json ? write_json_hit(searcher, hit) : write_text_hit(searcher, hit));
    }
    if (options->json) {
        ptrail_json_end_array(&searcher->json);
        ptrail_write_char(out, '\n');
    } else if (!count && options->count) {
        struct ptrail_omissions omissions;
        PTRAIL_TRY(ptrail_find_omissions(searcher->invocation, &searcher->threads, &omissions));
        ptrail_write_text(out, options->continued ? "  no more hits" : "  no hits");
        ptrail_write_text(out, ptrail_has_omissions(&omissions)
                                   ? " in the trace, which holds only part of the run\n"
                                   : "\n");
    } else if (count == options->count && !options->has_count) {
        ptrail_write_text(out, "  (there may be more: press Enter, or use --all)\n");
    }
    return NULL;
}

static struct ptrail_error *find_points(struct searcher *searcher) {
    const struct ptrail_search_options *options = searcher->options;
    struct ptrail_points *points = &searcher->points;
    for (size_t i = 0; i < options->name.count; i++)
        PTRAIL_TRY(ptrail_find_function(searcher->invocation, options->name.items[i], points));
    for (size_t i = 0; i < options->regex.count; i++)
        PTRAIL_TRY(ptrail_find_matching(searcher->invocation, options->regex.items[i], points));
    for (size_t i = 0; i < options->line.count; i++)
        PTRAIL_TRY(ptrail_find_line(searcher->invocation, options->line.items[i], points));
    for (size_t i = 0; i < options->address.count; i++)
        if (!PTRAIL_PUSH(&points->points, (struct ptrail_point){options->address.items[i]}))
            return ptrail_out_of_memory();
    ptrail_sort_points(points->points.items, points->points.count);
    return NULL;
}

static struct ptrail_error *choose_threads(struct searcher *searcher) {
    struct ptrail_chosen_threads *threads = &searcher->threads;
    PTRAIL_TRY(ptrail_choose_traced_threads(searcher->invocation, searcher->invocation->arguments,
                                            threads));
    searcher->points.threads = threads;
    searcher->is_one_thread = threads->count == 1 && !threads->all;
    if (searcher->options->has_id && threads->count > 1)
        return ptrail_fail("an id belongs to one thread, so --id takes only one");
    return NULL;
}

static void free_progress(void *state) {
    free(*(struct ptrail_lane_progress **)state);
}

/* For each of the trace's threads, as the last search left it if this one continues that. */
static struct ptrail_lane_progress *find_progress(const struct searcher *searcher) {
    struct ptrail_lane_progress **kept;
    static const struct ptrail_state_kind kind = {sizeof *kept, free_progress};
    if (!(kept = ptrail_states_get(searcher->invocation->trace_states, &kind)))
        return NULL;
    if (!*kept || !searcher->options->continued) {
        free(*kept);
        *kept = calloc(ptrail_trace_thread_count(searcher->invocation->trace) + 1, sizeof **kept);
    }
    return *kept;
}

static struct ptrail_error *open_lane(const struct searcher *searcher, struct ptrail_thread *thread,
                                      struct ptrail_lane *lane) {
    const struct ptrail_search_options *options = searcher->options;
    struct ptrail_statistics statistics;
    PTRAIL_TRY(ptrail_invocation_history(searcher->invocation, &lane->search.history));
    PTRAIL_TRY(ptrail_thread_statistics(thread, &statistics));
    if (options->has_id && options->id >= statistics.items)
        return ptrail_fail("invalid instruction id");
    struct ptrail_query *query = &lane->search.query;
    *query = (struct ptrail_query){searcher->points.points.items, searcher->points.points.count,
                                   .unusual_events = options->unusual,
                                   .forwards = options->forwards, .end_id = statistics.items};
    lane->search.thread = thread;
    if (lane->progress->has_hit && options->forwards)
        query->first_id = lane->progress->last.hit.id + 1;
    else if (lane->progress->has_hit)
        query->end_id = lane->progress->last.hit.id;
    else if (options->has_id && options->forwards)
        query->first_id = options->id;
    else if (options->has_id)
        query->end_id = options->id + 1;
    return NULL;
}

static struct ptrail_error *search(struct searcher *searcher) {
    struct ptrail_merge *merge = &searcher->merge;
    PTRAIL_TRY(choose_threads(searcher));
    PTRAIL_TRY(find_points(searcher));
    struct ptrail_lane_progress *progress = find_progress(searcher);
    merge->lanes = ptrail_arena_allocate(&searcher->invocation->arena,
                                         searcher->threads.count * sizeof *merge->lanes);
    if (!progress || !merge->lanes)
        return ptrail_out_of_memory();
    for (; merge->count < searcher->threads.count; merge->count++) {
        struct ptrail_thread *thread = searcher->threads.items[merge->count].traced;
        merge->lanes[merge->count].progress = &progress[ptrail_thread_index(thread)];
        PTRAIL_TRY(open_lane(searcher, thread, &merge->lanes[merge->count]));
    }
    PTRAIL_TRY(ptrail_invocation_redirect(searcher->invocation, searcher->options->file));
    return write_hits(searcher);
}

struct ptrail_error *ptrail_run_search(struct ptrail_invocation *invocation,
                                       const struct ptrail_search_options *options) {
    if (!options->name.count && !options->regex.count && !options->line.count &&
        !options->address.count && !options->unusual)
        return ptrail_fail(
            "say what to look for, with --name, --regex, --line, --address or --unusual");
    struct searcher searcher = {invocation, options, .merge = {.timed = options->time},
                                .describer = {invocation},
                                .json = {&invocation->out, options->pretty_json}};
    struct ptrail_error *error = search(&searcher);
    ptrail_merge_deinit(&searcher.merge);
    ptrail_points_deinit(&searcher.points);
    ptrail_describer_deinit(&searcher.describer);
    return error;
}
