/* Carrying decoded work from one stop of a live process to the next. */
#include "trace/internals.h"

/* Whether `whole` has all the code that `part` has from `start` up to `end`. They are of different
 * recordings, which share data objects but not modules. */
static bool contains(const struct ptrail_space *whole, const struct ptrail_space *part,
                     uint64_t start, uint64_t end) {
    for (const struct ptrail_mapping *wanted;
         start < end && (wanted = ptrail_space_next(part, start)) && wanted->start < end;) {
        start = PTRAIL_MAX(start, wanted->start);
        const struct ptrail_mapping *found = ptrail_space_find(whole, start);
        if (!found || found->module->data != wanted->module->data ||
            found->module->may_have_changed != wanted->module->may_have_changed ||
            found->start - found->offset != wanted->start - wanted->offset)
            return false;
        start = PTRAIL_MIN(found->end, wanted->end);
    }
    return true;
}

/* How a process's code at a stop compares with that at the stop before. */
struct comparison {
    const struct ptrail_process *process;
    bool keeps_code, adds_code; /* in the epochs that it had then */
    uint64_t new_epoch_tsc;     /* UINT64_MAX if there is none */
};

static void compare_range(struct comparison *comparison, const struct ptrail_epoch *now,
                          const struct ptrail_epoch *then, uint64_t start, uint64_t end) {
    comparison->keeps_code &= contains(now->space, then->space, start, end);
    comparison->adds_code |= !contains(then->space, now->space, start, end);
}

/* After the first epoch, only what either has changed needs comparing. */
static struct comparison compare(const struct ptrail_process *process,
                                 const struct ptrail_process *earlier) {
    size_t count = earlier->epochs.count;
    struct comparison comparison = {
        process, process->epochs.count >= count, false,
        process->epochs.count > count ? process->epochs.items[count].from_tsc : UINT64_MAX};
    for (size_t i = 0; i < count && comparison.keeps_code; i++) {
        const struct ptrail_epoch *now = &process->epochs.items[i],
                                  *then = &earlier->epochs.items[i];
        comparison.keeps_code =
            now->from_tsc == then->from_tsc && now->space->index == then->space->index;
        if (!i)
            compare_range(&comparison, now, then, 0, UINT64_MAX);
        for (uint64_t start, end = 0;
             i && ptrail_space_difference(now[-1].space, now->space, end, &start, &end);)
            compare_range(&comparison, now, then, start, end);
        for (uint64_t start, end = 0;
             i && ptrail_space_difference(then[-1].space, then->space, end, &start, &end);)
            compare_range(&comparison, now, then, start, end);
    }
    return comparison;
}

static bool has_errors(const struct ptrail_summary *summary) {
    for (size_t i = 0; i < summary->mark_counts.count; i++)
        if (summary->mark_counts.items[i].kind == PTRAIL_MARK_ERROR)
            return true;
    return false;
}

static bool still_holds(const struct ptrail_batch *batch, const struct comparison *comparison) {
    const struct ptrail_summary *summary = &batch->summary;
    if (!batch->is_settled || (comparison->adds_code && has_errors(summary)))
        return false;
    if (comparison->new_epoch_tsc == UINT64_MAX || !summary->chunks.count)
        return true;
    /* The header after the batch bounds its times, unless that one is of a block that was joined.
     */
    const struct ptrail_chunk *last = &summary->chunks.items[summary->chunks.count - 1];
    return last->end == last->block_end && last->next_block.has_tsc &&
           last->next_block.tsc < comparison->new_epoch_tsc;
}

static bool inherit_batches(struct ptrail_thread *thread, const struct ptrail_thread *earlier,
                            struct comparison *comparison) {
    if (comparison->process != thread->stream.process)
        *comparison = compare(thread->stream.process, earlier->stream.process);
    for (size_t i = 0; i < earlier->first_pass.batches.count && comparison->keeps_code; i++) {
        struct ptrail_batch *batch = earlier->first_pass.batches.items[i];
        if (still_holds(batch, comparison) && !ptrail_first_pass_share(&thread->first_pass, batch))
            return false;
    }
    return true;
}

struct ptrail_error *ptrail_trace_inherit(struct ptrail_trace *trace,
                                          const struct ptrail_trace *previous) {
    if (trace->thresholds.loop_check != previous->thresholds.loop_check ||
        trace->thresholds.give_up != previous->thresholds.give_up)
        return NULL;
    struct ptrail_map by_stream = {0};
    bool has_memory = true;
    for (size_t i = 0; i < previous->recording->threads.count && has_memory; i++) {
        struct ptrail_thread *thread = &previous->threads[i];
        uint64_t id = thread->recorded->buffer.stream_id;
        if (id && thread->first_pass.batches.count)
            has_memory = ptrail_map_put(&by_stream, id, thread);
    }
    struct comparison comparison = {0};
    for (size_t i = 0; i < trace->recording->threads.count && has_memory; i++) {
        struct ptrail_thread *thread = &trace->threads[i];
        const struct ptrail_thread *earlier =
            ptrail_map_get(&by_stream, thread->recorded->buffer.stream_id);
        if (earlier)
            has_memory = inherit_batches(thread, earlier, &comparison);
    }
    ptrail_map_deinit(&by_stream);
    return has_memory ? NULL : ptrail_out_of_memory();
}
