#include "analysis/call_tree.h"

#include "analysis/skipped/call_reader.h"

#include <stdlib.h>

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
    *child = (struct ptrail_call_node){function, parent, .first_call = UINT64_MAX};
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

/* The node for a call at `level`, whose caller has the node `caller`. Null if memory runs out. */
static inline struct ptrail_call_node *node_for(struct ptrail_call_tree *tree,
                                                struct ptrail_call_node *caller, size_t level,
                                                const struct ptrail_function *function,
                                                uint64_t site) {
    struct ptrail_call_node *parent = caller;
    if (is_too_deep(tree, level))
        parent = is_too_deep(tree, level - 1) ? caller->parent
                                              : ptrail_call_tree_child(tree, caller, NULL, 0);
    if (!parent)
        return NULL;
    if (tree->by_site || !parent->recent_child || parent->recent_child->function != function)
        parent->recent_child = ptrail_call_tree_child(tree, parent, function, site);
    return parent->recent_child;
}

/* A call whose entry was not seen counts only if it is the node's first. Calls come in any order.
 */
static inline void note_call(struct ptrail_call_node *node, uint64_t start, uint8_t entry,
                             bool is_new) {
    if (start < node->first_call) {
        node->calls = node->calls - node->began_unseen + !is_new;
        node->began_unseen = !is_new;
        node->first_call = start;
        node->entry = entry;
    }
}

static inline void add_cost(const struct ptrail_call_tree *tree, struct ptrail_call_node *node,
                            struct ptrail_call_node *caller, size_t level,
                            struct ptrail_cost cost) {
    node->cost = ptrail_cost_sum(node->cost, cost);
    if (is_too_deep(tree, level - 1)) /* it is no child of its caller's node */
        caller->cost = ptrail_cost_less(caller->cost, cost);
    else if (level == 1 || is_too_deep(tree, level))
        node->parent->cost = ptrail_cost_sum(node->parent->cost, cost);
}

struct builder {
    struct ptrail_call_tree *tree;
    struct ptrail_skipped_calls skipped;
};

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct ptrail_call_tree *tree = ((struct builder *)context)->tree;
    struct ptrail_open_call *call = ptrail_calls_top(calls);
    struct ptrail_call_node *node =
        node_for(tree, calls->open.count > 1 ? call[-1].note : &tree->root, calls->open.count,
                 call->function, tree->by_site ? call->site : 0);
    if (!node)
        return ptrail_out_of_memory();
    note_call(node, tree->instructions + calls->walk->instructions, call->entry, call->is_new);
    node->calls += call->is_new;
    call->note = node;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    struct ptrail_call_tree *tree = ((struct builder *)context)->tree;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    struct ptrail_call_node *node = call->note;
    struct ptrail_cost cost = ptrail_cost_less(calls->now, call->start);
    add_cost(tree, node, calls->open.count > 1 ? call[-1].note : &tree->root, calls->open.count,
             cost);
    node->exit = (uint8_t)exit;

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
    struct ptrail_call_tree *tree = ((struct builder *)context)->tree;
    struct ptrail_call_node *node = calls->open.count ? ptrail_calls_top(calls)->note : &tree->root;
    node->has_gap |= mark->kind == PTRAIL_MARK_ERROR;
    return NULL;
}

static struct ptrail_error *skip(void *context, struct ptrail_calls *calls,
                                 struct ptrail_skip skip) {
    return ptrail_skipped_calls_add(&((struct builder *)context)->skipped, calls, skip);
}

/* Worker 0 adds skipped calls to the tree itself, and each of the others to a tree of its own. */
struct worker {
    struct ptrail_call_reader reader;
    struct ptrail_call_tree *tree, own_tree;
    struct ptrail_map twins; /* its own node for each of the tree's that skipped calls lie in */
    PTRAIL_ARRAY(struct ptrail_call_node *) chain;
};

static struct ptrail_call_node *twin_of(struct worker *worker, struct ptrail_call_node *node) {
    struct ptrail_call_node *twin = NULL;
    for (; node->parent && !(twin = ptrail_map_get(&worker->twins, (uintptr_t)node));
         node = node->parent)
        if (!PTRAIL_PUSH(&worker->chain, node))
            return NULL;
    for (twin = twin ? twin : &worker->tree->root; worker->chain.count;) {
        node = worker->chain.items[--worker->chain.count];
        twin = ptrail_call_tree_child(worker->tree, twin, node->function, 0);
        if (!twin || !ptrail_map_put(&worker->twins, (uintptr_t)node, twin))
            return NULL;
    }
    return twin;
}

static bool begin_skipped(struct ptrail_call_reader *reader, struct ptrail_skipped_call *around) {
    struct worker *worker = (struct worker *)reader;
    struct ptrail_call_tree *tree = reader->skipped->context;
    worker->own_tree.most_levels = tree->most_levels;
    worker->own_tree.instructions = tree->instructions;
    worker->tree = reader->worker ? &worker->own_tree : tree;
    if (!around->note)
        around->note = &tree->root;
    if (reader->worker)
        around->note = twin_of(worker, around->note);
    return around->note;
}

