#include "recording/value_log.h"

#include <stdlib.h>

struct ptrail_error *ptrail_value_log_create(struct ptrail_value_log **log) {
    if (!(*log = malloc(sizeof **log)))
        return ptrail_out_of_memory();
    **log = (struct ptrail_value_log){.index_lock = PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void ptrail_value_log_destroy(struct ptrail_value_log *log) {
    if (!log)
        return;
    if (log->index)
        log->destroy_index(log->index);
    ptrail_data_release(log->chunks);
    ptrail_data_release(log->layouts);
    ptrail_data_release(log->memory);
    free(log->regions.items);
    free(log->threads.items);
    free(log->streams.items);
    free(log);
}

bool ptrail_value_log_is_sound(const struct ptrail_value_log *log) {
    uint64_t end = 0;
    for (size_t i = 0; i < log->regions.count; i++) {
        const struct ptrail_value_region *region = &log->regions.items[i];
        if (region->start < end || region->end <= region->start ||
            region->kind >= PTRAIL_REGION_KINDS)
            return false;
        if (region->kind == PTRAIL_REGION_BYTES &&
            (region->offset > log->memory->size ||
             region->end - region->start > log->memory->size - region->offset))
            return false;
        end = region->end;
    }
    return log->chunks->size && log->chunks->size % PTRAIL_VALUE_CHUNK_SIZE == 0 &&
           log->chunks->size <= PTRAIL_MAX_VALUES_SIZE &&
           log->layouts->size <= PTRAIL_MAX_LAYOUTS_SIZE;
}

struct ptrail_error *ptrail_value_log_read(const struct ptrail_value_log *log,
                                           const struct ptrail_value_region *region,
                                           uint64_t address, size_t size, uint8_t *out,
                                           size_t *count) {
    uint64_t offset = region->offset + (address - region->start);
    struct ptrail_error *error = ptrail_data_read(log->memory, offset, size, out);
    *count = error ? 0 : size;
    if (!error || !log->memory_has_holes)
        return error;
    do {
        ptrail_error_destroy(error);
        size_t part = PTRAIL_MIN(size - *count, PTRAIL_VALUE_PAGE_SIZE -
                                                    (address + *count) % PTRAIL_VALUE_PAGE_SIZE);
        error = ptrail_data_read(log->memory, offset + *count, part, out + *count);
        *count += error ? 0 : part;
    } while (!error && *count < size);
    ptrail_error_destroy(error);
    return NULL;
}
