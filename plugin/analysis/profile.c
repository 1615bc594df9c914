#include "analysis/profile.h"

#include "base/array.h"

#include <stdlib.h>

/* One pass suffices even where the trace starts mid-stack. A frame that a return reveals was there
 * for the whole stretch since the start, the last gap or the last switch of stacks, so it takes the
 * place of whatever its function has gathered in that stretch. */
struct profiler {
    struct ptrail_profile *profile;
    struct ptrail_cost charged; /* how far own costs have been shared out */
    uint64_t episode_id;
};

void ptrail_profile_deinit(struct ptrail_profile *profile) {
    free(profile->functions.items);
}

static struct ptrail_function_cost *cost_of(const struct profiler *profiler,
                                            const struct ptrail_open_call *call) {
    return &profiler->profile->functions.items[call->function->index];
}

static inline void charge(struct profiler *profiler, const struct ptrail_calls *calls,
                          const struct ptrail_open_call *call) {
    struct ptrail_function_cost *cost = cost_of(profiler, call);
    cost->self = ptrail_cost_sum(cost->self, ptrail_cost_less(calls->now, profiler->charged));
}

static inline struct ptrail_cost *episode_total(struct profiler *profiler,
                                                const struct ptrail_calls *calls,
                                                struct ptrail_function_cost *cost) {
    profiler->profile->episode += profiler->episode_id != calls->episode_id;
    profiler->episode_id = calls->episode_id;
    if (cost->episode != profiler->profile->episode)
        cost->episode_total = (struct ptrail_cost){0};
    cost->episode = profiler->profile->episode;
    return &cost->episode_total;
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct profiler *profiler = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    if (!PTRAIL_REACH(&profiler->profile->functions, call->function->index))
        return ptrail_out_of_memory();
    if (calls->open.count > 1)
        charge(profiler, calls, call - 1);
    profiler->charged = calls->now;

    struct ptrail_function_cost *cost = cost_of(profiler, call);
    cost->function = call->function;
    cost->calls += call->is_new;
    if (!cost->open_calls++ && call->is_revealed) {
        struct ptrail_cost *covered = episode_total(profiler, calls, cost);
        cost->total = ptrail_cost_less(cost->total, *covered);
        *covered = (struct ptrail_cost){0};
    }
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    (void)exit;
    struct profiler *profiler = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    charge(profiler, calls, call);
    profiler->charged = calls->now;

    struct ptrail_function_cost *cost = cost_of(profiler, call);
    if (--cost->open_calls)
        return NULL;
    cost->total = ptrail_cost_sum(cost->total, ptrail_cost_less(calls->now, call->start));
    struct ptrail_cost *recent = episode_total(profiler, calls, cost);
    struct ptrail_cost start =
        call->first_id < calls->episode_id ? calls->episode_start : call->start;
    *recent = ptrail_cost_sum(*recent, ptrail_cost_less(calls->now, start));
    return NULL;
}

struct ptrail_error *ptrail_profile_add(struct ptrail_profile *profile,
                                        struct ptrail_history *history,
                                        struct ptrail_thread *thread) {
    struct profiler profiler = {.profile = profile, .episode_id = PTRAIL_NO_ID};
    struct ptrail_selection selection = {.walk.timed = profile->timed};
    struct ptrail_call_visitor visitor = {&profiler, enter, leave};
    return ptrail_walk_calls(history, thread, &selection, &visitor);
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
