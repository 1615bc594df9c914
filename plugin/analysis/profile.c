#include "analysis/profile.h"

#include "analysis/skipped/call_reader.h"

#include <stdlib.h>

/* The outermost open call of a function, which is the one that counts in its total. Each open call
 * notes the innermost of these at or around it. */
struct outermost {
    const struct ptrail_function *function;
    struct outermost *outer;
    size_t level;
    bool is_pinned; /* skipped calls refer to it, so it is never used again */
};

struct profiler {
    struct ptrail_profile *profile;
    PTRAIL_ARRAY(bool) is_open; /* on the running stack, by function index */
    struct outermost *unused;
    struct ptrail_skipped_calls skipped;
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
    if (!outermost->is_pinned) {
        outermost->outer = profiler->unused;
        profiler->unused = outermost;
    }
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

static struct ptrail_error *skip(void *context, struct ptrail_calls *calls,
                                 struct ptrail_skip skip) {
    struct outermost *call = calls->open.count ? ptrail_calls_top(calls)->note : NULL;
    for (; call && !call->is_pinned; call = call->outer)
        call->is_pinned = true;
    return ptrail_skipped_calls_add(&((struct profiler *)context)->skipped, calls, skip);
}

/* What one worker finds in skipped calls. The sums wrap, as a caller's own cost only goes down. */
struct tally {
    const struct ptrail_function *function;
    uint64_t calls, self, total;
    uint64_t open_calls;
};

struct worker {
    struct ptrail_call_reader reader;
    PTRAIL_ARRAY(struct tally) tallies; /* by function index */
    const struct outermost *around;
};

static bool begin_skipped(struct ptrail_call_reader *reader, struct ptrail_skipped_call *around) {
    struct worker *worker = (struct worker *)reader;
    for (const struct outermost *call = worker->around; call; call = call->outer)
        worker->tallies.items[call->function->index].open_calls = 0;
    worker->around = around->note;
    for (const struct outermost *call = worker->around; call; call = call->outer) {
        if (!PTRAIL_REACH(&worker->tallies, call->function->index))
            return false;
        worker->tallies.items[call->function->index].open_calls = 1;
    }
    return true;
}

static inline bool enter_skipped(struct ptrail_call_reader *reader,
                                 struct ptrail_skipped_call *call) {
    struct worker *worker = (struct worker *)reader;
    if (!PTRAIL_REACH(&worker->tallies, call->index))
        return false;
    struct tally *tally = &worker->tallies.items[call->index];
    tally->function = call->function;
    tally->calls++;
    tally->open_calls++;
    return true;
}

static inline void leave_skipped(struct ptrail_call_reader *reader,
                                 const struct ptrail_skipped_call *call, uint64_t instructions) {
    struct tally *tallies = ((struct worker *)reader)->tallies.items,
                 *tally = &tallies[call->index];
    tally->self += instructions;
    tally->total += --tally->open_calls ? 0 : instructions;
    if (call->level > 1)
        tallies[call[-1].index].self -= instructions;
}

static struct ptrail_error *read_skipped(struct ptrail_call_reader *reader,
                                         const struct ptrail_window *window) {
    return ptrail_read_skipped_calls(
        reader, window,
        (struct ptrail_skipped_visitor){begin_skipped, enter_skipped, leave_skipped});
}

static struct ptrail_error *add_tallies(void *context, struct ptrail_call_reader *reader,
                                        bool is_wanted) {
    struct ptrail_profile *profile = context;
    struct worker *worker = (struct worker *)reader;
    bool has_memory = !is_wanted || PTRAIL_REACH(&profile->functions, worker->tallies.count);
    for (size_t i = 0; is_wanted && has_memory && i < worker->tallies.count; i++) {
        const struct tally *tally = &worker->tallies.items[i];
        struct ptrail_function_cost *cost = &profile->functions.items[i];
        cost->function = tally->function ? tally->function : cost->function;
        cost->calls += tally->calls;
        cost->self.instructions += tally->self;
        cost->total.instructions += tally->total;
    }
    free(worker->tallies.items);
    return has_memory ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_profile_add(struct ptrail_profile *profile,
                                        struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_selection *selection) {
    struct ptrail_selection wanted = *selection;
    wanted.walk.timed = profile->timed;
    wanted.walk.skips_calls = !profile->timed && !selection->root;
    struct profiler profiler = {profile,
                                .skipped = {history, thread, &wanted, sizeof(struct worker),
                                            read_skipped, add_tallies, profile}};
    struct ptrail_call_visitor visitor = {&profiler, enter,  leave, .keeps_suspended = true,
                                          suspend,   resume, skip};
    struct ptrail_error *error = ptrail_walk_calls(history, thread, &wanted, &visitor);
    if (!error)
        error = ptrail_skipped_calls_read(&profiler.skipped);
    ptrail_skipped_calls_deinit(&profiler.skipped);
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
