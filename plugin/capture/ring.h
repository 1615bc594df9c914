/* Our copy of a ring of packets that a producer keeps overwriting.
 *
 * The copy is a list of immutable parts, so a stop copies only the bytes written since the last
 * one, and a recording stays readable when the producer goes on or is gone. The producer must
 * stand still during an update. A zeroed ring is empty. */
#ifndef PTRAIL_CAPTURE_RING_H
#define PTRAIL_CAPTURE_RING_H

#include "recording/recording.h"

struct ptrail_ring {
    PTRAIL_ARRAY(struct ptrail_data_part) parts; /* oldest first */
    uint64_t origin, head;                       /* the copy's bounds in the producer's stream */
    uint64_t stream_id;
};

/* `area` is the producer's ring, whose `size` is a power of two and the same in every call. `head`
 * counts all bytes ever written to it. */
struct ptrail_error *ptrail_ring_update(struct ptrail_ring *ring, const void *area, uint64_t size,
                                        uint64_t head);
/* For a producer that tells only where in `area` it will write next, as the kernel does for an
 * overwriting AUX area. The area began as zeros. Laps are found by comparing it with the copy. */
struct ptrail_error *ptrail_ring_update_at_offset(struct ptrail_ring *ring, const void *area,
                                                  uint64_t size, uint64_t offset);

/* Sets the `data`, `stream_id` and `origin` of a buffer that has no data yet, and its `coverage` if
 * the ring has wrapped. */
struct ptrail_error *ptrail_ring_share(const struct ptrail_ring *ring,
                                       struct ptrail_buffer *buffer);
/* Leaves the ring empty, and ready for another stream. */
void ptrail_ring_deinit(struct ptrail_ring *ring);

#endif
