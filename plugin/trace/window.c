#include "decode/problem.h"
#include "trace/internals.h"
#include "trace/item_times.h"

#include <stdlib.h>

struct window {
    struct ptrail_window shown;
    struct ptrail_thread *thread;
    const struct ptrail_index_entry *entry; /* null unless one is loaded */
    struct ptrail_decoder *decoder;
    struct ptrail_cache *cache;
    const struct ptrail_progress *progress;
    struct ptrail_cached_path *cached;
    PTRAIL_ARRAY(const struct ptrail_block *) blocks;
    PTRAIL_ARRAY(struct ptrail_mark) marks;
    bool is_timed, lists_runs;
    uint64_t origin_tsc;
    struct ptrail_item_times item_times;
    char error_text[PTRAIL_PROBLEM_TEXT_SIZE];
};

static const struct ptrail_index *index_of(const struct ptrail_window *window) {
    return &((const struct window *)window)->thread->index;
}

struct ptrail_error *ptrail_window_create(struct ptrail_thread *thread, bool timed,
                                          struct ptrail_window **created) {
    PTRAIL_TRY(ptrail_thread_decode(thread));
    struct ptrail_trace *trace = thread->trace;
    bool is_timed = timed && trace->recording->clock.has_conversion &&
                    !trace->recording->hides_time && thread->index.readings.count;
    uint64_t origin_tsc = 0;
    if (is_timed)
        PTRAIL_TRY(ptrail_thread_origin(thread, &origin_tsc));
    struct window *whole = malloc(sizeof *whole);
    if (!whole)
        return ptrail_out_of_memory();
    *whole = (struct window){.thread = thread, .is_timed = is_timed, .origin_tsc = origin_tsc};
    ptrail_window_use(&whole->shown, &trace->workers.first, &trace->cache, &trace->progress);
    ptrail_trace_retain(trace);
    *created = &whole->shown;
    return NULL;
}

struct ptrail_error *ptrail_window_create_for_runs(struct ptrail_thread *thread, bool timed,
                                                   struct ptrail_window **created) {
    PTRAIL_TRY(ptrail_window_create(thread, timed, created));
    ((struct window *)*created)->lists_runs = true;
    return NULL;
}

void ptrail_window_use(struct ptrail_window *window, struct ptrail_decoder *decoder,
                       struct ptrail_cache *cache, const struct ptrail_progress *progress) {
    struct window *whole = (struct window *)window;
    whole->decoder = decoder;
    whole->cache = cache;
    whole->progress = progress;
    window->run_table = (const struct ptrail_run *const *)&decoder->runs.listed.items;
}

static void unload(struct window *whole) {
    if (whole->cached)
        whole->cached->users--;
    whole->cached = NULL;
    whole->entry = NULL;
    whole->shown = (struct ptrail_window){.run_table = whole->shown.run_table};
    whole->marks.count = whole->item_times.anchors.count = whole->item_times.ranges.count = 0;
}

void ptrail_window_destroy(struct ptrail_window *window) {
    struct window *whole = (struct window *)window;
    if (!whole)
        return;
    unload(whole);
    free(whole->marks.items);
    free(whole->blocks.items);
    ptrail_item_times_deinit(&whole->item_times);
    ptrail_trace_release(whole->thread->trace);
    free(whole);
}

uint64_t ptrail_window_item_count(const struct ptrail_window *window) {
    return index_of(window)->statistics.items;
}

size_t ptrail_window_count(const struct ptrail_window *window) {
    return index_of(window)->entries.count;
}

size_t ptrail_window_index_of(const struct ptrail_window *window, uint64_t id) {
    const struct ptrail_index *index = index_of(window);
    return PTRAIL_COUNT_UP_TO(index->entries.items, index->entries.count, first_id, id) - 1;
}

/* Turns a path's ids into the thread's, around the items that the entry drops. */
struct renumbering {
    uint64_t shift;
    uint64_t dropped_tick, dropped_gap; /* ids in the path, or UINT64_MAX */
};

static uint64_t renumber(const struct renumbering *ids, uint64_t id) {
    return id + ids->shift - (ids->dropped_tick < id) - (ids->dropped_gap < id);
}

static bool add_marks(struct window *whole, const struct ptrail_cut *cut, struct renumbering *ids) {
    const struct ptrail_index_entry *entry = whole->entry;
    for (size_t i = cut[0].mark; i < cut[1].mark; i++) {
        struct ptrail_mark mark = whole->cached->path.marks.items[i];
        if (entry->drops_first_tick && ids->dropped_tick == UINT64_MAX &&
            mark.kind == PTRAIL_EVENT_CLOCK_TICK) {
            ids->dropped_tick = mark.id;
        } else if (entry->drops_first_gap && ids->dropped_gap == UINT64_MAX &&
                   ptrail_mark_is_missing_code(&mark)) {
            ids->dropped_gap = mark.id;
        } else {
            mark.id = renumber(ids, mark.id);
            mark.block_index -= (uint32_t)cut->run;
            if (!PTRAIL_PUSH(&whole->marks, mark))
                return false;
        }
    }
    return true;
}

