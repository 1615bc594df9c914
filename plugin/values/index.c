#include "values/index.h"

#include "base/pool.h"

#include <stdlib.h>

enum {
    LONGEST_IN_LINES = 8 * PTRAIL_LINE_SIZE,
    RECENT_LINES = 1024,
    FIRST_BATCH = 2,
    LARGEST_BATCH = 256,
};

/* A turn, or a PSB, which `count` of the thread's instructions in its turn come before. */
struct event {
    uint64_t tid, count, offset;
    bool is_psb;
};

struct result {
    struct ptrail_value_summary summary;
    PTRAIL_ARRAY(struct event) events;
    PTRAIL_ARRAY(struct ptrail_value_change) mappings;
};

struct worker {
    struct ptrail_value_chunk chunk;
    PTRAIL_ARRAY(struct ptrail_written_line) lines, spare;
};

/* The work on one chunk. */
struct summariser {
    struct worker *worker;
    struct result *result;
    /* Most stores go to a line that was written a moment ago. This has their indexes, plus one. */
    uint32_t recent[RECENT_LINES];
};

struct batch {
    const struct ptrail_value_index *index;
    struct result results[LARGEST_BATCH];
    struct worker workers[PTRAIL_MAX_WORKERS];
};

/* A radix sort: qsort() would take longer than all else that is done to a chunk. */
static struct ptrail_written_line *sort_lines(struct ptrail_written_line *lines,
                                              struct ptrail_written_line *spare, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= lines[i].line ^ lines[0].line;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        uint32_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(lines[i].line >> shift) + 1]++;
        for (size_t i = 1; i <= UINT8_MAX; i++)
            starts[i] += starts[i - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(uint8_t)(lines[i].line >> shift)]++] = lines[i];
        struct ptrail_written_line *sorted = spare;
        spare = lines;
        lines = sorted;
        differing &= ~((uint64_t)UINT8_MAX << shift);
    }
    return lines;
}

static bool keep_lines(struct worker *worker, struct ptrail_value_summary *summary) {
    if (!worker->lines.count)
        return true;
    if (!PTRAIL_RESERVE(&worker->spare, worker->lines.count))
        return false;
    struct ptrail_written_line *lines =
        sort_lines(worker->lines.items, worker->spare.items, worker->lines.count);
    size_t count = 1;
    for (size_t i = 1; i < worker->lines.count; i++)
        if (lines[i].line == lines[count - 1].line)
            lines[count - 1].mask |= lines[i].mask;
        else
            lines[count++] = lines[i];
    if (!(summary->lines.items = malloc(count * sizeof *lines)))
        return false;
    memcpy(summary->lines.items, lines, count * sizeof *lines);
    summary->lines.count = summary->lines.capacity = count;
    return true;
}

static bool take_changes(void *context, const struct ptrail_value_chunk *chunk) {
    struct summariser *summariser = context;
    struct worker *worker = summariser->worker;
    struct result *result = summariser->result;
    for (size_t i = 0; i < chunk->changes.count; i++) {
        const struct ptrail_value_change *change = &chunk->changes.items[i];
        if (change->kind >= PTRAIL_NOTE_UNMAPPED && !PTRAIL_PUSH(&result->mappings, *change))
            return false;
        if (change->length > LONGEST_IN_LINES) {
            if (!PTRAIL_PUSH(&result->summary.ranges, *change))
                return false;
            continue;
        }
        uint64_t last = change->address + change->length - 1;
        for (uint64_t line = change->address / PTRAIL_LINE_SIZE; line <= last / PTRAIL_LINE_SIZE;
             line++) {
            uint64_t mask = ptrail_line_mask(line, change->address, last);
            uint32_t *slot = &summariser->recent[line % RECENT_LINES];
            if (*slot && worker->lines.items[*slot - 1].line == line)
                worker->lines.items[*slot - 1].mask |= mask;
            else if (PTRAIL_PUSH(&worker->lines, (struct ptrail_written_line){line, mask}))
                *slot = (uint32_t)worker->lines.count;
            else
                return false;
        }
    }
    return true;
}

