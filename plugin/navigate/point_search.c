#include "navigate/point_search.h"

#include "base/progress.h"
#include "stack/checkpoint.h"
#include "trace/scan.h"
#include "trace/trace.h"

#include <stdlib.h>

#define SEARCHING "Searching"

/* A hit is often close by, and a scan has a price. Each scan is some times the last one's size. */
enum { WINDOWS_BEFORE_SCAN = 4, SCAN_GROWTH = 8 };

enum verdict { UNKNOWN, MISS, HIT };

struct verdicts {
    uint8_t *items;
    size_t count, capacity;
};

struct searcher {
    struct ptrail_point_search *search;
    struct ptrail_thread_history *past;
    const struct ptrail_query *query;
    struct verdicts *run_verdicts; /* for each worker of a scan */
};

void ptrail_point_search_deinit(struct ptrail_point_search *search) {
    ptrail_window_destroy(search->window);
    free(search->verdicts);
    free(search->functions.items);
}

/* Which of the block's instructions `point` is, or -1. */
static int instruction_at(const struct ptrail_block *block, const struct ptrail_point *point) {
    const struct ptrail_mapping *mapping =
        point->module ? ptrail_space_find(block->space, point->address) : NULL;
    if (point->module && (!mapping || mapping->module != point->module))
        return -1;
    unsigned index = ptrail_block_find(block, point->address);
    return index < block->count ? (int)index : -1;
}

static inline const struct ptrail_point *first_point_in(const struct ptrail_query *query,
                                                        const struct ptrail_block *block) {
    if (ptrail_block_end(block) <= query->points[0].address ||
        block->address > query->points[query->point_count - 1].address)
        return NULL;
    size_t i = PTRAIL_COUNT_UP_TO(query->points, query->point_count, address, block->address - 1);
    for (; i < query->point_count && query->points[i].address < ptrail_block_end(block); i++)
        if (instruction_at(block, &query->points[i]) >= 0)
            return &query->points[i];
    return NULL;
}

struct top_frame {
    uint64_t address, entered_id;
};

static struct ptrail_error *note_top(void *context, struct ptrail_walk *walk,
                                     const struct ptrail_block *const *blocks, size_t count) {
    (void)blocks, (void)count;
    const struct ptrail_frame *top = ptrail_walk_stack(walk)->top;
    *(struct top_frame *)context = (struct top_frame){top->function->address, top->entered_id};
    walk->stop = true;
    return NULL;
}

/* Whether a function came back to its own entry. `previous` is the block before, unless a mark or
 * the start of a window lies in between. It nearly always tells, without the stack model. */
static struct ptrail_error *is_loop(const struct searcher *searcher,
                                    const struct ptrail_block *previous,
                                    const struct ptrail_hit *hit, bool *loops) {
    struct ptrail_history *history = searcher->past->history;
    const struct ptrail_function *function;
    const struct ptrail_known_block *from = NULL;
    PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(history), hit->space,
                                  hit->point->address, &function));
    if (previous)
        PTRAIL_TRY(ptrail_effects_find(ptrail_history_effects(history), previous, &from));
    if (from && (from->effect.kind == PTRAIL_EFFECT_CALL || from->effect.is_stub))
        return NULL;
    if (from && function->kind != PTRAIL_FUNCTION_UNBOUNDED) {
        *loops = function->address == hit->point->address &&
                 ptrail_function_may_run(function, from->function);
        return NULL;
    }
    struct top_frame top = {0};
    PTRAIL_TRY(ptrail_walk_thread(history, searcher->past->thread,
                                  &(struct ptrail_walk_options){.first_id = hit->id},
                                  &(struct ptrail_visitor){&top, .run = note_top}));
    *loops = top.address == hit->point->address && top.entered_id != hit->id;
    return NULL;
}

