#include "stack/digest/groups.h"

#include "trace/scan.h"
#include "trace/trace.h"

#include <stdlib.h>

struct worker {
    struct ptrail_run_legs table; /* worker 0 uses the history's */
    struct ptrail_digester *digester;
    size_t window; /* the latest */
    PTRAIL_ARRAY(struct ptrail_digest *) made;
};

struct digesting {
    struct ptrail_thread_history *past;
    struct worker *workers;
    unsigned worker_count;
};

static struct ptrail_error *visit(void *context, unsigned index, struct ptrail_window *window) {
    struct digesting *digesting = context;
    struct worker *worker = &digesting->workers[index];
    if (!worker->digester && !(worker->digester = ptrail_digester_create(ptrail_history_run_legs(
                                   digesting->past->history, index, &worker->table))))
        return ptrail_out_of_memory();
    worker->window = window->index;
    return ptrail_digester_add(worker->digester, window);
}

static struct ptrail_error *finish(void *context, unsigned index, void **note) {
    struct worker *worker = &((struct digesting *)context)->workers[index];
    struct ptrail_digest *digest;
    if (!worker->digester)
        return NULL;
    if (!PTRAIL_RESERVE(&worker->made, 1))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_digester_finish(worker->digester, &digest));
    *note = worker->made.items[worker->made.count++] = digest;
    return NULL;
}

static bool lacks_digest(void *context, size_t group) {
    return !((struct digesting *)context)->past->groups.items[group].digest;
}

static struct ptrail_error *finish_again(void *context, unsigned index, void **note) {
    (void)note;
    struct digesting *digesting = context;
    struct ptrail_thread_history *past = digesting->past;
    struct worker *worker = &digesting->workers[index];
    struct ptrail_checkpoint *group =
        &past->groups.items[ptrail_group_of_window(past, worker->window)];
    PTRAIL_TRY(ptrail_digester_finish(worker->digester, &group->own_digest));
    group->digest = group->own_digest;
    group->is_inherited = false;
    return NULL;
}

static struct ptrail_error *run_scan(struct digesting *digesting, struct ptrail_scan scan) {
    scan.context = digesting;
    scan.visit = visit;
    scan.task = PTRAIL_FOLLOWING_CALLS;
    struct ptrail_error *error = ptrail_thread_scan(digesting->past->thread, &scan);
    for (struct worker *worker = digesting->workers;
         worker < digesting->workers + digesting->worker_count; worker++) {
        ptrail_digester_destroy(worker->digester);
        worker->digester = NULL;
        ptrail_run_legs_clear(&worker->table);
    }
    return error;
}

static struct ptrail_error *list_groups(struct digesting *digesting, struct ptrail_map *made,
                                        bool *is_whole) {
    struct ptrail_thread_history *past = digesting->past;
    for (const struct worker *worker = digesting->workers;
         worker < digesting->workers + digesting->worker_count; worker++)
        for (size_t i = 0; i < worker->made.count; i++)
            if (!ptrail_map_put(made, (uintptr_t)worker->made.items[i], worker->made.items[i]))
                return ptrail_out_of_memory();
    const struct ptrail_group *groups;
    size_t count;
    PTRAIL_TRY(ptrail_thread_groups(past->thread, &groups, &count));
    if (!PTRAIL_RESERVE(&past->groups, count))
        return ptrail_out_of_memory();
    for (const struct ptrail_group *group = groups; group < groups + count; group++) {
        /* The first pass shows a few items that the thread's index drops as repeats. */
        const struct ptrail_digest *digest = group->note;
        bool fits = digest && digest->items == group->end_id - group->first_id;
        *is_whole &= fits;
        past->groups.items[past->groups.count++] =
            (struct ptrail_checkpoint){group->first_id,
                                       group->end_id,
                                       group->first_window,
                                       group->end_window,
                                       .digest = fits ? digest : NULL,
                                       .is_inherited = !ptrail_map_get(made, (uintptr_t)digest)};
    }
    return NULL;
}

struct ptrail_error *ptrail_digest_groups(struct ptrail_thread_history *past) {
    unsigned count = ptrail_trace_worker_count(ptrail_thread_trace(past->thread));
    struct digesting digesting = {past, calloc(count, sizeof *digesting.workers), count};
    if (!digesting.workers)
        return ptrail_out_of_memory();
    struct ptrail_map made = {0};
    bool is_whole = true;
    struct ptrail_error *error =
        run_scan(&digesting, (struct ptrail_scan){.keeps_notes = true, .finish = finish});
    if (!error)
        error = list_groups(&digesting, &made, &is_whole);
    if (!error && !is_whole)
        error = run_scan(&digesting,
                         (struct ptrail_scan){.wants = lacks_digest, .finish = finish_again});
    while (error && past->groups.count)
        free(past->groups.items[--past->groups.count].own_digest);
    for (unsigned i = 0; i < count; i++)
        free(digesting.workers[i].made.items);
    free(digesting.workers);
    ptrail_map_deinit(&made);
    return error;
}
