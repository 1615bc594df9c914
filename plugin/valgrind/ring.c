#include "valgrind/ring.h"

#include "base/array.h"

#include <stdatomic.h>

enum {
    /* Any ring should be able to reach this size, so larger ones leave a part of the limit free. */
    MODEST_SIZE = 1 << 20,
    FREE_PART = 16,
};

static struct ring *open_rings;

static void give_up_ring(struct ptrail_channel_ring *ring) {
    uint64_t size = atomic_exchange(&ring->size, 0);
    if (size)
        channel_free(ring->offset, size);
    if (ring->is_counted)
        channel->used_size -= size;
}

static void give_up_process(struct ptrail_channel_process *process) {
    process->is_given_up = true;
    for (uint32_t i = process->first_thread; i; i = channel->threads[i].next_in_process)
        give_up_ring(&channel->threads[i].ring);
    channel_free(process->log_offset, PTRAIL_CHANNEL_MAX_LOG_SIZE);
    channel->used_size -= process->log_size;
}

void ring_offer(enum ptrail_channel_queue_kind queue, uint32_t slot) {
    if (!slot)
        return;
    /* A log of code counts only from now on, as nothing could be done about it before. */
    if (queue != PTRAIL_QUEUE_EXITED_THREADS)
        channel->used_size += channel->processes[slot].log_size;
    channel->queues[queue].slots[channel->queues[queue].added++ % PTRAIL_CHANNEL_THREADS] = slot;
}

static bool take_back(enum ptrail_channel_queue_kind kind) {
    struct ptrail_channel_queue *queue = &channel->queues[kind];
    uint32_t index = queue->taken;
    do {
        if (index >= queue->added)
            return false;
    } while (!atomic_compare_exchange_weak(&queue->taken, &index, index + 1));
    uint32_t slot = queue->slots[index % PTRAIL_CHANNEL_THREADS];
    if (slot && kind != PTRAIL_QUEUE_EXITED_THREADS) {
        give_up_process(&channel->processes[slot]);
    } else if (slot) {
        struct ptrail_channel_thread *thread = &channel->threads[slot];
        /* The threads of a finished process go with it. */
        if (thread->ring.is_counted && !channel->processes[thread->process].ending.has_ended)
            give_up_ring(&thread->ring);
    }
    return true;
}

/* Keeps the newer half of what it holds. */
static void halve(struct ring *ring) {
    struct ptrail_channel_ring *shared = ring->shared;
    uint64_t half = shared->size / 2, head = shared->head, end = head % shared->size;
    shared->tail = PTRAIL_MAX(shared->tail, head - PTRAIL_MIN(head, half));
    if (end >= half)
        copy_bytes(ring->bytes, ring->bytes + half, end - half);
    else
        copy_bytes(ring->bytes + end, ring->bytes + half + end, half - end);
    shared->size = half;
    channel_free(shared->offset + half, half);
    channel->used_size -= half;
}

static bool halve_one_larger_than(uint64_t size) {
    struct ring *largest = NULL;
    for (struct ring *ring = open_rings; ring; ring = ring->next_open)
        if (ring->shared->is_counted && ring->shared->size > size) {
            largest = ring;
            size = ring->shared->size;
        }
    if (largest)
        halve(largest);
    return largest;
}

/* Claims the room for a ring to have `new_size` in place of `size`. */
static bool claim(uint64_t size, uint64_t new_size, uint64_t max_size) {
    uint64_t limit = channel->total_size_limit;
    bool is_modest = new_size <= MODEST_SIZE;
    if (!is_modest && max_size <= limit / 4)
        limit -= limit / FREE_PART;
    while ((channel->used_size += new_size - size) > limit) {
        channel->used_size -= new_size - size;
        if (!take_back(PTRAIL_QUEUE_PASSED_PROCESSES) && !take_back(PTRAIL_QUEUE_EXITED_THREADS) &&
            !halve_one_larger_than(new_size) && !take_back(PTRAIL_QUEUE_FAILED_PROCESSES) &&
            !(is_modest && take_back(PTRAIL_QUEUE_CRASHED_PROCESSES)))
            return false;
    }
    return true;
}

void ring_reopen(struct ring *ring, struct ptrail_channel_thread *thread) {
    uint64_t size = thread->ring.size;
    if (!size)
        return;
    *ring = (struct ring){&thread->ring, channel_map(thread->ring.offset, size), size,
                          thread->request.max_size, open_rings};
    if (!ring->bytes)
        channel_give_up("cannot map a trace buffer; raise the limit of 'ulimit -v'");
    open_rings = ring;
}

void ring_create(struct ring *ring, struct ptrail_channel_thread *thread) {
    struct ptrail_channel_ring *shared = &thread->ring;
    uint64_t serial = thread->serial, max_size = thread->request.max_size;
    ring_close(ring);
    give_up_ring(shared);
    shared->head = shared->tail = 0;
    shared->is_counted = thread->request.for_process;
    thread->is_late = thread->has_run;
    if (max_size && (!shared->is_counted || claim(0, PTRAIL_CHANNEL_PAGE_SIZE, max_size))) {
        shared->offset = channel_reserve(max_size);
        shared->size = PTRAIL_CHANNEL_PAGE_SIZE;
        ring_reopen(ring, thread);
    }
    shared->serial = serial;
}

void ring_close(struct ring *ring) {
    if (!ring->shared)
        return;
    struct ring **link = &open_rings;
    while (*link != ring)
        link = &(*link)->next_open;
    *link = ring->next_open;
    channel_unmap(ring->bytes, ring->mapped_size);
    *ring = (struct ring){0};
}

void ring_forget_all(void) {
    open_rings = NULL;
}

static void try_to_double(struct ring *ring) {
    uint64_t size = ring->shared->size;
    if (size >= ring->max_size)
        return;
    if (ring->mapped_size == size) {
        uint8_t *bytes = channel_remap(ring->bytes, size, 2 * size);
        if (!bytes)
            return;
        ring->bytes = bytes;
        ring->mapped_size = 2 * size;
    }
    if (!ring->shared->is_counted || claim(size, 2 * size, ring->max_size))
        ring->shared->size = 2 * size;
}

void ring_append(struct ring *ring, const uint8_t *bytes, size_t size) {
    struct ptrail_channel_ring *shared = ring->shared;
    uint64_t head = shared->head;
    while (size) {
        /* Only here does each byte that it holds keep its place in a ring of twice the size. */
        if ((head & (2 * shared->size - 1)) == shared->size)
            try_to_double(ring);
        uint64_t ring_size = shared->size, place = head & (ring_size - 1);
        size_t count = PTRAIL_MIN(size, ring_size - place);
        head += count;
        if (head - shared->tail > ring_size)
            atomic_store_explicit(&shared->tail, head - ring_size, memory_order_release);
        copy_bytes(ring->bytes + place, bytes, count);
        bytes += count;
        size -= count;
    }
    atomic_store_explicit(&shared->head, head, memory_order_release);
}
