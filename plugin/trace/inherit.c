/* Carrying decoded work from one stop of a live process to the next. */
#include "trace/internals.h"

static bool same_mapping(const struct ptrail_mapping *a, const struct ptrail_mapping *b) {
    return a->start == b->start && a->end == b->end && a->offset == b->offset &&
           a->module->data == b->module->data;
}

static bool same_epoch(const struct ptrail_epoch *a, const struct ptrail_epoch *b) {
    for (uint64_t address = 0;;) {
        const struct ptrail_mapping *one = ptrail_space_next(a->space, address);
        const struct ptrail_mapping *other = ptrail_space_next(b->space, address);
        if (!one || !other || !same_mapping(one, other))
            return !one && !other && a->from_tsc == b->from_tsc &&
                   a->space->index == b->space->index;
        address = one->end;
    }
}

static bool same_code(const struct ptrail_process *a, const struct ptrail_process *b) {
    bool is_same = a->epochs.count == b->epochs.count;
    for (size_t i = 0; i < a->epochs.count && is_same; i++)
        is_same = same_epoch(&a->epochs.items[i], &b->epochs.items[i]);
    return is_same;
}

struct ptrail_error *ptrail_trace_inherit(struct ptrail_trace *trace,
                                          const struct ptrail_trace *previous) {
    if (trace->thresholds.loop_check != previous->thresholds.loop_check ||
        trace->thresholds.give_up != previous->thresholds.give_up)
        return NULL;
    struct ptrail_map by_stream = {0};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; i < previous->recording->threads.count && !error; i++) {
        struct ptrail_thread *thread = &previous->threads[i];
        uint64_t id = thread->recorded->buffer.stream_id;
        if (id && thread->first_pass.batches.count && !ptrail_map_put(&by_stream, id, thread))
            error = ptrail_out_of_memory();
    }
    for (size_t i = 0; i < trace->recording->threads.count && !error; i++) {
        struct ptrail_thread *thread = &trace->threads[i];
        const struct ptrail_thread *earlier =
            ptrail_map_get(&by_stream, thread->recorded->buffer.stream_id);
        if (earlier && same_code(thread->stream.process, earlier->stream.process))
            error = ptrail_first_pass_share(&earlier->first_pass, &thread->first_pass);
    }
    ptrail_map_deinit(&by_stream);
    return error;
}
