#include "trace/correlation.h"

#include "decode/problem.h"
#include "trace/attribution.h"

#include <stdlib.h>

/* One execution of a thread. */
struct ptrail_thread_execution {
    uint64_t tsc; /* of its first packets, or else of its one certain switch */
    const struct ptrail_execution *execution;
    uint32_t cpu_index;
    uint32_t first_link, last_link; /* counted from 1, so 0 is none */
};

/* A fragment, in the list of its execution. */
struct ptrail_fragment_link {
    struct ptrail_attribution attribution;
    uint32_t next;
};

struct ptrail_error *ptrail_correlation_init(struct ptrail_correlation *correlation,
                                             const struct ptrail_recording *recording,
                                             struct ptrail_thresholds thresholds) {
    size_t count = recording->cpus.count;
    *correlation = (struct ptrail_correlation){
        .recording = recording,
        .schedules = calloc(count + 1, sizeof *correlation->schedules),
        .streams = calloc(count + 1, sizeof *correlation->streams),
        .first_passes = calloc(count + 1, sizeof *correlation->first_passes)};
    struct ptrail_error *error =
        correlation->schedules && correlation->streams && correlation->first_passes
            ? ptrail_schedules_init(correlation->schedules, recording)
            : ptrail_out_of_memory();
    if (error) {
        ptrail_correlation_deinit(correlation);
        return error;
    }
    for (size_t i = 0; i < count; i++) {
        correlation->streams[i] = ptrail_stream_make(recording, &recording->cpus.items[i].buffer,
                                                     NULL, &correlation->schedules[i], thresholds);
        correlation->executions += correlation->schedules[i].executions.count;
    }
    return NULL;
}

static void forget_decoding(struct ptrail_correlation *correlation) {
    for (size_t i = 0; correlation->first_passes && i < correlation->recording->cpus.count; i++)
        ptrail_first_pass_deinit(&correlation->first_passes[i]);
    free(correlation->by_thread);
    free(correlation->first_executions);
    correlation->by_thread = NULL;
    correlation->first_executions = NULL;
    correlation->links.count = correlation->lost_intervals.count = 0;
    correlation->psb_blocks = correlation->unattributed_psb_blocks = 0;
}

void ptrail_correlation_deinit(struct ptrail_correlation *correlation) {
    forget_decoding(correlation);
    for (size_t i = 0; correlation->schedules && i < correlation->recording->cpus.count; i++)
        ptrail_schedule_deinit(&correlation->schedules[i]);
    free(correlation->schedules);
    free(correlation->streams);
    free(correlation->first_passes);
    free(correlation->links.items);
    free(correlation->lost_intervals.items);
    *correlation = (struct ptrail_correlation){0};
}

static const struct ptrail_fragment *fragment_of(const struct ptrail_fragment_link *link) {
    return ptrail_attribution_fragment(&link->attribution);
}

static uint64_t known_tsc(const struct ptrail_execution *execution) {
    return execution->has_switch_in ? execution->start_tsc : execution->end_tsc;
}

static bool add_link(struct ptrail_correlation *correlation, struct ptrail_thread_execution *own,
                     const struct ptrail_attribution *attribution) {
    if (!PTRAIL_PUSH(&correlation->links, (struct ptrail_fragment_link){*attribution}))
        return false;
    uint32_t link = (uint32_t)correlation->links.count;
    const struct ptrail_fragment *fragment = ptrail_attribution_fragment(attribution);
    if (own->last_link) {
        correlation->links.items[own->last_link - 1].next = link;
    } else {
        own->first_link = link;
        own->tsc = fragment->has_anchor ? fragment->first_anchor.tsc : own->tsc;
        own->tsc = fragment->has_tick ? PTRAIL_MIN(fragment->first_tick.tsc, own->tsc) : own->tsc;
    }
    own->last_link = link;
    return true;
}

/* `own_of` has the entry for each of the CPU's executions that a listed thread ran. */
static bool deal_fragments(struct ptrail_correlation *correlation, size_t cpu_index,
                           struct ptrail_thread_execution **own_of) {
    struct ptrail_attributions settled = {0};
    bool has_memory = ptrail_attribute_fragments(&settled, &correlation->first_passes[cpu_index],
                                                 &correlation->schedules[cpu_index]);
    for (size_t i = 0; i < settled.attributions.count && has_memory; i++) {
        const struct ptrail_attribution *attribution = &settled.attributions.items[i];
        struct ptrail_thread_execution *own =
            attribution->execution == PTRAIL_NO_EXECUTION ? NULL : own_of[attribution->execution];
        if (own && ptrail_attribution_fragment(attribution)->item_count)
            has_memory = add_link(correlation, own, attribution);
    }
    correlation->psb_blocks += settled.psb_blocks;
    correlation->unattributed_psb_blocks += settled.unattributed_psb_blocks;
    free(settled.attributions.items);
    return has_memory;
}

