/* The stack model on what no emulator records: gaps, overflows, transactions and migration. */
#include "analysis/profile.h"
#include "base/text/writer.h"
#include "navigate/backtrace.h"
#include "navigate/search.h"
#include "support/check.h"
#include "support/trace_script.h"
#include "trace/trace.h"

#include <stdlib.h>

/* Each function has a module of its own, which tells them apart even with no symbols. */
static const char program[] =
    "code 0x1000; main: nop; to_outer: call outer; in_main: jcc main; finish: jmp*\n"
    "code 0x2000; outer: nop; to_inner: call inner; in_outer: jcc outer; leave_outer: ret\n"
    "code 0x3000; inner: nop; spin: jcc spin; again: jcc leave_inner; to_any: call*\n"
    "             leave_inner: ret\n"
    "code 0x4000; leaf: nop; wait: jcc wait; leave_leaf: ret\n"
    "code 0x5000; handler: nop; leave_handler: ret\n"
    "code 0x6000; restore: hex b8 0f 00 00 00; sigreturn: syscall\n"
    "code 0x7000; schedule: hex 48 8b 23; resume: jmp*\n" /* mov (%rbx), %rsp */
    "code 0x8000; task: nop; to_yield: call*; in_task: jcc task; leave_task: ret\n"
    "code 0xa000; runaway: nop; recurse: call runaway\n"
    "code 0xb000; restore32: hex 58; hex b8 77 00 00 00; sigreturn32: hex cd 80\n"
    "code 0xc000; throw: hex 48 8b 23; jcc to_catch; to_catch: jmp*\n"
    "code 0xd000; pass_on: jmp*\n"
    "code 0xe000; generated: nop; to_throw: call*; after_call: nop\n"
    "             catch: jcc catch; leave_generated: ret\n"
    "code 0xf000; generated_stub: jmp*\n";

static const struct ptrail_symbol functions[] = {
    {0x1000, 0x1100, "main"},  {0x2000, 0x2100, "outer"},    {0x3000, 0x3100, "inner"},
    {0x4000, 0x4100, "leaf"},  {0x7000, 0x7100, "schedule"}, {0x8000, 0x8100, "task"},
    {0xc000, 0xc100, "throw"}, {0xd000, 0xd100, "pass_on"},
};

struct fixture {
    struct trace_script script;
    struct ptrail_history *history;
    struct ptrail_thread *thread;
};

static struct fixture open_script(const char *packets) {
    struct ptrail_writer text = {0};
    ptrail_write_text(&text, program);
    ptrail_write_text(&text, packets);
    struct fixture fixture = {trace_script_read(ptrail_writer_text(&text))};
    ptrail_writer_deinit(&text);
    struct ptrail_trace *trace;
    assert_ok(
        ptrail_trace_create(fixture.script.recording, &fixture.script.thresholds, NULL, &trace));
    assert_ok(ptrail_history_create(trace, &fixture.history));
    fixture.thread = ptrail_trace_thread(trace, 0);
    ptrail_trace_release(trace);
    return fixture;
}

static void close_script(struct fixture *fixture) {
    ptrail_history_destroy(fixture->history);
    trace_script_deinit(&fixture->script);
}

/* The last label at or before the address. */
static const struct script_label *label_of(const struct fixture *fixture, uint64_t address) {
    const struct script_label *label = fixture->script.labels.items;
    while (label + 1 < fixture->script.labels.items + fixture->script.labels.count &&
           label[1].address <= address)
        label++;
    return label;
}

static const struct script_label *find_label(const struct fixture *fixture, const char *name) {
    const struct script_label *label = fixture->script.labels.items;
    while (strcmp(label->name, name) != 0)
        label++;
    return label;
}

/* The id of the last time that the instruction ran. */
static uint64_t last_run(const struct fixture *fixture, const char *name) {
    struct ptrail_point point = {find_label(fixture, name)->address};
    struct ptrail_search search = {
        fixture->history, fixture->thread, {&point, 1, .end_id = PTRAIL_NO_ID}};
    const struct ptrail_hit *hit;
    assert_ok(ptrail_search_next(&search, &hit));
    uint64_t id = hit ? hit->id : PTRAIL_NO_ID;
    ptrail_search_deinit(&search);
    assert_int_not_equal(id, PTRAIL_NO_ID);
    return id;
}

