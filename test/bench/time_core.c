/* Usage: time_core decode|forwards|backwards RECORDING
 * Times the public C API over every thread, from opening on, and prints JSON. */
#include "base/progress.h"
#include "support/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static uint64_t sum_addresses(struct ptrail_thread *thread, bool forwards) {
    struct ptrail_cursor *cursor;
    assert_ok(ptrail_cursor_create(thread, &cursor));
    ptrail_cursor_set_forwards(cursor, forwards);
    uint64_t sum = 0;
    for (bool more = ptrail_cursor_seek(cursor, 0, forwards ? PTRAIL_FROM_START : PTRAIL_FROM_END);
         more; more = ptrail_cursor_next(cursor)) {
        struct ptrail_item item;
        assert_ok(ptrail_cursor_item(cursor, &item));
        sum += item.kind == PTRAIL_ITEM_INSTRUCTION ? item.value : 0;
    }
    ptrail_cursor_destroy(cursor);
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 3)
        check_abandon("usage", "time_core decode|forwards|backwards RECORDING", __FILE__, __LINE__);
    double start = ptrail_seconds();
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_open(argv[2], NULL, &trace));
    uint64_t instructions = 0, items = 0, sum = 0, index_bytes = 0, raw_bytes = 0, psbs = 0;
    struct ptrail_statistics statistics = {0};
    struct ptrail_thread *thread;
    for (size_t i = 0; (thread = ptrail_trace_thread(trace, i)); i++) {
        if (!ptrail_thread_is_traced(thread))
            continue;
        assert_ok(ptrail_thread_statistics(thread, &statistics));
        instructions += statistics.instructions;
        items += statistics.items;
        index_bytes += statistics.index_bytes;
        raw_bytes += statistics.raw_bytes;
        psbs += statistics.events[PTRAIL_EVENT_SYNC_POINT];
        if (strcmp(argv[1], "decode") != 0)
            sum += sum_addresses(thread, !strcmp(argv[1], "forwards"));
    }
    printf("{\"seconds\": %.9f, \"instructions\": %" PRIu64 ", \"items\": %" PRIu64
           ", \"threads\": %zu, \"per_cpu\": %d, \"index_bytes\": %" PRIu64
           ", \"graph_bytes\": %" PRIu64 ", \"psb_period\": %" PRIu64 ", \"checksum\": %" PRIu32
           "}\n",
           ptrail_seconds() - start, instructions, items, ptrail_trace_thread_count(trace),
           statistics.per_cpu, index_bytes, statistics.graph_bytes, raw_bytes / (psbs ? psbs : 1),
           (uint32_t)sum);
    ptrail_trace_release(trace);
    return 0;
}
