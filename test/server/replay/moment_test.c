/* Wherever a thread is put, each of the others stands at its last instruction before it. A move
 * that fails or is interrupted does not change that. */
#include "server/replay/internals.h"
#include "support/check.h"
#include "support/trace_script.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { THREADS = 3, TURNS = 40 };

/* Each turn has a clock reading, and a loop of random length. */
static struct trace_script write_script(uint64_t *seed, const char *options) {
    struct ptrail_writer text = {0};
    ptrail_write_format(&text, "%s code 0x1000; a: nop; jcc a; syscall\n", options);
    for (int thread = 1; thread <= THREADS; thread++) {
        ptrail_write_format(&text, "thread %d\n", thread);
        for (uint64_t turn = 0, tsc = 0; turn < TURNS; turn++) {
            tsc += 1 + random_below(seed, 3000);
            ptrail_write_format(&text, "header %d a\n", (int)tsc);
            for (uint64_t left = random_below(seed, 60); left; left--)
                ptrail_write_text(&text, "tnt TTTTTT\n");
            ptrail_write_text(&text, "tnt N; pgd -\n");
        }
    }
    struct trace_script script = trace_script_read(ptrail_writer_text(&text));
    ptrail_writer_deinit(&text);
    return script;
}

static bool precedes(const struct ptrail_replay_thread *thread, uint64_t id,
                     const struct ptrail_replay_thread *leader) {
    long double time, leader_time;
    assert_ok(ptrail_time_of(thread, id, &time));
    assert_ok(ptrail_time_of(leader, leader->id, &leader_time));
    return time < leader_time || (time == leader_time && thread < leader);
}

static struct ptrail_replay *open_replay(const struct trace_script *script) {
    struct ptrail_trace *trace;
    struct ptrail_history *history;
    struct ptrail_replay *replay;
    assert_ok(ptrail_trace_create(script->recording, &script->thresholds, NULL, &trace));
    assert_ok(ptrail_history_create(trace, &history));
    assert_ok(ptrail_replay_create(false, &replay));
    assert_ok(ptrail_replay_show(replay, history, 0));
    ptrail_history_destroy(history);
    ptrail_trace_release(trace);
    return replay;
}

static void close_replay(struct ptrail_replay *replay, struct trace_script *script) {
    ptrail_replay_drop_cursors(replay);
    ptrail_replay_release(replay);
    trace_script_deinit(script);
}

static void check_moves(const char *options) {
    uint64_t seed = 1;
    struct trace_script script = write_script(&seed, options);
    struct ptrail_replay *replay = open_replay(&script);
    for (int round = 0; round < 300; round++) {
        struct ptrail_replay_thread *leader = &replay->threads[random_below(&seed, THREADS)];
        struct ptrail_neighbour next;
        assert_ok(ptrail_neighbour_of(
            leader,
            round % 2 && leader->id < PTRAIL_NOT_BEGUN ? leader->id : random_below(&seed, 12000),
            true, &next));
        if (!next.exists)
            continue;
        assert_ok(ptrail_replay_go(replay, leader, next.id));
        for (struct ptrail_replay_thread *other = replay->threads;
             other < replay->threads + THREADS; other++) {
            if (other == leader)
                continue;
            assert_true(other->id == PTRAIL_NOT_BEGUN || other->address >= 0x1000);
            assert_ok(ptrail_neighbour_of(other, other->id, true, &next));
            assert_true(other->id == PTRAIL_NOT_BEGUN || precedes(other, other->id, leader));
            assert_true(!next.exists || !precedes(other, next.id, leader));
        }
    }
    close_replay(replay, &script);
}

static void threads_follow_by_time(void **state) {
    (void)state;
    check_moves("");
}

static void threads_follow_by_hidden_readings(void **state) {
    (void)state;
    check_moves("hidetime;");
}

static struct ptrail_error *refuse_to_read(struct ptrail_data *data, uint64_t offset, size_t size,
                                           void *out) {
    (void)data, (void)offset, (void)size, (void)out;
    return ptrail_fail("the file is gone");
}

