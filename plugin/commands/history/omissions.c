#include "commands/history/omissions.h"

#include "analysis/calls.h"
#include "commands/framework/history.h"
#include "navigate/backtrace.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

/* Older bundles do not say how far back they reach, but an instruction with no caller does. */
static struct ptrail_error *may_lack_start(struct ptrail_invocation *invocation,
                                           struct ptrail_thread *thread, bool *may_lack) {
    struct ptrail_history *history;
    struct ptrail_statistics statistics;
    struct ptrail_backtrace backtrace = {0};
    uint64_t first_id;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    PTRAIL_TRY(ptrail_thread_statistics(thread, &statistics));
    if (!statistics.instructions) {
        *may_lack = true;
        return NULL;
    }
    PTRAIL_TRY(ptrail_instruction_near(thread, 0, &first_id));
    struct ptrail_error *error = ptrail_backtrace(history, thread, first_id, 2, &backtrace);
    *may_lack = backtrace.end != PTRAIL_BACKTRACE_WHOLE || backtrace.frames.count != 1;
    free(backtrace.frames.items);
    return error;
}

struct ptrail_error *ptrail_find_omissions(struct ptrail_invocation *invocation,
                                           const struct ptrail_chosen_threads *threads,
                                           struct ptrail_omissions *omissions) {
    struct ptrail_chosen_threads named = *threads;
    if (threads->all)
        PTRAIL_TRY(ptrail_choose_threads(
            invocation, (struct ptrail_texts){(const char *[]){"all"}, 1}, &named));
    *omissions = (struct ptrail_omissions){
        .lacks_threads = named.count > threads->count,
        .is_filtered = ptrail_trace_recording(invocation->trace)->filters.count};
    bool ran_changeable_code = false;
    for (size_t i = 0; i < threads->count; i++) {
        const struct ptrail_chosen_thread *thread = &threads->items[i];
        uint64_t errors = 0;
        PTRAIL_TRY(ptrail_count_errors(thread->traced, &errors));
        struct ptrail_caveats caveats;
        PTRAIL_TRY(ptrail_thread_caveats(thread->traced, &caveats));
        omissions->gaps += errors;
        omissions->uncounted_loops += caveats.uncounted_loops;
        ran_changeable_code |= caveats.ran_changeable_code;
        omissions->lacks_start |= thread->coverage == PTRAIL_COVERAGE_LATE ||
                                  thread->coverage == PTRAIL_COVERAGE_OVERWRITTEN;
        if (thread->coverage == PTRAIL_COVERAGE_UNKNOWN && !omissions->may_lack_start)
            PTRAIL_TRY(may_lack_start(invocation, thread->traced, &omissions->may_lack_start));
    }
    if (omissions->uncounted_loops)
        ptrail_invocation_warn(
            invocation, "the trace has an uncounted loop: it went round without a branch that the "
                        "CPU records, so its instructions may have run more often than shown");
    if (ran_changeable_code)
        ptrail_invocation_warn(invocation,
                               "some code was copied from writable memory after it ran, and may "
                               "have changed in between; what rests on it is marked");
    return NULL;
}

void ptrail_warn_of_omissions(struct ptrail_invocation *invocation,
                              const struct ptrail_omissions *omissions) {
    if (omissions->gaps)
        ptrail_invocation_warn(invocation,
                               "the trace has %" PRIu64 " gap%s, and what ran there is not in it",
                               omissions->gaps, omissions->gaps == 1 ? "" : "s");
    if (omissions->is_filtered)
        ptrail_invocation_warn(invocation,
                               "the trace has only the code that its filter let through");
}
