#include "commands/search/condition.h"

#include "base/progress.h"
#include "commands/places/places.h"

#include <inttypes.h>

static struct ptrail_error *find_debug_path(void *invocation, const struct ptrail_module *module,
                                            uint64_t address, const char **path) {
    return ptrail_find_debug_path(invocation, module, address, path);
}

struct ptrail_error *ptrail_hit_filter_init(struct ptrail_hit_filter *filter,
                                            struct ptrail_invocation *invocation,
                                            const char *text) {
    struct ptrail_values *values;
    *filter = (struct ptrail_hit_filter){0};
    if (!text)
        return NULL;
    filter->invocation = invocation;
    PTRAIL_TRY(ptrail_require_values(invocation, "--condition", &values));
    return ptrail_condition_create(values, text,
                                   (struct ptrail_debug_finder){find_debug_path, invocation},
                                   &filter->condition);
}

struct ptrail_error *ptrail_hit_filter_keeps(struct ptrail_hit_filter *filter,
                                             const struct ptrail_candidate *candidate,
                                             bool *keeps) {
    enum ptrail_verdict verdict = PTRAIL_VERDICT_TRUE;
    if (filter->condition) {
        PTRAIL_TRY(ptrail_progress_report(&filter->invocation->progress, "Testing hits", 0, 0));
        PTRAIL_TRY(ptrail_condition_test(filter->condition, candidate, &verdict));
    }
    filter->verdicts[verdict]++;
    filter->count++;
    *keeps = verdict == PTRAIL_VERDICT_TRUE;
    return NULL;
}

static bool is_meaningless(const struct ptrail_hit_filter *filter) {
    const uint64_t *verdicts = filter->verdicts;
    return verdicts[PTRAIL_VERDICT_MEANINGLESS] &&
           verdicts[PTRAIL_VERDICT_MEANINGLESS] + verdicts[PTRAIL_VERDICT_NO_VALUES] ==
               filter->count;
}

struct ptrail_error *ptrail_hit_filter_check(const struct ptrail_hit_filter *filter) {
    return is_meaningless(filter)
               ? ptrail_fail("invalid condition: %s", ptrail_condition_objection(filter->condition))
               : NULL;
}

void ptrail_hit_filter_deinit(struct ptrail_hit_filter *filter) {
    if (!filter->condition)
        return;
    const char *const reasons[PTRAIL_VERDICT_COUNT] = {
        [PTRAIL_VERDICT_NO_VALUES] = "the values do not reach back that far",
        [PTRAIL_VERDICT_UNKNOWN] = "a value that it needs is unavailable there",
        [PTRAIL_VERDICT_MEANINGLESS] = ptrail_condition_objection(filter->condition),
    };
    for (size_t i = 0; !is_meaningless(filter) && i < PTRAIL_VERDICT_COUNT; i++)
        if (reasons[i] && filter->verdicts[i])
            ptrail_invocation_warn(
                filter->invocation, "the condition could not be tested at %" PRIu64 " hit%s, as %s",
                filter->verdicts[i], filter->verdicts[i] == 1 ? "" : "s", reasons[i]);
    ptrail_condition_destroy(filter->condition);
}