static inline bool enter_skipped(struct ptrail_call_reader *reader,
                                 struct ptrail_skipped_call *call) {
    struct ptrail_call_tree *tree = ((struct worker *)reader)->tree;
    struct ptrail_call_node *node = node_for(tree, call[-1].note, call->level, call->function, 0);
    if (!node)
        return false;
    note_call(node, tree->instructions + call->start,
              call->tail_calls ? PTRAIL_ENTRY_TAIL_CALL : PTRAIL_ENTRY_CALL, true);
    node->calls++;
    call->note = node;
    return true;
}

static inline void leave_skipped(struct ptrail_call_reader *reader,
                                 const struct ptrail_skipped_call *call, uint64_t instructions) {
    add_cost(((struct worker *)reader)->tree, call->note, call[-1].note, call->level,
             (struct ptrail_cost){instructions});
}

static struct ptrail_error *read_skipped(struct ptrail_call_reader *reader,
                                         const struct ptrail_window *window) {
    return ptrail_read_skipped_calls(
        reader, window,
        (struct ptrail_skipped_visitor){begin_skipped, enter_skipped, leave_skipped});
}

static bool merge(struct ptrail_call_tree *tree, const struct ptrail_call_tree *other) {
    struct ptrail_call_node *twin = &tree->root;
    twin->cost = ptrail_cost_sum(twin->cost, other->root.cost);
    size_t depth = 1, twin_depth = 0;
    for (const struct ptrail_call_node *node = other->root.first_child; node;
         node = ptrail_call_node_after(node, &depth), twin_depth++) {
        for (; twin_depth >= depth; twin_depth--)
            twin = twin->parent;
        if (!(twin = ptrail_call_tree_child(tree, twin, node->function, 0)))
            return false;
        note_call(twin, node->first_call, node->entry, true);
        twin->calls += node->calls;
        twin->cost = ptrail_cost_sum(twin->cost, node->cost);
    }
    return true;
}

static struct ptrail_error *add_own_tree(void *tree, struct ptrail_call_reader *reader,
                                         bool is_wanted) {
    struct worker *worker = (struct worker *)reader;
    bool has_memory = !is_wanted || merge(tree, &worker->own_tree);
    ptrail_call_tree_deinit(&worker->own_tree);
    ptrail_map_deinit(&worker->twins);
    free(worker->chain.items);
    return has_memory ? NULL : ptrail_out_of_memory();
}

static int compare_first_calls(const void *left, const void *right) {
    const struct ptrail_call_node *a = *(struct ptrail_call_node *const *)left,
                                  *b = *(struct ptrail_call_node *const *)right;
    return PTRAIL_COMPARE(a->first_call, b->first_call);
}

/* Skipped calls are added after the others, and in any order. */
static struct ptrail_error *sort_children(struct ptrail_call_tree *tree) {
    PTRAIL_ARRAY(struct ptrail_call_node *) children = {0};
    size_t depth = 0;
    bool has_memory = true;
    for (struct ptrail_call_node *node = &tree->root; node && has_memory;
         node = (struct ptrail_call_node *)ptrail_call_node_after(node, &depth)) {
        bool is_sorted = true;
        children.count = 0;
        for (struct ptrail_call_node *child = node->first_child; child && has_memory;
             child = child->next) {
            is_sorted &= !child->next || child->first_call <= child->next->first_call;
            has_memory = PTRAIL_PUSH(&children, child);
        }
        if (is_sorted || !has_memory)
            continue;
        qsort(children.items, children.count, sizeof *children.items, compare_first_calls);
        for (size_t i = 0; i < children.count; i++)
            children.items[i]->next = i + 1 < children.count ? children.items[i + 1] : NULL;
        node->first_child = children.items[0];
        node->last_child = children.items[children.count - 1];
    }
    free(children.items);
    return has_memory ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_call_tree_add(struct ptrail_call_tree *tree,
                                          struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection) {
    struct ptrail_selection wanted = *selection;
    wanted.walk.timed = tree->timed;
    wanted.walk.skips_calls = !tree->timed && !tree->by_site && !selection->root;
    struct builder builder = {
        tree, {history, thread, &wanted, sizeof(struct worker), read_skipped, add_own_tree, tree}};
    struct ptrail_call_visitor visitor = {
        &builder, enter, leave, .pause = note_gap, .keeps_suspended = true, .skip = skip};
    struct ptrail_statistics statistics;
    struct ptrail_error *error = ptrail_walk_calls(history, thread, &wanted, &visitor);
    if (!error)
        error = ptrail_skipped_calls_read(&builder.skipped);
    if (!error && builder.skipped.legs.count)
        error = sort_children(tree);
    ptrail_skipped_calls_deinit(&builder.skipped);
    PTRAIL_TRY(error);
    PTRAIL_TRY(ptrail_thread_statistics(thread, &statistics));
    tree->instructions += statistics.instructions;
    return NULL;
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
