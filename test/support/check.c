#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static bool has_skipped;

void check_skip(const char *file, int line) {
    has_skipped = true;
    _skip(file, line);
}

int check_exit_status(int failures) {
    return failures ? EXIT_FAILURE : has_skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}

void check_abandon(const char *what, const char *detail, const char *file, int line) {
    print_error("%s: %s\n", what, detail);
    _fail(file, line);
    abort();
}

void check_fails(struct ptrail_error *error, const char *text, const char *file, int line) {
    if (!error)
        check_abandon("expected an error with", text, file, line);
    if (!strstr(ptrail_error_message(error), text))
        check_abandon("wrong error", ptrail_error_message(error), file, line);
    ptrail_error_destroy(error);
}

uint64_t random_below(uint64_t *seed, uint64_t bound) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    uint64_t mixed = (*seed ^ *seed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) % bound;
}
