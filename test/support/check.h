/* cmocka, and assertions about ptrail's errors. */
#ifndef PTRAIL_TEST_CHECK_H
#define PTRAIL_TEST_CHECK_H

#include "ptrail.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call) check_ok((call), __FILE__, __LINE__)
/* The call fails with a message that contains `text`. */
#define assert_fails(call, text) check_fails((call), (text), __FILE__, __LINE__)

_Noreturn void check_abandon(const char *what, const char *detail, const char *file, int line);
void check_fails(struct ptrail_error *error, const char *text, const char *file, int line);

static inline void check_ok(struct ptrail_error *error, const char *file, int line) {
    if (error)
        check_abandon("unexpected error", ptrail_error_message(error), file, line);
}

/* A seeded generator, so that property tests repeat. Gives a number below `bound`. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

#endif
