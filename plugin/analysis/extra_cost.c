#include "analysis/extra_cost.h"

#include "analysis/call_tree.h"

#include <stdlib.h>

enum {
    MOST_EXPLAINED = 1000,
    NEARBY_ITEMS = 100000, /* walking over this many is quicker than starting again */
};

struct subject {
    size_t thread;
    uint64_t id, last_id;
    struct ptrail_call_node root;
    struct ptrail_measured_call *call; /* null if it is only the typical one */
};

/* The note of a call that is a subject, or lies not far inside one. Recursion can make that
 * several.
 */
struct note {
    struct ptrail_call_node *nodes[PTRAIL_EXTRA_COST_LEVELS + 1]; /* by the subject's distance */
    struct note *next_unused;
};

struct comparison {
    const struct ptrail_comparison *request;
    struct ptrail_call_tree tree;
    PTRAIL_ARRAY(struct subject) subjects; /* by thread, then id */
    size_t first, end;                     /* those of the present walk */
    struct note *unused_notes;
    struct ptrail_arena arena;
};

static struct subject *subject_at(const struct comparison *comparison, uint64_t id) {
    struct subject *subjects = comparison->subjects.items + comparison->first;
    size_t before = PTRAIL_COUNT_UP_TO(subjects, comparison->end - comparison->first, id, id);
    return before && subjects[before - 1].id == id ? &subjects[before - 1] : NULL;
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct comparison *comparison = context;
    struct ptrail_open_call *call = ptrail_calls_top(calls);
    const struct note *outer = calls->open.count > 1 ? call[-1].note : NULL;
    struct subject *subject = subject_at(comparison, call->entered_id);
    struct note note = {{subject ? &subject->root : NULL}};
    bool has_nodes = subject;
    for (size_t i = 0; outer && i < PTRAIL_EXTRA_COST_LEVELS; i++) {
        if (outer->nodes[i] && !(note.nodes[i + 1] = ptrail_call_tree_child(
                                     &comparison->tree, outer->nodes[i], call->function, 0)))
            return ptrail_out_of_memory();
        has_nodes |= outer->nodes[i] != NULL;
    }
    if (!has_nodes)
        return NULL;
    struct note *kept = comparison->unused_notes;
    if (!kept && !(kept = ptrail_arena_allocate(&comparison->arena, sizeof *kept)))
        return ptrail_out_of_memory();
    comparison->unused_notes = kept->next_unused;
    *kept = note;
    call->note = kept;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    (void)exit;
    struct comparison *comparison = context;
    struct note *note = ptrail_calls_top(calls)->note;
    if (!note)
        return NULL;
    struct ptrail_cost cost = ptrail_cost_less(calls->now, ptrail_calls_top(calls)->start);
    if (comparison->request->omits_waiting)
        cost = ptrail_cost_without_waiting(cost);
    for (size_t i = 0; i < PTRAIL_COUNT_OF(note->nodes); i++)
        if (note->nodes[i])
            note->nodes[i]->cost = ptrail_cost_sum(note->nodes[i]->cost, cost);
    note->next_unused = comparison->unused_notes;
    comparison->unused_notes = note;
    return NULL;
}

static struct ptrail_error *measure(struct comparison *comparison) {
    const struct ptrail_comparison *request = comparison->request;
    const struct subject *subjects = comparison->subjects.items;
    struct ptrail_call_visitor visitor = {comparison, enter, leave, .keeps_suspended = true};
    while ((comparison->first = comparison->end) < comparison->subjects.count) {
        size_t thread = subjects[comparison->first].thread;
        uint64_t first_id = subjects[comparison->first].id, last_id = first_id;
        for (; comparison->end < comparison->subjects.count &&
               subjects[comparison->end].thread == thread &&
               subjects[comparison->end].id <= last_id + NEARBY_ITEMS;
             comparison->end++)
            last_id = PTRAIL_MAX(last_id, subjects[comparison->end].last_id);
        struct ptrail_selection selection = {{first_id, last_id + 1, comparison->tree.timed}};
        PTRAIL_TRY(
            ptrail_walk_calls(request->history, request->threads[thread], &selection, &visitor));
    }
    return NULL;
}

