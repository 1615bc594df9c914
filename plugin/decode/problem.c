#include "decode/problem.h"

#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>

const char *ptrail_libipt_kind_name(unsigned kind) {
    return kind == PTRAIL_TIME_RUNS_BACKWARDS ? "TSC runs backwards"
                                              : pt_errstr((enum pt_error_code)kind);
}

const char *ptrail_event_name(enum ptrail_event event) {
    static const char *const names[PTRAIL_EVENT_COUNT] = {
        [PTRAIL_EVENT_DISABLED_BY_SOFTWARE] = "software disabled tracing",
        [PTRAIL_EVENT_DISABLED_BY_HARDWARE] = "hardware disabled tracing",
        [PTRAIL_EVENT_CPU_CHANGED] = "CPU core changed",
        [PTRAIL_EVENT_CLOCK_TICK] = "HW clock tick",
        [PTRAIL_EVENT_SYNC_POINT] = "trace synchronization point",
    };
    return (unsigned)event < PTRAIL_EVENT_COUNT ? names[event] : NULL;
}

bool ptrail_mark_is_missing_code(const struct ptrail_mark *mark) {
    return mark->kind == PTRAIL_MARK_ERROR && mark->code == pte_nomap;
}

void ptrail_problem_describe(const struct ptrail_mark *mark,
                             const struct ptrail_truncation *truncation,
                             char text[PTRAIL_PROBLEM_TEXT_SIZE]) {
    const size_t size = PTRAIL_PROBLEM_TEXT_SIZE;
    switch (mark->code) {
    case PTRAIL_PROBLEM_ENDLESS_LOOP:
        snprintf(text, size, "anomalous trace: possible infinite loop detected of size %" PRIu64,
                 mark->value);
        break;
    case PTRAIL_PROBLEM_ENDLESS_TRACE:
        snprintf(text, size, "anomalous trace: possible infinite trace detected");
        break;
    case PTRAIL_PROBLEM_LOST_DATA:
        snprintf(text, size, "trace data was lost while recording");
        break;
    case PTRAIL_PROBLEM_UNATTRIBUTED:
        snprintf(text, size,
                 "decoding truncated: TSC %" PRIu64 " exceeds maximum TSC value %" PRIu64
                 ", will skip decoding the remaining data of the PSB (skipping %" PRIu64
                 " of %" PRIu64 " bytes)",
                 mark->value, truncation->end_tsc, truncation->skipped_bytes,
                 truncation->block_bytes);
        break;
    case PTRAIL_PROBLEM_UNTIMED_PSB:
        snprintf(text, size, "Found a PSB without TSC.");
        break;
    case PTRAIL_PROBLEM_NO_DATA:
    case PTRAIL_PROBLEM_NO_SWITCH_IN:
    case PTRAIL_PROBLEM_NO_SWITCH_OUT:
        snprintf(text, size, "Unable to find %s for a thread execution on cpu id = %" PRIu64,
                 mark->code == PTRAIL_PROBLEM_NO_DATA        ? "intel pt data"
                 : mark->code == PTRAIL_PROBLEM_NO_SWITCH_IN ? "the context switch in"
                                                             : "the context switch out",
                 mark->value);
        break;
    case PTRAIL_PROBLEM_LOST_SWITCHES:
        snprintf(text, size, "Context switch records were lost on cpu id = %" PRIu64, mark->value);
        break;
    default:
        if (mark->value)
            snprintf(text, size, "%s: 0x%016" PRIx64, ptrail_libipt_kind_name(mark->code),
                     mark->value);
        else
            snprintf(text, size, "%s", ptrail_libipt_kind_name(mark->code));
    }
}
