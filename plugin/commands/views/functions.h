/* The functions that a name stands for, for views that go by calls. */
#ifndef PTRAIL_COMMANDS_VIEWS_FUNCTIONS_H
#define PTRAIL_COMMANDS_VIEWS_FUNCTIONS_H

#include "commands/views/view.h"

/* The arrays live as long as the invocation. */
struct ptrail_named_functions {
    const struct ptrail_function **items;
    size_t count;
    /* Only the trace can say which version an indirect function, such as strlen, chose. These are
     * the addresses of the stubs that lead to it. */
    uint64_t *stubs;
    size_t stub_count;
    size_t inlined_copies; /* in other functions */
};

/* The same for a name that the user wants costs of. It fails if the function is inlined everywhere,
 * and warns if it is in some places. */
struct ptrail_error *ptrail_view_find_called(struct ptrail_view *view, const char *name,
                                             struct ptrail_named_functions *functions);

/* The function at which the program's own work begins, if the view's thread enters it; else null.
 */
struct ptrail_error *ptrail_view_find_main(struct ptrail_view *view,
                                           const struct ptrail_function **main_function);

#endif