static const struct ptrail_call_node *counterpart(const struct ptrail_call_node *typical_parent,
                                                  const struct ptrail_call_node *node) {
    const struct ptrail_call_node *child = typical_parent ? typical_parent->first_child : NULL;
    while (child && child->function != node->function)
        child = child->next;
    return child;
}

static uint64_t extra_cost_of(struct ptrail_cost cost, struct ptrail_cost typical, bool timed) {
    uint64_t weight = ptrail_cost_weight(cost, timed), usual = ptrail_cost_weight(typical, timed);
    return weight > usual ? weight - usual : 0;
}

/* The child of `node` with the most extra cost, if that is above `least`. */
static const struct ptrail_call_node *worst_child(const struct ptrail_call_node *node,
                                                  const struct ptrail_call_node *typical,
                                                  uint64_t least, bool timed) {
    const struct ptrail_call_node *worst = NULL;
    for (const struct ptrail_call_node *child = node->first_child; child; child = child->next) {
        const struct ptrail_call_node *usual = counterpart(typical, child);
        uint64_t extra_cost =
            extra_cost_of(child->cost, usual ? usual->cost : (struct ptrail_cost){0}, timed);
        worst = extra_cost > least ? child : worst;
        least = PTRAIL_MAX(least, extra_cost);
    }
    return worst;
}

/* Goes down for as long as one callee holds more than half of the call's whole extra cost. */
static void explain(const struct subject *subject, const struct ptrail_call_node *typical,
                    bool timed) {
    struct ptrail_measured_call *call = subject->call;
    const struct ptrail_call_node *node = &subject->root;
    uint64_t extra_cost = extra_cost_of(node->cost, typical->cost, timed);
    if (!extra_cost)
        return;
    uint64_t own =
        extra_cost_of(ptrail_call_node_self(node), ptrail_call_node_self(typical), timed);
    call->extra_cost_kind = own > extra_cost / 2 ? PTRAIL_EXTRA_COST_OWN : PTRAIL_EXTRA_COST_SPREAD;
    while ((node = worst_child(node, typical, extra_cost / 2, timed))) {
        call->extra_cost_kind = PTRAIL_EXTRA_COST_CALLEE;
        if (node->function != node->parent->function)
            call->extra_cost[call->extra_cost_length++] = node->function;
        typical = counterpart(typical, node);
    }
}

static int compare_places(const void *left, const void *right) {
    const struct subject *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

struct ptrail_error *ptrail_extra_cost_explain(const struct ptrail_comparison *request,
                                               struct ptrail_measured_call *calls, size_t count) {
    const struct ptrail_measured_call *typical = request->typical;
    struct comparison comparison = {request, .tree.timed = request->timed};
    size_t wanted = PTRAIL_MIN(count, MOST_EXPLAINED);
    for (size_t i = 0; i < wanted; i++)
        calls[i].extra_cost_kind =
            calls[i].number ? PTRAIL_EXTRA_COST_NONE : PTRAIL_EXTRA_COST_UNKNOWN;
    count = 0;
    if (!PTRAIL_RESERVE(&comparison.subjects, wanted + 1))
        return ptrail_out_of_memory();
    struct subject *subjects = comparison.subjects.items;
    subjects[count++] = (struct subject){typical->thread, typical->id, typical->last_id};
    for (struct ptrail_measured_call *call = calls; wanted--; call++)
        if (call->number && (call->id != typical->id || call->thread != typical->thread))
            subjects[count++] =
                (struct subject){call->thread, call->id, call->last_id, .call = call};
    qsort(subjects, count, sizeof *subjects, compare_places);
    comparison.subjects.count = count;

    struct ptrail_error *error = measure(&comparison);
    const struct subject *usual = subjects;
    while (usual->call)
        usual++;
    for (size_t i = 0; !error && i < count; i++)
        if (subjects[i].call)
            explain(&subjects[i], &usual->root, request->timed);
    ptrail_call_tree_deinit(&comparison.tree);
    free(subjects);
    ptrail_arena_deinit(&comparison.arena);
    return error;
}
