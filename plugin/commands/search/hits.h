/* Writes a page of the hits of `thread trace search`, as text or JSON. */
#ifndef PTRAIL_COMMANDS_SEARCH_HITS_H
#define PTRAIL_COMMANDS_SEARCH_HITS_H

#include "commands/framework/threads.h"
#include "commands/places/describer.h"
#include "commands/places/points.h"
#include "commands/search/condition.h"
#include "navigate/merge.h"

struct ptrail_hit_stream {
    /* Gives the next hit, or null. Its `input` is an index into the chosen threads. A hit that has
     * no `space` needs only its id, and is shown at the instruction that stands for that. */
    struct ptrail_error *(*next)(void *context, const struct ptrail_timed_hit **hit);
    /* If set, it adds to the latest hit: members to `json` or, if that is null, text to `out`. */
    struct ptrail_error *(*write_details)(void *context, struct ptrail_writer *out,
                                          struct ptrail_json *json);
    void *context;
    const struct ptrail_hit_filter *filter; /* that the hits have passed */
    /* If set, each hit is shown at this line, even where a callee is inlined into it. */
    const struct ptrail_source_line *line;
};

/* It sends the output to the options' file, if they name one. */
struct ptrail_error *ptrail_write_hits(struct ptrail_describer *describer,
                                       const struct ptrail_search_options *options,
                                       const struct ptrail_chosen_threads *threads,
                                       struct ptrail_hit_stream stream);

#endif
