#include "analysis/call_tree.h"

/* Leads from a parent, a function and a site to a node. Several may lead to the same one. */
struct link {
    const struct ptrail_call_node *parent;
    const struct ptrail_function *function;
    uint64_t site;
    struct ptrail_call_node *child;
    struct link *same_key;
};

void ptrail_call_tree_deinit(struct ptrail_call_tree *tree) {
    ptrail_map_deinit(&tree->children);
    ptrail_arena_deinit(&tree->arena);
}

static struct ptrail_call_node *add_child(struct ptrail_call_tree *tree,
                                          struct ptrail_call_node *parent,
                                          const struct ptrail_function *function) {
    struct ptrail_call_node *child = ptrail_arena_allocate(&tree->arena, sizeof *child);
    if (!child)
        return NULL;
    *child = (struct ptrail_call_node){function, parent};
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
    return parent->last_child = child;
}

struct ptrail_call_node *ptrail_call_tree_child(struct ptrail_call_tree *tree,
                                                struct ptrail_call_node *parent,
                                                const struct ptrail_function *function,
                                                uint64_t site) {
    uint64_t key = ptrail_hash(ptrail_hash((uintptr_t)parent) + (uintptr_t)function) + site;
    struct link *first = ptrail_map_get(&tree->children, key);
    for (const struct link *link = first; link; link = link->same_key)
        if (link->parent == parent && link->function == function && link->site == site)
            return link->child;

    struct ptrail_call_node *child = parent->last_child;
    if (!child || child->function != function)
        child = add_child(tree, parent, function);
    struct link *link = ptrail_arena_allocate(&tree->arena, sizeof *link);
    if (!child || !link || !ptrail_map_put(&tree->children, key, link))
        return NULL;
    *link = (struct link){parent, function, site, child, first};
    return child;
}

static bool is_too_deep(const struct ptrail_call_tree *tree, size_t level) {
    return tree->most_levels && level > tree->most_levels;
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct ptrail_call_tree *tree = context;
    struct ptrail_open_call *call = ptrail_calls_top(calls);
    struct ptrail_call_node *parent = calls->open.count > 1 ? call[-1].note : &tree->root;
    if (is_too_deep(tree, calls->open.count))
        parent =
            ptrail_call_tree_child(tree, calls->open.items[tree->most_levels - 1].note, NULL, 0);
    struct ptrail_call_node *node = parent ? ptrail_call_tree_child(tree, parent, call->function,
                                                                    tree->by_site ? call->site : 0)
                                           : NULL;
    if (!node)
        return ptrail_out_of_memory();
    if (!node->calls)
        node->entry = call->entry;
    node->calls += call->is_new || !node->calls;
    call->note = node;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    struct ptrail_call_tree *tree = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    struct ptrail_call_node *node = call->note;
    struct ptrail_cost cost = ptrail_cost_less(calls->now, call->start);
    node->cost = ptrail_cost_sum(node->cost, cost);
    node->exit = (uint8_t)exit;
    if (is_too_deep(tree, calls->open.count - 1)) {
        /* It is no child of its caller's node, so that must not count it. */
        struct ptrail_call_node *caller = call[-1].note;
        caller->cost = ptrail_cost_less(caller->cost, cost);
    } else if (calls->open.count == 1 || is_too_deep(tree, calls->open.count)) {
        node->parent->cost = ptrail_cost_sum(node->parent->cost, cost);
    }

    uint64_t weight = ptrail_cost_weight(cost, tree->timed);
    if (!call->is_new && node->calls == 1 && node->weight_to_beat) {
        node->costliest.last = calls->last_id; /* the same call, resumed */
    } else if (weight >= node->weight_to_beat) {
        node->costliest.first = ptrail_call_id(call, calls);
        node->costliest.last = PTRAIL_MAX(calls->last_id, node->costliest.first);
        node->weight_to_beat = weight + 1;
    }
    return NULL;
}

static struct ptrail_error *note_gap(void *context, struct ptrail_calls *calls,
                                     const struct ptrail_mark *mark) {
    struct ptrail_call_tree *tree = context;
    struct ptrail_call_node *node = calls->open.count ? ptrail_calls_top(calls)->note : &tree->root;
    node->has_gap |= mark->kind == PTRAIL_MARK_ERROR;
    return NULL;
}

struct ptrail_error *ptrail_call_tree_add(struct ptrail_call_tree *tree,
                                          struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection) {
    struct ptrail_selection wanted = *selection;
    wanted.walk.timed = tree->timed;
    struct ptrail_call_visitor visitor = {tree, enter, leave, .pause = note_gap,
                                          .keeps_suspended = true};
    return ptrail_walk_calls(history, thread, &wanted, &visitor);
}

const struct ptrail_call_node *ptrail_call_node_after(const struct ptrail_call_node *node,
                                                      size_t *depth) {
    if (node->first_child) {
        ++*depth;
        return node->first_child;
    }
    for (; node->parent && !node->next; node = node->parent)
        --*depth;
    return node->next;
}

struct ptrail_cost ptrail_call_node_self(const struct ptrail_call_node *node) {
    struct ptrail_cost self = node->cost;
    for (const struct ptrail_call_node *child = node->first_child; child; child = child->next)
        self = ptrail_cost_less(self, child->cost);
    return self;
}
