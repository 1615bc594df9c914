/* Threads, processes, limits and notices of the emulator, on the programs in programs/scenes.c. */
#include "capture/emulator/emulator.h"
#include "support/check.h"
#include "support/emulate.h"
#include "support/listing.h"
#include "trace/trace.h"

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MARK = 0x20000000, OTHER_MARK, FILTERED = MARK + 16, FILTERED_END = MARK + 64 };
enum { DOWN = MARK + 128, KIB = 1024 };

struct run {
    struct ptrail_recording *recording;
    struct ptrail_trace *trace;
    const struct ptrail_recorded_thread *threads;
    size_t thread_count;
    int status;
    char *notices;
};

static struct run run_with(const char *scene, const char *argument,
                           struct ptrail_capture_options options) {
    struct run run;
    size_t size;
    FILE *notices = open_memstream(&run.notices, &size);
    assert_ok(emulate((const char *[]){SCENES_PATH, scene, argument, NULL},
                      (struct emulation){options, .notices = notices}, &run.recording,
                      &run.status));
    fclose(notices);
    assert_ok(ptrail_trace_create(run.recording, NULL, NULL, &run.trace));
    run.threads = run.recording->threads.items;
    run.thread_count = run.recording->threads.count;
    return run;
}

static struct run run_scene(const char *scene) {
    return run_with(scene, NULL, (struct ptrail_capture_options){0});
}

static void run_deinit(struct run *run) {
    ptrail_trace_release(run->trace);
    ptrail_recording_release(run->recording);
    free(run->notices);
}

/* The thread must decode with no error. */
static size_t count_runs(const struct run *run, size_t thread, uint64_t address) {
    struct listing listing = list_thread(ptrail_trace_thread(run->trace, thread));
    size_t count = 0;
    assert_int_equal(listing.errors, 0);
    for (size_t i = 0; i < listing.instructions.addresses.count; i++)
        count += listing.instructions.addresses.items[i] == address;
    listing_deinit(&listing);
    return count;
}

static size_t count_words(const char *text, const char *words) {
    size_t count = 0;
    while ((text = strstr(text, words)) && text++)
        count++;
    return count;
}

static uint64_t sum_sizes(const struct run *run) {
    uint64_t sum = 0;
    for (size_t i = 0; i < run->thread_count; i++)
        sum += run->threads[i].buffer.data ? run->threads[i].buffer.data->size : 0;
    return sum;
}

static void spinning_threads_take_turns_in_a_known_order(void **state) {
    (void)state;
    enum { WORKERS = 3, TURNS = 30 };
    struct run run = run_scene("turns");
    uint64_t times[TURNS] = {0};
    assert_int_equal(run.status, 0);
    assert_int_equal(run.thread_count, 1 + WORKERS);
    assert_true(run.recording->has_exact_order && run.recording->hides_time);
    for (size_t worker = 0; worker < WORKERS; worker++) {
        struct ptrail_thread *thread = ptrail_trace_thread(run.trace, 1 + worker);
        struct ptrail_cursor *cursor;
        assert_int_equal(count_runs(&run, 1 + worker, MARK), TURNS / WORKERS);
        assert_int_equal(run.threads[1 + worker].ending.kind, PTRAIL_ENDING_EXITED);
        assert_ok(ptrail_cursor_create(thread, &cursor));
        ptrail_cursor_set_forwards(cursor, true);
        ptrail_cursor_seek(cursor, 0, PTRAIL_FROM_START);
        size_t turn = worker;
        do {
            struct ptrail_item item;
            assert_ok(ptrail_cursor_item(cursor, &item));
            if (item.kind == PTRAIL_ITEM_INSTRUCTION && item.value == MARK) {
                assert_ok(ptrail_thread_last_tsc(thread, (uint64_t)cursor->id, &times[turn]));
                turn += WORKERS;
            }
        } while (ptrail_cursor_next(cursor));
        ptrail_cursor_destroy(cursor);
    }
    for (size_t turn = 1; turn < TURNS; turn++)
        assert_true(times[turn - 1] < times[turn]);
    run_deinit(&run);
}

static void an_exec_is_followed_or_fails_as_it_would_natively(void **state) {
    (void)state;
    struct run run = run_scene("exec");
    assert_int_equal(WEXITSTATUS(run.status), 0);
    assert_int_equal(run.recording->processes.items[1].ending.exit_status, 127);
    assert_int_equal(count_runs(&run, 0, MARK), 1);
    assert_int_equal(count_runs(&run, 0, OTHER_MARK), 1);
    assert_string_equal(run.notices, "");
    run_deinit(&run);
}