static bool list_events(const struct ptrail_value_chunk *chunk, struct result *result) {
    if (!PTRAIL_RESERVE(&result->events, chunk->turns.count + chunk->psbs.count))
        return false;
    for (size_t i = 0; i < chunk->psbs.count; i++) {
        const struct ptrail_value_psb *psb = &chunk->psbs.items[i];
        result->events.items[result->events.count++] = (struct event){
            psb->tid, ptrail_value_chunk_count_at_psb(chunk, psb), psb->offset, true};
    }
    for (size_t i = 0; i < chunk->turns.count; i++)
        if (chunk->turns.items[i].is_recorded)
            result->events.items[result->events.count++] =
                (struct event){chunk->turns.items[i].tid, chunk->turns.items[i].completed};
    return true;
}

static struct ptrail_error *summarise(void *context, size_t job, unsigned worker_index,
                                      const struct ptrail_progress *progress) {
    (void)progress;
    struct batch *batch = context;
    const struct ptrail_value_index *index = batch->index;
    struct worker *worker = &batch->workers[worker_index];
    struct result *result = &batch->results[job];
    struct summariser summariser = {worker, result};
    worker->lines.count = 0;
    PTRAIL_TRY(ptrail_value_chunk_skim(&worker->chunk, index->log, &index->layouts,
                                       index->first_chunk - 1 - job,
                                       &(struct ptrail_change_sink){take_changes, &summariser}));
    return keep_lines(worker, &result->summary) && list_events(&worker->chunk, result)
               ? NULL
               : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_value_index_lane(struct ptrail_value_index *index, uint64_t tid,
                                             struct ptrail_value_lane **found) {
    struct ptrail_value_lane *lane = ptrail_map_get(&index->lanes, tid);
    if (!lane && (!(lane = calloc(1, sizeof *lane)) || !ptrail_map_put(&index->lanes, tid, lane))) {
        free(lane);
        return ptrail_out_of_memory();
    }
    *found = lane;
    return NULL;
}

/* So that add_result() cannot fail half way. */
static struct ptrail_error *make_room(struct ptrail_value_index *index,
                                      const struct result *result) {
    for (size_t i = 0; i < result->events.count; i++) {
        struct ptrail_value_lane *lane;
        PTRAIL_TRY(ptrail_value_index_lane(index, result->events.items[i].tid, &lane));
        if (!PTRAIL_RESERVE(&lane->spans, 1) ||
            (result->events.items[i].is_psb && !PTRAIL_RESERVE(&lane->anchors, i + 1)))
            return ptrail_out_of_memory();
    }
    return PTRAIL_RESERVE(&index->mappings, result->mappings.count) ? NULL : ptrail_out_of_memory();
}

static void add_event(struct ptrail_value_lane *lane, const struct event *event, uint64_t chunk) {
    if (event->is_psb) {
        lane->has_all_anchors |=
            lane->anchors.count &&
            event->offset >= lane->anchors.items[lane->anchors.count - 1].offset;
        if (!lane->has_all_anchors)
            lane->anchors.items[lane->anchors.count++] =
                (struct ptrail_value_anchor){lane->count - event->count, event->offset};
        return;
    }
    if (!lane->spans.count || lane->spans.items[lane->spans.count - 1].chunk != chunk)
        lane->spans.items[lane->spans.count++] = (struct ptrail_value_span){lane->count, 0, chunk};
    lane->spans.items[lane->spans.count - 1].count += event->count;
    lane->count += event->count;
}

static void add_result(struct ptrail_value_index *index, struct result *result) {
    uint64_t chunk = --index->first_chunk;
    for (size_t i = result->events.count; i--;)
        add_event(ptrail_map_get(&index->lanes, result->events.items[i].tid),
                  &result->events.items[i], chunk);
    for (size_t i = result->mappings.count; i--;)
        index->mappings.items[index->mappings.count++] = result->mappings.items[i];
    index->summaries[chunk] = result->summary;
    result->summary = (struct ptrail_value_summary){0};
}

static void deinit_summary(struct ptrail_value_summary *summary) {
    free(summary->lines.items);
    free(summary->ranges.items);
}

static void destroy_batch(struct batch *batch) {
    for (size_t i = 0; i < LARGEST_BATCH; i++) {
        deinit_summary(&batch->results[i].summary);
        free(batch->results[i].events.items);
        free(batch->results[i].mappings.items);
    }
    for (size_t i = 0; i < PTRAIL_MAX_WORKERS; i++) {
        ptrail_value_chunk_deinit(&batch->workers[i].chunk);
        free(batch->workers[i].lines.items);
        free(batch->workers[i].spare.items);
    }
    free(batch);
}

struct ptrail_error *ptrail_value_index_grow(struct ptrail_value_index *index,
                                             const struct ptrail_progress *progress) {
    uint64_t done = index->chunk_count - index->first_chunk;
    PTRAIL_TRY(ptrail_progress_report(progress, "Indexing values", done, index->chunk_count));
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return ptrail_out_of_memory();
    batch->index = index;
    uint64_t count = PTRAIL_MIN(PTRAIL_MAX(done / 2, FIRST_BATCH), LARGEST_BATCH);
    const struct ptrail_jobs jobs = {PTRAIL_MIN(count, index->first_chunk), summarise, batch};
    struct ptrail_error *error = ptrail_jobs_run(&jobs, ptrail_core_count(), NULL);
    for (size_t i = 0; !error && i < jobs.count; i++)
        if (!(error = make_room(index, &batch->results[i])))
            add_result(index, &batch->results[i]);
    destroy_batch(batch);
    return error;
}

struct ptrail_error *ptrail_value_index_reach(struct ptrail_value_index *index, uint64_t chunk,
                                              const struct ptrail_progress *progress) {
    while (index->first_chunk > chunk)
        PTRAIL_TRY(ptrail_value_index_grow(index, progress));
    return NULL;
}

static void destroy_index(struct ptrail_value_index *index) {
    for (uint64_t i = index->first_chunk; i < index->chunk_count; i++)
        deinit_summary(&index->summaries[i]);
    for (size_t i = 0; i < index->lanes.capacity; i++) {
        struct ptrail_value_lane *lane = index->lanes.slots[i].value;
        if (lane) {
            free(lane->spans.items);
            free(lane->anchors.items);
            free(lane);
        }
    }
    ptrail_map_deinit(&index->lanes);
    free(index->mappings.items);
    free(index->summaries);
    free(index->layouts.bytes);
    free(index);
}

static struct ptrail_error *create_index(struct ptrail_value_log *log) {
    struct ptrail_value_index *index = malloc(sizeof *index);
    if (!index)
        return ptrail_out_of_memory();
    uint64_t count = log->chunks->size / PTRAIL_VALUE_CHUNK_SIZE;
    *index = (struct ptrail_value_index){log,
                                         {malloc(log->layouts->size + 1), log->layouts->size},
                                         count,
                                         count,
                                         calloc(count, sizeof *index->summaries)};
    struct ptrail_error *error =
        index->layouts.bytes && index->summaries
            ? ptrail_data_read(log->layouts, 0, index->layouts.size, index->layouts.bytes)
            : ptrail_out_of_memory();
    if (error) {
        destroy_index(index);
        return error;
    }
    log->index = index;
    log->destroy_index = destroy_index;
    return NULL;
}

struct ptrail_error *ptrail_value_index_of(struct ptrail_value_log *log,
                                           struct ptrail_value_index **index) {
    if (!log->index)
        PTRAIL_TRY(create_index(log));
    *index = log->index;
    return NULL;
}

bool ptrail_value_summary_touches(const struct ptrail_value_summary *summary, uint64_t start,
                                  uint64_t last, const uint64_t *masks) {
    for (size_t i = 0; i < summary->ranges.count; i++) {
        const struct ptrail_value_change *range = &summary->ranges.items[i];
        uint64_t from = PTRAIL_MAX(start, range->address);
        uint64_t to = PTRAIL_MIN(last, range->address + range->length - 1);
        for (uint64_t line = from / PTRAIL_LINE_SIZE; from <= to && line <= to / PTRAIL_LINE_SIZE;
             line++)
            if (!masks || masks[line - start / PTRAIL_LINE_SIZE] & ptrail_line_mask(line, from, to))
                return true;
    }
    const struct ptrail_written_line *lines = summary->lines.items;
    uint64_t first = start / PTRAIL_LINE_SIZE;
    for (size_t i = PTRAIL_COUNT_UP_TO(lines, summary->lines.count, line, last / PTRAIL_LINE_SIZE);
         i-- && lines[i].line >= first;)
        if (lines[i].mask &
            (masks ? masks[lines[i].line - first] : ptrail_line_mask(lines[i].line, start, last)))
            return true;
    return false;
}
