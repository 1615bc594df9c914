#include "capture/qemu/shared.h"

#include "capture/qemu/shelter.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LOG_WINDOW_SIZE = 1 << 22 };

static int memory;
static ino_t memory_inode;
static struct ptrail_channel *channel;
/* The newest part of the log. Earlier windows stay mapped, as their entries are read again. */
static uint8_t *log_window;
static uint64_t log_window_offset;

void give_up(const char *reason) {
    dprintf(STDERR_FILENO, "ptrail: %s\n", reason);
    _exit(EXIT_FAILURE);
}

static ino_t inode_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) ? 0 : status.st_ino;
}

/* A dup2() of the program's gets past the shelter, and we must not write to its files. */
static int checked_memory(void) {
    if (inode_of(memory) != memory_inode)
        give_up("the program has replaced the descriptor of the trace buffers");
    return memory;
}

static void *map_part(uint64_t offset, uint64_t size) {
    void *part = ptrail_channel_map(checked_memory(), offset, size);
    if (!part)
        give_up("cannot map a trace buffer; raise the limit of 'ulimit -v', or choose a smaller "
                "buffer");
    return part;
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
    memory = shelter_descriptor(descriptor);
    memory_inode = inode_of(memory);
    channel = map_part(0, sizeof *channel);
    if (channel->version != PTRAIL_CHANNEL_VERSION)
        give_up("the QEMU plug-in belongs to another version of ptrail");
    channel->pid = (uint64_t)getpid();
    channel->start_ns = monotonic_ns();
}

void shared_close(void) {
    close(memory);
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

uint8_t *shared_map_ring(const struct ptrail_channel_ring *ring) {
    return map_part(ring->offset, ring->size);
}

static void free_slot(struct ptrail_channel_slot *slot) {
    ptrail_channel_free_ring(checked_memory(), &slot->ring);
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
    if (channel->new_threads.size && has_room(&census))
        ptrail_channel_add_ring(channel, slot, &channel->new_threads);
    return slot;
}

bool shared_was_refused(const struct ptrail_channel_slot *slot) {
    return channel->new_threads.size && !slot->ring.size;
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
    if (offset + size > log_window_offset + LOG_WINDOW_SIZE) {
        log_window_offset = offset - offset % PTRAIL_CODE_PAGE_SIZE;
        log_window = map_part(log_window_offset, LOG_WINDOW_SIZE);
    }
    struct ptrail_channel_page *page = (void *)(log_window + (offset - log_window_offset));
    page->path_size = padded;
    return page;
}

void shared_commit_page(const struct ptrail_channel_page *page) {
    channel->log_size += sizeof *page + page->path_size;
}
