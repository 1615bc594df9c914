/* A walk that passes over the long parts of a thread in which some code does not run. A search
 * finds the next part in which it does, at far less cost than walking there. */
#ifndef PTRAIL_ANALYSIS_SPARSE_WALK_H
#define PTRAIL_ANALYSIS_SPARSE_WALK_H

#include "analysis/calls.h"
#include "navigate/search.h"

/* Walking over this many items takes about as long as a search and a new start. */
enum { PTRAIL_IDLE_ITEMS = 1 << 21 };

/* The visitor's side of it. A zeroed one never stops a walk. */
struct ptrail_pace {
    uint64_t idle_from_id; /* from here on the walk may stop; 0 if it may not */
    uint64_t stopped_id;   /* 0 while the walk goes on */
};

/* Call this when something of interest has happened. */
static inline void ptrail_pace_note(struct ptrail_pace *pace, uint64_t id) {
    if (pace->idle_from_id)
        pace->idle_from_id = id + PTRAIL_IDLE_ITEMS;
}

/* Call this first in a callback, unless the visitor needs the walk to go on. If it gives true, this
 * part of the walk is over, and the callback must do nothing. */
static inline bool ptrail_pace_stops(struct ptrail_pace *pace, struct ptrail_walk *walk) {
    if (!pace->stopped_id && pace->idle_from_id && walk && walk->id >= pace->idle_from_id) {
        pace->stopped_id = walk->id;
        walk->stop = true;
    }
    return pace->stopped_id;
}

/* As ptrail_walk_calls(). It walks the start of the selection and, from a little before each run of
 * one of the sorted `points`, until the visitor stops it. Open calls leave at the end of each part,
 * and are entered again in the next. */
struct ptrail_error *ptrail_walk_sparsely(struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection,
                                          const struct ptrail_call_visitor *visitor,
                                          const struct ptrail_point *points, size_t count,
                                          struct ptrail_pace *pace);

#endif