static bool add_anchors(struct window *whole, const struct ptrail_cut *cut,
                        const struct renumbering *ids) {
    for (size_t i = cut[0].anchor; i < cut[1].anchor; i++) {
        struct ptrail_anchor anchor = whole->cached->path.anchors.items[i];
        anchor.id = renumber(ids, anchor.id);
        if (!PTRAIL_PUSH(&whole->item_times.anchors, anchor))
            return false;
    }
    return true;
}

/* Copying a fixed number of blocks saves a branch that is hard to predict. */
static bool add_blocks(struct window *whole, const uint32_t *number, const uint32_t *end) {
    enum { HALF = PTRAIL_RUN_BLOCKS / 2, RUNS_AT_ONCE = 256 };
    const struct ptrail_run *table = *whole->shown.run_table;
    while (number < end) {
        if (!PTRAIL_RESERVE(&whole->blocks, RUNS_AT_ONCE * PTRAIL_RUN_BLOCKS))
            return false;
        const struct ptrail_block **next = whole->blocks.items + whole->blocks.count;
        for (const uint32_t *last = number + PTRAIL_MIN(end - number, RUNS_AT_ONCE);
             number < last;) {
            const struct ptrail_run run = table[*number++];
            memcpy(next, run.blocks, HALF * sizeof *next);
            if (__builtin_expect(run.count > HALF, 0))
                memcpy(next + HALF, run.blocks + HALF, HALF * sizeof *next);
            next += run.count;
        }
        whole->blocks.count = (size_t)(next - whole->blocks.items);
    }
    return true;
}

/* Puts the blocks of the window's runs in their place. */
static bool spell_out_runs(struct window *whole) {
    struct ptrail_window *window = &whole->shown;
    const uint32_t *done = window->runs;
    whole->blocks.count = 0;
    for (struct ptrail_mark *mark = whole->marks.items;
         mark && mark < whole->marks.items + whole->marks.count; mark++) {
        if (!add_blocks(whole, done, window->runs + mark->block_index))
            return false;
        done = window->runs + mark->block_index;
        mark->block_index = (uint32_t)whole->blocks.count;
    }
    if (!add_blocks(whole, done, window->runs + window->run_count))
        return false;
    window->blocks = whole->blocks.items;
    window->block_count = whole->blocks.count;
    window->runs = NULL;
    window->run_count = 0;
    return whole->blocks.count <= UINT32_MAX;
}

static struct ptrail_error *add_fragment(struct window *whole) {
    const struct ptrail_index_entry *entry = whole->entry;
    PTRAIL_TRY(ptrail_cache_take(whole->cache, whole->decoder, entry->stream, entry->chunk,
                                 whole->is_timed ? PTRAIL_DETAIL_TIMES : PTRAIL_DETAIL_RUNS,
                                 whole->progress, &whole->cached));
    const struct ptrail_path *path = &whole->cached->path;
    if (entry->cut + 1 < path->cuts.count && path->runs.count <= UINT32_MAX) {
        const struct ptrail_cut *cut = &path->cuts.items[entry->cut];
        struct renumbering ids = {entry->first_id + entry->schedule_mark_count - cut->id,
                                  UINT64_MAX, UINT64_MAX};
        if (!add_marks(whole, cut, &ids) || !add_anchors(whole, cut, &ids))
            return ptrail_out_of_memory();
        whole->shown.run_count = cut[1].run - cut[0].run;
        whole->shown.runs = whole->shown.run_count ? path->runs.items + cut->run : NULL;
        if (whole->shown.runs && !whole->lists_runs && !spell_out_runs(whole))
            return ptrail_out_of_memory();
        if (renumber(&ids, cut[1].id) == whole->shown.end_id)
            return NULL;
    }
    return ptrail_fail("the trace has changed since it was decoded; load it again");
}

static struct ptrail_error *load(struct window *whole, size_t position) {
    const struct ptrail_index *index = &whole->thread->index;
    const struct ptrail_index_entry *entry = whole->entry = &index->entries.items[position];
    struct ptrail_window *window = &whole->shown;
    window->index = position;
    window->first_id = entry->first_id;
    window->end_id =
        position + 1 < index->entries.count ? entry[1].first_id : index->statistics.items;
    for (size_t i = 0; i < entry->schedule_mark_count; i++)
        if (!PTRAIL_PUSH(&whole->marks,
                         index->schedule_marks.items[entry->first_schedule_mark + i]))
            return ptrail_out_of_memory();
    if (entry->chunk)
        PTRAIL_TRY(add_fragment(whole));
    window->marks = whole->marks.items;
    window->mark_count = whole->marks.count;
    window->cpu = ptrail_window_cpu_at(window, window->end_id - 1);
    return whole->is_timed
               ? ptrail_item_times_build(&whole->item_times, window, index,
                                         &whole->thread->trace->recording->clock, whole->origin_tsc)
               : NULL;
}

