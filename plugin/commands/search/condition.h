/* `thread trace search --condition`. */
#ifndef PTRAIL_COMMANDS_SEARCH_CONDITION_H
#define PTRAIL_COMMANDS_SEARCH_CONDITION_H

#include "commands/values/values.h"
#include "values/condition/condition.h"

/* A zeroed one keeps every hit. */
struct ptrail_hit_filter {
    struct ptrail_invocation *invocation;
    struct ptrail_condition *condition;
    uint64_t verdicts[PTRAIL_VERDICT_COUNT], count;
};

/* Leaves the filter zeroed if `text` is null. */
struct ptrail_error *ptrail_hit_filter_init(struct ptrail_hit_filter *filter,
                                            struct ptrail_invocation *invocation, const char *text);
struct ptrail_error *ptrail_hit_filter_keeps(struct ptrail_hit_filter *filter,
                                             const struct ptrail_candidate *candidate, bool *keeps);
static inline bool ptrail_hit_filter_has_tested_all(const struct ptrail_hit_filter *filter) {
    return filter->verdicts[PTRAIL_VERDICT_TRUE] + filter->verdicts[PTRAIL_VERDICT_FALSE] ==
           filter->count;
}

/* Call it when the hits have run out. It fails if the condition meant nothing at any of them. */
struct ptrail_error *ptrail_hit_filter_check(const struct ptrail_hit_filter *filter);
/* Warns of the hits that were left out because the condition could not be tested there. */
void ptrail_hit_filter_deinit(struct ptrail_hit_filter *filter);

#endif
