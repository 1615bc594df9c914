/* Testing an expression at instructions of the past. docs/values.md says what it may contain.
 *
 * A debugger needs milliseconds for each test, which is too slow for a search. So the expression is
 * compiled here, once for each address, from the program's debug information. */
#ifndef PTRAIL_VALUES_CONDITION_CONDITION_H
#define PTRAIL_VALUES_CONDITION_CONDITION_H

#include "values/values.h"

struct ptrail_condition;

/* Gives the file with a module's debug information, which must last until the next call, or null.
 */
struct ptrail_debug_finder {
    struct ptrail_error *(*find)(void *context, const struct ptrail_module *module,
                                 uint64_t address, const char **path);
    void *context;
};

/* Borrows `values` and `text`. */
struct ptrail_error *ptrail_condition_create(struct ptrail_values *values, const char *text,
                                             struct ptrail_debug_finder finder,
                                             struct ptrail_condition **created);
/* Accepts null. */
void ptrail_condition_destroy(struct ptrail_condition *condition);

struct ptrail_candidate {
    struct ptrail_thread *thread;
    uint64_t id;
    bool
        is_entry; /* names are those of the function that begins here, not of one inlined into it */
    const struct ptrail_moment *memory; /* null for the instruction's own moment */
};

enum ptrail_verdict {
    PTRAIL_VERDICT_FALSE,
    PTRAIL_VERDICT_TRUE,
    PTRAIL_VERDICT_NO_VALUES,   /* they do not reach back to it */
    PTRAIL_VERDICT_UNKNOWN,     /* something that it reads is unavailable there */
    PTRAIL_VERDICT_MEANINGLESS, /* there; ptrail_condition_objection() says why */
    PTRAIL_VERDICT_COUNT
};

struct ptrail_error *ptrail_condition_test(struct ptrail_condition *condition,
                                           const struct ptrail_candidate *candidate,
                                           enum ptrail_verdict *verdict);
/* What was wrong at the first candidate at which the text meant nothing; else null. */
const char *ptrail_condition_objection(const struct ptrail_condition *condition);

#endif
