#include "base/libdw_guard.h"

#include <setjmp.h>

/* The handler takes no argument. This is null whenever no guard is running. */
static _Thread_local jmp_buf *innermost_guard;

__attribute__((noreturn)) static void leave_work(void) {
    longjmp(*innermost_guard, 1);
}

struct ptrail_error *ptrail_libdw_guard(Dwarf *dwarf, struct ptrail_error *(*work)(void *context),
                                        void *context) {
    jmp_buf guard, *outer_guard = innermost_guard;
    Dwarf_OOM outer_handler = dwarf_new_oom_handler(dwarf, leave_work);
    struct ptrail_error *error;
    innermost_guard = &guard;
    if (setjmp(guard))
        error = ptrail_out_of_memory();
    else
        error = work(context);
    innermost_guard = outer_guard;
    dwarf_new_oom_handler(dwarf, outer_handler);
    return error;
}
