/* Putting the processes and threads of the channel into a recording. */
#include "capture/emulator/state.h"

#include "base/text/text.h"
#include "recording/symbol_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

struct listing {
    struct ptrail_emulator *emulator;
    struct ptrail_builder *builder;
    /* The slots of the traced threads of one process, newest first. */
    PTRAIL_ARRAY(uint32_t) slots;
    size_t given_up_count;
};

/* The ring's process may be running. What it overwrites during the copy is before `*tail`. */
static struct ptrail_error *copy_ring(const struct ptrail_emulator *emulator,
                                      const struct ptrail_channel_ring *ring,
                                      struct ptrail_ring *copy, uint64_t *tail) {
    for (;;) {
        uint64_t head = ring->head, size = ring->size;
        char *area;
        if (size & (size - 1))
            return ptrail_emulator_fail_overwritten();
        if (size && head != copy->head) {
            PTRAIL_TRY(ptrail_emulator_map(emulator, ring->offset, size, &area));
            struct ptrail_error *error = ptrail_ring_update(copy, area, size, head);
            munmap(area, size);
            PTRAIL_TRY(error);
        }
        *tail = ring->tail;
        if (size && ring->size >= size)
            return NULL;
        ptrail_ring_deinit(copy);
        if (!size)
            return NULL;
    }
}

static struct ptrail_error *drop_before(struct ptrail_buffer *buffer, uint64_t tail) {
    if (tail <= buffer->origin)
        return NULL;
    struct ptrail_data *whole = buffer->data;
    uint64_t dropped = PTRAIL_MIN(tail - buffer->origin, whole->size);
    PTRAIL_TRY(ptrail_data_join(&(struct ptrail_data_part){whole, dropped, whole->size - dropped},
                                1, &buffer->data));
    ptrail_data_release(whole);
    buffer->origin += dropped;
    buffer->coverage = PTRAIL_COVERAGE_OVERWRITTEN;
    return NULL;
}

static struct ptrail_error *fill_buffer(struct ptrail_emulator *emulator, uint32_t index,
                                        struct ptrail_buffer *buffer) {
    const struct ptrail_channel_thread *slot = &emulator->channel->threads[index];
    struct ptrail_thread_copy *copy = &emulator->threads.items[index];
    uint64_t serial = slot->serial, tail = 0;
    bool has_ring = serial == slot->ring.serial;
    if (copy->serial != serial)
        ptrail_ring_deinit(&copy->ring);
    copy->serial = serial;
    if (has_ring)
        PTRAIL_TRY(copy_ring(emulator, &slot->ring, &copy->ring, &tail));
    if (has_ring && !slot->ring.size) {
        if (slot->ring.head) /* else there was never room for it */
            buffer->coverage = PTRAIL_COVERAGE_GIVEN_UP;
        return NULL;
    }
    bool is_late = has_ring ? slot->is_late : slot->has_run;
    buffer->coverage = is_late ? PTRAIL_COVERAGE_LATE : PTRAIL_COVERAGE_WHOLE;
    PTRAIL_TRY(ptrail_ring_share(&copy->ring, buffer));
    return drop_before(buffer, tail);
}

static struct ptrail_ending ending_of_process(const struct ptrail_channel_ending *ending) {
    if (!ending->has_ended)
        return (struct ptrail_ending){0};
    return (struct ptrail_ending){ending->signal ? PTRAIL_ENDING_SIGNAL : PTRAIL_ENDING_EXITED,
                                  ending->signal, ending->exit_status};
}

static struct ptrail_ending ending_of_thread(const struct ptrail_channel_thread *slot,
                                             const struct ptrail_channel_process *process) {
    const struct ptrail_channel_ending *own = &slot->ending;
    struct ptrail_ending ending = ending_of_process(&process->ending);
    if (slot->has_called_exit || (own->has_ended && !ending.kind))
        return (struct ptrail_ending){PTRAIL_ENDING_EXITED, .exit_status = own->exit_status};
    if (ending.kind != PTRAIL_ENDING_SIGNAL)
        return ending;
    if (own->signal != ending.signal)
        return (struct ptrail_ending){PTRAIL_ENDING_STOPPED, .address = own->address};
    ending.address = own->address;
    ending.is_fault = own->is_fault;
    ending.has_fault_address = own->has_fault_address;
    ending.fault_address = own->has_fault_address ? own->fault_address : 0;
    return ending;
}

