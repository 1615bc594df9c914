/* Ties the items of a trace to the log. Both know each PSB, so an instruction is found in the one
 * by how far it lies before the next PSB in the other, or before the thread's end. */
#include "values/reader.h"

#include "trace/trace.h"

#define THREAD_END UINT64_MAX

/* A thread, as the trace and the log know it. */
struct tie {
    struct ptrail_values *values;
    struct ptrail_window *window;
    struct ptrail_value_lane *lane; /* null if the thread has no values */
    uint64_t tid, origin;
};

static struct ptrail_error *open_window(struct ptrail_values *values,
                                        struct ptrail_thread *thread) {
    struct ptrail_window *window;
    if (values->window_thread == thread)
        return NULL;
    PTRAIL_TRY(ptrail_window_create(thread, false, &window));
    ptrail_window_destroy(values->window);
    values->window = window;
    values->window_thread = thread;
    values->onward_id = 0;
    return NULL;
}

static struct ptrail_error *tie_thread(struct ptrail_values *values, struct ptrail_thread *thread,
                                       struct tie *tie) {
    PTRAIL_TRY(open_window(values, thread));
    *tie = (struct tie){values, values->window, .tid = ptrail_thread_tid(thread)};
    const struct ptrail_value_log *log = values->log;
    for (size_t i = 0; log->facts.pid == ptrail_thread_pid(thread) && i < log->streams.count; i++)
        if (log->streams.items[i].tid == tie->tid) {
            tie->origin = log->streams.items[i].origin;
            return ptrail_value_index_lane(values->index, tie->tid, &tie->lane);
        }
    return NULL;
}

static struct ptrail_error *load_item(struct ptrail_window *window, uint64_t id) {
    if (window->first_id <= id && id < window->end_id)
        return NULL;
    return ptrail_window_load(window, ptrail_window_index_of(window, id));
}

/* Instructions may be missing there. */
static bool is_gap(const struct ptrail_mark *mark) {
    return mark->kind == PTRAIL_MARK_ERROR || mark->kind == PTRAIL_MARK_UNCOUNTED_LOOP;
}

/* How many of the loaded window's marks lie before item `id`. */
static size_t count_marks_before(const struct ptrail_window *window, uint64_t id) {
    return id ? PTRAIL_COUNT_UP_TO(window->marks, window->mark_count, id, id - 1) : 0;
}

/* Moves `*id` on to an instruction, or to the item count. */
static struct ptrail_error *skip_marks(struct ptrail_window *window, uint64_t *id) {
    for (; *id < ptrail_window_item_count(window); ++*id) {
        PTRAIL_TRY(load_item(window, *id));
        size_t count = count_marks_before(window, *id + 1);
        if (!count || window->marks[count - 1].id != *id ||
            !ptrail_mark_is_item(&window->marks[count - 1]))
            break;
    }
    return NULL;
}

static uint64_t find_instruction(const struct ptrail_window *window, uint64_t id,
                                 bool *is_system_call) {
    size_t marks = count_marks_before(window, id + 1);
    const struct ptrail_mark *mark = marks ? &window->marks[marks - 1] : NULL;
    const struct ptrail_block *const *block = window->blocks + (mark ? mark->block_index : 0);
    uint64_t index = id - (mark ? mark->id + ptrail_mark_is_item(mark) : window->first_id);
    for (; index >= (*block)->count; block++)
        index -= (*block)->count;
    *is_system_call = (*block)->branch == PTRAIL_BRANCH_FAR_CALL && index + 1 == (*block)->count;
    return ptrail_block_instruction(*block, (unsigned)index);
}

/* Goes on from `boundary->id` to the next PSB of its window, or else to that window's end. */
static struct ptrail_error *cross_window(const struct tie *tie, struct ptrail_next_psb *boundary) {
    struct ptrail_window *window = tie->window;
    uint64_t from = boundary->id, others = 0;
    PTRAIL_TRY(load_item(window, from));
    boundary->id = window->end_id;
    for (size_t i = count_marks_before(window, from); i < window->mark_count; i++) {
        const struct ptrail_mark *mark = &window->marks[i];
        if (mark->kind == PTRAIL_EVENT_SYNC_POINT) {
            boundary->id = mark->id;
            boundary->offset = tie->origin + mark->value;
            break;
        }
        boundary->is_past_gap |= is_gap(mark);
        others += ptrail_mark_is_item(mark);
    }
    boundary->distance += boundary->id - from - others;
    return NULL;
}

