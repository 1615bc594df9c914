/* Each view of a real program gives an error and leaks nothing when memory runs out. */
#include "analysis/call_tree.h"
#include "analysis/costly_calls.h"
#include "analysis/lines/line_path.h"
#include "analysis/profile.h"
#include "analysis/segments.h"
#include "analysis/timeline.h"
#include "support/check.h"
#include "support/emulate.h"
#include "support/failing_allocator.h"
#include "support/scratch.h"
#include "symbols/lines/debug_info.h"
#include "trace/trace.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static const char SOURCE[] = "int leaf(int x) { return x + 1; }\n"
                             "int work(int n) {\n"
                             "    for (int i = 0; i < n; i++)\n"
                             "        leaf(i);\n"
                             "    return n;\n"
                             "}\n"
                             "void _start(void) {\n"
                             "    for (int n = 0; n < 9; n++) work(n);\n"
                             "    __asm__ volatile(\"syscall\" : : \"a\"(60), \"D\"(0));\n"
                             "}\n";

enum { CALLS_OF_WORK = 9, CALLS_OF_LEAF = 36, LINE_OF_LEAF_CALL = 4 };

struct subject {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    struct ptrail_call_span work;
};

static struct ptrail_error *add_up(void *context) {
    const struct subject *subject = context;
    struct ptrail_profile profile = {0};
    struct ptrail_call_tree tree = {.most_levels = 2};
    struct ptrail_costly_calls search = {.most_calls = 2};
    struct ptrail_error *error = ptrail_profile_add(&profile, subject->history, subject->thread,
                                                    &(struct ptrail_selection){0});
    if (!error)
        error = ptrail_call_tree_add(&tree, subject->history, subject->thread,
                                     &(struct ptrail_selection){0});
    if (!error && !PTRAIL_PUSH(&search.functions, subject->work.function))
        error = ptrail_out_of_memory();
    if (!error)
        error = ptrail_costly_calls_find(&search, subject->history, &subject->thread, 1);
    if (!error) {
        assert_int_equal(search.costliest.items[0].number, CALLS_OF_WORK);
        assert_int_equal(tree.root.first_child->first_child->calls, CALLS_OF_WORK);
    }
    ptrail_costly_calls_deinit(&search);
    ptrail_call_tree_deinit(&tree);
    ptrail_profile_deinit(&profile);
    return error;
}

static struct ptrail_error *describe(void *context, const struct ptrail_space *space,
                                     uint64_t address, const struct ptrail_place **place) {
    (void)space, (void)address;
    *place = context;
    return NULL;
}

static struct ptrail_error *count_segment(void *count, const struct ptrail_call_segment *segment,
                                          bool *stop) {
    *(size_t *)count += segment->depth == 3;
    *stop = false;
    return NULL;
}

static struct ptrail_error *count_slice(void *count, const struct ptrail_timeline_slice *slice,
                                        bool *stop) {
    *(size_t *)count += slice->kind == PTRAIL_SLICE_CALL;
    *stop = false;
    return NULL;
}

static struct ptrail_error *stream(void *context) {
    const struct subject *subject = context;
    struct ptrail_place place = {.scopes = &(struct ptrail_scope){.file = "work.c"},
                                 .scope_count = 1};
    struct ptrail_selection all = {0};
    size_t segments = 0, slices = 0;
    PTRAIL_TRY(ptrail_walk_segments(subject->history, subject->thread, &all,
                                    &(struct ptrail_source_reader){describe, &place},
                                    &(struct ptrail_segment_bookmark){0},
                                    (struct ptrail_segment_sink){count_segment, &segments}));
    PTRAIL_TRY(ptrail_walk_slices(subject->history, subject->thread, &all,
                                  (struct ptrail_slice_sink){count_slice, &slices}));
    assert_int_equal(segments, CALLS_OF_LEAF);
    assert_int_equal(slices, 1 + CALLS_OF_WORK + CALLS_OF_LEAF);
    return NULL;
}

static struct ptrail_error *track_lines(const struct subject *subject,
                                        struct ptrail_debug_info *info,
                                        struct ptrail_line_tracker *tracker) {
    uint64_t address = subject->work.function->address;
    const struct ptrail_line_table *table;
    PTRAIL_TRY(ptrail_line_table_at(info, address, &table));
    PTRAIL_TRY(ptrail_line_tracker_add(
        tracker, table, ptrail_line_table_function(table, address, NULL), table->module));
    PTRAIL_TRY(ptrail_line_tracker_walk(tracker, subject->history, subject->thread));
    const struct ptrail_tracked_line *line =
        ptrail_map_get(&tracker->functions->lines, LINE_OF_LEAF_CALL);
    assert_true(line && line->count == CALLS_OF_LEAF);
    return NULL;
}

static struct ptrail_error *count_lines(void *context) {
    const struct subject *subject = context;
    const struct ptrail_module *module = subject->work.function->module;
    struct ptrail_debug_info *info;
    struct ptrail_line_tracker tracker = {0};
    PTRAIL_TRY(
        ptrail_debug_info_open(module, module->file, &(struct ptrail_wanted_functions){0}, &info));
    struct ptrail_error *error = track_lines(subject, info, &tracker);
    ptrail_line_tracker_deinit(&tracker);
    ptrail_debug_info_close(info);
    return error;
}

static const char *compile(void) {
    const char *program = scratch_path("work");
    const char *source = write_text(scratch_path("work.c"), SOURCE);
    const char *command[] = {"gcc", "-g", "-nostdlib", "-static", source, "-o", program, NULL};
    pid_t child;
    int status = -1;
    assert_int_equal(posix_spawnp(&child, command[0], NULL, NULL, (char **)command, environ), 0);
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    return program;
}

static void views_survive_each_failed_allocation(void **state) {
    (void)state;
    enum { ID_IN_WORK = 14 };
    struct ptrail_recording *recording;
    struct ptrail_trace *trace;
    struct subject subject;
    assert_ok(emulate((const char *[]){compile(), NULL}, (struct emulation){0}, &recording, NULL));
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    assert_ok(ptrail_history_create(trace, &subject.history));
    subject.thread = ptrail_trace_thread(trace, 0);
    assert_ok(ptrail_call_span(subject.history, subject.thread, ID_IN_WORK, &subject.work));
    assert_string_equal(subject.work.function->symbol, "work");

    struct ptrail_error *(*const views[])(void *) = {add_up, stream, count_lines};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(views); i++) {
        assert_ok(views[i](&subject)); /* so that what the trace caches is no leak */
        fail_each_allocation(views[i], &subject);
    }
    ptrail_history_destroy(subject.history);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(views_survive_each_failed_allocation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