/* `first_executions[thread + 1]` moves from the thread's first execution to its end as they are
 * added. */
static bool deal_cpu(struct ptrail_correlation *correlation, size_t cpu_index) {
    const struct ptrail_schedule *schedule = &correlation->schedules[cpu_index];
    struct ptrail_thread_execution **own_of =
        calloc(schedule->executions.count + 1, sizeof *own_of);
    bool has_memory = own_of;
    for (size_t i = 0; i < schedule->executions.count && has_memory; i++) {
        const struct ptrail_execution *execution = &schedule->executions.items[i];
        if (execution->thread == PTRAIL_NO_THREAD)
            continue;
        own_of[i] = &correlation->by_thread[correlation->first_executions[execution->thread + 1]++];
        *own_of[i] =
            (struct ptrail_thread_execution){known_tsc(execution), execution, (uint32_t)cpu_index};
    }
    has_memory = has_memory && deal_fragments(correlation, cpu_index, own_of);
    for (size_t i = 0; i < schedule->lost_intervals.count && has_memory; i++)
        has_memory = PTRAIL_PUSH(&correlation->lost_intervals, schedule->lost_intervals.items[i]);
    free(own_of);
    return has_memory;
}

static bool allot_executions(struct ptrail_correlation *correlation) {
    const struct ptrail_recording *recording = correlation->recording;
    size_t *firsts = calloc(recording->threads.count + 2, sizeof *firsts);
    correlation->first_executions = firsts;
    if (!firsts)
        return false;
    for (size_t cpu = 0; cpu < recording->cpus.count; cpu++) {
        const struct ptrail_schedule *schedule = &correlation->schedules[cpu];
        for (size_t i = 0; i < schedule->executions.count; i++)
            if (schedule->executions.items[i].thread != PTRAIL_NO_THREAD)
                firsts[schedule->executions.items[i].thread + 2]++;
    }
    for (size_t i = 0; i < recording->threads.count; i++)
        firsts[i + 2] += firsts[i + 1];
    correlation->by_thread =
        calloc(firsts[recording->threads.count + 1] + 1, sizeof(struct ptrail_thread_execution));
    return correlation->by_thread;
}

static int compare_intervals(const void *left, const void *right) {
    const struct ptrail_lost_interval *a = left, *b = right;
    return a->start_tsc != b->start_tsc ? PTRAIL_COMPARE(a->start_tsc, b->start_tsc)
                                        : PTRAIL_COMPARE(a->cpu, b->cpu);
}

static void order_lost_intervals(struct ptrail_lost_interval *intervals, size_t count) {
    if (count)
        qsort(intervals, count, sizeof *intervals, compare_intervals);
    for (size_t i = 1; i < count; i++)
        if (intervals[i].end_tsc < intervals[i - 1].end_tsc)
            intervals[i] = (struct ptrail_lost_interval){
                intervals[i].start_tsc, intervals[i - 1].end_tsc, intervals[i - 1].cpu};
}

static struct ptrail_error *correlate(struct ptrail_correlation *correlation,
                                      struct ptrail_workers *workers,
                                      const struct ptrail_progress *progress) {
    size_t cpu_count = correlation->recording->cpus.count;
    PTRAIL_TRY(ptrail_first_pass_run(workers, correlation->streams, correlation->first_passes,
                                     cpu_count, NULL, progress));
    double start = ptrail_seconds();
    bool has_memory = allot_executions(correlation);
    for (size_t i = 0; i < cpu_count && has_memory; i++)
        has_memory = deal_cpu(correlation, i);
    if (!has_memory) {
        forget_decoding(correlation);
        return ptrail_out_of_memory();
    }
    order_lost_intervals(correlation->lost_intervals.items, correlation->lost_intervals.count);
    correlation->seconds = ptrail_seconds() - start;
    return NULL;
}

static int compare_executions(const void *left, const void *right) {
    const struct ptrail_thread_execution *a = left, *b = right;
    if (a->tsc != b->tsc)
        return PTRAIL_COMPARE(a->tsc, b->tsc);
    return a->cpu_index != b->cpu_index ? PTRAIL_COMPARE(a->cpu_index, b->cpu_index)
                                        : PTRAIL_COMPARE(a->execution, b->execution);
}

struct emission {
    const struct ptrail_correlation *correlation;
    struct ptrail_indexer indexer;
    const struct ptrail_chunk *last_chunk;
    const struct ptrail_stream *last_stream;
    bool has_seen_packets; /* gaps before that are only the start of the trace */
};