static struct ptrail_error *go_near(struct ptrail_replay *replay, uint64_t id) {
    struct ptrail_neighbour next;
    assert_ok(ptrail_neighbour_of(replay->threads, id, true, &next));
    return ptrail_replay_go(replay, replay->threads, next.id);
}

static void a_move_that_fails_leaves_every_thread_where_it_was(void **state) {
    (void)state;
    uint64_t seed = 1;
    struct trace_script script = write_script(&seed, "");
    struct ptrail_replay *replay = open_replay(&script);
    struct ptrail_replay_thread before[THREADS];
    assert_ok(go_near(replay, 2000));
    memcpy(before, replay->threads, sizeof before);
    script.recording->threads.items[THREADS - 1].buffer.data->read = refuse_to_read;
    assert_fails(go_near(replay, 9000), "the file is gone");
    for (size_t index = 0; index < THREADS; index++) {
        assert_int_equal(replay->threads[index].id, before[index].id);
        assert_int_equal(replay->threads[index].address, before[index].address);
    }
    close_replay(replay, &script);
}

/* It interrupts at that many questions from now, and finds the lock taken while it is busy. */
struct debugger {
    int patience;
    bool is_busy;
};

static bool try_lock(void *context) {
    return !((struct debugger *)context)->is_busy;
}

static void unlock(void *context) {
    (void)context;
}

static bool is_interrupted(void *context) {
    struct debugger *debugger = context;
    return --debugger->patience == 0 || debugger->is_busy;
}

static struct ptrail_resume_facts describe_resume(void *context) {
    (void)context;
    return (struct ptrail_resume_facts){.thread = 1};
}

/* Gives whether the reply tells of an interrupt. */
static bool send_request(struct ptrail_replay *replay, const char *request) {
    struct ptrail_writer reply = {0};
    assert_true(ptrail_replay_handle(replay, (struct ptrail_gdb_packet){request, strlen(request)},
                                     -1, &reply));
    bool is_cut_short = strncmp(ptrail_writer_text(&reply), "T02", 3) == 0;
    ptrail_writer_deinit(&reply);
    return is_cut_short;
}

static void a_resume_goes_on_after_the_debugger_has_asked_something(void **state) {
    (void)state;
    static const char *const requests[] = {"bc", "bs", "vCont;s:2", "c", NULL};
    uint64_t seed = 1, interrupts = 0;
    struct trace_script script = write_script(&seed, "");
    struct debugger debuggers[2] = {0};
    struct ptrail_replay *replays[2];
    for (size_t side = 0; side < 2; side++) {
        replays[side] = open_replay(&script);
        ptrail_replay_set_client(replays[side], (struct ptrail_replay_client){
                                                    try_lock, unlock, is_interrupted,
                                                    describe_resume, .context = &debuggers[side]});
        send_request(replays[side], "Z0,1003,1");
    }
    for (int round = 0; round < 200; round++) {
        const char *request = requests[round ? random_below(&seed, PTRAIL_COUNT_OF(requests)) : 0];
        struct ptrail_arrival arrival;
        debuggers[1] = (struct debugger){1, round % 2};
        for (size_t side = 0; side < 2; side++) {
            if (!request)
                ptrail_replay_plan(replays[side],
                                   &(struct ptrail_move){PTRAIL_MOVE_CONTINUE, false, 1});
            if (send_request(replays[side], request ? request : "c")) {
                interrupts++;
                debuggers[side].is_busy = false;
                assert_false(send_request(replays[side], "c"));
            }
            assert_true(ptrail_replay_take_arrival(replays[side], &arrival));
        }
        assert_int_equal(replays[1]->stop.kind, replays[0]->stop.kind);
        for (size_t index = 0; index < THREADS; index++)
            assert_int_equal(replays[1]->threads[index].id, replays[0]->threads[index].id);
    }
    assert_true(interrupts > 100);
    ptrail_replay_release(replays[0]);
    close_replay(replays[1], &script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_follow_by_time),
        cmocka_unit_test(threads_follow_by_hidden_readings),
        cmocka_unit_test(a_move_that_fails_leaves_every_thread_where_it_was),
        cmocka_unit_test(a_resume_goes_on_after_the_debugger_has_asked_something),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
