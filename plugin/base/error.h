/* Errors that reach a person: each says what failed, where and why. */
#ifndef PTRAIL_BASE_ERROR_H
#define PTRAIL_BASE_ERROR_H

#include "ptrail.h"

#define PTRAIL_PRINTF(format_index)                                                                \
    __attribute__((format(printf, (format_index), (format_index) + 1)))
#define PTRAIL_NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Returns from the calling function if `call` fails. */
#define PTRAIL_TRY(call)                                                                           \
    do {                                                                                           \
        struct ptrail_error *failure_ = (call);                                                    \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

PTRAIL_NEVER_NULL PTRAIL_PRINTF(1) struct ptrail_error *ptrail_fail(const char *format, ...);
/* Appends ": " and the text of errno. */
PTRAIL_NEVER_NULL PTRAIL_PRINTF(1) struct ptrail_error *ptrail_fail_errno(const char *format, ...);
/* Puts text in front of `cause`, which it consumes. The two errors below pass through as they are.
 */
PTRAIL_NEVER_NULL
PTRAIL_PRINTF(2)
struct ptrail_error *ptrail_error_prefix(struct ptrail_error *cause, const char *format, ...);

/* Constants that need no memory; compare with `==` to recognise them. */
PTRAIL_NEVER_NULL struct ptrail_error *ptrail_out_of_memory(void);
PTRAIL_NEVER_NULL struct ptrail_error *ptrail_interrupted(void);

#endif
