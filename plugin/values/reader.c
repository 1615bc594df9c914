#include "values/reader.h"

#include "trace/trace.h"

#include <stdlib.h>

const char *ptrail_values_absence(const struct ptrail_recording *recording) {
    return recording->values ? recording->values->problem : "they were not recorded or not saved";
}

struct ptrail_error *ptrail_values_create(struct ptrail_trace *trace,
                                          struct ptrail_values **created) {
    struct ptrail_values *values = calloc(1, sizeof *values);
    if (!values)
        return ptrail_out_of_memory();
    const struct ptrail_recording *recording = ptrail_trace_recording(trace);
    values->trace = ptrail_trace_retain(trace);
    values->log = ptrail_values_absence(recording) ? NULL : recording->values;
    *created = values;
    return NULL;
}

void ptrail_values_destroy(struct ptrail_values *values) {
    if (!values)
        return;
    for (size_t i = 0; i < PTRAIL_KEPT_CHUNKS; i++)
        ptrail_value_chunk_deinit(&values->chunks[i]);
    ptrail_window_destroy(values->window);
    ptrail_trace_release(values->trace);
    free(values);
}

bool ptrail_values_are_whole(const struct ptrail_values *values) {
    return values->log && values->log->facts.is_whole;
}

struct ptrail_error *ptrail_values_lock(struct ptrail_values *values) {
    pthread_mutex_lock(&values->log->index_lock);
    struct ptrail_error *error = ptrail_value_index_of(values->log, &values->index);
    return error ? ptrail_values_unlock(values, error) : NULL;
}

struct ptrail_error *ptrail_values_unlock(struct ptrail_values *values,
                                          struct ptrail_error *error) {
    pthread_mutex_unlock(&values->log->index_lock);
    return error;
}

const struct ptrail_progress *ptrail_values_progress(const struct ptrail_values *values) {
    return ptrail_trace_progress(values->trace);
}

struct ptrail_error *ptrail_values_chunk(struct ptrail_values *values, uint64_t number,
                                         struct ptrail_value_chunk **chunk) {
    size_t found = 0, oldest = 0;
    for (; found < PTRAIL_KEPT_CHUNKS; found++) {
        if (values->chunks[found].is_loaded && values->chunks[found].number == number)
            break;
        if (values->chunk_uses[found] < values->chunk_uses[oldest])
            oldest = found;
    }
    if (found == PTRAIL_KEPT_CHUNKS) {
        found = oldest;
        PTRAIL_TRY(ptrail_value_chunk_load(&values->chunks[found], values->log,
                                           &values->index->layouts, number));
    }
    values->chunk_uses[found] = ++values->use_count;
    *chunk = &values->chunks[found];
    return NULL;
}

struct ptrail_moment ptrail_values_end(const struct ptrail_values *values) {
    if (!values->log)
        return (struct ptrail_moment){0};
    return (struct ptrail_moment){.has_memory = true,
                                  .log_point = values->log->chunks->size << PTRAIL_LOG_POINT_SHIFT};
}

struct ptrail_error *ptrail_values_registers_at(struct ptrail_values *values,
                                                struct ptrail_thread *thread, uint64_t id,
                                                struct ptrail_registers *registers) {
    struct ptrail_moment moment;
    PTRAIL_TRY(ptrail_values_locate(values, thread, id, &moment));
    return ptrail_values_registers(values, &moment, registers);
}

struct ptrail_error *ptrail_values_memory_at(struct ptrail_values *values,
                                             struct ptrail_thread *thread, uint64_t id,
                                             uint64_t address, size_t size, void *out,
                                             size_t *count) {
    struct ptrail_moment moment;
    PTRAIL_TRY(ptrail_values_locate(values, thread, id, &moment));
    return ptrail_values_read(values, &moment, address, size, out, count);
}
