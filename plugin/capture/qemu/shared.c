#include "capture/qemu/shared.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct ptrail_channel *channel;

void give_up(const char *reason) {
    dprintf(STDERR_FILENO, "ptrail: %s\n", reason);
    _exit(EXIT_FAILURE);
}

/* Unused parts stay out of reach, or a program that calls mlockall() would fill them. */
static uint8_t *unlock(uint64_t offset, uint64_t size) {
    uint8_t *start = (uint8_t *)channel + offset;
    uint64_t slack = offset % PTRAIL_CODE_PAGE_SIZE;
    if (mprotect(start - slack, size + slack, PROT_READ | PROT_WRITE))
        give_up("cannot map a trace buffer");
    return start;
}

static uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void shared_open(const char *path) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        give_up("cannot open the memory shared with the debugger");
    channel = mmap(NULL, PTRAIL_CHANNEL_SIZE, PROT_NONE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (channel == MAP_FAILED)
        give_up("cannot reserve addresses for the trace buffers");
    madvise(channel, PTRAIL_CHANNEL_SIZE, MADV_DONTFORK);
    madvise(channel, PTRAIL_CHANNEL_SIZE, MADV_DONTDUMP);
    unlock(0, sizeof *channel);
    if (channel->version != PTRAIL_CHANNEL_VERSION)
        give_up("the QEMU plug-in belongs to another version of ptrail");
    channel->pid = (uint64_t)getpid();
    channel->start_ns = monotonic_ns();
}

uint64_t shared_instruction_limit(void) {
    return channel->instruction_limit;
}

void shared_note_detach(void) {
    channel->is_detached = true;
}

uint64_t shared_tsc(void) {
    return (monotonic_ns() - channel->start_ns) << PTRAIL_CHANNEL_TSC_SHIFT;
}

uint8_t *shared_ring(const struct ptrail_channel_ring *ring) {
    return unlock(ring->offset, ring->size);
}

static void free_slot(struct ptrail_channel_slot *slot) {
    if (slot->ring.size)
        madvise(shared_ring(&slot->ring), slot->ring.size, MADV_REMOVE);
    *slot = (struct ptrail_channel_slot){0};
}

struct census {
    struct ptrail_channel_slot *free, *oldest_exited;
    uint64_t process_bytes;
};

static struct census take_census(void) {
    struct census census = {0};
    for (uint64_t i = 0; i < channel->slot_count; i++) {
        struct ptrail_channel_slot *slot = &channel->slots[i];
        if (!slot->tid)
            census.free = slot;
        if (slot->has_exited &&
            (!census.oldest_exited || slot->ring.offset < census.oldest_exited->ring.offset))
            census.oldest_exited = slot;
        if (slot->ring.for_process)
            census.process_bytes += slot->ring.size;
    }
    if (!census.free && channel->slot_count < PTRAIL_CHANNEL_SLOTS)
        census.free = &channel->slots[channel->slot_count];
    return census;
}

static bool has_room(const struct census *census) {
    return census->process_bytes + channel->new_threads.size <= channel->total_size_limit;
}

struct ptrail_channel_slot *shared_add_thread(uint64_t tid) {
    for (uint64_t i = 0; i < channel->slot_count; i++)
        if (channel->slots[i].tid == tid)
            free_slot(&channel->slots[i]);
    struct census census = take_census();
    while (census.oldest_exited && !(census.free && has_room(&census))) {
        free_slot(census.oldest_exited);
        census = take_census();
    }
    struct ptrail_channel_slot *slot = census.free;
    if (!slot)
        give_up("the program has too many threads at once");
    channel->slot_count += slot == &channel->slots[channel->slot_count];
    slot->tid = tid;
    if (channel->new_threads.size &&
        !(has_room(&census) && ptrail_channel_add_ring(channel, slot, &channel->new_threads))) {
        channel->refused_count++;
        channel->last_refused_tid = tid;
    }
    return slot;
}

void shared_remove_thread(struct ptrail_channel_slot *slot) {
    if (slot->ring.for_process)
        slot->has_exited = true;
    else
        free_slot(slot);
}

struct ptrail_channel_page *shared_begin_page(size_t path_size) {
    uint64_t padded = (path_size + 7) & ~UINT64_C(7);
    uint64_t size = sizeof(struct ptrail_channel_page) + padded;
    uint64_t offset = PTRAIL_CHANNEL_LOG_OFFSET + channel->log_size;
    if (offset + size > PTRAIL_CHANNEL_RINGS_OFFSET)
        give_up("the program has changed its code too often");
    struct ptrail_channel_page *page = (void *)unlock(offset, size);
    page->path_size = padded;
    return page;
}

void shared_commit_page(const struct ptrail_channel_page *page) {
    channel->log_size += sizeof *page + page->path_size;
}
