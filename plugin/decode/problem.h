/* What an error item can say. Codes below PTRAIL_LIBIPT_KINDS are libipt's own, and their value is
 * the address of the instruction that failed, or 0. */
#ifndef PTRAIL_DECODE_PROBLEM_H
#define PTRAIL_DECODE_PROBLEM_H

#include "decode/path.h"

enum ptrail_problem {
    PTRAIL_PROBLEM_ENDLESS_LOOP = PTRAIL_LIBIPT_KINDS, /* value: its length */
    PTRAIL_PROBLEM_ENDLESS_TRACE,
    PTRAIL_PROBLEM_LOST_DATA,
    PTRAIL_PROBLEM_UNATTRIBUTED, /* value: a TSC past the execution's end */
    PTRAIL_PROBLEM_UNTIMED_PSB,
    /* The value of these is a CPU. */
    PTRAIL_PROBLEM_NO_DATA,
    PTRAIL_PROBLEM_NO_SWITCH_IN,
    PTRAIL_PROBLEM_NO_SWITCH_OUT,
    PTRAIL_PROBLEM_LOST_SWITCHES,
};

/* A kind of failure to work out a time that libipt has no code for. */
enum { PTRAIL_TIME_RUNS_BACKWARDS = PTRAIL_LIBIPT_KINDS - 1 };

enum { PTRAIL_PROBLEM_TEXT_SIZE = 256 };

/* What PTRAIL_PROBLEM_UNATTRIBUTED tells beyond its value. */
struct ptrail_truncation {
    uint64_t end_tsc, skipped_bytes, block_bytes;
};

static inline bool ptrail_problem_is_fatal(unsigned code) {
    return code == PTRAIL_PROBLEM_ENDLESS_LOOP || code == PTRAIL_PROBLEM_ENDLESS_TRACE;
}

bool ptrail_mark_is_missing_code(const struct ptrail_mark *mark);
void ptrail_problem_describe(const struct ptrail_mark *mark,
                             const struct ptrail_truncation *truncation,
                             char text[PTRAIL_PROBLEM_TEXT_SIZE]);

#endif
