/* What the commands under `thread trace export` share. */
#ifndef PTRAIL_COMMANDS_VIEWS_EXPORT_EXPORT_H
#define PTRAIL_COMMANDS_VIEWS_EXPORT_EXPORT_H

#include "commands/views/view.h"

struct ptrail_export_request {
    const char *file, *thread;
    struct ptrail_range_request range;
};

/* From a command's options, which all name these alike. */
#define PTRAIL_EXPORT_REQUEST(options)                                                             \
    ((struct ptrail_export_request){(options)->file, (options)->tid, PTRAIL_RANGE_REQUEST(options)})

/* Checks the request, chooses the view's threads, and gives the calls to export from each. */
struct ptrail_error *ptrail_export_prepare(struct ptrail_view *view,
                                           struct ptrail_export_request request,
                                           struct ptrail_selection *selection);

struct ptrail_error *ptrail_export_open(struct ptrail_view *view, const char *path);
/* Closes the file, and says how many `things` went into it. */
struct ptrail_error *ptrail_export_close(struct ptrail_view *view, const char *path, uint64_t count,
                                         const char *things);

#endif