/* In `expected`, `?` marks a presumed frame, `!` a handler, and `...` unknown frames. */
static void assert_stack(const struct fixture *fixture, const char *at, const char *expected) {
    struct ptrail_backtrace backtrace = {0};
    assert_ok(ptrail_backtrace(fixture->history, fixture->thread,
                               at ? last_run(fixture, at) : PTRAIL_NO_ID, UINT64_MAX, &backtrace));
    struct ptrail_writer text = {0};
    for (size_t i = 0; i < backtrace.frames.count; i++) {
        const struct ptrail_backtrace_frame *frame = &backtrace.frames.items[i];
        ptrail_write_format(&text, "%s%s%s%s ", frame->follows_unknown ? "... " : "",
                            label_of(fixture, frame->address)->name, frame->is_handler ? "!" : "",
                            frame->is_presumed ? "?" : "");
    }
    ptrail_write_text(&text, backtrace.end == PTRAIL_BACKTRACE_UNKNOWN ? "..." : "");
    assert_string_equal(ptrail_writer_text(&text), expected);
    ptrail_writer_deinit(&text);
    free(backtrace.frames.items);
}

static void check(const char *packets, const char *at, const char *expected) {
    struct fixture fixture = open_script(packets);
    assert_stack(&fixture, at, expected);
    close_script(&fixture);
}

static void add_symbols(const struct fixture *fixture) {
    static const struct ptrail_symbols symbols = {functions, PTRAIL_COUNT_OF(functions)};
    for (size_t i = 0; i < fixture->script.recording->modules.count; i++)
        fixture->script.recording->modules.items[i]->symbols = &symbols;
}

/* Only the code from `generated` on has none. */
static void check_with_files(const char *packets, const char *at, const char *expected) {
    struct fixture fixture = open_script(packets);
    add_symbols(&fixture);
    for (size_t i = 0; i < fixture.script.recording->modules.count; i++) {
        struct ptrail_module *module = fixture.script.recording->modules.items[i];
        module->file = module->load_address < 0xe000 ? "program" : NULL;
    }
    assert_stack(&fixture, at, expected);
    close_script(&fixture);
}

static void check_with_symbols(const char *packets, const char *at, const char *expected) {
    struct fixture fixture = open_script(packets);
    add_symbols(&fixture);
    assert_stack(&fixture, at, expected);
    close_script(&fixture);
}

#define INTO_LEAF "thread 1; header - main; tnt NN; tip leaf;"

static void later_returns_supply_the_outer_frames(void **state) {
    (void)state;
    check(
        "thread 1; header - wait; tnt N; tip leave_inner; tip in_outer; tnt N; tip in_main; tnt N",
        "wait", "wait to_any to_inner to_outer ...");
    check("thread 1; header - wait; tnt T", "wait", "wait ...");
}

static void callers_from_before_a_gap_stay_as_a_guess(void **state) {
    (void)state;
    check(INTO_LEAF "tnt T; ovf; fup wait; tnt T", "wait", "wait to_any? to_inner? to_outer? ...");
    check(INTO_LEAF "tnt T; hex 02 ff; header - spin; tnt T", "spin",
          "spin to_inner? to_outer? ...");
}

static void returns_after_a_gap_confirm_the_guess(void **state) {
    (void)state;
    check(INTO_LEAF "tnt T; ovf; fup wait; tnt N; tip leave_inner; tip in_outer; tnt N", "wait",
          "wait to_any to_inner to_outer? ...");
}

static void returns_after_a_gap_correct_the_guess(void **state) {
    (void)state;
    check(INTO_LEAF "tnt T; ovf; fup wait; tnt N; tip in_main; tnt N", "wait", "wait to_outer ...");
}

static void overflows_repeat_in_a_deep_stack(void **state) {
    (void)state;
    check(INTO_LEAF "tnt T; ovf; fup wait; tnt T; ovf; fup wait; tnt T; ovf; fup wait; tnt T",
          "wait", "wait to_any? to_inner? to_outer? ...");
    check(
        "thread 1; psb; mode 64; psbend; ovf; fup spin; tnt T; ovf; fup again; tnt T; tip in_outer;"
        "tnt N",
        "spin", "spin to_inner? ...");
}

static void a_gap_may_end_in_a_function_that_was_not_on_the_stack(void **state) {
    (void)state;
    check("thread 1; header - main; tnt T; ovf; fup wait; tnt T", "wait",
          "wait ... spin? to_inner? to_outer? ...");
}

