#include "analysis/costly_calls.h"

#include "analysis/sparse_walk.h"

#include <stdlib.h>

/* Times that agree in this many leading bits share a bucket, which bounds the buckets' number. */
enum { TIME_BITS = 12 };

struct bucket {
    uint64_t value, count;
    size_t thread; /* of its first call, as are the ids */
    uint64_t id, last_id;
};

/* Of an open call that is wanted. */
struct note {
    uint64_t number;
    struct note *next_unused;
};

struct finder {
    struct ptrail_costly_calls *search;
    struct note *unused_notes;
    size_t open_notes;
    struct ptrail_pace pace;
    PTRAIL_ARRAY(struct ptrail_point) entries; /* of the wanted functions */
    struct ptrail_map instruction_buckets, time_buckets;
    uint64_t weight_to_beat;
    size_t thread;
    uint64_t thread_calls;
    bool has_left_by_stub; /* the latest run was a wanted stub's, on the way to a tail call */
    struct ptrail_arena arena;
};

void ptrail_costly_calls_deinit(struct ptrail_costly_calls *search) {
    free(search->functions.items);
    free(search->stubs.items);
    free(search->costliest.items);
}

static int compare_calls(const void *left, const void *right, void *context) {
    const struct ptrail_measured_call *a = left, *b = right;
    const struct ptrail_costly_calls *search = context;
    int order = ptrail_cost_order(a->cost, b->cost, search->selection.walk.timed);
    if (order)
        return order;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void keep_costliest(struct finder *finder) {
    struct ptrail_costly_calls *search = finder->search;
    struct ptrail_measured_call *calls = search->costliest.items;
    if (search->costliest.count)
        qsort_r(calls, search->costliest.count, sizeof *calls, compare_calls, search);
    if (search->costliest.count <= search->most_calls)
        return;
    search->costliest.count = search->most_calls;
    finder->weight_to_beat =
        ptrail_cost_weight(calls[search->most_calls].cost, search->selection.walk.timed);
}

static bool count_in_bucket(struct finder *finder, struct ptrail_map *buckets, uint64_t value,
                            const struct ptrail_measured_call *call) {
    struct bucket *bucket = ptrail_map_get(buckets, value);
    if (!bucket) {
        bucket = ptrail_arena_allocate(&finder->arena, sizeof *bucket);
        if (!bucket || !ptrail_map_put(buckets, value, bucket))
            return false;
        *bucket = (struct bucket){value, 0, call->thread, call->id, call->last_id};
    }
    bucket->count++;
    return true;
}

static uint64_t round_time(uint64_t ps) {
    int spare_bits = ps ? 64 - __builtin_clzll(ps) - TIME_BITS : 0;
    return spare_bits > 0 ? ps >> spare_bits << spare_bits : ps;
}

static struct ptrail_error *finish_call(struct finder *finder,
                                        const struct ptrail_measured_call *call) {
    struct ptrail_costly_calls *search = finder->search;
    if (call->number &&
        (!count_in_bucket(finder, &finder->instruction_buckets, call->cost.instructions, call) ||
         !count_in_bucket(finder, &finder->time_buckets, round_time(call->cost.ps), call)))
        return ptrail_out_of_memory();
    if (ptrail_cost_weight(call->cost, search->selection.walk.timed) < finder->weight_to_beat)
        return NULL;
    if (!PTRAIL_PUSH(&search->costliest, *call))
        return ptrail_out_of_memory();
    if (search->costliest.count / 2 > search->most_calls)
        keep_costliest(finder);
    return NULL;
}

static bool is_wanted(const struct ptrail_costly_calls *search,
                      const struct ptrail_function *function) {
    for (size_t i = 0; i < search->functions.count; i++)
        if (search->functions.items[i] == function)
            return true;
    return false;
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct finder *finder = context;
    struct ptrail_open_call *call = ptrail_calls_top(calls);
    if ((!finder->open_notes && ptrail_pace_stops(&finder->pace, calls->walk)) ||
        !is_wanted(finder->search, call->function) ||
        (calls->open.count > 1 && call[-1].note && ptrail_is_split_part(call->function) &&
         !ptrail_is_split_part(call[-1].function)))
        return NULL;
    struct note *note = finder->unused_notes;
    if (!note && !(note = ptrail_arena_allocate(&finder->arena, sizeof *note)))
        return ptrail_out_of_memory();
    finder->unused_notes = note->next_unused;
    note->number = call->is_new ? ++finder->thread_calls : 0;
    call->note = note;
    finder->open_notes++;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    struct finder *finder = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    struct note *note = call->note;
    if (!note)
        return NULL;
    note->next_unused = finder->unused_notes;
    finder->unused_notes = note;
    finder->open_notes--;
    ptrail_pace_note(&finder->pace, calls->last_id);
    struct ptrail_cost cost = ptrail_cost_less(calls->now, call->start);
    uint64_t id =
        call->is_new && call->entered_id != PTRAIL_NO_ID ? call->entered_id : call->first_id;
    struct ptrail_measured_call measured = {
        call->function,
        finder->thread,
        note->number,
        id,
        PTRAIL_MAX(calls->last_id, id),
        finder->search->omits_waiting ? ptrail_cost_without_waiting(cost) : cost,
        exit == PTRAIL_EXIT_SUSPENDED || exit == PTRAIL_EXIT_LOST || exit == PTRAIL_EXIT_OPEN};
    return finish_call(finder, &measured);
}

static int compare_slots(const void *left, const void *right) {
    const struct ptrail_map_slot *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

/* The lower median. This spoils the map. */
static struct bucket median_of(struct ptrail_map *buckets, uint64_t call_count) {
    if (buckets->capacity)
        qsort(buckets->slots, buckets->capacity, sizeof *buckets->slots, compare_slots);
    uint64_t passed = 0;
    for (size_t i = 0; i < buckets->capacity; i++) {
        const struct bucket *bucket = buckets->slots[i].value;
        if (bucket && (passed += bucket->count) * 2 >= call_count)
            return *bucket;
    }
    return (struct bucket){0};
}

static struct ptrail_error *adopt(struct finder *finder, const struct ptrail_function *function) {
    if (is_wanted(finder->search, function))
        return NULL;
    return PTRAIL_PUSH(&finder->search->functions, function) ? NULL : ptrail_out_of_memory();
}

/* Only the trace says which version an indirect function, such as strlen, chose. */
static struct ptrail_error *follow_stub(void *context, struct ptrail_calls *calls,
                                        const struct ptrail_block *const *blocks, size_t count) {
    (void)count;
    struct finder *finder = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    bool is_stub = false;
    for (size_t i = 0; i < finder->search->stubs.count; i++)
        is_stub |= finder->search->stubs.items[i] == blocks[0]->address;
    bool is_entering = call->is_new && calls->walk->id < call->entered_id;
    finder->has_left_by_stub = is_stub && !is_entering;
    if (!is_stub || !is_entering || call->note)
        return NULL;
    PTRAIL_TRY(adopt(finder, call->function));
    return enter(finder, calls);
}

static struct ptrail_error *enter_after_stub(void *context, struct ptrail_calls *calls) {
    struct finder *finder = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    if (finder->has_left_by_stub && call->entry == PTRAIL_ENTRY_TAIL_CALL)
        PTRAIL_TRY(adopt(finder, call->function));
    return enter(finder, calls);
}

static struct ptrail_error *search_thread(struct finder *finder, struct ptrail_history *history,
                                          struct ptrail_thread *thread) {
    struct ptrail_costly_calls *search = finder->search;
    struct ptrail_call_visitor visitor = {finder, enter, leave};
    if (search->stubs.count)
        visitor = (struct ptrail_call_visitor){finder, enter_after_stub, leave, follow_stub};
    visitor.keeps_suspended = true;
    finder->thread_calls = 0;
    /* No search finds a call that began in a gap, or a version that only a stub leads to. */
    uint64_t errors;
    PTRAIL_TRY(ptrail_count_errors(thread, &errors));
    PTRAIL_TRY(errors || search->stubs.count
                   ? ptrail_walk_calls(history, thread, &search->selection, &visitor)
                   : ptrail_walk_sparsely(history, thread, &search->selection, &visitor,
                                          finder->entries.items, finder->entries.count,
                                          &finder->pace));
    search->call_count += finder->thread_calls;
    return NULL;
}

static struct ptrail_error *find(struct finder *finder, struct ptrail_history *history,
                                 struct ptrail_thread *const *threads, size_t thread_count) {
    struct ptrail_costly_calls *search = finder->search;
    for (size_t i = 0; i < search->functions.count; i++)
        if (!PTRAIL_PUSH(&finder->entries,
                         (struct ptrail_point){search->functions.items[i]->address}))
            return ptrail_out_of_memory();
    ptrail_sort_points(finder->entries.items, finder->entries.count);
    for (; finder->thread < thread_count; finder->thread++)
        PTRAIL_TRY(search_thread(finder, history, threads[finder->thread]));
    keep_costliest(finder);

    struct bucket by_instructions = median_of(&finder->instruction_buckets, search->call_count);
    struct bucket by_time = median_of(&finder->time_buckets, search->call_count);
    search->median_instructions = by_instructions.value;
    search->median_ps = by_time.value;
    const struct bucket *median = search->selection.walk.timed ? &by_time : &by_instructions;
    struct ptrail_measured_call typical = {
        .thread = median->thread, .id = median->id, .last_id = median->last_id};
    struct ptrail_comparison comparison = {history, threads, &typical, search->selection.walk.timed,
                                           search->omits_waiting};
    return search->call_count > 1 ? ptrail_extra_cost_explain(&comparison, search->costliest.items,
                                                              search->costliest.count)
                                  : NULL;
}

struct ptrail_error *ptrail_costly_calls_find(struct ptrail_costly_calls *search,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *const *threads,
                                              size_t thread_count) {
    struct finder finder = {search};
    struct ptrail_error *error = find(&finder, history, threads, thread_count);
    free(finder.entries.items);
    ptrail_map_deinit(&finder.instruction_buckets);
    ptrail_map_deinit(&finder.time_buckets);
    ptrail_arena_deinit(&finder.arena);
    return error;
}
