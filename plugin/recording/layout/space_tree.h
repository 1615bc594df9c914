/* How a space stores its mappings: in a binary radix tree, keyed by where each begins.
 *
 * A change copies only the nodes on its way from the root, so epochs and forked processes share all
 * the rest. The tree is never deeper than an address has bits, and needs no balancing. */
#ifndef PTRAIL_RECORDING_LAYOUT_SPACE_TREE_H
#define PTRAIL_RECORDING_LAYOUT_SPACE_TREE_H

#include "recording/recording.h"

struct ptrail_space_node {
    uint64_t start, end; /* of its first mapping, and of its last */
    uint64_t hash;       /* of its mappings */
    uint32_t generation;
    /* 0 in a leaf. Else its mappings' starts differ first in the bit below this one. */
    uint32_t level;
};

struct ptrail_space_leaf {
    struct ptrail_space_node node;
    struct ptrail_mapping mapping;
};

struct ptrail_space_branch {
    struct ptrail_space_node node;
    const struct ptrail_space_node *low, *high;
};

/* Branches of the present generation are changed in place. Raise it to keep a tree as it is. */
struct ptrail_space_editor {
    struct ptrail_arena *arena;
    uint32_t generation;
    bool has_failed; /* memory ran out, and no tree that it gave since is of use */
};

/* Each gives the new root, which is null for no mappings. */

/* Nothing in the tree overlaps `mapping`. */
const struct ptrail_space_node *ptrail_space_tree_add(struct ptrail_space_editor *editor,
                                                      const struct ptrail_space_node *root,
                                                      struct ptrail_mapping mapping);
/* Removes the whole of each mapping that overlaps the range. */
const struct ptrail_space_node *ptrail_space_tree_remove(struct ptrail_space_editor *editor,
                                                         const struct ptrail_space_node *root,
                                                         uint64_t start, uint64_t end);
/* The lower half of the address space from one tree, and the upper half from the other. */
const struct ptrail_space_node *ptrail_space_tree_join(struct ptrail_space_editor *editor,
                                                       const struct ptrail_space_node *user,
                                                       const struct ptrail_space_node *kernel);

#endif