struct ptrail_error *ptrail_window_load(struct ptrail_window *window, size_t index) {
    struct window *whole = (struct window *)window;
    if (whole->entry && window->index == index)
        return NULL;
    unload(whole);
    struct ptrail_error *error = load(whole, index);
    if (error)
        unload(whole);
    return error;
}

uint32_t ptrail_window_cpu_at(const struct ptrail_window *window, uint64_t id) {
    const struct ptrail_index_entry *entry = ((const struct window *)window)->entry;
    uint32_t cpu = entry->cpu_before;
    for (size_t i = 0; i < entry->schedule_mark_count && window->marks[i].id <= id; i++)
        if (window->marks[i].kind == PTRAIL_EVENT_CPU_CHANGED)
            cpu = (uint32_t)window->marks[i].value;
    return cpu;
}

bool ptrail_window_time(struct ptrail_window *window, uint64_t id, struct ptrail_time *time) {
    return ptrail_item_times_time(&((struct window *)window)->item_times, id, time);
}

double ptrail_window_ns_at(const struct ptrail_window *window, uint64_t tsc) {
    const struct window *whole = (const struct window *)window;
    const struct ptrail_clock *clock = &whole->thread->trace->recording->clock;
    return ptrail_ns_since(clock, ptrail_clock_to_ns(clock, whole->origin_tsc), tsc);
}

/* Narrows two neighbouring readings of the index, by those that only their window has, to the last
 * that is not past `limit` and the first that is. */
static struct ptrail_error *narrow(struct ptrail_thread *thread, struct ptrail_anchor limit,
                                   struct ptrail_anchor *before, struct ptrail_anchor *after) {
    if (before->id >= thread->index.statistics.items)
        return NULL;
    struct ptrail_window *window;
    PTRAIL_TRY(ptrail_window_create_for_runs(thread, false, &window));
    struct ptrail_error *error =
        ptrail_window_load(window, ptrail_window_index_of(window, before->id));
    const struct ptrail_item_times *times = &((struct window *)window)->item_times;
    for (size_t i = 0; i < times->anchors.count; i++) {
        struct ptrail_anchor anchor = times->anchors.items[i];
        if (anchor.id >= before->id && anchor.id <= after->id && anchor.tsc >= before->tsc &&
            anchor.tsc < after->tsc)
            *(anchor.id <= limit.id && anchor.tsc <= limit.tsc ? before : after) = anchor;
    }
    ptrail_window_destroy(window);
    return error;
}

struct ptrail_error *ptrail_thread_last_tsc(struct ptrail_thread *thread, uint64_t id,
                                            uint64_t *tsc) {
    PTRAIL_TRY(ptrail_thread_decode(thread));
    const struct ptrail_anchor *readings = thread->index.readings.items;
    size_t count = thread->index.readings.count,
           passed = PTRAIL_COUNT_UP_TO(readings, count, id, id);
    struct ptrail_anchor before = passed ? readings[passed - 1] : (struct ptrail_anchor){0};
    if (passed && passed < count) {
        struct ptrail_anchor after = readings[passed];
        PTRAIL_TRY(narrow(thread, (struct ptrail_anchor){id, UINT64_MAX}, &before, &after));
    }
    *tsc = before.tsc;
    return NULL;
}

struct ptrail_error *ptrail_thread_items_until(struct ptrail_thread *thread, uint64_t tsc,
                                               uint64_t *count) {
    PTRAIL_TRY(ptrail_thread_decode(thread));
    const struct ptrail_index *index = &thread->index;
    size_t passed = PTRAIL_COUNT_UP_TO(index->readings.items, index->readings.count, tsc, tsc);
    struct ptrail_anchor after = {index->statistics.items};
    if (passed < index->readings.count) {
        after = index->readings.items[passed];
        struct ptrail_anchor before = passed ? index->readings.items[passed - 1] : after;
        PTRAIL_TRY(narrow(thread, (struct ptrail_anchor){UINT64_MAX, tsc}, &before, &after));
    }
    *count = after.id;
    return NULL;
}

/* What is skipped runs from the end of the fragment to the next one that has an owner. */
static struct ptrail_truncation truncation_of(const struct window *whole) {
    const struct ptrail_index_entry *entry = whole->entry;
    const struct ptrail_path *path = &whole->cached->path;
    const struct ptrail_cut *cut = &path->cuts.items[entry->cut];
    size_t resumed = PTRAIL_MIN(entry->cut + 2, path->cuts.count - 1);
    return (struct ptrail_truncation){
        entry->stream->schedule->executions.items[cut->execution].end_tsc,
        path->cuts.items[resumed].offset - cut[1].offset,
        entry->chunk->block_end - entry->chunk->block_begin};
}

const char *ptrail_window_error_text(struct ptrail_window *window, const struct ptrail_mark *mark) {
    struct window *whole = (struct window *)window;
    struct ptrail_truncation truncation = {0};
    if (mark->code == PTRAIL_PROBLEM_UNATTRIBUTED)
        truncation = truncation_of(whole);
    ptrail_problem_describe(mark, &truncation, whole->error_text);
    return whole->error_text;
}