static void copy_name(const char *name, char copy[PTRAIL_CHANNEL_NAME_SIZE]) {
    snprintf(copy, PTRAIL_CHANNEL_NAME_SIZE, "%.*s", PTRAIL_CHANNEL_NAME_SIZE - 1, name);
}

/* `listed` has the threads of the process so far, by their ids. */
static struct ptrail_error *add_thread(struct listing *listing, size_t process, uint32_t index,
                                       struct ptrail_map *listed) {
    struct ptrail_channel *channel = listing->emulator->channel;
    const struct ptrail_channel_thread *slot = &channel->threads[index];
    struct ptrail_recording *recording = listing->builder->recording;
    struct ptrail_recorded_thread *thread = ptrail_map_get(listed, slot->tid);
    if (thread) {
        /* Either the debugger has listed it, or the kernel has used its id again. */
        ptrail_data_release(thread->buffer.data);
        thread->buffer = (struct ptrail_buffer){0};
    } else {
        PTRAIL_TRY(
            ptrail_builder_add_thread(listing->builder, process, slot->tid, NULL, NULL, &thread));
        if (!ptrail_map_put(listed, slot->tid, thread))
            return ptrail_out_of_memory();
    }
    char name[PTRAIL_CHANNEL_NAME_SIZE];
    copy_name(slot->name, name);
    /* A thread that was never named has the name of its process. */
    if (*name && !ptrail_text_equal(name, recording->processes.items[process].name) &&
        !(thread->name = ptrail_arena_copy_string(&recording->arena, name)))
        return ptrail_out_of_memory();
    if (thread->ending.kind == PTRAIL_ENDING_UNKNOWN ||
        thread->ending.kind == PTRAIL_ENDING_EXITED) {
        struct ptrail_ending ending =
            ending_of_thread(slot, &channel->processes[slot->process % PTRAIL_CHANNEL_PROCESSES]);
        if (ending.kind)
            thread->ending = ending;
    }
    return fill_buffer(listing->emulator, index, &thread->buffer);
}

static struct ptrail_error *add_threads(struct listing *listing, size_t process) {
    struct ptrail_recording *recording = listing->builder->recording;
    /* So that no thread moves while `listed` points to it. */
    if (!PTRAIL_RESERVE(&recording->threads, listing->slots.count))
        return ptrail_out_of_memory();
    struct ptrail_map listed = {0};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !process && !error && i < recording->threads.count; i++)
        if (!ptrail_map_put(&listed, recording->threads.items[i].tid, &recording->threads.items[i]))
            error = ptrail_out_of_memory();
    for (size_t i = listing->slots.count; !error && i--;)
        error = add_thread(listing, process, listing->slots.items[i], &listed);
    ptrail_map_deinit(&listed);
    return error;
}