static void missing_code_that_returns_costs_no_frames(void **state) {
    (void)state;
    check("thread 1; header - main; tnt NN; tip 0x9000; tip leave_inner; tip in_outer",
          "leave_inner", "leave_inner to_inner to_outer ...");
}

static void an_abort_undoes_calls(void **state) {
    (void)state;
    check("thread 1; header - main; tsx begin; fup to_inner; tnt NN; tip leaf; tsx abort; fup wait;"
          "tip in_outer; tnt N",
          "in_outer", "in_outer to_outer ...");
}

static void an_abort_undoes_returns(void **state) {
    (void)state;
    check(INTO_LEAF "tsx begin; fup wait; tnt NTT; tsx abort; fup in_outer; tip leave_leaf;"
                    "tip leave_inner",
          "leave_leaf", "leave_leaf to_any to_inner to_outer ...");
}

static void a_migration_keeps_the_stack(void **state) {
    (void)state;
    check("untraced 1\n"
          "cpu 0; in 1 100; out 1 200; header 110 -; pge main; tnt NN; tip leaf; fup wait; pgd -\n"
          "cpu 1; in 1 300; out 1 400; header 310 -; pge wait; tnt T",
          "wait", "wait to_any to_inner to_outer ...");
}

static void a_signal_may_come_between_a_branch_and_its_target(void **state) {
    (void)state;
    struct fixture fixture = open_script(
        INTO_LEAF "fup leaf; pgd -; pge handler; tip restore; pgd -; pge leaf; tnt N;"
                  "tip leave_inner; fup leave_inner; pgd -; pge leave_inner; tip in_outer");
    assert_stack(&fixture, "handler", "handler! leaf to_any to_inner to_outer ...");
    assert_stack(&fixture, "sigreturn", "sigreturn! leaf to_any to_inner to_outer ...");
    assert_stack(&fixture, "leave_leaf", "leave_leaf to_any to_inner to_outer ...");
    assert_stack(&fixture, "leave_inner", "leave_inner to_inner to_outer ...");
    close_script(&fixture);
}

static void a_trace_may_begin_in_a_handler(void **state) {
    (void)state;
    check("thread 1; header - handler; tip restore; pgd -; pge wait; tnt T", "handler",
          "handler! wait ...");
    check("thread 1; header - restore; pgd -; pge handler; tip restore; pgd -; pge wait; tnt T",
          "handler", "handler! wait ...");
}

#define IN_LEAF_SINCE_THE_START "thread 1; header - wait; tnt T"

static uint64_t address_of(const struct fixture *fixture, const char *name) {
    return find_label(fixture, name)->address;
}

/* `real` names where the thread stood, then each return address. A null `at` stands for the end. */
static void check_ending(const char *packets, const char *const *real, const char *at,
                         const char *expected) {
    struct fixture fixture = open_script(packets);
    add_symbols(&fixture);
    uint64_t addresses[8];
    struct ptrail_ending *ending = &fixture.script.recording->threads.items[0].ending;
    *ending = (struct ptrail_ending){.address = address_of(&fixture, *real),
                                     .return_addresses = addresses};
    while (*++real)
        addresses[ending->return_address_count++] = address_of(&fixture, *real);
    assert_stack(&fixture, at, expected);
    close_script(&fixture);
}

#define REAL(...)                                                                                  \
    (const char *const[]) {                                                                        \
        __VA_ARGS__, NULL                                                                          \
    }

static void the_real_stack_supplies_the_outer_frames(void **state) {
    (void)state;
    check_ending(IN_LEAF_SINCE_THE_START, REAL("wait", "leave_inner", "in_outer", "in_main"),
                 "wait", "wait to_any to_inner to_outer ");
    check_ending("thread 1; header - wait; tnt N; tip leave_inner; tip in_outer",
                 REAL("in_outer", "in_main"), "wait", "wait to_any to_inner to_outer ");
    check_ending(INTO_LEAF "tnt T; ovf; fup wait; tnt T", REAL("wait", "in_main"), "wait",
                 "wait to_outer ");
    check_ending(IN_LEAF_SINCE_THE_START, REAL("wait", "restore", "spin", "in_outer"), "wait",
                 "wait! spin to_inner ");
}

