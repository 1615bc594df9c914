#include "analysis/profile.h"

#include "base/array.h"

#include <stdlib.h>

/* The outermost open call of a function, which is the one that counts in its total. Each open call
 * notes the innermost of these at or around it. */
struct outermost {
    const struct ptrail_function *function;
    struct outermost *outer;
    size_t level;
};

struct profiler {
    struct ptrail_profile *profile;
    PTRAIL_ARRAY(bool) is_open; /* on the running stack, by function index */
    struct outermost *unused;
    struct ptrail_arena arena;
};

void ptrail_profile_deinit(struct ptrail_profile *profile) {
    free(profile->functions.items);
}

static struct ptrail_function_cost *cost_of(const struct profiler *profiler,
                                            const struct ptrail_function *function) {
    return &profiler->profile->functions.items[function->index];
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct profiler *profiler = context;
    struct ptrail_open_call *call = ptrail_calls_top(calls);
    uint32_t index = call->function->index;
    if (!PTRAIL_REACH(&profiler->profile->functions, index) ||
        !PTRAIL_REACH(&profiler->is_open, index))
        return ptrail_out_of_memory();
    struct ptrail_function_cost *cost = cost_of(profiler, call->function);
    cost->function = call->function;
    cost->calls += call->is_new;
    call->note = calls->open.count > 1 ? call[-1].note : NULL;
    if (profiler->is_open.items[index])
        return NULL;
    struct outermost *outermost = profiler->unused;
    if (outermost)
        profiler->unused = outermost->outer;
    else if (!(outermost = ptrail_arena_allocate(&profiler->arena, sizeof *outermost)))
        return ptrail_out_of_memory();
    *outermost = (struct outermost){call->function, call->note, calls->open.count};
    call->note = outermost;
    profiler->is_open.items[index] = true;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    (void)exit;
    struct profiler *profiler = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    struct ptrail_cost whole = ptrail_cost_less(calls->now, call->start);
    struct ptrail_function_cost *cost = cost_of(profiler, call->function);
    cost->self = ptrail_cost_sum(cost->self, whole);
    if (calls->open.count > 1) {
        struct ptrail_function_cost *caller = cost_of(profiler, call[-1].function);
        caller->self = ptrail_cost_less(caller->self, whole);
    }
    struct outermost *outermost = call->note;
    if (outermost->level < calls->open.count)
        return NULL;
    cost->total = ptrail_cost_sum(cost->total, whole);
    profiler->is_open.items[call->function->index] = false;
    outermost->outer = profiler->unused;
    profiler->unused = outermost;
    return NULL;
}

static void set_open(struct profiler *profiler, const struct ptrail_calls *calls, bool is_open) {
    for (const struct outermost *call = calls->open.count ? ptrail_calls_top(calls)->note : NULL;
         call; call = call->outer)
        profiler->is_open.items[call->function->index] = is_open;
}

static void suspend(void *context, struct ptrail_calls *calls) {
    set_open(context, calls, false);
}

static void resume(void *context, struct ptrail_calls *calls) {
    set_open(context, calls, true);
}

struct ptrail_error *ptrail_profile_add_calls(struct ptrail_profile *profile,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *thread,
                                              const struct ptrail_selection *selection) {
    struct profiler profiler = {profile};
    struct ptrail_selection wanted = *selection;
    wanted.walk.timed = profile->timed;
    struct ptrail_call_visitor visitor = {&profiler, enter, leave, .keeps_suspended = true,
                                          suspend,   resume};
    struct ptrail_error *error = ptrail_walk_calls(history, thread, &wanted, &visitor);
    free(profiler.is_open.items);
    ptrail_arena_deinit(&profiler.arena);
    return error;
}

static int compare_costs(const void *left, const void *right, void *context) {
    const struct ptrail_function_cost *a = left, *b = right;
    const struct ptrail_profile *profile = context;
    int order = ptrail_cost_order(a->self, b->self, profile->timed);
    if (order)
        return order;
    return (a->function->address > b->function->address) -
           (a->function->address < b->function->address);
}

void ptrail_profile_sort(struct ptrail_profile *profile) {
    struct ptrail_function_cost *costs = profile->functions.items;
    size_t seen = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        profile->total = ptrail_cost_sum(profile->total, costs[i].self);
        if (costs[i].function)
            costs[seen++] = costs[i];
    }
    profile->functions.count = seen;
    if (seen)
        qsort_r(costs, seen, sizeof *costs, compare_costs, profile);
}
