#include "trace/index.h"

#include "decode/problem.h"

#include <intel-pt.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SCHEDULE_MARKS_PER_ENTRY = 1024 };

void ptrail_index_deinit(struct ptrail_index *index) {
    for (size_t i = 0; i < index->groups.count; i++)
        if (!index->batch_notes.items[i])
            free(index->groups.items[i].note);
    free(index->groups.items);
    free(index->batch_notes.items);
    free(index->entries.items);
    free(index->schedule_marks.items);
    free(index->readings.items);
    *index = (struct ptrail_index){0};
}

struct ptrail_indexer ptrail_indexer_start(struct ptrail_index *index,
                                           const struct ptrail_recording *recording) {
    return (struct ptrail_indexer){
        index, {.cpu_before = PTRAIL_NO_CPU}, PTRAIL_NO_CPU, .hides_time = recording->hides_time};
}

static void close_entry(struct ptrail_indexer *indexer) {
    struct ptrail_index *index = indexer->index;
    if (index->statistics.items > indexer->open.first_id)
        indexer->lacks_memory |= !PTRAIL_PUSH(&index->entries, indexer->open);
    indexer->open =
        (struct ptrail_index_entry){.first_id = index->statistics.items,
                                    .first_schedule_mark = (uint32_t)index->schedule_marks.count,
                                    .cpu_before = indexer->cpu};
}

static void count(struct ptrail_index *index, struct ptrail_mark_count marks) {
    struct ptrail_statistics *statistics = &index->statistics;
    if (marks.kind == PTRAIL_MARK_UNCOUNTED_LOOP) {
        index->caveats.uncounted_loops += marks.count;
        return;
    }
    if (marks.kind == PTRAIL_COUNT_OF_TIME_FAILURES) {
        statistics->tsc_errors[marks.code] += marks.count;
        return;
    }
    statistics->instructions -= marks.count;
    if (marks.kind < PTRAIL_EVENT_COUNT) {
        if (!statistics->events[marks.kind])
            statistics->first_event_ids[marks.kind] = marks.first_id;
        statistics->events[marks.kind] += marks.count;
    } else if (marks.code < PTRAIL_LIBIPT_KINDS) {
        statistics->libipt_errors[marks.code] += marks.count;
    } else if (ptrail_problem_is_fatal(marks.code)) {
        statistics->fatal_errors += marks.count;
    } else {
        statistics->other_errors += marks.count;
    }
}

/* They pass for instructions until count() learns better. */
static void add_items(struct ptrail_statistics *statistics, uint64_t item_count) {
    statistics->items += item_count;
    statistics->instructions += item_count;
}

static void add_schedule_mark(struct ptrail_indexer *indexer, unsigned kind, unsigned code,
                              uint64_t value) {
    struct ptrail_index *index = indexer->index;
    struct ptrail_mark mark = {index->statistics.items, value, 0, (uint8_t)kind, (uint8_t)code};
    indexer->lacks_memory |= !PTRAIL_PUSH(&index->schedule_marks, mark);
    add_items(&index->statistics, 1);
    count(index, (struct ptrail_mark_count){mark.id, 1, mark.kind, mark.code});
    if (++indexer->open.schedule_mark_count == MOST_SCHEDULE_MARKS_PER_ENTRY)
        close_entry(indexer);
}

static void add_reading(struct ptrail_indexer *indexer, uint64_t id, uint64_t tsc) {
    struct ptrail_index *index = indexer->index;
    struct ptrail_anchor *last =
        index->readings.count ? &index->readings.items[index->readings.count - 1] : NULL;
    /* With no tick between them, the later of two readings is that of the item. */
    if (last && last->id == id && indexer->hides_time)
        last->tsc = tsc;
    if (!last || (last->id != id && last->tsc != tsc))
        indexer->lacks_memory |= !PTRAIL_PUSH(&index->readings, (struct ptrail_anchor){id, tsc});
}

static bool repeats_tick(const struct ptrail_indexer *indexer, uint64_t tsc) {
    return indexer->has_ticked && indexer->last_tick_tsc == tsc;
}

void ptrail_indexer_add_tick(struct ptrail_indexer *indexer, uint64_t tsc) {
    if (repeats_tick(indexer, tsc))
        return;
    indexer->has_ticked = true;
    indexer->last_tick_tsc = tsc;
    add_reading(indexer, indexer->index->statistics.items, tsc);
    if (!indexer->hides_time)
        add_schedule_mark(indexer, PTRAIL_EVENT_CLOCK_TICK, 0, tsc);
}

void ptrail_indexer_add_cpu(struct ptrail_indexer *indexer, uint32_t cpu) {
    if (cpu == indexer->cpu)
        return;
    indexer->cpu = cpu;
    add_schedule_mark(indexer, PTRAIL_EVENT_CPU_CHANGED, 0, cpu);
}

void ptrail_indexer_add_error(struct ptrail_indexer *indexer, unsigned code, uint64_t value) {
    indexer->is_in_gap = false;
    add_schedule_mark(indexer, PTRAIL_MARK_ERROR, code, value);
}