static void a_real_stack_that_disagrees_is_not_used(void **state) {
    (void)state;
    static const char packets[] = "thread 1; header - spin; tnt NN; tip leaf; tnt T";
    check_ending(packets, REAL("wait", "leave_inner", "in_outer"), "wait", "wait to_any to_inner ");
    check_ending(packets, REAL("wait", "in_main", "in_outer"), "wait", "wait to_any ...");
}

static void the_end_lies_after_the_last_branch(void **state) {
    (void)state;
    check_ending(INTO_LEAF "tnt NT; fup leave_inner; pgd -", REAL("leave_inner"), NULL,
                 "leave_inner to_inner to_outer ...");
    check_ending(INTO_LEAF "fup leaf; pgd -", REAL("leaf"), NULL,
                 "leaf to_any to_inner to_outer ...");
}

static void filtered_code_that_returns_costs_no_frames(void **state) {
    (void)state;
    check("thread 1; header - main; tnt NN; pgd leaf; pge leave_inner; tnt T", "leave_inner",
          "leave_inner to_inner to_outer ...");
    /* It is reached by a jump, and returns in place of `inner`. */
    check("thread 1; header - main; tnt N; pgd leave_inner; pge in_outer; tnt N", "in_outer",
          "in_outer to_outer ...");
}

static void filtered_code_may_call_back(void **state) {
    (void)state;
#define CALLED_BACK "thread 1; header - main; tnt NN; pgd 0x9000; pge leaf; tnt N; pgd 0x9000;"
    check_with_symbols(CALLED_BACK, "wait", "wait ... to_any to_inner to_outer ...");
    check_with_symbols(CALLED_BACK "pge task; tip leaf; tnt T", "wait",
                       "wait to_yield ... to_any to_inner to_outer ...");
    check_with_symbols(CALLED_BACK
                       "pge leaf; tnt N; pgd 0x9000; pge leave_inner; tip in_outer; tnt N",
                       "in_outer", "in_outer to_outer ...");
    /* The filtered code leaves by a tail call. */
    check_with_symbols("thread 1; header - main; tnt NN; pgd 0x9000; pge leaf; tnt N; tip "
                       "leave_inner; tip in_outer",
                       "leave_inner", "leave_inner to_inner to_outer ...");
}

static void a_return_from_filtered_code_shows_an_outer_frame(void **state) {
    (void)state;
    check_with_symbols("thread 1; header - wait; tnt N; pgd 0x9000; pge leaf; tnt N; pgd 0x9000;"
                       "pge leave_inner; tip in_outer; tnt N",
                       "wait", "wait ... to_any to_inner ...");
}

#define INTO_TASK "header - main; tnt NN; tip schedule; tip task;"

static void loading_the_stack_pointer_starts_a_coroutine(void **state) {
    (void)state;
    check_with_symbols("thread 1;" INTO_TASK "tip leaf; tnt T", "wait", "wait to_yield ");
    check_with_symbols("thread 1;" INTO_TASK "tip schedule; tip leave_inner; tip in_outer; tnt N",
                       "in_outer", "in_outer to_outer? ...");
}

#define INTO_GENERATED "thread 1; header - main; tnt NN; tip pass_on; tip generated;"

static void a_catch_in_generated_code_ends_the_frames_that_threw(void **state) {
    (void)state;
    check_with_files(INTO_GENERATED "tip throw; tnt N; tip catch; tnt T", "catch",
                     "catch to_any to_inner to_outer ...");
}

static void a_call_that_is_passed_on_to_generated_code_ends_no_frame(void **state) {
    (void)state;
    check_with_files("thread 1; header - generated; tip pass_on; tip generated; tip leaf; tnt T",
                     "wait", "wait to_throw to_throw ...");
}

static void a_jump_within_generated_code_leaves_its_callers_there_in_doubt(void **state) {
    (void)state;
    check_with_files(INTO_GENERATED "tip generated_stub; tip catch; tnt T", "catch",
                     "catch to_throw? to_any to_inner to_outer ...");
}

static void a_jump_to_the_return_address_is_a_return(void **state) {
    (void)state;
    check_with_files(INTO_GENERATED "tip generated_stub; tip after_call; tnt T", "catch",
                     "catch to_any to_inner to_outer ...");
}

static void frames_in_code_that_may_have_changed_are_presumed(void **state) {
    (void)state;
    struct fixture fixture = open_script(INTO_LEAF "tnt T");
    fixture.script.recording->modules.items[2]->may_have_changed = true;
    assert_stack(&fixture, "wait", "wait to_any? to_inner to_outer ...");
    close_script(&fixture);
}

