#include "recording/recording.h"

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
    free(process->modules.items);
    free(process->epochs.items);
}

void ptrail_recording_release(struct ptrail_recording *recording) {
    if (!recording || atomic_fetch_sub(&recording->references, 1) != 1)
        return;
    for (size_t i = 0; i < recording->processes.count; i++)
        deinit_process(&recording->processes.items[i]);
    for (size_t i = 0; i < recording->threads.count; i++)
        deinit_buffer(&recording->threads.items[i].buffer);
    for (size_t i = 0; i < recording->cpus.count; i++) {
        deinit_buffer(&recording->cpus.items[i].buffer);
        free(recording->cpus.items[i].switches.items);
    }
    for (size_t i = 0; i < recording->modules.count; i++)
        ptrail_data_release(recording->modules.items[i]->data);
    for (size_t i = 0; i < recording->spaces.count; i++)
        free(recording->spaces.items[i]->mappings.items);
    free(recording->processes.items);
    free(recording->threads.items);
    free(recording->cpus.items);
    free(recording->modules.items);
    free(recording->spaces.items);
    free(recording->warnings.items);
    ptrail_arena_deinit(&recording->arena);
    free(recording);
}

const struct ptrail_mapping *ptrail_space_find(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mappings = space->mappings.items;
    size_t below = PTRAIL_COUNT_UP_TO(mappings, space->mappings.count, start, address);
    return below && address < mappings[below - 1].end ? &mappings[below - 1] : NULL;
}

struct ptrail_error *ptrail_space_read(const struct ptrail_space *space, uint64_t address,
                                       size_t size, uint8_t *bytes, size_t *count) {
    size_t done = 0;
    while (done < size) {
        uint64_t next = address + done;
        const struct ptrail_mapping *mapping = ptrail_space_find(space, next);
        if (!mapping || !mapping->module->data)
            break;
        size_t length = PTRAIL_MIN(size - done, mapping->end - next);
        PTRAIL_TRY(ptrail_data_read(mapping->module->data,
                                    mapping->offset + (next - mapping->start), length,
                                    bytes + done));
        done += length;
    }
    *count = done;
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
