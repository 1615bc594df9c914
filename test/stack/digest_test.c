/* Digests, and the loop that reads the calls which they leave out, must give just what the stack
 * model gives when it sees every block. A timed walk from the start always does see them. */
#include "analysis/call_tree.h"
#include "analysis/profile.h"
#include "navigate/search.h"
#include "stack/thread_history.h"
#include "support/check.h"
#include "support/emulate.h"
#include "support/random_trace.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { PROBES = 12 };

struct subject {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
};

/* The stack as a hash at each level, and what it was at some ids. */
struct shadow {
    PTRAIL_ARRAY(uint64_t) hashes;
    const uint64_t *probe_ids;
    size_t probe_count;
    uint64_t probed[PROBES];
    uint64_t unusual_hash;
};

static uint64_t mix(uint64_t hash, uint64_t value) {
    return ptrail_hash(hash ^ hash >> 32) + value;
}

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    (void)walk, (void)is_new;
    struct shadow *shadow = context;
    uint64_t hash = shadow->hashes.count ? shadow->hashes.items[shadow->hashes.count - 1] : 0;
    hash = mix(mix(hash, frame->entered_id), frame->function->index);
    return PTRAIL_PUSH(&shadow->hashes, hash) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *leave(void *context, struct ptrail_walk *walk, enum ptrail_exit exit) {
    (void)walk, (void)exit;
    assert_true(((struct shadow *)context)->hashes.count-- > 0);
    return NULL;
}

static struct ptrail_error *run(void *context, struct ptrail_walk *walk,
                                const struct ptrail_block *const *blocks, size_t count) {
    struct shadow *shadow = context;
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += blocks[i]->count;
    for (size_t i = 0; i < shadow->probe_count; i++)
        if (shadow->probe_ids[i] - walk->id < size)
            shadow->probed[i] =
                mix(mix(shadow->hashes.items[shadow->hashes.count - 1], walk->depth),
                    walk->instructions - walk->id);
    return NULL;
}

static uint64_t mix_unusual(uint64_t hash, const struct ptrail_unusual_event *event) {
    return mix(mix(mix(mix(mix(hash, event->kind), event->id), event->from), event->to),
               event->cause_id);
}

static struct ptrail_error *note_unusual(void *context, struct ptrail_walk *walk,
                                         const struct ptrail_unusual_event *event) {
    (void)walk;
    struct shadow *shadow = context;
    shadow->unusual_hash = mix_unusual(shadow->unusual_hash, event);
    return NULL;
}

static struct shadow follow(struct subject subject, struct ptrail_walk_options options,
                            const uint64_t *probe_ids, size_t probe_count) {
    struct shadow shadow = {.probe_ids = probe_ids, probe_count};
    struct ptrail_visitor visitor = {&shadow, enter, leave, options.skips_calls ? NULL : run,
                                     .unusual = note_unusual};
    assert_ok(ptrail_walk_thread(subject.history, subject.thread, &options, &visitor));
    free(shadow.hashes.items);
    return shadow;
}

static void check_stacks(struct subject subject, uint64_t items, uint64_t *seed) {
    uint64_t ids[PROBES];
    for (size_t i = 0; i < PROBES; i++)
        assert_ok(ptrail_instruction_near(subject.thread, random_below(seed, items), &ids[i]));
    struct shadow whole = follow(subject, (struct ptrail_walk_options){0}, ids, PROBES);
    for (size_t i = 0; i < PROBES; i++)
        assert_int_equal(
            follow(subject, (struct ptrail_walk_options){ids[i], ids[i] + 1}, &ids[i], 1).probed[0],
            whole.probed[i]);
    assert_int_equal(
        follow(subject, (struct ptrail_walk_options){.skips_calls = true}, NULL, 0).unusual_hash,
        whole.unusual_hash);
}

/* Gives the function that has the most calls. */
static const struct ptrail_function *check_profile(struct subject subject,
                                                   struct ptrail_selection selection) {
    struct ptrail_profile fast = {0}, slow = {.timed = true};
    assert_ok(ptrail_profile_add(&fast, subject.history, subject.thread, &selection));
    assert_ok(ptrail_profile_add(&slow, subject.history, subject.thread, &selection));
    slow.timed = false;
    ptrail_profile_sort(&fast);
    ptrail_profile_sort(&slow);
    assert_int_equal(fast.functions.count, slow.functions.count);
    const struct ptrail_function_cost *most = slow.functions.items;
    for (size_t i = 0; i < fast.functions.count; i++) {
        const struct ptrail_function_cost *a = &fast.functions.items[i],
                                          *b = &slow.functions.items[i];
        assert_ptr_equal(a->function, b->function);
        assert_int_equal(a->calls, b->calls);
        assert_int_equal(a->self.instructions, b->self.instructions);
        assert_int_equal(a->total.instructions, b->total.instructions);
        most = b->calls > most->calls ? b : most;
    }
    const struct ptrail_function *function = fast.functions.count ? most->function : NULL;
    ptrail_profile_deinit(&fast);
    ptrail_profile_deinit(&slow);
    return function;
}