static void the_real_stack_holds_only_for_the_last_callback(void **state) {
    (void)state;
    static const char packets[] =
        "thread 1; header - -; pge leaf; tnt N; pgd 0x9000; pge task; tip leaf; tnt T";
    check_ending(packets, REAL("wait", "in_task", "in_main"), "to_yield", "to_yield to_outer ");
    check_ending(packets, REAL("wait", "in_task", "in_main"), "leave_leaf", "leave_leaf ...");
}

static void recursion_with_no_packets_has_unknown_depth(void **state) {
    (void)state;
    check_ending("thread 1; header - main; tnt NN; tip runaway; fup recurse; pgd -",
                 REAL("recurse"), NULL, "recurse ... to_any to_inner to_outer ...");
}

static void a_signal_ends_in_another_way_in_32_bit_code(void **state) {
    (void)state;
    check("thread 1; psb; mode 32; fup main; psbend; tnt T; fup spin; pgd -; pge handler; tip "
          "restore32;"
          "pgd -; pge spin; tnt NTT",
          "leave_inner", "leave_inner to_inner to_outer ...");
}

static uint64_t profiled_ns(const struct fixture *fixture) {
    struct ptrail_profile profile = {.timed = true};
    assert_ok(ptrail_profile_add(&profile, fixture->history, fixture->thread,
                                 &(struct ptrail_selection){0}));
    ptrail_profile_sort(&profile);
    ptrail_profile_deinit(&profile);
    return profile.total.ps / PTRAIL_PS_PER_NS;
}

static void time_in_the_debugger_is_charged_to_no_function(void **state) {
    (void)state;
    struct fixture fixture = open_script("thread 1; header 1000 spin; tnt T; fup spin; pgd -;"
                                         "header 9000 spin; tnt T; header 9100 spin; tnt T");
    uint64_t whole = profiled_ns(&fixture);
    assert_in_range(whole, 8000, 8200);
    assert_true(
        PTRAIL_PUSH(&fixture.script.recording->stops, (struct ptrail_stop_span){2000, 8000}));
    assert_int_equal(profiled_ns(&fixture), whole - 6000);
    close_script(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_returns_supply_the_outer_frames),
        cmocka_unit_test(callers_from_before_a_gap_stay_as_a_guess),
        cmocka_unit_test(returns_after_a_gap_confirm_the_guess),
        cmocka_unit_test(returns_after_a_gap_correct_the_guess),
        cmocka_unit_test(overflows_repeat_in_a_deep_stack),
        cmocka_unit_test(a_gap_may_end_in_a_function_that_was_not_on_the_stack),
        cmocka_unit_test(missing_code_that_returns_costs_no_frames),
        cmocka_unit_test(an_abort_undoes_calls),
        cmocka_unit_test(an_abort_undoes_returns),
        cmocka_unit_test(a_migration_keeps_the_stack),
        cmocka_unit_test(a_signal_may_come_between_a_branch_and_its_target),
        cmocka_unit_test(a_trace_may_begin_in_a_handler),
        cmocka_unit_test(the_real_stack_supplies_the_outer_frames),
        cmocka_unit_test(a_real_stack_that_disagrees_is_not_used),
        cmocka_unit_test(the_end_lies_after_the_last_branch),
        cmocka_unit_test(filtered_code_that_returns_costs_no_frames),
        cmocka_unit_test(filtered_code_may_call_back),
        cmocka_unit_test(time_in_the_debugger_is_charged_to_no_function),
        cmocka_unit_test(the_real_stack_holds_only_for_the_last_callback),
        cmocka_unit_test(recursion_with_no_packets_has_unknown_depth),
        cmocka_unit_test(a_signal_ends_in_another_way_in_32_bit_code),
        cmocka_unit_test(a_return_from_filtered_code_shows_an_outer_frame),
        cmocka_unit_test(loading_the_stack_pointer_starts_a_coroutine),
        cmocka_unit_test(a_catch_in_generated_code_ends_the_frames_that_threw),
        cmocka_unit_test(a_call_that_is_passed_on_to_generated_code_ends_no_frame),
        cmocka_unit_test(a_jump_within_generated_code_leaves_its_callers_there_in_doubt),
        cmocka_unit_test(a_jump_to_the_return_address_is_a_return),
        cmocka_unit_test(frames_in_code_that_may_have_changed_are_presumed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
