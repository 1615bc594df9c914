/* The warnings about what a trace leaves out. */
#include "commands/framework/threads.h"
#include "trace/trace.h"

#include <inttypes.h>

enum { MOST_NAMED_THREADS = 8 };

enum lack { NO_LACK, OVERWRITTEN, LATE, GIVEN_UP, UNTRACED, LACK_COUNT };

static const char *const explanations[LACK_COUNT] = {
    [OVERWRITTEN] = "older history was overwritten, and what ran then is not in the trace. To keep "
                    "more, record with a larger buffer (-s <size>)",
    [LATE] = "tracing began late, and what ran before that is not in the trace",
    [GIVEN_UP] = "the trace was given up after the thread exited. A higher --total-size-limit "
                 "keeps more, except on a remote machine",
    [UNTRACED] = "never traced, so nothing that ran there is in the trace",
};

static enum lack lack_of(const struct ptrail_chosen_thread *thread) {
    if (!thread->traced)
        return thread->coverage == PTRAIL_COVERAGE_GIVEN_UP ? GIVEN_UP : UNTRACED;
    if (thread->coverage == PTRAIL_COVERAGE_OVERWRITTEN)
        return OVERWRITTEN;
    return thread->coverage == PTRAIL_COVERAGE_LATE ? LATE : NO_LACK;
}

static void warn_of_lack(struct ptrail_invocation *invocation,
                         const struct ptrail_chosen_threads *threads, enum lack lack) {
    struct ptrail_writer names = {0};
    size_t count = 0;
    for (size_t i = 0; i < threads->count; i++)
        if (lack_of(&threads->items[i]) == lack && count++ < MOST_NAMED_THREADS)
            ptrail_write_format(&names, "%s#%" PRIu32, count > 1 ? ", " : "",
                                threads->items[i].index);
    if (count > MOST_NAMED_THREADS)
        ptrail_write_format(&names, " and %zu more", count - MOST_NAMED_THREADS);
    if (count) {
        const char *text = ptrail_writer_text(&names);
        ptrail_invocation_warn(invocation, "thread%s %s: %s", count > 1 ? "s" : "",
                               text ? text : "", explanations[lack]);
    }
    ptrail_writer_deinit(&names);
}

void ptrail_warn_of_coverage(struct ptrail_invocation *invocation,
                             const struct ptrail_chosen_threads *threads) {
    for (enum lack lack = OVERWRITTEN; lack < LACK_COUNT; lack++)
        warn_of_lack(invocation, threads, lack);
    size_t others = ptrail_trace_recording(invocation->trace)->processes.count - 1;
    if (threads->all && others)
        ptrail_invocation_warn(
            invocation,
            "`all` means the threads of this process; %zu other process%s traced too. %s", others,
            others == 1 ? " was" : "es were",
            invocation->target->refresh
                ? "`trace dump` lists them, and `trace save` and `trace load` open them"
                : "`target list` shows a target for each");
}
