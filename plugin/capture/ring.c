#include "capture/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* A chunk is freed only once all of it is overwritten, so this bounds the waste. */
enum { MAX_CHUNK_SIZE = 1 << 20, SMALL_CHUNK_SIZE = 4096 };

static void forget_before(struct ptrail_ring *ring, uint64_t origin) {
    size_t gone = 0;
    while (gone < ring->chunks.count && ring->origin < origin) {
        struct ptrail_data_part *chunk = &ring->chunks.items[gone];
        uint64_t cut = PTRAIL_MIN(chunk->size, origin - ring->origin);
        chunk->offset += cut;
        chunk->size -= cut;
        ring->origin += cut;
        if (!chunk->size) {
            ptrail_data_release(chunk->data);
            gone++;
        }
    }
    ring->chunks.count -= gone;
    if (gone)
        memmove(ring->chunks.items, ring->chunks.items + gone,
                ring->chunks.count * sizeof *ring->chunks.items);
    ring->origin = PTRAIL_MAX(ring->origin, origin);
    ring->head = PTRAIL_MAX(ring->head, origin);
}

/* Each single step adds a few bytes. Copying a small last chunk again keeps the list short. */
static void reopen_small_chunk(struct ptrail_ring *ring) {
    if (!ring->chunks.count)
        return;
    struct ptrail_data_part *last = &ring->chunks.items[ring->chunks.count - 1];
    if (last->size >= SMALL_CHUNK_SIZE)
        return;
    ring->head -= last->size;
    ptrail_data_release(last->data);
    ring->chunks.count--;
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
    reopen_small_chunk(ring);
    while (ring->head < head) {
        uint64_t offset = ring->head & (size - 1);
        struct ptrail_data_part chunk = {.size = PTRAIL_MIN(head - ring->head, size - offset)};
        chunk.size = PTRAIL_MIN(chunk.size, MAX_CHUNK_SIZE);
        if (!PTRAIL_RESERVE(&ring->chunks, 1))
            return ptrail_out_of_memory();
        PTRAIL_TRY(ptrail_data_copy((const char *)area + offset, chunk.size, &chunk.data));
        ring->chunks.items[ring->chunks.count++] = chunk;
        ring->head += chunk.size;
    }
    return NULL;
}

/* Whether the stream's bytes from `position` on are still in the area as they were copied. */
static struct ptrail_error *is_intact_from(const struct ptrail_ring *ring, const char *area,
                                           uint64_t size, uint64_t position, bool *intact) {
    char copy[1 << 14];
    uint64_t start = ring->origin;
    *intact = true;
    for (size_t i = 0; i < ring->chunks.count && *intact; i++) {
        const struct ptrail_data_part *chunk = &ring->chunks.items[i];
        uint64_t end = start + chunk->size;
        while (position < end && *intact) {
            size_t length = PTRAIL_MIN(end - position, sizeof copy);
            PTRAIL_TRY(
                ptrail_data_read(chunk->data, chunk->offset + position - start, length, copy));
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
    PTRAIL_TRY(ptrail_data_join(ring->chunks.items, ring->chunks.count, &buffer->data));
    buffer->stream_id = ring->stream_id;
    buffer->origin = ring->origin;
    return NULL;
}

void ptrail_ring_deinit(struct ptrail_ring *ring) {
    for (size_t i = 0; i < ring->chunks.count; i++)
        ptrail_data_release(ring->chunks.items[i].data);
    free(ring->chunks.items);
    *ring = (struct ptrail_ring){0};
}
