/* cmocka, and assertions about ptrail's errors. */
#ifndef PTRAIL_TEST_CHECK_H
#define PTRAIL_TEST_CHECK_H

#include "ptrail.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

/* cmocka counts a skipped test as passed. Here the whole program is then reported as skipped. */
#undef skip
#undef cmocka_run_group_tests
#define skip() check_skip(__FILE__, __LINE__)
#define cmocka_run_group_tests(tests, set_up, tear_down)                                           \
    check_exit_status(cmocka_run_group_tests_name(#tests, tests, set_up, tear_down))

void check_skip(const char *file, int line);
int check_exit_status(int failures);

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
