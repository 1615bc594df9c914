#include "recording/layout/space_tree.h"

#include "base/map.h"

static const struct ptrail_space_branch *as_branch(const struct ptrail_space_node *node) {
    return (const struct ptrail_space_branch *)node;
}

static const struct ptrail_mapping *mapping_of(const struct ptrail_space_node *leaf) {
    return &((const struct ptrail_space_leaf *)leaf)->mapping;
}

/* The child that holds the first mapping to end after `address`. */
static const struct ptrail_space_node *descend(const struct ptrail_space_node *node,
                                               uint64_t address) {
    return as_branch(node)->low->end > address ? as_branch(node)->low : as_branch(node)->high;
}

static const struct ptrail_space_node *root_after(const struct ptrail_space *space,
                                                  uint64_t address) {
    return space->root && space->root->end > address ? space->root : NULL;
}

const struct ptrail_mapping *ptrail_space_next(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_space_node *node = root_after(space, address);
    while (node && node->level)
        node = descend(node, address);
    return node ? mapping_of(node) : NULL;
}

/* Narrows the range, which begins at a mapping, to where `mapping` holds all of it or none. */
static void narrow(const struct ptrail_mapping *mapping, uint64_t start, uint64_t *end) {
    if (mapping)
        *end = PTRAIL_MIN(*end, mapping->start > start ? mapping->start : mapping->end);
}

bool ptrail_space_difference(const struct ptrail_space *a, const struct ptrail_space *b,
                             uint64_t from, uint64_t *start, uint64_t *end) {
    for (;;) {
        const struct ptrail_space_node *x = root_after(a, from), *y = root_after(b, from);
        if (!x && !y)
            return false;
        while (x && y && x != y && (x->level || y->level))
            if (x->level >= y->level)
                x = descend(x, from);
            else
                y = descend(y, from);
        if (x == y) {
            from = x->end;
            continue;
        }
        const struct ptrail_mapping *one = ptrail_space_next(a, from),
                                    *other = ptrail_space_next(b, from);
        *start = PTRAIL_MIN(one ? one->start : UINT64_MAX, other ? other->start : UINT64_MAX);
        *start = PTRAIL_MAX(*start, from);
        *end = UINT64_MAX;
        narrow(one, *start, end);
        narrow(other, *start, end);
        if (!one || !other || one->start > *start || other->start > *start ||
            !ptrail_mappings_align(one, other))
            return true;
        from = *end;
    }
}

static void *allocate(struct ptrail_space_editor *editor, size_t size) {
    void *node = ptrail_arena_allocate(editor->arena, size);
    editor->has_failed |= !node;
    return node;
}

static uint32_t level_between(uint64_t a, uint64_t b) {
    return a == b ? 0 : 64 - (uint32_t)__builtin_clzll(a ^ b);
}

/* A tree of two others, either of which may be empty. It takes the place of `old`, or is new. */
static const struct ptrail_space_node *combine(struct ptrail_space_editor *editor,
                                               const struct ptrail_space_node *old,
                                               const struct ptrail_space_node *low,
                                               const struct ptrail_space_node *high) {
    if (!low || !high)
        return low ? low : high;
    struct ptrail_space_branch *branch = old && old->generation == editor->generation
                                             ? (struct ptrail_space_branch *)old
                                             : allocate(editor, sizeof *branch);
    if (!branch)
        return NULL;
    *branch =
        (struct ptrail_space_branch){{low->start, high->end, low->hash + high->hash,
                                      editor->generation, level_between(low->start, high->start)},
                                     low,
                                     high};
    return &branch->node;
}

static const struct ptrail_space_node *insert(struct ptrail_space_editor *editor,
                                              const struct ptrail_space_node *node,
                                              const struct ptrail_space_node *leaf) {
    if (!node)
        return leaf;
    if (level_between(node->start, leaf->start) > node->level)
        return leaf->start < node->start ? combine(editor, NULL, leaf, node)
                                         : combine(editor, NULL, node, leaf);
    const struct ptrail_space_node *low = as_branch(node)->low, *high = as_branch(node)->high;
    return leaf->start >> (node->level - 1) & 1
               ? combine(editor, node, low, insert(editor, high, leaf))
               : combine(editor, node, insert(editor, low, leaf), high);
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = ptrail_hash(hash + value);
    return hash ^ hash >> 32;
}

const struct ptrail_space_node *ptrail_space_tree_add(struct ptrail_space_editor *editor,
                                                      const struct ptrail_space_node *root,
                                                      struct ptrail_mapping mapping) {
    struct ptrail_space_leaf *leaf = allocate(editor, sizeof *leaf);
    if (!leaf)
        return NULL;
    uint64_t hash =
        mix(mix(mix(mix(0, mapping.start), mapping.end), mapping.offset), mapping.module->index);
    *leaf = (struct ptrail_space_leaf){{mapping.start, mapping.end, hash}, mapping};
    return insert(editor, root, &leaf->node);
}

const struct ptrail_space_node *ptrail_space_tree_remove(struct ptrail_space_editor *editor,
                                                         const struct ptrail_space_node *root,
                                                         uint64_t start, uint64_t end) {
    if (!root || root->end <= start || root->start >= end)
        return root;
    if (!root->level || (root->start >= start && root->end <= end))
        return NULL;
    const struct ptrail_space_branch *branch = as_branch(root);
    return combine(editor, root, ptrail_space_tree_remove(editor, branch->low, start, end),
                   ptrail_space_tree_remove(editor, branch->high, start, end));
}

const struct ptrail_space_node *ptrail_space_tree_join(struct ptrail_space_editor *editor,
                                                       const struct ptrail_space_node *user,
                                                       const struct ptrail_space_node *kernel) {
    const uint64_t middle = UINT64_C(1) << 63;
    return combine(editor, NULL, ptrail_space_tree_remove(editor, user, middle, UINT64_MAX),
                   ptrail_space_tree_remove(editor, kernel, 0, middle));
}