static struct ptrail_error *find_boundary(const struct tie *tie, uint64_t id,
                                          struct ptrail_next_psb *boundary) {
    struct ptrail_values *values = tie->values;
    uint64_t end = ptrail_window_item_count(tie->window);
    *boundary = (struct ptrail_next_psb){id, THREAD_END};
    if (id < end)
        PTRAIL_TRY(cross_window(tie, boundary));
    if (boundary->offset != THREAD_END || boundary->id >= end)
        return NULL;
    if (values->onward_id != boundary->id) {
        struct ptrail_next_psb onward = {boundary->id, THREAD_END};
        while (onward.offset == THREAD_END && onward.id < end)
            PTRAIL_TRY(cross_window(tie, &onward));
        values->onward = onward;
        values->onward_id = boundary->id;
    }
    *boundary = (struct ptrail_next_psb){values->onward.id, values->onward.offset,
                                         boundary->distance + values->onward.distance,
                                         boundary->is_past_gap || values->onward.is_past_gap};
    return NULL;
}

static struct ptrail_error *grow(const struct tie *tie) {
    return ptrail_value_index_grow(tie->values->index, ptrail_values_progress(tie->values));
}

/* Gives how many instructions follow the PSB at `offset`, or UINT64_MAX if the log lacks it. */
static struct ptrail_error *find_anchor(const struct tie *tie, uint64_t offset, uint64_t *after) {
    const struct ptrail_value_lane *lane = tie->lane;
    *after = 0;
    if (offset == THREAD_END)
        return NULL;
    while (tie->values->index->first_chunk && !lane->has_all_anchors &&
           (!lane->anchors.count || lane->anchors.items[lane->anchors.count - 1].offset > offset))
        PTRAIL_TRY(grow(tie));
    size_t low = 0, high = lane->anchors.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lane->anchors.items[middle].offset > offset)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_found = low < lane->anchors.count && lane->anchors.items[low].offset == offset;
    *after = is_found ? lane->anchors.items[low].after : UINT64_MAX;
    return NULL;
}

static struct ptrail_error *find_log_point(const struct tie *tie, uint64_t rank,
                                           struct ptrail_moment *moment) {
    const struct ptrail_value_lane *lane = tie->lane;
    /* An instruction that repeats may have begun in any older chunk, until one has a greater rank.
     */
    while (tie->values->index->first_chunk && lane->count <= rank)
        PTRAIL_TRY(grow(tie));
    size_t count = PTRAIL_COUNT_UP_TO(lane->spans.items, lane->spans.count, after, rank);
    while (lane->count >= rank && count-- && !moment->has_memory) {
        const struct ptrail_value_span *span = &lane->spans.items[count];
        struct ptrail_value_chunk *chunk;
        if (span->after + span->count < rank)
            break;
        PTRAIL_TRY(ptrail_values_chunk(tie->values, span->chunk, &chunk));
        moment->has_memory = moment->has_registers = ptrail_value_chunk_find(
            chunk, tie->tid, span->after + span->count - rank, moment->address, &moment->log_point);
    }
    return NULL;
}

static struct ptrail_error *locate(struct ptrail_values *values, struct ptrail_thread *thread,
                                   uint64_t id, struct ptrail_moment *moment) {
    struct tie tie;
    PTRAIL_TRY(tie_thread(values, thread, &tie));
    if (!tie.lane)
        return NULL;
    PTRAIL_TRY(skip_marks(tie.window, &id));
    if (id >= ptrail_window_item_count(tie.window)) {
        *moment = ptrail_values_end(values);
        moment->state = PTRAIL_STATE_AT_END;
        moment->tid = tie.tid;
        for (size_t i = 0; i < values->log->threads.count; i++)
            moment->has_registers |= values->log->threads.items[i].tid == tie.tid;
        return NULL;
    }
    bool is_system_call;
    struct ptrail_next_psb boundary;
    uint64_t after;
    moment->tid = tie.tid;
    moment->address = find_instruction(tie.window, id, &is_system_call);
    PTRAIL_TRY(find_boundary(&tie, id, &boundary));
    PTRAIL_TRY(find_anchor(&tie, boundary.offset, &after));
    if (boundary.is_past_gap || after == UINT64_MAX)
        return NULL;
    PTRAIL_TRY(find_log_point(&tie, after + boundary.distance, moment));
    if (is_system_call && after + boundary.distance == tie.lane->count + 1) {
        moment->state = PTRAIL_STATE_BEFORE_LOG;
        moment->has_registers = true;
    }
    return NULL;
}

struct ptrail_error *ptrail_values_locate(struct ptrail_values *values,
                                          struct ptrail_thread *thread, uint64_t id,
                                          struct ptrail_moment *moment) {
    *moment = (struct ptrail_moment){0};
    if (!values->log)
        return NULL;
    PTRAIL_TRY(ptrail_values_lock(values));
    return ptrail_values_unlock(values, locate(values, thread, id, moment));
}

