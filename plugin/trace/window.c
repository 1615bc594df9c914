#include "decode/problem.h"
#include "trace/internals.h"
#include "trace/item_times.h"

#include <stdlib.h>

struct window {
    struct ptrail_window shown;
    struct ptrail_thread *thread;
    const struct ptrail_index_entry *entry; /* null unless one is loaded */
    struct ptrail_cached_path *cached;
    PTRAIL_ARRAY(struct ptrail_mark) marks;
    bool is_timed;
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
    bool is_timed =
        timed && thread->trace->recording->clock.has_conversion && thread->index.readings.count;
    uint64_t origin_tsc = 0;
    if (is_timed)
        PTRAIL_TRY(ptrail_thread_origin(thread, &origin_tsc));
    struct window *whole = malloc(sizeof *whole);
    if (!whole)
        return ptrail_out_of_memory();
    *whole = (struct window){.thread = thread, .is_timed = is_timed, .origin_tsc = origin_tsc};
    ptrail_trace_retain(thread->trace);
    *created = &whole->shown;
    return NULL;
}

static void unload(struct window *whole) {
    if (whole->cached)
        whole->cached->users--;
    whole->cached = NULL;
    whole->entry = NULL;
    whole->shown = (struct ptrail_window){0};
    whole->marks.count = whole->item_times.anchors.count = whole->item_times.paces.count = 0;
}

void ptrail_window_destroy(struct ptrail_window *window) {
    struct window *whole = (struct window *)window;
    if (!whole)
        return;
    unload(whole);
    free(whole->marks.items);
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
            mark.block_index -= (uint32_t)cut->block_index;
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

static struct ptrail_error *add_fragment(struct window *whole) {
    struct ptrail_trace *trace = whole->thread->trace;
    const struct ptrail_index_entry *entry = whole->entry;
    PTRAIL_TRY(ptrail_cache_take(&trace->cache, &trace->workers.first, entry->stream, entry->chunk,
                                 whole->is_timed ? PTRAIL_DETAIL_TIMES : PTRAIL_DETAIL_BLOCKS,
                                 &trace->progress, &whole->cached));
    const struct ptrail_path *path = &whole->cached->path;
    if (entry->cut + 1 < path->cuts.count && path->blocks.count <= UINT32_MAX) {
        const struct ptrail_cut *cut = &path->cuts.items[entry->cut];
        struct renumbering ids = {entry->first_id + entry->note_count - cut->id, UINT64_MAX,
                                  UINT64_MAX};
        if (!add_marks(whole, cut, &ids) || (whole->is_timed && !add_anchors(whole, cut, &ids)))
            return ptrail_out_of_memory();
        whole->shown.block_count = cut[1].block_index - cut[0].block_index;
        whole->shown.blocks =
            whole->shown.block_count ? path->blocks.items + cut->block_index : NULL;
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
    for (size_t i = 0; i < entry->note_count; i++)
        if (!PTRAIL_PUSH(&whole->marks, index->notes.items[entry->first_note + i]))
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
    for (size_t i = 0; i < entry->note_count && window->marks[i].id <= id; i++)
        if (window->marks[i].kind == PTRAIL_EVENT_CPU_CHANGED)
            cpu = (uint32_t)window->marks[i].value;
    return cpu;
}

bool ptrail_window_time(struct ptrail_window *window, uint64_t id, struct ptrail_time *time) {
    return ptrail_item_times_time(&((struct window *)window)->item_times, id, time);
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
