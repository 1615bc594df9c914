#include "recording/recording.h"

#include "recording/value_log.h"

#include <stdlib.h>

struct ptrail_error *ptrail_recording_create(struct ptrail_recording **recording) {
    struct ptrail_recording *empty = calloc(1, sizeof *empty);
    if (!empty)
        return ptrail_out_of_memory();
    empty->references = 1;
    *recording = empty;
    return NULL;
}

struct ptrail_recording *ptrail_recording_retain(struct ptrail_recording *recording) {
    atomic_fetch_add(&recording->references, 1);
    return recording;
}

static void deinit_buffer(struct ptrail_buffer *buffer) {
    ptrail_data_release(buffer->data);
    free(buffer->gaps.items);
}

static void deinit_process(struct ptrail_process *process) {
    if (process->modules.capacity) /* else forked processes share the list, in the arena */
        free(process->modules.items);
    free(process->epochs.items);
}

void ptrail_recording_release(struct ptrail_recording *recording) {
    if (!recording || atomic_fetch_sub(&recording->references, 1) != 1)
        return;
    for (size_t i = 0; i < recording->processes.count; i++)
        deinit_process(&recording->processes.items[i]);
    deinit_process(&recording->kernel);
    for (size_t i = 0; i < recording->user_parts.count; i++)
        deinit_process(&recording->user_parts.items[i]);
    for (size_t i = 0; i < recording->threads.count; i++)
        deinit_buffer(&recording->threads.items[i].buffer);
    for (size_t i = 0; i < recording->cpus.count; i++) {
        deinit_buffer(&recording->cpus.items[i].buffer);
        free(recording->cpus.items[i].switches.items);
    }
    for (size_t i = 0; i < recording->modules.count; i++)
        ptrail_data_release(recording->modules.items[i]->data);
    free(recording->processes.items);
    free(recording->user_parts.items);
    free(recording->threads.items);
    free(recording->cpus.items);
    free(recording->modules.items);
    free(recording->spaces.items);
    ptrail_value_log_destroy(recording->values);
    free(recording->stops.items);
    free(recording->warnings.items);
    free(recording->filters.items);
    ptrail_arena_deinit(&recording->arena);
    free(recording);
}

const struct ptrail_mapping *ptrail_space_find(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_next(space, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

const struct ptrail_symbol *ptrail_space_find_symbol(const struct ptrail_space *space,
                                                     uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    const struct ptrail_symbols *symbols = mapping ? mapping->module->symbols : NULL;
    size_t below = symbols ? PTRAIL_COUNT_UP_TO(symbols->items, symbols->count, start, address) : 0;
    return below && address < symbols->items[below - 1].end ? &symbols->items[below - 1] : NULL;
}

static bool is_in_filter(const struct ptrail_filter *filter, const struct ptrail_space *space,
                         uint64_t address) {
    if (filter->system_path) {
        const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
        if (!mapping || strcmp(filter->system_path, mapping->module->system_path) != 0)
            return false;
        address = mapping->offset + (address - mapping->start);
    }
    return filter->start <= address && address < filter->end;
}

bool ptrail_space_is_traced(const struct ptrail_space *space, uint64_t address) {
    bool is_restricted = false, is_let_in = false;
    for (size_t i = 0; space->filters && i < space->filters->count; i++) {
        const struct ptrail_filter *filter = &space->filters->items[i];
        bool is_in = is_in_filter(filter, space, address);
        if (filter->is_stop && is_in)
            return false;
        is_restricted |= !filter->is_stop;
        is_let_in |= is_in;
    }
    return is_let_in || !is_restricted;
}

struct ptrail_error *ptrail_space_read(const struct ptrail_space *space, uint64_t address,
                                       size_t size, uint8_t *bytes, size_t *count) {
    uint64_t end = address + PTRAIL_MIN(size, UINT64_MAX - address), whole_end = address;
    memset(bytes, 0, size);
    const struct ptrail_mapping *mapping;
    for (uint64_t next = address;
         next < end && (mapping = ptrail_space_next(space, next)) && mapping->start < end;
         next = mapping->end) {
        uint64_t low = PTRAIL_MAX(next, mapping->start), high = PTRAIL_MIN(end, mapping->end);
        if (!mapping->module->data)
            continue;
        PTRAIL_TRY(ptrail_data_read(mapping->module->data, mapping->offset + (low - mapping->start),
                                    high - low, bytes + (low - address)));
        if (low == whole_end)
            whole_end = high;
    }
    *count = whole_end - address;
    return NULL;
}

/* Both directions split the value first, as perf_event_open(2) prescribes, to avoid overflow. */
uint64_t ptrail_clock_to_ns(const struct ptrail_clock *clock, uint64_t tsc) {
    uint64_t low = tsc & ((UINT64_C(1) << clock->time_shift) - 1);
    return clock->time_zero + (tsc >> clock->time_shift) * clock->time_mult +
           (low * clock->time_mult >> clock->time_shift);
}

uint64_t ptrail_clock_to_tsc(const struct ptrail_clock *clock, uint64_t ns) {
    uint64_t elapsed = ns - clock->time_zero;
    return (elapsed / clock->time_mult << clock->time_shift) +
           (elapsed % clock->time_mult << clock->time_shift) / clock->time_mult;
}
