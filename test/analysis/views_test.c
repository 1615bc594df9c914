/* What must hold of every view, on random programs that start in mid-stack and have gaps. */
#include "analysis/call_tree.h"
#include "analysis/profile.h"
#include "analysis/segments.h"
#include "analysis/timeline.h"
#include "support/check.h"
#include "support/random_trace.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { SEEDS = 40, INSTRUCTIONS = 20000 };

struct subject {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    struct ptrail_statistics statistics;
    uint64_t errors;
    bool timed;
};

static void for_random_traces(void (*check)(const struct subject *subject)) {
    for (uint64_t first_seed = 1; first_seed <= SEEDS; first_seed++) {
        uint64_t seed = first_seed;
        struct random_style style = random_style(&seed);
        style.instructions = INSTRUCTIONS;
        struct random_trace random = random_trace_make(&seed, style);
        struct random_trace tail = random;
        size_t skipped = random_below(&seed, random.packets.bytes.count / 2);
        tail.packets.bytes.items += skipped;
        struct ptrail_recording *recording =
            random_trace_recording(&tail, random.packets.bytes.count - skipped);
        struct ptrail_trace *trace;
        struct subject subject;
        assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
        assert_ok(ptrail_history_create(trace, &subject.history));
        subject.thread = ptrail_trace_thread(trace, 0);
        assert_ok(ptrail_thread_statistics(subject.thread, &subject.statistics));
        assert_ok(ptrail_count_errors(subject.thread, &subject.errors));
        assert_ok(ptrail_has_time(subject.thread, &subject.timed));
        check(&subject);
        ptrail_history_destroy(subject.history);
        ptrail_trace_release(trace);
        ptrail_recording_release(recording);
        random_trace_deinit(&random);
    }
}

/* The cost of a function's outermost calls, as a tree has it. */
static uint64_t total_in(const struct ptrail_call_tree *tree,
                         const struct ptrail_function *function) {
    uint64_t total = 0;
    size_t depth = 0, outermost = SIZE_MAX;
    for (const struct ptrail_call_node *node = tree->root.first_child; node;
         node = ptrail_call_node_after(node, &depth)) {
        if (depth > outermost)
            continue;
        outermost = node->function == function ? depth : SIZE_MAX;
        total += node->function == function ? node->cost.instructions : 0;
    }
    return total;
}

static void check_profile(const struct subject *subject) {
    struct ptrail_profile profile = {subject->timed};
    struct ptrail_call_tree tree = {0};
    assert_ok(ptrail_profile_add(&profile, subject->history, subject->thread,
                                 &(struct ptrail_selection){0}));
    ptrail_profile_sort(&profile);
    assert_ok(ptrail_call_tree_add(&tree, subject->history, subject->thread,
                                   &(struct ptrail_selection){0}));
    assert_int_equal(profile.total.instructions, subject->statistics.instructions);
    assert_int_equal(tree.root.cost.instructions, subject->statistics.instructions);
    for (size_t i = 0; i < profile.functions.count; i++) {
        const struct ptrail_function_cost *cost = &profile.functions.items[i];
        assert_in_range(cost->total.instructions, cost->self.instructions,
                        profile.total.instructions);
        assert_in_range(cost->total.ps, cost->total.untraced_ps, profile.total.ps);
        if (!subject->errors)
            assert_int_equal(cost->total.instructions, total_in(&tree, cost->function));
    }
    ptrail_call_tree_deinit(&tree);
    ptrail_profile_deinit(&profile);
}

static void profile_equals_call_tree(void **state) {
    (void)state;
    for_random_traces(check_profile);
}

static void check_tree(const struct subject *subject) {
    for (size_t most_levels = 0; most_levels < 3; most_levels++) {
        struct ptrail_call_tree tree = {.by_site = true, .most_levels = most_levels};
        assert_ok(ptrail_call_tree_add(&tree, subject->history, subject->thread,
                                       &(struct ptrail_selection){0}));
        uint64_t sum = 0;
        size_t depth = 0;
        for (const struct ptrail_call_node *node = tree.root.first_child; node;
             node = ptrail_call_node_after(node, &depth)) {
            uint64_t self = ptrail_call_node_self(node).instructions;
            assert_in_range(self, 0, subject->statistics.instructions);
            assert_true(!most_levels || depth <= most_levels + 1);
            sum += self;
        }
        assert_int_equal(sum, subject->statistics.instructions);
        ptrail_call_tree_deinit(&tree);
    }
}

static void trees_keep_every_instruction_at_any_depth_limit(void **state) {
    (void)state;
    for_random_traces(check_tree);
}

struct tiling {
    uint64_t next_id, instructions;
    size_t depth;
};

static struct ptrail_error *take_segment(void *context, const struct ptrail_call_segment *segment,
                                         bool *stop) {
    struct tiling *tiling = context;
    assert_in_range(segment->first_id, tiling->next_id, segment->last_id);
    assert_in_range(segment->kept, 0, PTRAIL_MIN(tiling->depth, segment->depth));
    assert_in_range(segment->cost.instructions, segment->depth > 0,
                    segment->depth ? segment->last_id - segment->first_id + 1 : 0);
    *tiling = (struct tiling){segment->last_id + 1,
                              tiling->instructions + segment->cost.instructions, segment->depth};
    *stop = false;
    return NULL;
}

