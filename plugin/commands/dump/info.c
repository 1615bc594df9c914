/* thread trace dump info */
#include "base/text/json_writer.h"
#include "commands/framework/threads.h"
#include "commands/values/values.h"
#include "trace/trace.h"

#include <inttypes.h>

static const char DECODING_TASK[] = "Decoding instructions";
static const char CORRELATION_TASK[] = "Context switch and Intel PT traces correlation";

static const struct {
    const char *name, *text;
} coverages[] = {
    [PTRAIL_COVERAGE_UNKNOWN] = {"unknown", NULL},
    [PTRAIL_COVERAGE_WHOLE] = {"whole", "whole, from the thread's first instruction"},
    [PTRAIL_COVERAGE_LATE] = {"late", "tracing began late, when the thread had run already"},
    [PTRAIL_COVERAGE_OVERWRITTEN] = {"overwritten", "older history was overwritten; a larger "
                                                    "buffer (-s <size>) keeps more"},
    [PTRAIL_COVERAGE_GIVEN_UP] = {"given up", "its trace was given up to make room for newer "
                                              "threads; a higher --total-size-limit keeps it"},
};

/* How far back a thread's registers and memory are known. */
struct values_reach {
    bool is_recorded;
    uint64_t first_id; /* the item count if they reach none of its instructions */
};

static struct ptrail_error *find_values_reach(struct ptrail_invocation *invocation,
                                              struct ptrail_thread *thread,
                                              struct values_reach *reach) {
    struct ptrail_values *values;
    if (ptrail_values_absence(ptrail_trace_recording(invocation->trace)))
        return NULL;
    PTRAIL_TRY(ptrail_invocation_values(invocation, &values));
    PTRAIL_TRY(ptrail_values_first_id(values, thread, &reach->first_id));
    reach->is_recorded = true;
    return NULL;
}

static uint64_t sum(const uint64_t *counts, size_t length) {
    uint64_t total = 0;
    while (length--)
        total += counts[length];
    return total;
}

static uint64_t event_count(const struct ptrail_statistics *statistics) {
    return sum(statistics->events, PTRAIL_EVENT_COUNT);
}

static uint64_t error_count(const struct ptrail_statistics *statistics) {
    return statistics->fatal_errors + statistics->other_errors +
           sum(statistics->libipt_errors, PTRAIL_LIBIPT_KINDS);
}

static double bytes_per_item(const struct ptrail_statistics *statistics) {
    return (double)statistics->index_bytes / (double)statistics->items;
}

/* The kinds of event that occurred, in LLDB's order: the last to appear comes first. */
static size_t order_events(const struct ptrail_statistics *statistics, enum ptrail_event *order) {
    const uint64_t *first_ids = statistics->first_event_ids;
    size_t count = 0;
    for (enum ptrail_event event = 0; event < PTRAIL_EVENT_COUNT; event++) {
        if (!statistics->events[event])
            continue;
        size_t place = count++;
        for (; place && first_ids[order[place - 1]] < first_ids[event]; place--)
            order[place] = order[place - 1];
        order[place] = event;
    }
    return count;
}

static void write_count(struct ptrail_writer *out, size_t indent, const char *label,
                        uint64_t count) {
    ptrail_write_spaces(out, indent);
    ptrail_write_format(out, "%s: %" PRIu64 "\n", label, count);
}

static void write_memory(struct ptrail_writer *out, const struct ptrail_statistics *statistics) {
    ptrail_write_format(out,
                        "\n  Memory usage:\n    Raw trace size: %" PRIu64 " KiB\n"
                        "    Total approximate memory usage (excluding raw trace): %.2f KiB\n",
                        statistics->raw_bytes / 1024, (double)statistics->index_bytes / 1024);
    if (statistics->items)
        ptrail_write_format(out,
                            "    Average memory usage per item (excluding raw trace): %.2f bytes\n",
                            bytes_per_item(statistics));
    ptrail_write_format(out, "    Code graph and caches (shared by all threads): %.2f KiB\n",
                        (double)statistics->graph_bytes / 1024);
}

static void write_timing(struct ptrail_writer *out, const struct ptrail_statistics *statistics) {
    ptrail_write_format(out, "\n  Timing for this thread:\n    %s: %.2fs\n", DECODING_TASK,
                        statistics->decode_seconds);
    ptrail_write_text(out, "\n  Timing for global tasks:\n");
    if (statistics->per_cpu)
        ptrail_write_format(out, "    %s: %.2fs\n", CORRELATION_TASK,
                            statistics->correlation_seconds);
}

static void write_events(struct ptrail_writer *out, const struct ptrail_statistics *statistics) {
    ptrail_write_text(out, "\n  Events:\n");
    write_count(out, 4, "Number of individual events", event_count(statistics));
    enum ptrail_event order[PTRAIL_EVENT_COUNT];
    size_t count = order_events(statistics, order);
    for (size_t index = 0; index < count; index++)
        write_count(out, 6, ptrail_event_name(order[index]), statistics->events[order[index]]);
}

