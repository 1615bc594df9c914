#include "values/sample_log.h"

#include "support/check.h"
#include "support/trace_script.h"
#include "trace/trace.h"
#include "values/condition/condition.h"

enum { TID = 1, CODE = 0x1000, COUNTER = 0x5000, MEMORY_SIZE = 256, ROUNDS = 3 };
enum { TAG = PTRAIL_VALUE_FIRST_LAYOUT_TAG, RECORD = PTRAIL_VALUE_RECORD_CELL, RCX = 8 };

/* A round adds 1 to rcx and stores it in the counter. */
static const char script[] = "code 0x1000; main: nop; nop; jcc main; syscall\n"
                             "thread 1; header 100 main; tnt TTN; pgd -";

#define PUT(at, ...) ((at) = (uint8_t *)mempcpy(at, &(__VA_ARGS__), sizeof(__VA_ARGS__)))

static uint8_t *put_note(uint8_t *at, uint32_t kind, uint64_t address, uint64_t length,
                         const void *bytes, uint32_t size) {
    uint16_t cause = kind > PTRAIL_NOTE_CUT ? PTRAIL_CAUSE_SYSTEM_CALL : PTRAIL_CAUSE_PROGRAM;
    PUT(at, (struct ptrail_value_note){kind, size, TID, address, length, .cause = cause});
    return size ? mempcpy(at, bytes, size) : at;
}

static void put_layout(uint8_t *at) {
    const struct ptrail_value_operation operations[] = {
        {PTRAIL_OPERATION_INSTRUCTION, .a = 0},
        {PTRAIL_OPERATION_CONSTANT, 8, PTRAIL_VALUE_FIRST_FREE_CELL, 1},
        {PTRAIL_OPERATION_ADD, 0, RCX, RCX, PTRAIL_VALUE_FIRST_FREE_CELL},
        {PTRAIL_OPERATION_INSTRUCTION, .a = 1},
        {PTRAIL_OPERATION_INSTRUCTION, .a = 2},
        {PTRAIL_OPERATION_EXIT_IF, .a = RECORD + 20},
        {PTRAIL_OPERATION_INSTRUCTION, .a = 8},
    };
    PUT(at, (struct ptrail_value_layout){CODE, 21, 1, 1, PTRAIL_COUNT_OF(operations), 4, 4});
    PUT(at, (struct ptrail_value_store){0, 4, 12, 8, 1});
    PUT(at, (struct ptrail_value_exit){20, 3, 3});
    memcpy(at, operations, sizeof operations);
}

struct sample_log_bytes sample_log_bytes(void) {
    struct sample_log_bytes bytes = {0};
    const struct ptrail_value_state state = {.direction = 1};
    const uint64_t moved_to = COUNTER + 128;
    put_layout(bytes.layouts + TAG * PTRAIL_VALUE_TAG_UNIT);
    uint8_t *at = put_note(bytes.chunk, PTRAIL_NOTE_PSB, 0, 0, NULL, 0);
    at = put_note(at, PTRAIL_NOTE_STATE, 0, 0, &state, sizeof state);
    PUT(at, (uint32_t){TAG});
    at += 17;
    at = put_note(at, PTRAIL_NOTE_CUT, CODE, 0, NULL, 0);
    at = put_note(at, PTRAIL_NOTE_STATE, 0, 0, &state, 16);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        PUT(at, (uint32_t){TAG});
        PUT(at, (uint64_t){COUNTER});
        PUT(at, round);
        PUT(at, (uint8_t){round + 1 < ROUNDS});
    }
    at = put_note(at, PTRAIL_NOTE_BYTES, COUNTER + 8, 8, "8 bytes", 8);
    at = put_note(at, PTRAIL_NOTE_ZEROS, COUNTER + 16, 48, NULL, 0);
    at = put_note(at, PTRAIL_NOTE_UNMAPPED, moved_to, 64, NULL, 0);
    at = put_note(at, PTRAIL_NOTE_MOVED, COUNTER + 64, 64, &moved_to, sizeof moved_to);
    at = put_note(at, PTRAIL_NOTE_SHARED, COUNTER + 192, 32, NULL, 0);
    put_note(at, PTRAIL_NOTE_UNKNOWN, COUNTER + 224, 1000, NULL, 0);
    return bytes;
}