static void check_segments(const struct subject *subject) {
    for (uint64_t most_levels = 0; most_levels < 3; most_levels++) {
        struct tiling tiling = {0};
        struct ptrail_segment_bookmark bookmark = {0};
        assert_ok(ptrail_walk_segments(subject->history, subject->thread,
                                       &(struct ptrail_selection){.most_levels = most_levels}, NULL,
                                       &bookmark,
                                       (struct ptrail_segment_sink){take_segment, &tiling}));
        free(bookmark.fewest_calls.items);
        assert_int_equal(tiling.instructions, subject->statistics.instructions);
    }
}

static void segments_cover_each_instruction_once(void **state) {
    (void)state;
    for_random_traces(check_segments);
}

/* Segments as a first walk gave them, and where a later one stands among them. */
struct replay {
    PTRAIL_ARRAY(uint64_t) hashes;
    size_t next, end, bookmarked;
};

static struct ptrail_error *hash_segment(void *context, const struct ptrail_call_segment *segment,
                                         bool *stop) {
    struct replay *replay = context;
    uint64_t hash = ptrail_hash(ptrail_hash(segment->first_id) + segment->last_id) + segment->kept;
    for (size_t i = 0; i < segment->depth; i++)
        hash = ptrail_hash(hash) + segment->levels[i].function->index;
    if (replay->end == SIZE_MAX)
        assert_true(PTRAIL_PUSH(&replay->hashes, hash));
    assert_true(replay->next < replay->hashes.count);
    assert_int_equal(hash, replay->hashes.items[replay->next]);
    replay->bookmarked = segment->is_bookmarked ? replay->next : replay->bookmarked;
    *stop = replay->next++ == replay->end;
    return NULL;
}

static void check_pages(const struct subject *subject) {
    struct replay replay = {.end = SIZE_MAX};
    struct ptrail_segment_sink sink = {hash_segment, &replay};
    struct ptrail_segment_bookmark whole = {0}, paged = {0};
    struct ptrail_selection all = {0};
    assert_ok(ptrail_walk_segments(subject->history, subject->thread, &all, NULL, &whole, sink));
    size_t count = replay.hashes.count, page = count / 20 + 1;
    for (replay.bookmarked = 0, replay.end = page; replay.end < count + page; replay.end += page) {
        replay.next = replay.bookmarked;
        assert_ok(
            ptrail_walk_segments(subject->history, subject->thread, &all, NULL, &paged, sink));
        assert_int_equal(replay.next, PTRAIL_MIN(replay.end + 1, count));
    }
    free(replay.hashes.items);
    free(whole.fewest_calls.items);
    free(paged.fewest_calls.items);
}

static void a_walk_from_a_bookmark_gives_the_same_segments(void **state) {
    (void)state;
    for_random_traces(check_pages);
}

/* Slices that have ended and have no caller yet. */
struct nesting {
    PTRAIL_ARRAY(struct ptrail_timeline_slice) outermost;
    uint64_t gaps;
};

static struct ptrail_error *take_slice(void *context, const struct ptrail_timeline_slice *slice,
                                       bool *stop) {
    struct nesting *nesting = context;
    assert_true(slice->start_ps <= slice->end_ps);
    for (; nesting->outermost.count; nesting->outermost.count--) {
        const struct ptrail_timeline_slice *earlier =
            &nesting->outermost.items[nesting->outermost.count - 1];
        if (earlier->end_ps <= slice->start_ps)
            break;
        assert_in_range(earlier->start_ps, slice->start_ps, slice->end_ps);
        assert_in_range(earlier->end_ps, slice->start_ps, slice->end_ps);
    }
    nesting->gaps += slice->kind == PTRAIL_SLICE_GAP;
    *stop = false;
    return PTRAIL_PUSH(&nesting->outermost, *slice) ? NULL : ptrail_out_of_memory();
}

static void check_slices(const struct subject *subject) {
    struct nesting nesting = {0};
    struct ptrail_selection selection = {{.timed = subject->timed}};
    assert_ok(ptrail_walk_slices(subject->history, subject->thread, &selection,
                                 (struct ptrail_slice_sink){take_slice, &nesting}));
    assert_in_range(nesting.gaps, subject->errors > 0, subject->errors);
    free(nesting.outermost.items);
}

static void slices_nest_and_show_gaps(void **state) {
    (void)state;
    for_random_traces(check_slices);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(profile_equals_call_tree),
        cmocka_unit_test(trees_keep_every_instruction_at_any_depth_limit),
        cmocka_unit_test(segments_cover_each_instruction_once),
        cmocka_unit_test(a_walk_from_a_bookmark_gives_the_same_segments),
        cmocka_unit_test(slices_nest_and_show_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