static struct ptrail_error *add_hits(const struct searcher *searcher,
                                     const struct ptrail_block *previous,
                                     const struct ptrail_block *block, uint64_t id,
                                     struct ptrail_hits *hits) {
    const struct ptrail_query *query = searcher->query;
    const struct ptrail_point *point = first_point_in(query, block),
                              *end = query->points + query->point_count;
    for (; point && point < end && point->address < ptrail_block_end(block); point++) {
        int index = instruction_at(block, point);
        struct ptrail_hit hit = {id + (unsigned)index, block->space, point};
        if (index < 0 || hit.id < query->first_id || hit.id >= query->end_id ||
            (hits->count && hits->items[hits->count - 1].id == hit.id))
            continue;
        bool loops = false;
        if (point->is_entry && index == 0)
            PTRAIL_TRY(is_loop(searcher, previous, &hit, &loops));
        if (!loops && !PTRAIL_PUSH(hits, hit))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *read_window(const struct searcher *searcher, size_t index,
                                        struct ptrail_hits *hits) {
    const struct ptrail_window *window = searcher->search->window;
    PTRAIL_TRY(ptrail_progress_report(
        ptrail_trace_progress(ptrail_thread_trace(searcher->past->thread)), SEARCHING, 0, 0));
    PTRAIL_TRY(ptrail_window_load(searcher->search->window, index));
    searcher->search->windows_read++;
    uint64_t id = window->first_id;
    for (size_t mark = 0, next = 0; mark <= window->mark_count; mark++) {
        size_t end =
            mark < window->mark_count ? window->marks[mark].block_index : window->block_count;
        for (const struct ptrail_block *previous = NULL; next < end; next++) {
            const struct ptrail_block *block = window->blocks[next];
            if (first_point_in(searcher->query, block))
                PTRAIL_TRY(add_hits(searcher, previous, block, id, hits));
            id += block->count;
            previous = block;
        }
        id += mark < window->mark_count && ptrail_mark_is_item(&window->marks[mark]);
    }
    return NULL;
}

static struct ptrail_error *scan_window(void *context, unsigned worker,
                                        struct ptrail_window *window) {
    const struct searcher *searcher = context;
    struct verdicts *runs = &searcher->run_verdicts[worker];
    for (size_t i = 0; i < window->run_count; i++) {
        uint32_t number = window->runs[i];
        if (number < runs->count && runs->items[number] == MISS)
            continue;
        struct ptrail_run run = ptrail_window_run(window, number);
        for (size_t k = 0; k < run.count; k++) {
            if (first_point_in(searcher->query, run.blocks[k])) {
                searcher->search->verdicts[window->index] = HIT;
                return NULL;
            }
        }
        if (!PTRAIL_REACH(runs, number))
            return ptrail_out_of_memory();
        runs->items[number] = MISS;
    }
    searcher->search->verdicts[window->index] = MISS;
    return NULL;
}

static bool may_hit(void *context, size_t index) {
    const struct searcher *searcher = context;
    const struct ptrail_checkpoint *group = &searcher->past->groups.items[index];
    bool has_run = group->is_inherited;
    for (size_t i = 0; i < searcher->search->functions.count && !has_run; i++)
        has_run = ptrail_digest_ran(group->digest, searcher->search->functions.items[i]);
    return has_run;
}

/* Making the digests has met every block that ran in them. */
static struct ptrail_error *find_functions(const struct searcher *searcher) {
    struct ptrail_point_search *search = searcher->search;
    const struct ptrail_effects *effects = ptrail_history_effects(searcher->past->history);
    PTRAIL_TRY(ptrail_checkpoints_prepare(searcher->past));
    for (size_t i = 0; i < effects->blocks.count; i++) {
        const struct ptrail_block *block = effects->blocks.items[i];
        if (first_point_in(searcher->query, block) &&
            !PTRAIL_PUSH(&search->functions, effects->by_index.items[block->index].function))
            return ptrail_out_of_memory();
    }
    search->verdicts = calloc(ptrail_window_count(search->window), sizeof *search->verdicts);
    return search->verdicts ? NULL : ptrail_out_of_memory();
}

/* Gives verdicts for the groups from that of window `near` towards that of `far`. */
static struct ptrail_error *scan_on(struct searcher *searcher, size_t near, size_t far) {
    struct ptrail_point_search *search = searcher->search;
    const struct ptrail_thread_history *past = searcher->past;
    size_t first = ptrail_group_of_window(past, near), last = first,
           edge = ptrail_group_of_window(past, far), wanted = 0;
    search->scanned_groups = PTRAIL_MAX(SCAN_GROWTH * search->scanned_groups, 1);
    for (;; last += searcher->query->forwards ? 1 : SIZE_MAX) {
        const struct ptrail_checkpoint *group = &past->groups.items[last];
        if (may_hit(searcher, last))
            wanted++;
        else
            memset(search->verdicts + group->first_window, MISS,
                   group->end_window - group->first_window);
        if (last == edge || wanted == search->scanned_groups)
            break;
    }
    if (!wanted)
        return NULL;
    unsigned workers = ptrail_trace_worker_count(ptrail_thread_trace(past->thread));
    if (!(searcher->run_verdicts = calloc(workers, sizeof *searcher->run_verdicts)))
        return ptrail_out_of_memory();
    struct ptrail_scan scan = {.first_group = PTRAIL_MIN(first, last),
                               .end_group = PTRAIL_MAX(first, last) + 1,
                               .wants = may_hit,
                               .visit = scan_window,
                               .context = searcher,
                               .task = SEARCHING};
    struct ptrail_error *error = ptrail_thread_scan(past->thread, &scan);
    for (unsigned i = 0; i < workers; i++)
        free(searcher->run_verdicts[i].items);
    free(searcher->run_verdicts);
    return error;
}

static struct ptrail_error *begin(const struct searcher *searcher) {
    struct ptrail_point_search *search = searcher->search;
    PTRAIL_TRY(ptrail_window_create(searcher->past->thread, false, &search->window));
    uint64_t end_id = PTRAIL_MIN(searcher->query->end_id, ptrail_window_item_count(search->window));
    if (searcher->query->first_id < end_id) {
        search->first_window = ptrail_window_index_of(search->window, searcher->query->first_id);
        search->end_window = ptrail_window_index_of(search->window, end_id - 1) + 1;
    }
    return NULL;
}

struct ptrail_error *ptrail_point_search_next(struct ptrail_point_search *search,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *thread,
                                              const struct ptrail_query *query, uint64_t last_id,
                                              struct ptrail_hits *hits) {
    struct searcher searcher = {search, ptrail_thread_history(history, thread), query};
    if (!search->window)
        PTRAIL_TRY(begin(&searcher));
    if (search->first_window == search->end_window)
        return NULL;
    size_t far = ptrail_window_index_of(
        search->window, PTRAIL_MIN(last_id, ptrail_window_item_count(search->window) - 1));
    while (search->first_window < search->end_window && !hits->count) {
        size_t near = query->forwards ? search->first_window : search->end_window - 1;
        if (query->forwards ? near > far : near < far)
            break;
        if (!search->verdicts && search->windows_read == WINDOWS_BEFORE_SCAN)
            PTRAIL_TRY(find_functions(&searcher));
        if (search->verdicts && search->verdicts[near] == UNKNOWN)
            PTRAIL_TRY(scan_on(&searcher, near, far));
        if (!search->verdicts || search->verdicts[near] == HIT)
            PTRAIL_TRY(read_window(&searcher, near, hits));
        search->first_window += query->forwards;
        search->end_window -= !query->forwards;
    }
    return NULL;
}
