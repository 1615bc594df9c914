/* `thread trace search --line <file>:<line> --from <line>`. */
#ifndef PTRAIL_COMMANDS_SEARCH_ARRIVALS_H
#define PTRAIL_COMMANDS_SEARCH_ARRIVALS_H

#include "commands/framework/threads.h"
#include "commands/places/describer.h"
#include "commands/places/points.h"

/* It belongs to the trace, and keeps what it has found for the next page. */
struct ptrail_arrivals;

struct ptrail_error *ptrail_arrivals_open(struct ptrail_describer *describer,
                                          const struct ptrail_search_options *options,
                                          const struct ptrail_chosen_threads *threads,
                                          struct ptrail_arrivals **arrivals);

/* As ptrail_search_next(), for the thread and the range of ids of `search`, which it narrows.
 * `index` is that thread's among those chosen. */
struct ptrail_error *ptrail_arrivals_next(struct ptrail_arrivals *arrivals, size_t index,
                                          struct ptrail_search *search,
                                          const struct ptrail_hit **hit);

/* The line that is arrived at. */
const struct ptrail_source_line *ptrail_arrivals_line(const struct ptrail_arrivals *arrivals);

#endif
