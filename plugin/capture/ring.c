#include "capture/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* A part is freed only once all of it is overwritten, so this bounds the waste. */
enum { MAX_PART_SIZE = 1 << 20, SMALL_PART_SIZE = 4096 };

static void forget_before(struct ptrail_ring *ring, uint64_t origin) {
    size_t gone = 0;
    while (gone < ring->parts.count && ring->origin < origin) {
        struct ptrail_data_part *part = &ring->parts.items[gone];
        uint64_t cut = PTRAIL_MIN(part->size, origin - ring->origin);
        part->offset += cut;
        part->size -= cut;
        ring->origin += cut;
        if (!part->size) {
            ptrail_data_release(part->data);
            gone++;
        }
    }
    ring->parts.count -= gone;
    if (gone)
        memmove(ring->parts.items, ring->parts.items + gone,
                ring->parts.count * sizeof *ring->parts.items);
    ring->origin = PTRAIL_MAX(ring->origin, origin);
    ring->head = PTRAIL_MAX(ring->head, origin);
}

/* Each single step adds a few bytes. Copying a small last part again keeps the list short. */
static void reopen_small_part(struct ptrail_ring *ring) {
    if (!ring->parts.count)
        return;
    struct ptrail_data_part *last = &ring->parts.items[ring->parts.count - 1];
    if (last->size >= SMALL_PART_SIZE)
        return;
    ring->head -= last->size;
    ptrail_data_release(last->data);
    ring->parts.count--;
}

struct ptrail_error *ptrail_ring_update(struct ptrail_ring *ring, const void *area, uint64_t size,
                                        uint64_t head) {
    if (head < ring->head)
        ptrail_ring_deinit(ring);
    /* A random id needs no counter shared by all debuggers in the process. */
    if (!ring->stream_id && getrandom(&ring->stream_id, sizeof ring->stream_id, 0) < 0)
        return ptrail_fail_errno("cannot name the trace buffer");
    if (head == ring->head)
        return NULL;
    forget_before(ring, head > size ? head - size : 0);
    reopen_small_part(ring);
    while (ring->head < head) {
        uint64_t offset = ring->head & (size - 1);
        struct ptrail_data_part part = {.size = PTRAIL_MIN(head - ring->head, size - offset)};
        part.size = PTRAIL_MIN(part.size, MAX_PART_SIZE);
        if (!PTRAIL_RESERVE(&ring->parts, 1))
            return ptrail_out_of_memory();
        PTRAIL_TRY(ptrail_data_copy((const char *)area + offset, part.size, &part.data));
        ring->parts.items[ring->parts.count++] = part;
        ring->head += part.size;
    }
    return NULL;
}

/* Whether the stream's bytes from `position` on are still in the area as they were copied. */
static struct ptrail_error *is_intact_from(const struct ptrail_ring *ring, const char *area,
                                           uint64_t size, uint64_t position, bool *intact) {
    char copy[1 << 14];
    uint64_t start = ring->origin;
    *intact = true;
    for (size_t i = 0; i < ring->parts.count && *intact; i++) {
        const struct ptrail_data_part *part = &ring->parts.items[i];
        uint64_t end = start + part->size;
        while (position < end && *intact) {
            size_t length = PTRAIL_MIN(end - position, sizeof copy);
            PTRAIL_TRY(ptrail_data_read(part->data, part->offset + position - start, length, copy));
            *intact = !memcmp(copy, area + (position & (size - 1)), length);
            position += length;
        }
        start = end;
    }
    return NULL;
}

static bool is_zero(const char *bytes, size_t size) {
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

struct ptrail_error *ptrail_ring_update_at_offset(struct ptrail_ring *ring, const void *area,
                                                  uint64_t size, uint64_t offset) {
    uint64_t head = ring->head + ((offset - ring->head) & (size - 1));
    bool intact = false;
    if (head >= size || is_zero((const char *)area + head, size - head))
        PTRAIL_TRY(is_intact_from(ring, area, size, head > size ? head - size : 0, &intact));
    return ptrail_ring_update(ring, area, size, intact ? head : head + size);
}

struct ptrail_error *ptrail_ring_share(const struct ptrail_ring *ring,
                                       struct ptrail_buffer *buffer) {
    PTRAIL_TRY(ptrail_data_join(ring->parts.items, ring->parts.count, &buffer->data));
    buffer->stream_id = ring->stream_id;
    buffer->origin = ring->origin;
    if (ring->origin)
        buffer->coverage = PTRAIL_COVERAGE_OVERWRITTEN;
    return NULL;
}

void ptrail_ring_deinit(struct ptrail_ring *ring) {
    for (size_t i = 0; i < ring->parts.count; i++)
        ptrail_data_release(ring->parts.items[i].data);
    free(ring->parts.items);
    *ring = (struct ptrail_ring){0};
}
