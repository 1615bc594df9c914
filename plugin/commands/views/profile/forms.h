/* The two forms of `thread trace dump profile`. */
#ifndef PTRAIL_COMMANDS_VIEWS_PROFILE_FORMS_H
#define PTRAIL_COMMANDS_VIEWS_PROFILE_FORMS_H

#include "commands/views/view.h"

struct ptrail_profile_request {
    const struct ptrail_profile_options *options;
    struct ptrail_selection selection;
    bool omits_waiting;
};

/* Each works out its result for the view's threads, or takes the one that it kept, and then sends
 * its page to the options' file, if they name one. */
struct ptrail_error *ptrail_show_function_costs(struct ptrail_view *view,
                                                const struct ptrail_profile_request *request);
struct ptrail_error *ptrail_show_costly_calls(struct ptrail_view *view,
                                              const struct ptrail_profile_request *request);

#endif
