/* The rings of this process, and the limit that those of all processes share.
 *
 * A ring counts with the size that it has grown to. When the limit is reached, room is made from
 * children that have finished without failing, then from threads that have exited, and then by
 * halving a much larger ring. Failed children come after that, and those that crashed last. */
#ifndef PTRAIL_VALGRIND_RING_H
#define PTRAIL_VALGRIND_RING_H

#include "valgrind/channel.h"

/* A zeroed one is closed. It must not move while it is open. */
struct ring {
    struct ptrail_channel_ring *shared;
    uint8_t *bytes;
    uint64_t mapped_size, max_size;
    struct ring *next_open;
};

/* Gives the thread a new, empty ring as its request says. The ring stays closed if nothing is
 * requested, or if there is no room. */
void ring_create(struct ring *ring, struct ptrail_channel_thread *thread);
/* Goes on with the ring that the thread had before an exec. */
void ring_reopen(struct ring *ring, struct ptrail_channel_thread *thread);
void ring_append(struct ring *ring, const uint8_t *bytes, size_t size);
/* What it holds stays in the channel. */
void ring_close(struct ring *ring);
/* In a new child, where the parent's rings are not mapped. */
void ring_forget_all(void);

/* Lets others take back the memory of a thread or a process that has ended. */
void ring_offer(enum ptrail_channel_queue_kind queue, uint32_t slot);

#endif