static void assert_crashed_child(const struct run *run) {
    const struct ptrail_process *child = &run->recording->processes.items[1];
    const struct ptrail_ending *ending = &run->threads[1].ending;
    char notice[128];
    assert_int_equal(run->status, 0);
    assert_int_equal(child->parent_pid, run->recording->processes.items[0].pid);
    assert_int_equal(child->ending.signal, SIGSEGV);
    assert_true(ending->kind == PTRAIL_ENDING_SIGNAL && ending->is_fault);
    assert_int_equal(ending->fault_address, 0x48);
    assert_non_null(ptrail_space_find(child->epochs.items[0].space, ending->address));
    snprintf(notice, sizeof notice,
             "process %d (scenes) crashed with SIGSEGV (fault address 0x48)\n", (int)child->pid);
    assert_string_equal(run->notices, notice);
}

static void children_are_recorded_too(void **state) {
    (void)state;
    struct run run = run_scene("children");
    assert_int_equal(run.recording->processes.count, 7);
    assert_crashed_child(&run);
    for (size_t i = 0; i < run.thread_count; i++) {
        assert_int_equal(run.threads[i].process_index, i);
        assert_int_equal(count_runs(&run, i, MARK), i > 0);
    }
    run_deinit(&run);
}

static void children_that_passed_make_room_first(void **state) {
    (void)state;
    struct run run =
        run_with("children", NULL, (struct ptrail_capture_options){.total_size_limit = 1024 * KIB});
    assert_in_range(run.recording->processes.count, 3, 6);
    assert_crashed_child(&run);
    assert_int_equal(count_runs(&run, 1, MARK), 1);
    assert_non_null(strstr(run.recording->warnings.items[0], "given up to make room"));
    run_deinit(&run);
}

static void the_threads_that_exited_first_make_room(void **state) {
    (void)state;
    struct run run = run_with("brief-threads", NULL,
                              (struct ptrail_capture_options){.total_size_limit = 256 * KIB});
    assert_int_equal(run.thread_count, 9);
    assert_int_equal(run.threads[0].buffer.coverage, PTRAIL_COVERAGE_WHOLE);
    assert_int_equal(run.threads[1].buffer.coverage, PTRAIL_COVERAGE_GIVEN_UP);
    assert_int_equal(run.threads[8].buffer.coverage, PTRAIL_COVERAGE_WHOLE);
    assert_int_equal(count_runs(&run, 8, MARK), 1);
    assert_in_range(sum_sizes(&run), 1, 256 * KIB);
    run_deinit(&run);
}

static void a_large_ring_shrinks_for_later_threads(void **state) {
    (void)state;
    struct run run =
        run_with("crowd", NULL, (struct ptrail_capture_options){.total_size_limit = 512 * KIB});
    assert_int_equal(run.thread_count, 4);
    assert_int_equal(run.threads[0].buffer.coverage, PTRAIL_COVERAGE_OVERWRITTEN);
    for (size_t i = 0; i < run.thread_count; i++) {
        assert_int_equal(count_runs(&run, i, MARK), 1);
        assert_in_range(run.threads[i].buffer.data->size, 64 * KIB, 128 * KIB);
    }
    run_deinit(&run);
}

static void a_thread_too_many_is_refused(void **state) {
    (void)state;
    struct run run = run_scene("all-threads");
    assert_int_equal(run.status, 0);
    assert_int_equal(run.thread_count, 1024);
    assert_non_null(strstr(run.notices, "at most 1024 threads"));
    run_deinit(&run);
}

static void killing_leaves_no_child_behind(void **state) {
    (void)state;
    int status;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct run run = run_scene("orphan");
    assert_int_equal(run.recording->processes.items[1].ending.signal, SIGKILL);
    assert_int_equal(run.recording->processes.items[2].ending.kind, PTRAIL_ENDING_UNKNOWN);
    assert_true(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    run_deinit(&run);
}

static bool decodes_cleanly(struct ptrail_recording *recording) {
    static int looks_at_all;
    struct run run = {recording};
    size_t wrapped = 0;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &run.trace));
    for (size_t i = 0; i < recording->threads.count; i++)
        if (recording->threads.items[i].buffer.coverage == PTRAIL_COVERAGE_OVERWRITTEN &&
            recording->threads.items[i].process_index)
            wrapped += count_runs(&run, i, OTHER_MARK) > 0;
    ptrail_trace_release(run.trace);
    looks_at_all += wrapped == 5;
    return looks_at_all < 20;
}

static void a_running_child_can_be_read(void **state) {
    (void)state;
    struct ptrail_recording *recording;
    struct emulation emulation = {{.total_size_limit = 128 * KIB}, .watch = decodes_cleanly};
    assert_ok(
        emulate((const char *[]){SCENES_PATH, "busy-child", NULL}, emulation, &recording, NULL));
    ptrail_recording_release(recording);
}

static void code_in_files_may_change(void **state) {
    (void)state;
    struct run run = run_scene("changes");
    assert_int_equal(run.status, 0);
    assert_int_equal(count_runs(&run, 0, MARK), 3);
    assert_int_equal(count_runs(&run, 0, OTHER_MARK), 1);
    run_deinit(&run);
}