static void write_kinds(struct ptrail_writer *out, const char *label, const uint64_t *counts) {
    for (unsigned kind = 0; kind < PTRAIL_LIBIPT_KINDS; kind++)
        if (counts[kind])
            ptrail_write_format(out, "%s of kind [%s]: %" PRIu64 "\n", label,
                                ptrail_libipt_kind_name(kind), counts[kind]);
}

static void write_errors(struct ptrail_writer *out, const struct ptrail_statistics *statistics) {
    ptrail_write_text(out, "\n  Errors:\n");
    write_count(out, 4, "Number of individual errors", error_count(statistics));
    write_count(out, 6, "Number of fatal errors", statistics->fatal_errors);
    write_kinds(out, "     Number of libipt errors", statistics->libipt_errors);
    write_count(out, 6, "Number of other errors", statistics->other_errors);
    write_count(out, 4, "Number of TSC decoding errors",
                sum(statistics->tsc_errors, PTRAIL_LIBIPT_KINDS));
    write_kinds(out, "      Number of TSC errors", statistics->tsc_errors);
}

static void write_cpus(struct ptrail_writer *out, const struct ptrail_statistics *statistics) {
    ptrail_write_text(out, "\n  Multi-cpu decoding:\n");
    write_count(out, 4, "Total number of continuous executions found",
                statistics->total_executions);
    write_count(out, 4, "Number of continuous executions for this thread", statistics->executions);
    write_count(out, 4, "Total number of PSB blocks found", statistics->total_psb_blocks);
    write_count(out, 4, "Number of PSB blocks for this thread", statistics->psb_blocks);
    write_count(out, 4, "Total number of unattributed PSB blocks found",
                statistics->unattributed_psb_blocks);
}

static bool is_filtered(const struct ptrail_chosen_thread *thread) {
    return thread->traced &&
           ptrail_trace_recording(ptrail_thread_trace(thread->traced))->filters.count;
}

/* `problem` is null if `statistics` is filled in. */
static void write_text(struct ptrail_writer *out, const struct ptrail_chosen_thread *thread,
                       const struct ptrail_statistics *statistics, struct values_reach values,
                       const char *problem) {
    ptrail_write_char(out, '\n');
    ptrail_write_thread_heading(out, thread);
    if (!thread->traced) {
        bool is_lost = thread->coverage == PTRAIL_COVERAGE_GIVEN_UP;
        ptrail_write_format(out, ", %s\n",
                            is_lost ? coverages[thread->coverage].text : "not traced");
        return;
    }
    if (problem) {
        ptrail_write_char(out, '\n');
        ptrail_write_name(out, problem);
        ptrail_write_char(out, '\n');
        return;
    }
    ptrail_write_text(out, "\n\n  Trace technology: intel-pt\n\n");
    write_count(out, 2, "Total number of trace items", statistics->items);
    if (coverages[thread->coverage].text)
        ptrail_write_format(out, "  History: %s\n", coverages[thread->coverage].text);
    if (is_filtered(thread))
        ptrail_write_text(out, "  Code: only what the filter let through\n");
    if (values.is_recorded && values.first_id < statistics->items)
        ptrail_write_format(out, "  Values: from item %" PRIu64 "\n", values.first_id);
    else if (values.is_recorded)
        ptrail_write_text(out, "  Values: none, as they were overwritten\n");
    write_memory(out, statistics);
    write_timing(out, statistics);
    write_events(out, statistics);
    write_errors(out, statistics);
    if (statistics->per_cpu)
        write_cpus(out, statistics);
}

static void write_json_bytes(struct ptrail_json *json, const char *key, uint64_t bytes) {
    ptrail_json_begin_value(json, key);
    ptrail_write_format(json->out, "\"%" PRIu64 "\"", bytes);
}

static void write_json_memory(struct ptrail_json *json,
                              const struct ptrail_statistics *statistics) {
    ptrail_json_begin_object(json, "memoryUsage");
    write_json_bytes(json, "totalInBytes", statistics->index_bytes);
    if (statistics->items)
        ptrail_json_real(json, "avgPerItemInBytes", bytes_per_item(statistics));
    else
        ptrail_json_null(json, "avgPerItemInBytes");
    write_json_bytes(json, "rawTraceInBytes", statistics->raw_bytes);
    write_json_bytes(json, "sharedInBytes", statistics->graph_bytes);
    ptrail_json_end_object(json);
}

static void write_json_events(struct ptrail_json *json,
                              const struct ptrail_statistics *statistics) {
    ptrail_json_begin_object(json, "events");
    ptrail_json_number(json, "totalCount", event_count(statistics));
    ptrail_json_begin_object(json, "individualCounts");
    enum ptrail_event order[PTRAIL_EVENT_COUNT];
    size_t count = order_events(statistics, order);
    for (size_t index = 0; index < count; index++)
        ptrail_json_number(json, ptrail_event_name(order[index]), statistics->events[order[index]]);
    ptrail_json_end_object(json);
    ptrail_json_end_object(json);
}

