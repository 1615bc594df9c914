#include "analysis/skipped/skipped_calls.h"

#include "trace/scan.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { CACHE_LINE_PAIR = 128 };

struct reading {
    struct ptrail_skipped_calls *skipped;
    const struct ptrail_group *groups;
    char *workers;
};

void ptrail_skipped_calls_deinit(struct ptrail_skipped_calls *skipped) {
    free(skipped->legs.items);
}

struct ptrail_error *ptrail_skipped_calls_add(struct ptrail_skipped_calls *skipped,
                                              const struct ptrail_calls *calls,
                                              struct ptrail_skip skip) {
    struct ptrail_skipped_leg leg = {
        skip, {.level = calls->open.count, .start = calls->walk->instructions}};
    if (calls->open.count) {
        const struct ptrail_open_call *top = ptrail_calls_top(calls);
        leg.around.function = top->function;
        leg.around.note = top->note;
        leg.around.index = top->function->index;
    }
    /* Nothing inside a call at the last level is selected. */
    if (calls->open.count && calls->open.count == skipped->selection->most_levels)
        return NULL;
    return PTRAIL_PUSH(&skipped->legs, leg) ? NULL : ptrail_out_of_memory();
}

bool ptrail_call_reader_turn(struct ptrail_call_reader *reader) {
    if (reader->next == reader->end) {
        reader->first = reader->limit = UINT64_MAX;
        return false;
    }
    const struct ptrail_skipped_leg *leg = reader->next++;
    reader->first = leg->skip.first;
    reader->limit = leg->skip.end;
    reader->origin = leg->around.start - leg->skip.first;
    reader->stub = 0;
    reader->open.items[0] = leg->around;
    reader->open.count = 1;
    return true;
}

/* How many legs lie in groups that begin before `id`. */
static size_t legs_before(const struct ptrail_skipped_calls *skipped, uint64_t id) {
    return id ? PTRAIL_COUNT_UP_TO(skipped->legs.items, skipped->legs.count, skip.group_id, id - 1)
              : 0;
}

static bool has_legs(void *context, size_t index) {
    const struct reading *reading = context;
    uint64_t id = reading->groups[index].first_id;
    return legs_before(reading->skipped, id) < legs_before(reading->skipped, id + 1);
}

/* Workers write to themselves all the time, so no two may share a cache line. */
static size_t stride_of(const struct ptrail_skipped_calls *skipped) {
    return skipped->worker_size + CACHE_LINE_PAIR;
}

static struct ptrail_call_reader *reader_of(const struct reading *reading, unsigned worker) {
    return (struct ptrail_call_reader *)(reading->workers + worker * stride_of(reading->skipped));
}

static struct ptrail_error *visit(void *context, unsigned worker, struct ptrail_window *window) {
    const struct ptrail_skipped_calls *skipped = ((struct reading *)context)->skipped;
    struct ptrail_call_reader *reader = reader_of(context, worker);
    if (!reader->next) {
        const struct ptrail_selection *selection = skipped->selection;
        if (!PTRAIL_RESERVE(&reader->open, 1))
            return ptrail_out_of_memory();
        reader->skipped = skipped;
        reader->worker = worker;
        reader->table = ptrail_history_run_legs(skipped->history, worker, &reader->own_table);
        reader->selects_all =
            !selection->most_levels && !selection->root_count && !selection->module_count;
        reader->next = skipped->legs.items + legs_before(skipped, window->first_id);
        reader->end = skipped->legs.items + legs_before(skipped, window->first_id + 1);
        reader->limit = reader->transfers.instructions = 0;
        reader->transfers.last_leg = reader->transfers.jump_code = 0;
    }
    return skipped->read(reader, window);
}

static struct ptrail_error *finish(void *context, unsigned worker, void **note) {
    (void)note;
    reader_of(context, worker)->next = NULL;
    return NULL;
}

struct ptrail_error *ptrail_skipped_calls_read(struct ptrail_skipped_calls *skipped) {
    if (!skipped->legs.count)
        return NULL;
    struct reading reading = {skipped};
    size_t group_count;
    unsigned workers = ptrail_trace_worker_count(ptrail_thread_trace(skipped->thread));
    PTRAIL_TRY(ptrail_thread_groups(skipped->thread, &reading.groups, &group_count));
    if (!(reading.workers = calloc(workers, stride_of(skipped))))
        return ptrail_out_of_memory();
    struct ptrail_scan scan = {.wants = has_legs,
                               .visit = visit,
                               .finish = finish,
                               .context = &reading,
                               .task = "Adding up calls"};
    struct ptrail_error *error = ptrail_thread_scan(skipped->thread, &scan);
    for (unsigned i = 0; i < workers; i++) {
        struct ptrail_call_reader *reader = reader_of(&reading, i);
        struct ptrail_error *failure = skipped->collect(skipped->context, reader, !error);
        error = error ? error : failure;
        ptrail_run_legs_clear(&reader->own_table);
        free(reader->open.items);
    }
    free(reading.workers);
    return error;
}
