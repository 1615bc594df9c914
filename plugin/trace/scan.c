#include "trace/internals.h"

#include <stdlib.h>

struct ptrail_error *ptrail_thread_groups(struct ptrail_thread *thread,
                                          const struct ptrail_group **groups, size_t *count) {
    PTRAIL_TRY(ptrail_thread_decode(thread));
    *groups = thread->index.groups.items;
    *count = thread->index.groups.count;
    return NULL;
}

unsigned ptrail_trace_worker_count(const struct ptrail_trace *trace) {
    return ptrail_workers_count(&trace->workers);
}

static struct ptrail_error *visit_path(const void *context, unsigned worker,
                                       const struct ptrail_runs *runs,
                                       const struct ptrail_path *path) {
    const struct ptrail_scan *scan = context;
    struct ptrail_window window = {.index = SIZE_MAX,
                                   .end_id = path->item_count,
                                   .runs = path->runs.items,
                                   .run_count = path->runs.count,
                                   .run_table =
                                       (const struct ptrail_run *const *)&runs->listed.items,
                                   .marks = path->marks.items,
                                   .mark_count = path->marks.count,
                                   .cpu = PTRAIL_NO_CPU};
    return scan->visit(scan->context, worker, &window);
}

static struct ptrail_error *finish_batch(const void *context, unsigned worker, void **note) {
    const struct ptrail_scan *scan = context;
    return scan->finish(scan->context, worker, note);
}

/* What one worker needs to load windows. */
struct loader {
    struct ptrail_window *window;
    struct ptrail_cache cache;
};

struct plan {
    struct ptrail_thread *thread;
    const struct ptrail_scan *scan;
    PTRAIL_ARRAY(size_t) groups;
    struct loader *loaders;
};

static struct ptrail_error *scan_group(void *context, size_t job, unsigned worker,
                                       const struct ptrail_progress *progress) {
    const struct plan *plan = context;
    const struct ptrail_scan *scan = plan->scan;
    struct ptrail_index *index = &plan->thread->index;
    struct loader *loader = &plan->loaders[worker];
    struct ptrail_decoder *decoder = ptrail_workers_decoder(&plan->thread->trace->workers, worker);
    if (!decoder)
        return ptrail_out_of_memory();
    if (!loader->window)
        PTRAIL_TRY(ptrail_window_create_for_runs(plan->thread, scan->timed, &loader->window));
    ptrail_window_use(loader->window, decoder, &loader->cache, progress);

    size_t group_index = plan->groups.items[job];
    struct ptrail_group *group = &index->groups.items[group_index];
    for (size_t i = group->first_window; i < group->end_window; i++) {
        PTRAIL_TRY(ptrail_window_load(loader->window, i));
        PTRAIL_TRY(scan->visit(scan->context, worker, loader->window));
    }
    if (!scan->finish)
        return NULL;
    void **note = scan->keeps_notes ? ptrail_index_note(index, group_index) : NULL;
    struct ptrail_error *error = scan->finish(scan->context, worker, note);
    if (note)
        group->note = *note;
    return error;
}

static struct ptrail_error *run_plan(struct plan *plan) {
    const struct ptrail_scan *scan = plan->scan;
    struct ptrail_trace *trace = plan->thread->trace;
    struct ptrail_index *index = &plan->thread->index;
    size_t end = scan->end_group ? scan->end_group : index->groups.count;
    for (size_t i = scan->first_group; i < end; i++) {
        /* Another stop's trace may have left the note since. */
        index->groups.items[i].note = *ptrail_index_note(index, i);
        bool is_wanted = !(scan->keeps_notes && index->groups.items[i].note) &&
                         (!scan->wants || scan->wants(scan->context, i));
        if (is_wanted && !PTRAIL_PUSH(&plan->groups, i))
            return ptrail_out_of_memory();
    }
    /* The first timed window finds the origin of time, which the others then only read. */
    PTRAIL_TRY(ptrail_window_create_for_runs(plan->thread, scan->timed, &plan->loaders[0].window));
    const struct ptrail_jobs jobs = {plan->groups.count, scan_group, plan,
                                     scan->task ? scan->task : PTRAIL_DECODING};
    return ptrail_workers_run(&trace->workers, &jobs, &trace->progress);
}

struct ptrail_error *ptrail_thread_scan(struct ptrail_thread *thread,
                                        const struct ptrail_scan *scan) {
    const struct ptrail_path_visitor visitor = {scan, visit_path, finish_batch};
    bool may_be_first_pass = scan->keeps_notes && scan->finish && !scan->timed && !scan->wants &&
                             !scan->first_group && !scan->end_group;
    PTRAIL_TRY(ptrail_thread_decode_with(thread, may_be_first_pass ? &visitor : NULL));

    unsigned worker_count = ptrail_trace_worker_count(thread->trace);
    struct plan plan = {thread, scan, .loaders = calloc(worker_count, sizeof *plan.loaders)};
    if (!plan.loaders)
        return ptrail_out_of_memory();
    struct ptrail_error *error = run_plan(&plan);
    for (unsigned i = 0; i < worker_count; i++) {
        ptrail_window_destroy(plan.loaders[i].window);
        ptrail_cache_deinit(&plan.loaders[i].cache);
    }
    free(plan.loaders);
    free(plan.groups.items);
    return error;
}
