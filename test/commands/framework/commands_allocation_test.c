/* Runs commands against a stand-in debugger that has one stopped thread and one symbol. */
#include "base/text/writer.h"
#include "commands/framework/command_line.h"
#include "commands/host/settings.h"
#include "commands/host/symbols.h"
#include "commands/settings/settings.h"
#include "support/check.h"
#include "support/failing_allocator.h"
#include "support/trace_script.h"

struct ptrail_context {
    struct command_line line;
    struct ptrail_recording *recording;
    const char *expected;
    char output[8192];
    size_t size;
    bool failed;
};

static struct ptrail_error *print(struct ptrail_context *context, const char *bytes, size_t size) {
    assert_true(context->size + size < sizeof context->output);
    memcpy(context->output + context->size, bytes, size);
    context->output[context->size += size] = '\0';
    return NULL;
}

static void complain(struct ptrail_context *context, const char *message) {
    assert_string_equal(message, ptrail_error_message(ptrail_out_of_memory()));
    context->failed = true;
}

static bool never(struct ptrail_context *context) {
    (void)context;
    return false;
}

static void ignore_progress(struct ptrail_context *context, const char *task, uint64_t done,
                            uint64_t total) {
    (void)context, (void)task, (void)done, (void)total;
}

static enum ptrail_process_state stopped(struct ptrail_context *context) {
    (void)context;
    return PTRAIL_PROCESS_STOPPED;
}

static size_t thread_count(struct ptrail_context *context) {
    (void)context;
    return 1;
}

static struct ptrail_host_thread thread_at(struct ptrail_context *context, size_t position) {
    (void)context, (void)position;
    return (struct ptrail_host_thread){1, 1};
}

static bool current_thread(struct ptrail_context *context, struct ptrail_host_thread *thread) {
    *thread = thread_at(context, 0);
    return true;
}

static const char *no_value(struct ptrail_context *context, const char *name,
                            struct ptrail_arena *arena) {
    (void)context, (void)name, (void)arena;
    return NULL;
}

static struct ptrail_error *find_place(struct ptrail_context *context,
                                       const struct ptrail_code_address *address,
                                       enum ptrail_place_detail detail, struct ptrail_arena *arena,
                                       struct ptrail_place *place) {
    (void)context, (void)address, (void)detail, (void)arena;
    static struct ptrail_scope scope = {"main", 0, "main.c", 1, 1};
    *place = (struct ptrail_place){"a.out", &scope, 1, .symbol_key = 1};
    return NULL;
}

static struct ptrail_error *stop_context(struct ptrail_context *context,
                                         const struct ptrail_code_address *address,
                                         struct ptrail_arena *arena, const char **text) {
    (void)context, (void)address, (void)arena;
    *text = "main";
    return NULL;
}

static struct ptrail_disassembly disassemble(struct ptrail_context *context,
                                             const struct ptrail_code_address *address,
                                             const uint8_t *bytes, size_t size) {
    (void)context, (void)address, (void)bytes, (void)size;
    return (struct ptrail_disassembly){"nop", "", "", "other", 1};
}

static struct ptrail_assembly_syntax syntax(struct ptrail_context *context) {
    (void)context;
    return (struct ptrail_assembly_syntax){64};
}

static const struct ptrail_host HOST = {
    .print = print,
    .complain = complain,
    .is_interrupted = never,
    .show_progress = ignore_progress,
    .process_state = stopped,
    .thread_count = thread_count,
    .thread_at = thread_at,
    .current_thread = current_thread,
    .symbols = &(const struct ptrail_symbols_host){find_place, stop_context, disassemble, syntax},
    .settings = &(const struct ptrail_settings_host){.builtin_value = no_value},
};

static struct ptrail_error *run_command(void *argument) {
    struct ptrail_context *context = argument;
    struct ptrail_session session;
    struct ptrail_target target = {0};
    PTRAIL_TRY(ptrail_targets_attach(&(struct ptrail_target *){&target}, context->recording));
    ptrail_session_init(&session, &HOST);
    context->size = 0;
    context->failed = false;
    ptrail_command_run(context->line.command, &session, context, &target, context->line.words);
    ptrail_target_deinit(&target);
    ptrail_session_deinit(&session);
    if (context->failed)
        return ptrail_out_of_memory();
    assert_non_null(
        memmem(context->output, context->size, context->expected, strlen(context->expected)));
    return NULL;
}

static void each_failure_gives_an_error_and_no_leak(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"thread trace dump instructions -f -e -k -t", "  a.out`main\n    2: [2.000 ns] 0x"},
        {"thread trace dump instructions -J", "\"source\": \"main.c\""},
        {"thread trace dump instructions -E", "(event) HW clock tick [100]\n    no more data\n"},
        {"thread trace dump info -j", "\"traceItemsCount\": 8"},
        {"trace dump", "pid = 1, tid = 1: in memory"},
    };
    struct trace_script script = trace_script_read(
        "code 0x1000; main: nop; jcc main; syscall; thread 1; header 100 main; tnt TN; pgd -");
    for (size_t index = 0; index < PTRAIL_COUNT_OF(cases); index++) {
        struct ptrail_context context = {.recording = script.recording,
                                         .expected = cases[index][1]};
        assert_true(command_line_split(cases[index][0], &context.line));
        fail_each_allocation(run_command, &context);
        ptrail_arena_deinit(&context.line.arena);
    }
    trace_script_deinit(&script);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_failure_gives_an_error_and_no_leak)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
