#include "commands/framework/history.h"
#include "commands/search/arrivals.h"
#include "commands/search/condition.h"
#include "commands/search/hits.h"
#include "commands/search/writes.h"
#include "trace/trace.h"

#include <stdlib.h>

struct searcher {
    struct ptrail_invocation *invocation;
    const struct ptrail_search_options *options;
    struct ptrail_chosen_threads threads;
    struct ptrail_search *searches; /* one for each of the merge's inputs, and so for each thread */
    struct ptrail_points points;
    struct ptrail_arrivals *arrivals; /* with --from, it finds the hits */
    struct ptrail_hit_filter filter;
    struct ptrail_merge merge;
    struct ptrail_describer describer;
};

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
    if (searcher->options->has_id && threads->count > 1)
        return ptrail_fail("an id belongs to one thread, so --id takes only one");
    return NULL;
}

static void free_progress(void *state) {
    free(*(struct ptrail_merge_progress **)state);
}

/* For each of the trace's threads, as the last search left it if this one continues that. */
static struct ptrail_merge_progress *find_progress(const struct searcher *searcher) {
    struct ptrail_merge_progress **kept;
    static const struct ptrail_state_kind kind = {sizeof *kept, free_progress};
    if (!(kept = ptrail_states_get(searcher->invocation->trace_states, &kind)))
        return NULL;
    if (!*kept || !searcher->options->continued) {
        free(*kept);
        *kept = calloc(ptrail_trace_thread_count(searcher->invocation->trace) + 1, sizeof **kept);
    }
    return *kept;
}

static struct ptrail_error *open_search(const struct searcher *searcher,
                                        const struct ptrail_merge_input *input,
                                        struct ptrail_search *search) {
    const struct ptrail_search_options *options = searcher->options;
    struct ptrail_statistics statistics;
    PTRAIL_TRY(ptrail_invocation_history(searcher->invocation, &search->history));
    PTRAIL_TRY(ptrail_thread_statistics(input->thread, &statistics));
    if (options->has_id && options->id >= statistics.items)
        return ptrail_fail("invalid instruction id");
    struct ptrail_query *query = &search->query;
    *query = (struct ptrail_query){searcher->points.points.items, searcher->points.points.count,
                                   .unusual_events = options->unusual,
                                   .forwards = options->forwards, .end_id = statistics.items};
    search->thread = input->thread;
    if (input->progress->has_hit && options->forwards)
        query->first_id = input->progress->last.hit.id + 1;
    else if (input->progress->has_hit)
        query->end_id = input->progress->last.hit.id;
    else if (options->has_id && options->forwards)
        query->first_id = options->id;
    else if (options->has_id)
        query->end_id = options->id + 1;
    return NULL;
}

static struct ptrail_error *open_searches(struct searcher *searcher) {
    struct ptrail_merge *merge = &searcher->merge;
    struct ptrail_arena *arena = &searcher->invocation->arena;
    struct ptrail_merge_progress *progress = find_progress(searcher);
    size_t count = searcher->threads.count;
    merge->inputs = ptrail_arena_allocate(arena, count * sizeof *merge->inputs);
    searcher->searches = ptrail_arena_allocate(arena, count * sizeof *searcher->searches);
    if (!progress || !merge->inputs || !searcher->searches)
        return ptrail_out_of_memory();
    for (; merge->count < count; merge->count++) {
        struct ptrail_thread *thread = searcher->threads.items[merge->count].traced;
        struct ptrail_merge_input *input = &merge->inputs[merge->count];
        *input = (struct ptrail_merge_input){thread, &progress[ptrail_thread_index(thread)]};
        PTRAIL_TRY(open_search(searcher, input, &searcher->searches[merge->count]));
    }
    return NULL;
}

static struct ptrail_error *find_hit(void *context, size_t input, const struct ptrail_hit **hit) {
    struct searcher *searcher = context;
    struct ptrail_search *search = &searcher->searches[input];
    for (bool keeps = false; !keeps;) {
        PTRAIL_TRY(searcher->arrivals ? ptrail_arrivals_next(searcher->arrivals, input, search, hit)
                                      : ptrail_search_next(search, hit));
        if (!*hit)
            break;
        struct ptrail_candidate candidate = {search->thread, (*hit)->id,
                                             (*hit)->point && (*hit)->point->is_entry};
        PTRAIL_TRY(ptrail_hit_filter_keeps(&searcher->filter, &candidate, &keeps));
    }
    return NULL;
}

static struct ptrail_error *next_hit(void *context, const struct ptrail_timed_hit **hit) {
    struct searcher *searcher = context;
    PTRAIL_TRY(ptrail_merge_next(&searcher->merge, hit));
    return *hit ? NULL : ptrail_hit_filter_check(&searcher->filter);
}

static struct ptrail_error *search(struct searcher *searcher) {
    const struct ptrail_search_options *options = searcher->options;
    PTRAIL_TRY(choose_threads(searcher));
    PTRAIL_TRY(options->from ? ptrail_arrivals_open(&searcher->describer, options,
                                                    &searcher->threads, &searcher->arrivals)
                             : find_points(searcher));
    PTRAIL_TRY(ptrail_hit_filter_init(&searcher->filter, searcher->invocation, options->condition));
    PTRAIL_TRY(ptrail_prepare_threads(searcher->invocation, &searcher->threads));
    PTRAIL_TRY(open_searches(searcher));
    struct ptrail_hit_stream stream = {
        next_hit, .context = searcher, .filter = &searcher->filter,
        .line = searcher->arrivals ? ptrail_arrivals_line(searcher->arrivals) : NULL};
    return ptrail_write_hits(&searcher->describer, options, &searcher->threads, stream);
}

struct ptrail_error *ptrail_invoke_search(struct ptrail_invocation *invocation,
                                          const struct ptrail_search_options *options) {
    size_t sought = options->name.count + options->regex.count + options->line.count +
                    options->address.count + options->unusual;
    if (options->from && (sought != 1 || !options->line.count))
        return ptrail_fail("--from goes with one --line, and with nothing else to look for");
    if (options->write && sought)
        return ptrail_fail("--write goes with nothing else to look for");
    if (options->has_size && !options->write)
        return ptrail_fail("--size goes with --write");
    if (!sought && !options->write)
        return ptrail_fail(
            "say what to look for, with --name, --regex, --line, --address, --unusual or --write");
    struct searcher searcher = {invocation, options, .describer = {invocation}};
    searcher.merge = (struct ptrail_merge){
        .find = find_hit,
        .context = &searcher,
        .forwards = options->forwards,
        .timed = options->time,
        .has_exact_order = ptrail_trace_recording(invocation->trace)->has_exact_order};
    struct ptrail_error *error =
        options->write ? ptrail_search_writes(&searcher.describer, options) : search(&searcher);
    for (size_t i = 0; i < searcher.merge.count; i++)
        ptrail_search_deinit(&searcher.searches[i]);
    ptrail_merge_deinit(&searcher.merge);
    ptrail_hit_filter_deinit(&searcher.filter);
    ptrail_points_deinit(&searcher.points);
    ptrail_describer_deinit(&searcher.describer);
    return error;
}
