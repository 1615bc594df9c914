/* Finding the writes to an address. The index tells which chunks can be skipped. */
#include "values/reader.h"

struct search {
    struct ptrail_values *values;
    const struct ptrail_write_query *query;
    uint64_t start, end; /* log points */
};

struct hit {
    bool is_found;
    uint64_t log_point, rank;
    size_t range;
    struct ptrail_address_range written;
    struct ptrail_value_note note;
};

static bool touches_chunk(const struct search *search, uint64_t number) {
    for (size_t i = 0; i < search->query->range_count; i++) {
        const struct ptrail_address_range *range = &search->query->ranges[i];
        if (range->start < range->end &&
            ptrail_value_summary_touches(&search->values->index->summaries[number], range->start,
                                         range->end - 1, NULL))
            return true;
    }
    return false;
}

static bool is_hit(const struct ptrail_write_query *query, const struct ptrail_value_chunk *chunk,
                   const struct ptrail_value_change *change, struct hit *hit) {
    for (size_t i = 0; i < query->range_count; i++) {
        const struct ptrail_address_range written = {
            PTRAIL_MAX(change->address, query->ranges[i].start),
            PTRAIL_MIN(change->address + change->length, query->ranges[i].end)};
        if (written.start >= written.end)
            continue;
        struct ptrail_value_note note = ptrail_value_chunk_note(chunk, change);
        /* The debugger's own write belongs to the turn before it. */
        const struct ptrail_value_turn *turn = ptrail_value_chunk_turn(chunk, change->log_point);
        if (!note.tid && turn)
            note.tid = turn->tid;
        *hit =
            (struct hit){note.cause != PTRAIL_CAUSE_NONE, change->log_point, 0, i, written, note};
        return hit->is_found;
    }
    return false;
}

static struct ptrail_error *search_chunk(const struct search *search, uint64_t number,
                                         struct hit *hit) {
    struct ptrail_values *values = search->values;
    struct ptrail_value_chunk *chunk;
    PTRAIL_TRY(ptrail_value_index_reach(values->index, number, ptrail_values_progress(values)));
    if (!touches_chunk(search, number))
        return NULL;
    PTRAIL_TRY(ptrail_values_chunk(values, number, &chunk));
    size_t first = ptrail_value_chunk_first_change(chunk, search->start);
    size_t count = ptrail_value_chunk_first_change(chunk, search->end) - first;
    for (size_t i = 0; i < count; i++) {
        size_t index = first + (search->query->forwards ? i : count - 1 - i);
        if (is_hit(search->query, chunk, &chunk->changes.items[index], hit)) {
            PTRAIL_TRY(ptrail_values_rank(values, hit->note.tid, hit->log_point, &hit->rank));
            hit->rank += hit->note.cause != PTRAIL_CAUSE_PROGRAM;
            break;
        }
    }
    return NULL;
}

/* Looks at no more than `reach` chunks. */
static struct ptrail_error *find_hit(const struct search *search, uint64_t reach, struct hit *hit) {
    hit->is_found = false;
    if (search->start >= search->end)
        return NULL;
    uint64_t first = ptrail_log_point_chunk(search->start),
             last = ptrail_log_point_chunk(search->end - 1);
    for (uint64_t i = 0; !hit->is_found && i < reach && i <= last - first; i++)
        PTRAIL_TRY(search_chunk(search, search->query->forwards ? first + i : last - i, hit));
    return NULL;
}

static bool is_same_writer(const struct hit *a, const struct hit *b) {
    return b->is_found && a->rank == b->rank && a->note.tid == b->note.tid &&
           a->note.cause == b->note.cause;
}

static struct ptrail_error *find_write(struct ptrail_values *values,
                                       struct ptrail_write_query *query, bool *found,
                                       struct ptrail_write *write) {
    struct search search = {values, query, query->oldest.log_point, query->newest.log_point};
    struct hit first, last, next;
    PTRAIL_TRY(find_hit(&search, UINT64_MAX, &first));
    if (!(*found = first.is_found))
        return NULL;
    /* An instruction with a `rep` prefix writes bit by bit, and may go on in the next chunk. */
    next = first;
    do {
        last = next;
        if (last.range == first.range)
            first.written =
                (struct ptrail_address_range){PTRAIL_MIN(first.written.start, last.written.start),
                                              PTRAIL_MAX(first.written.end, last.written.end)};
        *(query->forwards ? &search.start : &search.end) = last.log_point + query->forwards;
        PTRAIL_TRY(find_hit(&search, 2, &next));
    } while (is_same_writer(&first, &next));
    *write = (struct ptrail_write){
        .cause = first.note.cause,
        .system_call = first.note.system_call,
        .tid = first.note.tid,
        .range = first.range,
        .written = first.written,
        .before = {.has_memory = true, .log_point = PTRAIL_MIN(first.log_point, last.log_point)},
        .after = {.has_memory = true,
                  .log_point = PTRAIL_MAX(first.log_point, last.log_point) + 1}};
    if (query->forwards)
        query->oldest = write->after;
    else
        query->newest = write->before;
    return ptrail_values_find_item(values, write->tid, first.rank, &write->thread, &write->id);
}

struct ptrail_error *ptrail_values_next_write(struct ptrail_values *values,
                                              struct ptrail_write_query *query, bool *found,
                                              struct ptrail_write *write) {
    *found = false;
    if (!values->log)
        return NULL;
    PTRAIL_TRY(ptrail_values_lock(values));
    return ptrail_values_unlock(values, find_write(values, query, found, write));
}