struct ptrail_value_log *sample_log_create(const struct sample_log_bytes *bytes) {
    static uint8_t chunk[PTRAIL_VALUE_CHUNK_SIZE];
    const uint8_t memory[MEMORY_SIZE] = {ROUNDS};
    struct ptrail_value_log *log;
    memcpy(chunk, bytes->chunk, sizeof bytes->chunk);
    assert_ok(ptrail_value_log_create(&log));
    assert_ok(ptrail_data_copy(chunk, sizeof chunk, &log->chunks));
    assert_ok(ptrail_data_copy(bytes->layouts, sizeof bytes->layouts, &log->layouts));
    assert_ok(ptrail_data_copy(memory, sizeof memory, &log->memory));
    log->facts.pid = 1;
    assert_true(PTRAIL_PUSH(&log->streams, (struct ptrail_value_stream){TID}));
    assert_true(PTRAIL_PUSH(&log->threads, (struct ptrail_value_thread){TID}));
    assert_true(
        PTRAIL_PUSH(&log->regions, (struct ptrail_value_region){COUNTER, COUNTER + MEMORY_SIZE}));
    return log;
}

struct ptrail_trace *sample_log_trace(struct ptrail_value_log *log) {
    struct trace_script read = trace_script_read(script);
    struct ptrail_trace *trace;
    read.recording->values = log;
    assert_ok(ptrail_trace_create(read.recording, NULL, NULL, &trace));
    trace_script_deinit(&read);
    return trace;
}

static struct ptrail_error *ask_at(struct ptrail_values *values, struct ptrail_condition *condition,
                                   const struct ptrail_candidate *item,
                                   struct sample_answers *answers) {
    uint64_t words[MEMORY_SIZE / 8] = {0};
    enum ptrail_verdict verdict;
    size_t count;
    PTRAIL_TRY(ptrail_values_memory_at(values, item->thread, item->id, COUNTER, sizeof words, words,
                                       &count));
    PTRAIL_TRY(ptrail_condition_test(condition, item, &verdict));
    answers->counter_sum += words[0];
    answers->known_bytes += count;
    answers->true_conditions += verdict == PTRAIL_VERDICT_TRUE;
    return NULL;
}

static struct ptrail_error *ask(struct ptrail_values *values, struct ptrail_condition *condition,
                                struct ptrail_thread *thread, struct sample_answers *answers) {
    const struct ptrail_address_range range = {COUNTER, COUNTER + MEMORY_SIZE};
    struct ptrail_write_query query = {&range, 1, .newest = ptrail_values_end(values)};
    struct ptrail_candidate item = {thread};
    struct ptrail_statistics statistics;
    PTRAIL_TRY(ptrail_thread_statistics(thread, &statistics));
    PTRAIL_TRY(ptrail_values_first_id(values, thread, &item.id));
    for (; item.id < statistics.items; item.id++)
        PTRAIL_TRY(ask_at(values, condition, &item, answers));
    for (bool found = true; found; answers->writes += found) {
        struct ptrail_write write;
        PTRAIL_TRY(ptrail_values_next_write(values, &query, &found, &write));
    }
    return NULL;
}

struct ptrail_error *sample_log_ask(struct ptrail_trace *trace, const char *text,
                                    struct sample_answers *answers) {
    struct ptrail_values *values;
    struct ptrail_condition *condition = NULL;
    *answers = (struct sample_answers){0};
    PTRAIL_TRY(ptrail_values_create(trace, &values));
    struct ptrail_error *error =
        ptrail_condition_create(values, text, (struct ptrail_debug_finder){0}, &condition);
    if (!error)
        error = ask(values, condition, ptrail_trace_thread(trace, 0), answers);
    ptrail_condition_destroy(condition);
    ptrail_values_destroy(values);
    return error;
}
