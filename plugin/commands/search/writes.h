/* `thread trace search --write`. */
#ifndef PTRAIL_COMMANDS_SEARCH_WRITES_H
#define PTRAIL_COMMANDS_SEARCH_WRITES_H

#include "commands/search/hits.h"

struct ptrail_error *ptrail_search_writes(struct ptrail_describer *describer,
                                          const struct ptrail_search_options *options);

#endif
