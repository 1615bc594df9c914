/* libdw's handler for exhausted memory gives an error, and the process goes on. */
#include "base/libdw_guard.h"
#include "support/check.h"

#include <fcntl.h>
#include <unistd.h>

/* So that libdw opens this program, even if it is built without debug information. */
__asm__(".pushsection .debug_frame; .long 0; .popsection");

/* Does what libdw does when an allocation fails. */
static struct ptrail_error *run_out(void *dwarf) {
    Dwarf_OOM handler = dwarf_new_oom_handler(dwarf, NULL);
    dwarf_new_oom_handler(dwarf, handler);
    handler();
    return NULL;
}

static struct ptrail_error *run_out_twice(void *dwarf) {
    struct ptrail_error *error = ptrail_libdw_guard(dwarf, run_out, dwarf);
    assert_string_equal(ptrail_error_message(error), "out of memory");
    ptrail_error_destroy(error);
    return run_out(dwarf);
}

static void exhausted_memory_ends_the_innermost_work(void **state) {
    (void)state;
    int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    Dwarf *dwarf = dwarf_begin(descriptor, DWARF_C_READ);
    close(descriptor);
    assert_non_null(dwarf);
    struct ptrail_error *error = ptrail_libdw_guard(dwarf, run_out_twice, dwarf);
    assert_string_equal(ptrail_error_message(error), "out of memory");
    ptrail_error_destroy(error);
    dwarf_end(dwarf);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(exhausted_memory_ends_the_innermost_work)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
