/* Random programs call and return in ways that no compiler would. The model must stay consistent
 * with itself on them, wherever a walk begins and whatever is lost. */
#include "navigate/backtrace.h"
#include "navigate/search.h"
#include "navigate/step.h"
#include "stack/thread_history.h"
#include "support/check.h"
#include "support/random_trace.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { ROUNDS = 4, PROBES = 8 };

struct sample {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    struct ptrail_statistics statistics;
};

struct shape {
    uint64_t instructions;
    size_t psb_bytes;
    unsigned damaged_bytes;
};

static struct sample make_shaped_sample(uint64_t *seed, struct shape shape) {
    struct random_style style = random_style(seed);
    style.instructions = shape.instructions;
    style.psb_bytes = shape.psb_bytes;
    style.has_timing = false;
    struct random_trace random = random_trace_make(seed, style);
    for (unsigned i = 0; i < shape.damaged_bytes; i++)
        random.packets.bytes.items[random_below(seed, random.packets.bytes.count)] ^= 0x55;
    struct ptrail_recording *recording =
        random_trace_recording(&random, random.packets.bytes.count);
    struct ptrail_thresholds thresholds = {PTRAIL_DEFAULT_LOOP_CHECK, PTRAIL_DEFAULT_GIVE_UP};
    struct ptrail_trace *trace;
    struct sample sample;
    assert_ok(ptrail_trace_create(recording, &thresholds, NULL, &trace));
    assert_ok(ptrail_history_create(trace, &sample.history));
    sample.thread = ptrail_trace_thread(trace, 0);
    assert_ok(ptrail_thread_statistics(sample.thread, &sample.statistics));
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    random_trace_deinit(&random);
    return sample;
}

/* Long enough for several checkpoints. */
static struct sample make_sample(uint64_t *seed, bool is_damaged) {
    return make_shaped_sample(seed, (struct shape){280000, 4096, is_damaged ? 10 : 0});
}

static uint64_t random_instruction(const struct sample *sample, uint64_t *seed) {
    uint64_t id;
    assert_ok(
        ptrail_instruction_near(sample->thread, random_below(seed, sample->statistics.items), &id));
    return id;
}

/* A visitor's own stack, as a hash at each level. */
struct shadow {
    PTRAIL_ARRAY(uint64_t) hashes;
    uint64_t instructions;
    uint64_t probe_id, probed_hash;
};

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    assert_true(!is_new || frame->entered_id >= walk->id);
    struct shadow *shadow = context;
    uint64_t below = shadow->hashes.count ? shadow->hashes.items[shadow->hashes.count - 1] : 0;
    uint64_t hash =
        ptrail_hash(below + ptrail_hash(frame->entered_id) + frame->function->index + 1);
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
    assert_true(shadow->hashes.count > 0);
    if (shadow->probe_id - walk->id < size)
        shadow->probed_hash = shadow->hashes.items[shadow->hashes.count - 1];
    shadow->instructions += size;
    return NULL;
}

static struct shadow follow(const struct sample *sample, struct ptrail_walk_options options,
                            uint64_t probe_id) {
    struct shadow shadow = {.probe_id = probe_id};
    struct ptrail_visitor visitor = {&shadow, enter, leave, run};
    assert_ok(ptrail_walk_thread(sample->history, sample->thread, &options, &visitor));
    assert_int_equal(shadow.hashes.count, 0);
    free(shadow.hashes.items);
    return shadow;
}

static void frames_nest_and_a_walk_may_begin_anywhere(void **state) {
    (void)state;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct sample sample = make_sample(&seed, round % 2);
        assert_int_equal(follow(&sample, (struct ptrail_walk_options){0}, 0).instructions,
                         sample.statistics.instructions);
        for (unsigned probe = 0; probe < PROBES / 4; probe++) {
            uint64_t id = random_instruction(&sample, &seed);
            struct ptrail_walk_options whole = {0}, part = {id, id + 1};
            uint64_t hash = follow(&sample, whole, id).probed_hash;
            assert_int_not_equal(hash, 0);
            assert_int_equal(follow(&sample, part, id).probed_hash, hash);
        }
        ptrail_history_destroy(sample.history);
    }
}

static void assert_same_frames(const struct ptrail_backtrace *one,
                               const struct ptrail_backtrace *other) {
    assert_int_equal(one->frames.count, other->frames.count);
    for (size_t i = 0; i < one->frames.count; i++) {
        assert_int_equal(one->frames.items[i].address, other->frames.items[i].address);
        assert_int_equal(one->frames.items[i].entered_id, other->frames.items[i].entered_id);
        assert_int_equal(one->frames.items[i].is_presumed, other->frames.items[i].is_presumed);
    }
}

static void assert_backtrace_as_if_first(const struct sample *sample, uint64_t id) {
    struct ptrail_history *fresh;
    struct ptrail_backtrace first = {0}, later = {0};
    assert_ok(ptrail_history_create(ptrail_history_trace(sample->history), &fresh));
    assert_ok(ptrail_backtrace(fresh, sample->thread, id, 100, &first));
    assert_ok(ptrail_backtrace(sample->history, sample->thread, id, 100, &later));
    assert_same_frames(&first, &later);
    free(first.frames.items);
    free(later.frames.items);
    ptrail_history_destroy(fresh);
}