/* Also frees the copies of those that are no longer traced. */
static struct ptrail_error *find_traced_threads(struct listing *listing,
                                                const struct ptrail_channel_process *process) {
    struct ptrail_emulator *emulator = listing->emulator;
    const struct ptrail_channel_thread *slots = emulator->channel->threads;
    listing->slots.count = 0;
    for (uint32_t bound = PTRAIL_CHANNEL_THREADS, i = process->first_thread; i;
         bound = i, i = slots[i].next_in_process) {
        if (i >= bound)
            return ptrail_emulator_fail_overwritten();
        if (!PTRAIL_REACH(&emulator->threads, i))
            return ptrail_out_of_memory();
        if (!slots[i].request.max_size || process->is_given_up)
            ptrail_ring_deinit(&emulator->threads.items[i].ring);
        else if (!PTRAIL_PUSH(&listing->slots, i))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *add_stops(const struct ptrail_process_copy *copy,
                                      struct ptrail_recording *recording) {
    for (size_t i = 0; i < copy->stops.count; i++)
        if (!PTRAIL_PUSH(&recording->stops, copy->stops.items[i]))
            return ptrail_out_of_memory();
    return NULL;
}

static time_t wall_time_of(uint64_t ns_since_boot) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return time(NULL) - (now.tv_sec - (time_t)(ns_since_boot / PTRAIL_CHANNEL_NS_PER_SECOND)) - 1;
}

static struct ptrail_error *add_process(struct listing *listing, uint32_t index, bool is_followed) {
    struct ptrail_emulator *emulator = listing->emulator;
    struct ptrail_builder *builder = listing->builder;
    struct ptrail_recording *recording = builder->recording;
    const struct ptrail_channel_process *slot = &emulator->channel->processes[index];
    struct ptrail_process_copy *copy = &emulator->processes.items[index];
    PTRAIL_TRY(find_traced_threads(listing, slot));
    if (!is_followed && !listing->slots.count) {
        listing->given_up_count += slot->is_given_up;
        ptrail_process_copy_deinit(copy);
        return NULL;
    }

    size_t process = 0;
    char name[PTRAIL_CHANNEL_NAME_SIZE];
    if (!is_followed)
        PTRAIL_TRY(ptrail_builder_add_process(builder, slot->pid,
                                              recording->processes.items[0].triple, &process));
    recording->processes.items[process].parent_pid = slot->parent_pid;
    recording->processes.items[process].ending = ending_of_process(&slot->ending);
    copy_name(slot->name, name);
    PTRAIL_TRY(ptrail_builder_name_process(builder, process, name));

    /* The log is read after the rings, so that it has all the code that they need. */
    PTRAIL_TRY(add_threads(listing, process));
    PTRAIL_TRY(ptrail_emulator_read_log(emulator, index, true));
    if (is_followed)
        PTRAIL_TRY(add_stops(copy, recording));
    PTRAIL_TRY(ptrail_live_code_build(&copy->code, process, builder));
    return ptrail_perf_map_apply(builder, process, wall_time_of(slot->born_ns));
}

static struct ptrail_error *add_all(struct listing *listing, struct ptrail_map *newest_by_pid) {
    struct ptrail_emulator *emulator = listing->emulator;
    struct ptrail_channel_process *slots = emulator->channel->processes;
    uint32_t last = ptrail_emulator_last_process(emulator);
    if (!PTRAIL_REACH(&emulator->processes, last))
        return ptrail_out_of_memory();
    for (uint32_t i = 1; i <= last; i++)
        if (!ptrail_map_put(newest_by_pid, slots[i].pid, &slots[i]))
            return ptrail_out_of_memory();
    const struct ptrail_channel_process *followed =
        ptrail_map_get(newest_by_pid, listing->builder->recording->processes.items[0].pid);
    if (followed)
        PTRAIL_TRY(add_process(listing, (uint32_t)(followed - slots), true));
    for (uint32_t i = 1; i <= last; i++)
        if (&slots[i] != followed && slots[i].pid &&
            ptrail_map_get(newest_by_pid, slots[i].pid) == &slots[i])
            PTRAIL_TRY(add_process(listing, i, false));
    if (!listing->given_up_count)
        return NULL;
    return ptrail_builder_warn(listing->builder,
                               "the traces of %zu finished %s given up to make room; raise "
                               "--total-size-limit to keep more",
                               listing->given_up_count,
                               listing->given_up_count == 1 ? "process were" : "processes were");
}

struct ptrail_error *ptrail_emulator_add_processes(struct ptrail_recorder *recorder,
                                                   struct ptrail_builder *builder) {
    struct listing listing = {(struct ptrail_emulator *)recorder, builder};
    struct ptrail_map newest_by_pid = {0};
    pthread_mutex_lock(&listing.emulator->lock);
    struct ptrail_error *error = add_all(&listing, &newest_by_pid);
    pthread_mutex_unlock(&listing.emulator->lock);
    ptrail_map_deinit(&newest_by_pid);
    free(listing.slots.items);
    return error;
}
