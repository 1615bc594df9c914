/* The values of a recording: a log of what one process did, and how it stood where the log ends. */
#ifndef PTRAIL_RECORDING_VALUE_LOG_H
#define PTRAIL_RECORDING_VALUE_LOG_H

#include "base/array.h"
#include "base/data.h"
#include "recording/value_format.h"

#include <pthread.h>

/* The log names a PSB by its offset in the thread's whole stream. `origin` is where the thread's
 * buffer begins in that stream. */
struct ptrail_value_stream {
    uint64_t tid, origin;
};

struct ptrail_value_log {
    const char *problem; /* a constant that says why there are no values; null if there are */
    struct {
        uint64_t pid;
        uint64_t is_whole; /* the ring has not wrapped */
    } facts;
    struct ptrail_data *chunks, *layouts, *memory;
    bool memory_has_holes; /* it is a live process's, so a read that fails is no error */
    PTRAIL_ARRAY(struct ptrail_value_region) regions;
    PTRAIL_ARRAY(struct ptrail_value_thread) threads;
    PTRAIL_ARRAY(struct ptrail_value_stream) streams;
    /* What values/ has found out so far, kept here so that all its readers share it. */
    pthread_mutex_t index_lock;
    struct ptrail_value_index *index;
    void (*destroy_index)(struct ptrail_value_index *index);
};

/* An empty log. */
struct ptrail_error *ptrail_value_log_create(struct ptrail_value_log **log);
/* Accepts null and partly filled logs. */
void ptrail_value_log_destroy(struct ptrail_value_log *log);

/* Whether a log that was read from outside is whole chunks, with regions that lie in order and
 * inside its memory. What the chunks and layouts hold is checked as it is used. */
bool ptrail_value_log_is_sound(const struct ptrail_value_log *log);

/* Reads bytes of a region of kind PTRAIL_REGION_BYTES. `*count` stops short at a hole. */
struct ptrail_error *ptrail_value_log_read(const struct ptrail_value_log *log,
                                           const struct ptrail_value_region *region,
                                           uint64_t address, size_t size, uint8_t *out,
                                           size_t *count);

enum { PTRAIL_VALUE_PAGE_SIZE = 4096 };

#endif
