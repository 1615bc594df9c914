/* What the files of the emulator recorder share. */
#ifndef PTRAIL_CAPTURE_EMULATOR_STATE_H
#define PTRAIL_CAPTURE_EMULATOR_STATE_H

#include "capture/code/live_code.h"
#include "capture/emulator/channel.h"
#include "capture/emulator/emulator.h"
#include "capture/ring.h"

#include <pthread.h>

struct ptrail_thread_copy {
    uint64_t serial; /* of the ring that it is a copy of */
    struct ptrail_ring ring;
};

/* What has been read of a process's log. */
struct ptrail_process_copy {
    uint32_t pid;
    uint64_t position;
    uint64_t replaced_at_tsc; /* of a file that was of no use, for the bytes that follow it */
    struct ptrail_live_code code;
    PTRAIL_ARRAY(struct ptrail_stop_span) stops;
};

struct ptrail_emulator {
    struct ptrail_recorder recorder;
    char *tool;
    int memory;
    struct ptrail_channel *channel;
    _Atomic uint32_t notices_taken;
    struct ptrail_clock clock; /* its rate is measured at the first snapshot */

    pthread_mutex_t lock; /* for the rest, as the relay follows the code while the program runs */
    /* Both by slot. */
    PTRAIL_ARRAY(struct ptrail_thread_copy) threads;
    PTRAIL_ARRAY(struct ptrail_process_copy) processes;
    struct ptrail_live_code files;
};

static inline uint32_t ptrail_emulator_last_process(const struct ptrail_emulator *emulator) {
    uint32_t last = emulator->channel->last_process;
    return PTRAIL_MIN(last, PTRAIL_CHANNEL_PROCESSES - 1);
}

static inline uint32_t ptrail_emulator_last_thread(const struct ptrail_emulator *emulator) {
    uint32_t last = emulator->channel->last_thread;
    return PTRAIL_MIN(last, PTRAIL_CHANNEL_THREADS - 1);
}

/* Maps a part of an area for reading. `offset` is that of a page. */
struct ptrail_error *ptrail_emulator_map(const struct ptrail_emulator *emulator, uint64_t offset,
                                         uint64_t size, char **part);
PTRAIL_NEVER_NULL struct ptrail_error *ptrail_emulator_fail_overwritten(void);

/* Brings the copy for a process's slot up to date with its log, and perhaps with its files. */
struct ptrail_error *ptrail_emulator_read_log(struct ptrail_emulator *emulator, uint32_t process,
                                              bool checks_files);
void ptrail_process_copy_deinit(struct ptrail_process_copy *copy);

/* Completes the builder's process 0, and adds all others. */
struct ptrail_error *ptrail_emulator_add_processes(struct ptrail_recorder *recorder,
                                                   struct ptrail_builder *builder);

#endif