struct ptrail_error *ptrail_values_first_id(struct ptrail_values *values,
                                            struct ptrail_thread *thread, uint64_t *id) {
    PTRAIL_TRY(open_window(values, thread));
    uint64_t low = 0, high = ptrail_window_item_count(values->window);
    while (values->log && low < high) {
        struct ptrail_moment moment;
        uint64_t middle = low + (high - low) / 2;
        PTRAIL_TRY(ptrail_values_locate(values, thread, middle, &moment));
        if (moment.has_memory)
            high = middle;
        else
            low = middle + 1;
    }
    *id = high;
    return skip_marks(values->window, id);
}

struct ptrail_error *ptrail_values_rank(struct ptrail_values *values, uint64_t tid,
                                        uint64_t log_point, uint64_t *rank) {
    uint64_t number = ptrail_log_point_chunk(log_point);
    struct ptrail_value_lane *lane;
    struct ptrail_value_chunk *chunk;
    PTRAIL_TRY(ptrail_value_index_lane(values->index, tid, &lane));
    PTRAIL_TRY(ptrail_values_chunk(values, number, &chunk));
    size_t low = 0, high = lane->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lane->spans.items[middle].chunk >= number)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t from_chunk_on = low < lane->spans.count ? lane->spans.items[low].after : lane->count;
    *rank = from_chunk_on - ptrail_value_chunk_count(chunk, tid, log_point);
    return NULL;
}

/* The boundary with `offset`, or a later one if the trace does not have it. */
static struct ptrail_error *search_boundary(const struct tie *tie, uint64_t offset,
                                            struct ptrail_next_psb *found) {
    struct ptrail_window *window = tie->window;
    uint64_t low = 0, high = ptrail_window_item_count(window);
    *found = (struct ptrail_next_psb){high, THREAD_END};
    /* Writes that are listed in a row often lie in one window. */
    uint64_t guess = window->first_id < window->end_id ? window->end_id - 1 : high / 2;
    while (found->offset != offset && low < high) {
        struct ptrail_next_psb next;
        PTRAIL_TRY(load_item(window, guess));
        uint64_t from = PTRAIL_MAX(low, guess + 1 == window->end_id ? guess : window->first_id);
        PTRAIL_TRY(find_boundary(tie, from, &next));
        if (next.offset < offset) {
            low = next.id + 1;
        } else {
            high = from;
            *found = next;
        }
        guess = low + (high - low) / 2;
    }
    return NULL;
}

/* Moves `*id` back over `count` instructions, or to the trace's start. */
static struct ptrail_error *step_back(struct ptrail_window *window, uint64_t count, uint64_t *id) {
    while (count && *id) {
        PTRAIL_TRY(load_item(window, *id - 1));
        size_t marks = count_marks_before(window, *id);
        while (marks && !ptrail_mark_is_item(&window->marks[marks - 1]))
            marks--;
        uint64_t first = marks ? window->marks[marks - 1].id + 1 : window->first_id;
        uint64_t step = PTRAIL_MIN(count, *id - first);
        count -= step;
        *id -= step + (count && marks);
    }
    return NULL;
}

struct ptrail_error *ptrail_values_find_item(struct ptrail_values *values, uint64_t tid,
                                             uint64_t rank, struct ptrail_thread **found,
                                             uint64_t *id) {
    struct ptrail_thread *thread =
        ptrail_trace_find_thread(values->trace, values->log->facts.pid, tid);
    struct tie tie;
    struct ptrail_next_psb boundary;
    *found = NULL;
    if (!thread || !ptrail_thread_is_traced(thread) || !rank)
        return NULL;
    PTRAIL_TRY(tie_thread(values, thread, &tie));
    if (!tie.lane)
        return NULL;
    size_t count =
        PTRAIL_COUNT_UP_TO(tie.lane->anchors.items, tie.lane->anchors.count, after, rank - 1);
    struct ptrail_value_anchor anchor =
        count ? tie.lane->anchors.items[count - 1] : (struct ptrail_value_anchor){0, THREAD_END};
    PTRAIL_TRY(search_boundary(&tie, anchor.offset, &boundary));
    *id = boundary.id;
    PTRAIL_TRY(step_back(tie.window, rank - anchor.after, id));
    PTRAIL_TRY(find_boundary(&tie, *id, &boundary));
    if (boundary.offset == anchor.offset && boundary.distance == rank - anchor.after &&
        !boundary.is_past_gap)
        *found = thread;
    return NULL;
}