/* The thread may have run unrecorded between two of its executions. */
static void report_lost_interval(struct emission *emission,
                                 const struct ptrail_thread_execution *own) {
    const struct ptrail_lost_interval *intervals = emission->correlation->lost_intervals.items;
    size_t begun = PTRAIL_COUNT_UP_TO(intervals, emission->correlation->lost_intervals.count,
                                      start_tsc, PTRAIL_MAX(own->execution->start_tsc, 1) - 1);
    if (begun && intervals[begun - 1].end_tsc > own[-1].execution->end_tsc)
        ptrail_indexer_add_error(&emission->indexer, PTRAIL_PROBLEM_LOST_SWITCHES,
                                 intervals[begun - 1].cpu);
}

static bool has_packets(const struct ptrail_correlation *correlation,
                        const struct ptrail_thread_execution *own) {
    for (uint32_t i = own->first_link; i; i = correlation->links.items[i - 1].next)
        if (fragment_of(&correlation->links.items[i - 1])->has_flow)
            return true;
    return false;
}

static void emit_fragments(struct emission *emission, const struct ptrail_thread_execution *own) {
    const struct ptrail_correlation *correlation = emission->correlation;
    const struct ptrail_stream *stream = &correlation->streams[own->cpu_index];
    for (uint32_t i = own->first_link; i; i = correlation->links.items[i - 1].next) {
        const struct ptrail_fragment_link *link = &correlation->links.items[i - 1];
        const struct ptrail_chunk *chunk =
            &link->attribution.summary->chunks.items[fragment_of(link)->chunk];
        emission->indexer.index->statistics.psb_blocks +=
            stream != emission->last_stream ||
            chunk->block_begin != emission->last_chunk->block_begin;
        emission->last_stream = stream;
        emission->last_chunk = chunk;
        ptrail_indexer_add_fragment(&emission->indexer, stream, link->attribution.summary,
                                    fragment_of(link));
        if (emission->indexer.group_bytes >= PTRAIL_BATCH_BYTES)
            ptrail_indexer_end_group(&emission->indexer, NULL);
    }
}

static void emit_execution(struct emission *emission, const struct ptrail_thread_execution *own,
                           bool is_last) {
    struct ptrail_indexer *indexer = &emission->indexer;
    const struct ptrail_execution *execution = own->execution;
    uint32_t cpu = emission->correlation->recording->cpus.items[own->cpu_index].id;
    bool is_traced = has_packets(emission->correlation, own);
    /* What a contest has cost is reported even at the ends of the trace. */
    bool is_contested = execution->is_contested, is_lost = execution->has_lost_records;
    if (emission->has_seen_packets && !is_lost)
        report_lost_interval(emission, own);
    ptrail_indexer_add_tick(indexer, PTRAIL_MIN(known_tsc(execution), own->tsc));
    ptrail_indexer_add_cpu(indexer, cpu);
    if (emission->has_seen_packets && !is_traced && !is_contested)
        ptrail_indexer_add_error(indexer, PTRAIL_PROBLEM_NO_DATA, cpu);
    if (!execution->has_switch_in && (is_contested || emission->has_seen_packets))
        ptrail_indexer_add_error(
            indexer, is_lost ? PTRAIL_PROBLEM_LOST_SWITCHES : PTRAIL_PROBLEM_NO_SWITCH_IN, cpu);
    emit_fragments(emission, own);
    emission->has_seen_packets |= is_traced;
    if (!execution->has_switch_out && (is_contested || (emission->has_seen_packets && !is_last)))
        ptrail_indexer_add_error(
            indexer, is_lost ? PTRAIL_PROBLEM_LOST_SWITCHES : PTRAIL_PROBLEM_NO_SWITCH_OUT, cpu);
}

struct ptrail_error *ptrail_correlation_index(struct ptrail_correlation *correlation,
                                              struct ptrail_workers *workers,
                                              const struct ptrail_progress *progress, size_t thread,
                                              struct ptrail_index *index) {
    if (!correlation->by_thread)
        PTRAIL_TRY(correlate(correlation, workers, progress));
    struct ptrail_thread_execution *all =
        correlation->by_thread + correlation->first_executions[thread];
    size_t count =
        correlation->first_executions[thread + 1] - correlation->first_executions[thread];
    qsort(all, count, sizeof *all, compare_executions);

    struct emission emission = {correlation, ptrail_indexer_start(index, correlation->recording)};
    for (size_t i = 0; i < count; i++)
        emit_execution(&emission, &all[i], i + 1 == count);
    struct ptrail_statistics *statistics = &index->statistics;
    statistics->per_cpu = true;
    statistics->executions = count;
    statistics->total_executions = correlation->executions;
    statistics->total_psb_blocks = correlation->psb_blocks;
    statistics->unattributed_psb_blocks = correlation->unattributed_psb_blocks;
    statistics->correlation_seconds = correlation->seconds;
    return ptrail_indexer_finish(&emission.indexer);
}
