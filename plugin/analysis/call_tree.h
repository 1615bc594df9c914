/* Calls added up by the chain of callers that led to them.
 *
 * Memory follows the number of distinct chains, not of calls. A zeroed tree is empty. */
#ifndef PTRAIL_ANALYSIS_CALL_TREE_H
#define PTRAIL_ANALYSIS_CALL_TREE_H

#include "analysis/calls.h"

struct ptrail_id_range {
    uint64_t first, last;
};

struct ptrail_call_node {
    const struct ptrail_function *function; /* null in the root and in an overflow node */
    struct ptrail_call_node *parent, *first_child, *last_child;
    struct ptrail_call_node *next; /* sibling, in order of first call */
    struct ptrail_cost cost;       /* with callees */
    uint64_t calls;
    uint64_t first_call; /* how many of the tree's instructions came before it */
    struct ptrail_call_node *recent_child;
    uint8_t entry;     /* enum ptrail_entry, of the first call */
    bool began_unseen; /* the first call did */
    bool has_gap;      /* one came in a call's own code */

    /* These hold only in a tree that is made `by_site`, or for a selection's `root`. */
    uint8_t exit;                     /* enum ptrail_exit, of the last call */
    struct ptrail_id_range costliest; /* of its calls */
    uint64_t weight_to_beat;
};

struct ptrail_call_tree {
    /* Keeps calls from different places in a caller apart, unless one directly follows the other.
     * Loops then fold and the rest stays in order. */
    bool by_site;
    bool timed;
    /* If not 0, deeper calls all hang side by side on one overflow node. */
    size_t most_levels;

    struct ptrail_call_node root; /* above the outermost calls, with their cost */
    uint64_t instructions;        /* of the threads that have been added */
    struct ptrail_map children;
    struct ptrail_arena arena;
};

void ptrail_call_tree_deinit(struct ptrail_call_tree *tree);

/* Adds the selected calls of a thread. */
struct ptrail_error *ptrail_call_tree_add(struct ptrail_call_tree *tree,
                                          struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection);

/* The child of `parent` that a call belongs to, made if need be; null if memory runs out. */
struct ptrail_call_node *ptrail_call_tree_child(struct ptrail_call_tree *tree,
                                                struct ptrail_call_node *parent,
                                                const struct ptrail_function *function,
                                                uint64_t site);

/* The node after `node`, parents first, or null. Adjusts `*depth` by the levels moved. */
const struct ptrail_call_node *ptrail_call_node_after(const struct ptrail_call_node *node,
                                                      size_t *depth);

struct ptrail_cost ptrail_call_node_self(const struct ptrail_call_node *node);

#endif