static void check_tree(struct subject subject, struct ptrail_selection selection,
                       size_t most_levels, bool by_site) {
    struct ptrail_call_tree fast = {by_site, .most_levels = most_levels},
                            slow = {by_site, .timed = true, .most_levels = most_levels};
    assert_ok(ptrail_call_tree_add(&fast, subject.history, subject.thread, &selection));
    assert_ok(ptrail_call_tree_add(&slow, subject.history, subject.thread, &selection));
    size_t fast_depth = 0, slow_depth = 0;
    const struct ptrail_call_node *a = &fast.root, *b = &slow.root;
    for (; a && b;
         a = ptrail_call_node_after(a, &fast_depth), b = ptrail_call_node_after(b, &slow_depth)) {
        assert_int_equal(fast_depth, slow_depth);
        assert_ptr_equal(a->function, b->function);
        assert_int_equal(a->calls, b->calls);
        assert_int_equal(a->cost.instructions, b->cost.instructions);
        if (by_site && a->calls == 1 && a->costliest.first == b->costliest.first)
            assert_int_equal(a->costliest.last, b->costliest.last);
    }
    assert_ptr_equal(a, b);
    ptrail_call_tree_deinit(&fast);
    ptrail_call_tree_deinit(&slow);
}

/* Gives how many groups have a digest that is of use. */
static size_t check_recording(struct ptrail_recording *recording, uint64_t *seed) {
    struct ptrail_trace *trace;
    struct subject subject;
    struct ptrail_statistics statistics;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    ptrail_trace_set_workers(trace, 3);
    assert_ok(ptrail_history_create(trace, &subject.history));
    subject.thread = ptrail_trace_thread(trace, 0);
    if (random_below(seed, 4))
        assert_ok(ptrail_walk_prepare(subject.history, subject.thread));
    assert_ok(ptrail_thread_statistics(subject.thread, &statistics));
    check_stacks(subject, statistics.items, seed);

    const struct ptrail_function *function = check_profile(subject, (struct ptrail_selection){0});
    check_profile(subject, (struct ptrail_selection){.roots = &function, 1});
    check_profile(subject,
                  (struct ptrail_selection){{statistics.items / 50, statistics.items - 9}});
    check_tree(subject, (struct ptrail_selection){0}, 1 + random_below(seed, 12), false);
    check_tree(subject, (struct ptrail_selection){.most_levels = 3}, 0, true);
    check_tree(subject,
               (struct ptrail_selection){.most_levels = 9, .modules = &function->module, 1}, 0,
               false);

    const struct ptrail_thread_history *past =
        ptrail_thread_history(subject.history, subject.thread);
    size_t digests = 0;
    for (size_t i = 0; i < past->groups.count; i++)
        digests += !past->groups.items[i].digest->is_abandoned;
    ptrail_history_destroy(subject.history);
    ptrail_trace_release(trace);
    return digests;
}

/* A shell uses PLT stubs, lazy binding, tail calls, system calls, signals and longjmp. */
static void a_real_program(void **state) {
    (void)state;
    static const char script[] =
        "trap 'n=1' USR1; i=0; while [ $i -lt 700 ]; do i=$((i + 1));"
        "if [ $((i % 50)) = 0 ]; then kill -USR1 $$; command eval ': ${x?}' 2>/dev/null; fi; done";
    struct ptrail_recording *recording;
    uint64_t seed = 1;
    assert_ok(emulate((const char *[]){"/bin/sh", "-c", script, NULL}, (struct emulation){0},
                      &recording, NULL));
    assert_true(check_recording(recording, &seed) > 2);
    ptrail_recording_release(recording);
}

/* Random code is cut into functions anywhere, so it jumps between them in every possible way. */
static void random_programs(void **state) {
    (void)state;
    enum { ROUNDS = 24, FUNCTIONS = 12 };
    size_t digests = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct random_style style = random_style(&seed);
        style.instructions = 6000;
        struct random_trace random = random_trace_make(&seed, style);
        if (round % 4 == 0)
            random.packets.bytes.items[random_below(&seed, random.packets.bytes.count)] ^= 0x55;
        struct ptrail_recording *recording =
            random_trace_recording(&random, random.packets.bytes.count);
        struct ptrail_symbol functions[FUNCTIONS];
        struct ptrail_symbols symbols = {functions};
        uint64_t start = RANDOM_CODE_ADDRESS;
        for (size_t tries = 0; tries < 100 && symbols.count < round % FUNCTIONS; tries++) {
            uint64_t end =
                random.truth.addresses.items[random_below(&seed, random.truth.addresses.count)];
            if (end > start && end - start < random.code.bytes.count / 3) {
                functions[symbols.count++] = (struct ptrail_symbol){start, end, "function"};
                start = end;
            }
        }
        for (size_t i = 0; i < recording->modules.count; i++)
            recording->modules.items[i]->symbols = &symbols;
        digests += check_recording(recording, &seed);
        ptrail_recording_release(recording);
        random_trace_deinit(&random);
    }
    assert_true(digests > ROUNDS / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_program),
        cmocka_unit_test(random_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
