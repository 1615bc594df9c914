#include "recording/perf_data/aux_stream.h"

#include "base/progress.h"
#include "base/reader.h"

#include <stdlib.h>

enum {
    MOST_PADDING = 7,
    PAGE_BYTES = 4096,
    COMPARED_BYTES = 256 << 10, /* of an overlap; more than lies between two PSBs by default */
    MOST_SEARCHED_BYTES = 1 << 30,
    MOST_SEARCH_TRIES = 64,
};

static const char PSB[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

struct joiner {
    struct ptrail_data *file;
    struct ptrail_buffer *buffer;
    PTRAIL_ARRAY(struct ptrail_data_part) parts;
    uint64_t size;
    /* For snapshots: the bytes joined last, without the zeros that may be padding. */
    uint8_t *tail;
    size_t tail_size, zero_count;
    struct ptrail_scanner scanner;
};

static struct ptrail_error *add_gap(struct joiner *joiner, uint64_t offset) {
    struct ptrail_buffer *buffer = joiner->buffer;
    if (buffer->gaps.count && buffer->gaps.items[buffer->gaps.count - 1] >= offset)
        return NULL;
    return PTRAIL_PUSH(&buffer->gaps, offset) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *add_part(struct joiner *joiner, uint64_t file_offset, uint64_t size) {
    joiner->size += size;
    struct ptrail_data_part part = {joiner->file, file_offset, size};
    return !size || PTRAIL_PUSH(&joiner->parts, part) ? NULL : ptrail_out_of_memory();
}

/* Padding can fall in the middle of a packet. Where the next part begins tells how much it is. */
static struct ptrail_error *join_in_full(struct joiner *joiner, const struct ptrail_aux *aux) {
    size_t loss = 0;
    for (size_t i = 0; i < aux->parts.count; i++) {
        const struct ptrail_aux_part *part = &aux->parts.items[i];
        bool is_last = i + 1 == aux->parts.count;
        uint64_t next = is_last ? aux->reported_end : part[1].ring_offset;
        uint64_t padding = part->ring_offset + part->size - next;
        bool meets_next = padding <= PTRAIL_MIN(part->size, MOST_PADDING);
        uint64_t size = part->size - (meets_next ? padding : 0);
        for (; loss < aux->losses.count && aux->losses.items[loss] <= part->ring_offset + size;
             loss++)
            if (aux->losses.items[loss] > part->ring_offset)
                PTRAIL_TRY(
                    add_gap(joiner, joiner->size + aux->losses.items[loss] - part->ring_offset));
        PTRAIL_TRY(add_part(joiner, part->file_offset, size));
        if (!meets_next && !is_last)
            PTRAIL_TRY(add_gap(joiner, joiner->size));
    }
    return NULL;
}

static struct ptrail_error *read_tail(struct joiner *joiner) {
    uint64_t since_gap = joiner->size;
    if (joiner->buffer->gaps.count)
        since_gap -= joiner->buffer->gaps.items[joiner->buffer->gaps.count - 1];
    size_t size = PTRAIL_MIN(since_gap, COMPARED_BYTES);
    for (size_t left = size, i = joiner->parts.count; left;) {
        const struct ptrail_data_part *part = &joiner->parts.items[--i];
        size_t length = PTRAIL_MIN(left, part->size);
        left -= length;
        PTRAIL_TRY(ptrail_data_read(joiner->file, part->offset + part->size - length, length,
                                    joiner->tail + left));
    }
    size_t most = size ? PTRAIL_MIN(size, joiner->parts.items[joiner->parts.count - 1].size) : 0;
    for (joiner->zero_count = 0; joiner->zero_count < PTRAIL_MIN(most, MOST_PADDING) &&
                                 !joiner->tail[size - 1 - joiner->zero_count];)
        joiner->zero_count++;
    joiner->tail_size = size - joiner->zero_count;
    return NULL;
}

/* Whether the first `size` bytes of `snapshot` end as the tail does. */
static bool repeats_tail(const struct joiner *joiner, struct ptrail_reader snapshot,
                         uint64_t size) {
    size_t compared = PTRAIL_MIN(size, joiner->tail_size);
    return size <= snapshot.left && compared &&
           !memcmp(snapshot.next + size - compared, joiner->tail + joiner->tail_size - compared,
                   compared);
}

/* The ring's size is a power of two that the file does not state, so each is tried. */
static uint64_t overlap_by_offsets(const struct joiner *joiner, struct ptrail_reader snapshot,
                                   uint64_t distance) {
    for (uint64_t mask = UINT64_MAX; mask >= snapshot.left / 2 && mask; mask >>= 1)
        if (repeats_tail(joiner, snapshot, (distance & mask) - joiner->zero_count))
            return (distance & mask) - joiner->zero_count;
    return 0;
}

/* Only an overlap that holds a PSB is told by its bytes alone: loops repeat shorter runs. */
static uint64_t overlap_by_bytes(const struct joiner *joiner, struct ptrail_reader snapshot) {
    const uint8_t *anchor = NULL, *tail_end = joiner->tail + joiner->tail_size;
    for (const uint8_t *at = joiner->tail;
         (at = memmem(at, (size_t)(tail_end - at), PSB, sizeof PSB - 1)); at += sizeof PSB - 1)
        anchor = at;
    const uint8_t *at = snapshot.next, *end = snapshot.next + snapshot.left;
    for (int tries = 0; anchor && tries < MOST_SEARCH_TRIES; tries++, at++) {
        if (!(at = memmem(at, (size_t)(end - at), anchor, (size_t)(tail_end - anchor))))
            break;
        uint64_t overlap = (uint64_t)(at - snapshot.next + (tail_end - anchor));
        if (repeats_tail(joiner, snapshot, overlap))
            return overlap;
    }
    return 0;
}

static void drop_padding(struct joiner *joiner, uint64_t size) {
    joiner->size -= size;
    if (size && !(joiner->parts.items[joiner->parts.count - 1].size -= size))
        joiner->parts.count--;
}

/* perf copies only what is new if it can tell that the ring has not come round; else it copies the
 * whole ring, which may repeat the last snapshot or lie long after it. */
static struct ptrail_error *add_snapshot(struct joiner *joiner, const struct ptrail_aux_part *part,
                                         uint64_t distance, uint64_t largest_size) {
    struct ptrail_reader snapshot;
    PTRAIL_TRY(read_tail(joiner));
    PTRAIL_TRY(ptrail_scanner_view(&joiner->scanner, part->file_offset,
                                   PTRAIL_MIN(part->size, MOST_SEARCHED_BYTES), &snapshot));
    uint64_t overlap = overlap_by_offsets(joiner, snapshot, distance);
    if (!overlap)
        overlap = overlap_by_bytes(joiner, snapshot);
    uint64_t least_ring_mask = UINT64_MAX >> __builtin_clzll((largest_size - 1) | 1);
    uint64_t padding = part->size < largest_size ? distance & least_ring_mask : distance;
    if (overlap || padding <= joiner->zero_count)
        drop_padding(joiner, overlap ? joiner->zero_count : padding);
    else
        PTRAIL_TRY(add_gap(joiner, joiner->size));
    return add_part(joiner, part->file_offset + overlap, part->size - overlap);
}

static struct ptrail_error *join_snapshots(struct joiner *joiner, const struct ptrail_aux *aux,
                                           const struct ptrail_progress *progress) {
    const struct ptrail_aux_part *parts = aux->parts.items;
    if (!(joiner->tail = malloc(COMPARED_BYTES)))
        return ptrail_out_of_memory();
    uint64_t largest_size = 0;
    for (size_t i = 0; i < aux->parts.count; i++)
        largest_size = PTRAIL_MAX(largest_size, parts[i].size);
    /* Until the ring wraps, perf copies it from its beginning, and less than the whole. */
    bool may_be_whole_ring =
        parts[0].size >= PAGE_BYTES && __builtin_popcountll(parts[0].size) == 1;
    if (parts[0].ring_offset || may_be_whole_ring)
        joiner->buffer->coverage = PTRAIL_COVERAGE_OVERWRITTEN;
    PTRAIL_TRY(add_part(joiner, parts[0].file_offset, parts[0].size));
    for (size_t i = 1; i < aux->parts.count; i++) {
        PTRAIL_TRY(ptrail_progress_report(progress, "Joining snapshots", i, aux->parts.count));
        uint64_t distance = parts[i - 1].ring_offset + parts[i - 1].size - parts[i].ring_offset;
        PTRAIL_TRY(add_snapshot(joiner, &parts[i], distance, largest_size));
    }
    return NULL;
}

struct ptrail_error *ptrail_aux_join(const struct ptrail_aux *aux, struct ptrail_data *file,
                                     bool is_snapshots, const struct ptrail_progress *progress,
                                     struct ptrail_buffer *buffer) {
    struct joiner joiner = {.file = file, .buffer = buffer, .scanner.data = file};
    struct ptrail_error *error = is_snapshots && aux->parts.count
                                     ? join_snapshots(&joiner, aux, progress)
                                     : join_in_full(&joiner, aux);
    if (!error)
        error = ptrail_data_join(joiner.parts.items, joiner.parts.count, &buffer->data);
    free(joiner.parts.items);
    free(joiner.tail);
    ptrail_scanner_deinit(&joiner.scanner);
    return error;
}

void ptrail_aux_deinit(struct ptrail_aux *aux) {
    free(aux->parts.items);
    free(aux->losses.items);
}
