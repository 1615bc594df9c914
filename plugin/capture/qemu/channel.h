/* The memory that the emulator recorder shares with its plug-in inside QEMU.
 *
 * It is one sparse memory file: this header, then a log of the code that ran, then the rings, whose
 * offsets are never used twice. Each side maps only the parts that it is using. The recorder
 * touches it only while the program stands still, so nothing needs a lock. The program can write to
 * it by accident, so the recorder trusts none of it.
 */
#ifndef PTRAIL_CAPTURE_QEMU_CHANNEL_H
#define PTRAIL_CAPTURE_QEMU_CHANNEL_H

#include "capture/maps.h"

#include <fcntl.h>
#include <sys/mman.h>

#define PTRAIL_CHANNEL_LOG_OFFSET (UINT64_C(1) << 24)
#define PTRAIL_CHANNEL_RINGS_OFFSET (UINT64_C(1) << 36)
#define PTRAIL_CHANNEL_SIZE (UINT64_C(1) << 43)

enum {
    PTRAIL_CHANNEL_VERSION = 2,
    PTRAIL_CHANNEL_SLOTS = 1 << 15,
    /* The TSC counts quarters of a nanosecond, so that it runs faster than any instruction. */
    PTRAIL_CHANNEL_TSC_SHIFT = 2,
};

struct ptrail_channel_ring {
    uint64_t offset, size; /* both 0 if there is no ring */
    uint64_t psb_interval; /* in bytes */
    uint8_t tsc;
    uint8_t for_process;
};

/* A thread. Slots lie a cache line apart, as each thread keeps writing its `head`. */
struct ptrail_channel_slot {
    _Alignas(64) uint64_t tid; /* 0 in a free slot */
    uint64_t head;
    struct ptrail_channel_ring ring;
    uint8_t has_exited; /* its ring stays until a new thread needs the room */
};

struct ptrail_channel {
    uint64_t version, pid;
    uint64_t start_ns; /* CLOCK_MONOTONIC when the TSC was 0 */
    uint64_t log_size, rings_size;
    uint8_t is_detached; /* the debugger has let the program go */

    struct ptrail_channel_ring new_threads; /* what each new thread gets, but for the offset */
    uint64_t total_size_limit;
    uint64_t instruction_limit; /* the program is ended after about this many; 0 for never */

    uint64_t slot_count;
    struct ptrail_channel_slot slots[PTRAIL_CHANNEL_SLOTS];
};

/* An entry of the log: a page as it was when code in it first ran, or ran after a change. */
struct ptrail_channel_page {
    uint64_t address;
    uint64_t replaced_at_tsc; /* 0 unless other code has run in its place */
    /* The mapping around it, if this is the first code to run there; else all 0. */
    uint64_t start, end, offset;
    uint64_t path_size; /* with the null, padded to 8 bytes; 0 if it is not of a file */
    uint8_t bytes[PTRAIL_CODE_PAGE_SIZE];
    char path[];
};

/* Gives a thread that has no ring one like `model`. Fails if the offsets are used up. */
static inline bool ptrail_channel_add_ring(struct ptrail_channel *channel,
                                           struct ptrail_channel_slot *slot,
                                           const struct ptrail_channel_ring *model) {
    if (channel->rings_size > PTRAIL_CHANNEL_SIZE - PTRAIL_CHANNEL_RINGS_OFFSET - model->size)
        return false;
    slot->head = 0;
    slot->ring = *model;
    slot->ring.offset = PTRAIL_CHANNEL_RINGS_OFFSET + channel->rings_size;
    channel->rings_size += model->size;
    return true;
}

/* Gives the ring's memory back to the system. */
static inline void ptrail_channel_free_ring(int memory, const struct ptrail_channel_ring *ring) {
    if (ring->size)
        fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)ring->offset,
                  (off_t)ring->size);
}

/* `offset` is that of a page. Gives null, and sets errno, on failure. */
static inline void *ptrail_channel_map(int memory, uint64_t offset, uint64_t size) {
    void *part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, (off_t)offset);
    if (part == MAP_FAILED)
        return NULL;
    madvise(part, size, MADV_DONTFORK);
    madvise(part, size, MADV_DONTDUMP);
    return part;
}

#endif