static void recursion_that_leaves_no_packets_is_counted(void **state) {
    (void)state;
    struct run run = run_scene("recursion");
    assert_int_equal(run.threads[0].ending.signal, SIGFPE);
    assert_int_equal(count_runs(&run, 0, DOWN), 1000);
    run_deinit(&run);
}

static void a_filter_keeps_just_its_instructions(void **state) {
    (void)state;
    struct run whole = run_scene("weave");
    const struct ptrail_mapping *marks =
        ptrail_space_find(whole.recording->processes.items[0].epochs.items[0].space, MARK);
    uint64_t shift = marks->offset - marks->start;
    struct ptrail_filter filter = {marks->module->system_path, FILTERED + shift,
                                   FILTERED_END + shift};
    struct listing all = list_thread(ptrail_trace_thread(whole.trace, 0));
    struct address_list expected = {0};
    for (size_t i = 0; i < all.instructions.addresses.count; i++)
        if (all.instructions.addresses.items[i] - FILTERED < FILTERED_END - FILTERED)
            address_list_add(&expected, all.instructions.addresses.items[i]);
    assert_true(expected.addresses.count > 10000);

    for (int tsc = 0; tsc < 2; tsc++) {
        struct run run = run_with(
            "weave", NULL,
            (struct ptrail_capture_options){.tsc = tsc, .filters = &filter, .filter_count = 1});
        struct listing kept = list_thread(ptrail_trace_thread(run.trace, 0));
        assert_same_addresses(&kept.instructions, &expected);
        assert_int_equal(kept.errors, 0);
        listing_deinit(&kept);
        run_deinit(&run);
    }
    free(expected.addresses.items);
    listing_deinit(&all);
    run_deinit(&whole);
}

static void each_limit_of_the_emulator_is_named_once(void **state) {
    (void)state;
    struct run run = run_scene("limits");
    assert_int_equal(WEXITSTATUS(run.status), SIGILL);
    assert_int_equal(count_words(run.notices, "\n"), 5);
    assert_int_equal(count_words(run.notices, "gigabytes of addresses"), 1);
    assert_int_equal(count_words(run.notices, "lacks system call 1000"), 1);
    assert_int_equal(count_words(run.notices, "x87 arithmetic"), 1);
    assert_int_equal(count_words(run.notices, "floating-point mode"), 1);
    assert_int_equal(count_words(run.notices, "vpxord (AVX-512)"), 1);
    run_deinit(&run);
}

static void what_cannot_run_is_refused_with_the_cause(void **state) {
    (void)state;
    char path[] = "./32-bit-XXXXXX";
    const Elf32_Ehdr header[2] = {{{0x7f, 'E', 'L', 'F', ELFCLASS32}, ET_EXEC, EM_386}};
    int file = mkstemp(path);
    assert_true(file >= 0 && write(file, header, sizeof header) > 0 && !fchmod(file, 0700) &&
                !close(file));
    struct ptrail_error *refusal = ptrail_emulator_check(EMULATOR_PATH, path);
    unlink(path);
    assert_fails(refusal, "it is a 32-bit program");
    assert_fails(ptrail_emulator_check(EMULATOR_PATH, SANITIZED_PATH),
                 "without -fsanitize=address");
    assert_fails(ptrail_emulator_check(EMULATOR_PATH, "/dev/null"),
                 "cannot run /dev/null: Permission denied");
    assert_fails(ptrail_emulator_check("/no/such", SCENES_PATH), "ptrail's emulator, /no/such");
    assert_fails(ptrail_emulator_check("/bin/false", SCENES_PATH), "does not start");
}

static void an_exec_of_such_a_program_runs_it_natively(void **state) {
    (void)state;
    struct run run = run_with("run", SANITIZED_PATH, (struct ptrail_capture_options){0});
    assert_int_equal(run.status, 0);
    assert_non_null(strstr(run.notices, "untraced, outside the emulator"));
    run_deinit(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spinning_threads_take_turns_in_a_known_order),
        cmocka_unit_test(an_exec_is_followed_or_fails_as_it_would_natively),
        cmocka_unit_test(children_are_recorded_too),
        cmocka_unit_test(children_that_passed_make_room_first),
        cmocka_unit_test(the_threads_that_exited_first_make_room),
        cmocka_unit_test(a_large_ring_shrinks_for_later_threads),
        cmocka_unit_test(a_thread_too_many_is_refused),
        cmocka_unit_test(killing_leaves_no_child_behind),
        cmocka_unit_test(a_running_child_can_be_read),
        cmocka_unit_test(code_in_files_may_change),
        cmocka_unit_test(recursion_that_leaves_no_packets_is_counted),
        cmocka_unit_test(a_filter_keeps_just_its_instructions),
        cmocka_unit_test(each_limit_of_the_emulator_is_named_once),
        cmocka_unit_test(what_cannot_run_is_refused_with_the_cause),
        cmocka_unit_test(an_exec_of_such_a_program_runs_it_natively),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