/* The thread's id for an id within the fragment that is being added. */
static uint64_t place(const struct ptrail_indexer *indexer, const struct ptrail_fragment *fragment,
                      uint64_t id) {
    const struct ptrail_index_entry *entry = &indexer->open;
    return entry->first_id + entry->schedule_mark_count + id -
           (entry->drops_first_tick && fragment->first_tick.id < id) -
           (entry->drops_first_gap && fragment->gap_id < id);
}

static void count_fragment(struct ptrail_indexer *indexer, const struct ptrail_summary *summary,
                           const struct ptrail_fragment *fragment) {
    struct ptrail_statistics *statistics = &indexer->index->statistics;
    const struct ptrail_index_entry *entry = &indexer->open;
    add_items(statistics, fragment->item_count - entry->drops_first_tick - entry->drops_first_gap);
    for (size_t i = 0; i < fragment->kinds; i++) {
        struct ptrail_mark_count marks = summary->mark_counts.items[fragment->first_count + i];
        marks.first_id = place(indexer, fragment, marks.first_id);
        marks.count -= entry->drops_first_tick && marks.kind == PTRAIL_EVENT_CLOCK_TICK;
        marks.count -=
            entry->drops_first_gap && marks.kind == PTRAIL_MARK_ERROR && marks.code == pte_nomap;
        count(indexer->index, marks);
    }
    if (fragment->has_tick && indexer->has_ticked &&
        fragment->first_tick.tsc < indexer->last_tick_tsc)
        statistics->tsc_errors[PTRAIL_TIME_RUNS_BACKWARDS]++;
    statistics->raw_bytes += fragment->byte_count;
    indexer->group_bytes += fragment->byte_count;
    indexer->index->caveats.ran_changeable_code |= fragment->ran_changeable_code;
}

void ptrail_indexer_add_fragment(struct ptrail_indexer *indexer, const struct ptrail_stream *stream,
                                 const struct ptrail_summary *summary,
                                 const struct ptrail_fragment *fragment) {
    struct ptrail_index_entry *entry = &indexer->open;
    entry->stream = stream;
    entry->chunk = &summary->chunks.items[fragment->chunk];
    entry->cut = fragment->cut;
    entry->drops_first_tick = fragment->has_tick && repeats_tick(indexer, fragment->first_tick.tsc);
    entry->drops_first_gap = fragment->opens_in_gap && indexer->is_in_gap;
    count_fragment(indexer, summary, fragment);

    if (fragment->has_anchor) {
        add_reading(indexer, place(indexer, fragment, fragment->first_anchor.id),
                    fragment->first_anchor.tsc);
        add_reading(indexer, place(indexer, fragment, fragment->last_anchor.id),
                    fragment->last_anchor.tsc);
    }
    if (fragment->has_tick) {
        indexer->has_ticked = true;
        indexer->last_tick_tsc = fragment->last_tick_tsc;
    }
    if (fragment->ends_gap)
        indexer->is_in_gap = fragment->ends_in_gap;
    close_entry(indexer);
}

void ptrail_indexer_end_group(struct ptrail_indexer *indexer, void **batch_note) {
    struct ptrail_index *index = indexer->index;
    struct ptrail_group group = {.end_window = index->entries.count,
                                 .end_id = indexer->open.first_id,
                                 .note = batch_note ? *batch_note : NULL};
    if (index->groups.count) {
        group.first_window = index->groups.items[index->groups.count - 1].end_window;
        group.first_id = index->groups.items[index->groups.count - 1].end_id;
    }
    indexer->group_bytes = 0;
    if (group.first_window < group.end_window && !indexer->lacks_memory)
        indexer->lacks_memory =
            !PTRAIL_PUSH(&index->batch_notes, batch_note) || !PTRAIL_PUSH(&index->groups, group);
}

/* A reading that runs backwards keeps the last good TSC. One that the next two both contradict is
 * itself the bad one, and must not hold back the rest of the trace. */
static void make_time_ascend(struct ptrail_anchor *readings, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint64_t good = readings[i - 1].tsc, *tsc = &readings[i].tsc;
        bool is_outlier = i + 2 < count && *tsc > readings[i + 1].tsc &&
                          *tsc > readings[i + 2].tsc && readings[i + 1].tsc >= good;
        if (is_outlier || *tsc < good)
            *tsc = good;
    }
}

struct ptrail_error *ptrail_indexer_finish(struct ptrail_indexer *indexer) {
    struct ptrail_index *index = indexer->index;
    struct ptrail_statistics *statistics = &index->statistics;
    close_entry(indexer);
    ptrail_indexer_end_group(indexer, NULL);
    if (indexer->lacks_memory) {
        ptrail_index_deinit(index);
        return ptrail_out_of_memory();
    }
    make_time_ascend(index->readings.items, index->readings.count);
    if (!indexer->has_ticked || indexer->hides_time)
        memset(statistics->tsc_errors, 0, sizeof statistics->tsc_errors);
    statistics->index_bytes = PTRAIL_BYTES(&index->entries) + PTRAIL_BYTES(&index->schedule_marks) +
                              PTRAIL_BYTES(&index->readings) + PTRAIL_BYTES(&index->groups);
    return NULL;
}