static void write_json_kinds(struct ptrail_json *json, const char *key, const uint64_t *counts) {
    ptrail_json_begin_object(json, key);
    for (unsigned kind = 0; kind < PTRAIL_LIBIPT_KINDS; kind++)
        if (counts[kind])
            ptrail_json_number(json, ptrail_libipt_kind_name(kind), counts[kind]);
    ptrail_json_end_object(json);
}

static void write_json_errors(struct ptrail_json *json,
                              const struct ptrail_statistics *statistics) {
    ptrail_json_begin_object(json, "errors");
    ptrail_json_number(json, "totalCount", error_count(statistics));
    write_json_kinds(json, "libiptErrors", statistics->libipt_errors);
    ptrail_json_number(json, "fatalErrors", statistics->fatal_errors);
    ptrail_json_number(json, "otherErrors", statistics->other_errors);
    ptrail_json_end_object(json);
    ptrail_json_begin_object(json, "tscErrors");
    ptrail_json_number(json, "totalCount", sum(statistics->tsc_errors, PTRAIL_LIBIPT_KINDS));
    write_json_kinds(json, "individualCounts", statistics->tsc_errors);
    ptrail_json_end_object(json);
}

static void write_json_thread(struct ptrail_json *json,
                              const struct ptrail_statistics *statistics) {
    ptrail_json_number(json, "traceItemsCount", statistics->items);
    write_json_memory(json, statistics);
    ptrail_json_begin_object(json, "timingInSeconds");
    ptrail_json_real(json, DECODING_TASK, statistics->decode_seconds);
    ptrail_json_end_object(json);
    write_json_events(json, statistics);
    write_json_errors(json, statistics);
    if (statistics->per_cpu) {
        ptrail_json_number(json, "continuousExecutions", statistics->executions);
        ptrail_json_number(json, "PSBBlocks", statistics->psb_blocks);
    }
}

static void write_json_global(struct ptrail_json *json,
                              const struct ptrail_statistics *statistics) {
    ptrail_json_begin_object(json, "globalStats");
    ptrail_json_begin_object(json, "timingInSeconds");
    if (statistics->per_cpu)
        ptrail_json_real(json, CORRELATION_TASK, statistics->correlation_seconds);
    ptrail_json_end_object(json);
    if (statistics->per_cpu) {
        ptrail_json_number(json, "totalUnattributedPSBBlocks", statistics->unattributed_psb_blocks);
        /* Scripts read LLDB's misspelt key. */
        ptrail_json_number(json, "totalCountinuosExecutions", statistics->total_executions);
        ptrail_json_number(json, "totalPSBBlocks", statistics->total_psb_blocks);
        ptrail_json_number(json, "totalContinuousExecutions", statistics->total_executions);
    }
    ptrail_json_end_object(json);
}

static void write_json(struct ptrail_writer *out, const struct ptrail_chosen_thread *thread,
                       const struct ptrail_statistics *statistics, struct values_reach values,
                       const char *problem) {
    struct ptrail_json json = {out, true};
    ptrail_json_begin_object(&json, NULL);
    ptrail_json_string(&json, "traceTechnology", "intel-pt");
    ptrail_json_begin_object(&json, "threadStats");
    ptrail_json_number(&json, "tid", thread->tid);
    if (thread->traced || thread->coverage == PTRAIL_COVERAGE_GIVEN_UP)
        ptrail_json_string(&json, "history", coverages[thread->coverage].name);
    if (values.is_recorded && values.first_id < statistics->items)
        ptrail_json_number(&json, "firstValuesId", values.first_id);
    if (is_filtered(thread))
        ptrail_json_bool(&json, "filtered", true);
    if (thread->has_exited)
        ptrail_json_bool(&json, "exited", true);
    if (!problem)
        write_json_thread(&json, statistics);
    ptrail_json_end_object(&json);
    if (problem)
        ptrail_json_string(&json, "error", problem);
    else
        write_json_global(&json, statistics);
    ptrail_json_end_object(&json);
}

struct ptrail_error *ptrail_invoke_dump_info(struct ptrail_invocation *invocation,
                                             const struct ptrail_dump_info_options *options) {
    struct ptrail_chosen_threads threads;
    PTRAIL_TRY(ptrail_choose_threads(invocation, invocation->arguments, &threads));
    for (size_t index = 0; index < threads.count && !invocation->out.error; index++) {
        const struct ptrail_chosen_thread *thread = &threads.items[index];
        struct ptrail_statistics statistics = {0};
        struct ptrail_error *error = thread->traced
                                         ? ptrail_thread_statistics(thread->traced, &statistics)
                                         : ptrail_fail("thread not traced");
        struct values_reach values = {0};
        if (!error) /* damaged values cost nothing else */
            ptrail_invocation_complain(invocation,
                                       find_values_reach(invocation, thread->traced, &values));
        if (error == ptrail_interrupted() || error == ptrail_out_of_memory())
            return error;
        (options->json ? write_json : write_text)(&invocation->out, thread, &statistics, values,
                                                  error ? ptrail_error_message(error) : NULL);
        ptrail_error_destroy(error);
    }
    return NULL;
}