static void a_backtrace_does_not_depend_on_earlier_ones(void **state) {
    (void)state;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct sample sample = make_sample(&seed, round % 2);
        for (unsigned probe = 0; probe < PROBES / 4; probe++)
            assert_backtrace_as_if_first(&sample, random_instruction(&sample, &seed));
        ptrail_history_destroy(sample.history);
    }
}

static void most_of_many_gaps_are_forgotten_and_no_answer_changes(void **state) {
    (void)state;
    uint64_t seed = 1;
    struct sample sample = make_shaped_sample(&seed, (struct shape){3000000, 128, 8000});
    const struct ptrail_thread_history *past = ptrail_thread_history(sample.history, sample.thread);
    uint64_t id;
    assert_ok(ptrail_instruction_near(sample.thread, sample.statistics.items / 10, &id));
    uint64_t hash = follow(&sample, (struct ptrail_walk_options){0}, id).probed_hash;
    assert_true(past->groups.count > 2 && past->groups.items[0].boundaries.is_thinned);
    size_t kept = past->groups.items[0].boundaries.by_key.count;
    assert_int_equal(follow(&sample, (struct ptrail_walk_options){id, id + 1}, id).probed_hash,
                     hash);
    assert_true(2 * kept < past->groups.items[0].boundaries.by_key.count);
    for (unsigned probe = 0; probe < PROBES; probe++)
        assert_backtrace_as_if_first(&sample, random_instruction(&sample, &seed));
    ptrail_history_destroy(sample.history);
}

static uint64_t address_at(struct ptrail_cursor *cursor) {
    struct ptrail_item item;
    assert_ok(ptrail_cursor_item(cursor, &item));
    return item.kind == PTRAIL_ITEM_INSTRUCTION ? item.value : 0;
}

static void a_search_finds_what_a_cursor_finds(void **state) {
    (void)state;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct sample sample = make_sample(&seed, round % 2);
        struct ptrail_cursor *cursor;
        assert_ok(ptrail_cursor_create(sample.thread, &cursor));
        ptrail_cursor_seek(cursor, (int64_t)random_instruction(&sample, &seed), PTRAIL_FROM_START);
        struct ptrail_point point = {address_at(cursor)};
        bool forwards = round / 2 % 2;
        struct ptrail_search search = {sample.history,
                                       sample.thread,
                                       {&point, 1, .forwards = forwards, .end_id = PTRAIL_NO_ID}};
        const struct ptrail_hit *hit;
        ptrail_cursor_set_forwards(cursor, forwards);
        ptrail_cursor_seek(cursor, 0, forwards ? PTRAIL_FROM_START : PTRAIL_FROM_END);
        do {
            if (address_at(cursor) == point.address) {
                assert_ok(ptrail_search_next(&search, &hit));
                assert_int_equal(hit ? hit->id : PTRAIL_NO_ID, cursor->id);
            }
        } while (ptrail_cursor_next(cursor));
        assert_ok(ptrail_search_next(&search, &hit));
        assert_null(hit);
        ptrail_search_deinit(&search);
        ptrail_cursor_destroy(cursor);
        ptrail_history_destroy(sample.history);
    }
}

/* Sixteen bytes make a line. */
static struct ptrail_error *describe(void *arena, const struct ptrail_space *space,
                                     uint64_t address, const struct ptrail_place **described) {
    (void)space;
    struct ptrail_place *place = ptrail_arena_allocate(arena, sizeof *place);
    if (!place || !(place->scopes = ptrail_arena_allocate(arena, sizeof *place->scopes)))
        return ptrail_out_of_memory();
    *place->scopes = (struct ptrail_scope){.file = "random.c", .line = address / 16 % 1000};
    place->scope_count = 1;
    place->begins_line = true;
    *described = place;
    return NULL;
}

static void every_step_moves_its_own_way(void **state) {
    (void)state;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct sample sample = make_sample(&seed, round % 2);
        struct ptrail_arena arena = {0};
        for (unsigned probe = 0; probe < PROBES; probe++) {
            struct ptrail_position from = {random_instruction(&sample, &seed)};
            struct ptrail_step step = {
                random_below(&seed, PTRAIL_STEP_INSTRUCTION + 1), probe % 2, {describe, &arena}};
            struct ptrail_stop stop;
            uint64_t instruction;
            assert_ok(ptrail_step(sample.history, sample.thread, &step, from, &stop));
            assert_ok(ptrail_instruction_near(sample.thread, stop.position.id, &instruction));
            assert_int_equal(instruction, stop.position.id);
            assert_true(stop.position.id == from.id
                            ? stop.reason == PTRAIL_STOP_EDGE
                            : (stop.position.id > from.id) == step.forwards);
        }
        ptrail_arena_deinit(&arena);
        ptrail_history_destroy(sample.history);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_nest_and_a_walk_may_begin_anywhere),
        cmocka_unit_test(a_backtrace_does_not_depend_on_earlier_ones),
        cmocka_unit_test(most_of_many_gaps_are_forgotten_and_no_answer_changes),
        cmocka_unit_test(a_search_finds_what_a_cursor_finds),
        cmocka_unit_test(every_step_moves_its_own_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
