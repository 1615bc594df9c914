/* The values of a real run, against what the program says of itself and against its control flow.
 */
#include "support/check.h"
#include "support/emulate.h"
#include "values/expectations.h"

#include "capture/emulator/value_channel.h"
#include "recording/bundle/values/value_file.h"
#include "trace/trace.h"
#include "values/values.h"

#include <stdlib.h>

enum { PUSHF = 0x9c, RET = 0xc3, ARITHMETIC_AND_DIRECTION = 0xcd5, SAMPLE = 40 };

struct walk {
    struct ptrail_values *values;
    struct ptrail_thread *thread;
    uint64_t id, address;
    uint8_t code[4];
    struct ptrail_moment moment;
    struct ptrail_registers registers;
    uint64_t seed;
    size_t expectations[EXPECTATION_COUNT], flags, branches, returns, writes;
};

static struct ptrail_trace *record(const char *const *command, uint64_t values_size, bool saved) {
    struct ptrail_recording *recording;
    struct ptrail_trace *trace;
    struct ptrail_data *file;
    int status;
    assert_ok(
        emulate(command, (struct emulation){.values_size = values_size}, &recording, &status));
    assert_int_equal(status, 0);
    if (saved) {
        assert_ok(ptrail_value_file_write(recording->values, NULL, &file));
        ptrail_value_log_destroy(recording->values);
        assert_ok(ptrail_value_file_read(file, &recording->values));
        ptrail_data_release(file);
    }
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    ptrail_recording_release(recording);
    return trace;
}

static void look(struct walk *walk, uint64_t id) {
    assert_ok(ptrail_values_locate(walk->values, walk->thread, id, &walk->moment));
    assert_true(walk->moment.has_memory);
    assert_ok(ptrail_values_registers(walk->values, &walk->moment, &walk->registers));
    assert_int_equal(walk->registers.known, PTRAIL_ALL_REGISTERS);
}

static uint64_t read_word(struct walk *walk, const struct ptrail_moment *moment, uint64_t address) {
    uint64_t word;
    size_t count;
    assert_ok(ptrail_values_read(walk->values, moment, address, sizeof word, &word, &count));
    assert_int_equal(count, sizeof word);
    return word;
}

static struct ptrail_write find_last_write(struct walk *walk, uint64_t address, uint64_t size) {
    const struct ptrail_address_range range = {address, address + size};
    struct ptrail_write_query query = {&range, 1, .newest = walk->moment};
    struct ptrail_write write, again;
    bool found;
    assert_ok(ptrail_values_next_write(walk->values, &query, &found, &write));
    assert_true(found);
    query = (struct ptrail_write_query){&range, 1, write.before, walk->moment, true};
    assert_ok(ptrail_values_next_write(walk->values, &query, &found, &again));
    assert_true(found && again.id == write.id && again.after.log_point == write.after.log_point);
    assert_ok(ptrail_values_next_write(walk->values, &query, &found, &again));
    assert_false(found);
    return write;
}

static void check_expectation(struct walk *walk) {
    const uint64_t *scalars = walk->registers.scalars;
    uint32_t kind = (uint32_t)scalars[PTRAIL_RAX] % EXPECTATION_COUNT;
    size_t size = kind == EXPECT_YMM9 ? sizeof *walk->registers.vectors : scalars[PTRAIL_RSI],
           count;
    uint8_t *bytes = malloc(size + 1);
    assert_int_equal(kind, (uint32_t)scalars[PTRAIL_RAX]);
    assert_ok(
        ptrail_values_read(walk->values, &walk->moment, scalars[PTRAIL_RDI], size, bytes, &count));
    assert_int_equal(count, kind == EXPECT_UNKNOWN ? 0 : size);
    if (kind == EXPECT_BYTES && hash_bytes(bytes, size) != scalars[PTRAIL_RDX])
        fail_msg("%zu bytes are wrong at %#lx", size, (unsigned long)walk->address);
    if (kind == EXPECT_YMM9)
        assert_memory_equal(bytes, walk->registers.vectors[9], size);
    if (kind == EXPECT_WRITTEN_BY_CALL) {
        struct ptrail_write write = find_last_write(walk, scalars[PTRAIL_RDI], size);
        assert_int_equal(write.cause, PTRAIL_CAUSE_SYSTEM_CALL);
        assert_int_equal(write.system_call, scalars[PTRAIL_RDX]);
        look(walk, write.id);
        assert_int_equal(scalars[PTRAIL_RAX], write.system_call);
        assert_int_equal((uint16_t)read_word(walk, &walk->moment, scalars[PTRAIL_RIP]), 0x050f);
    }
    if (kind >= PTRAIL_COUNT_OF(walk->expectations))
        check_abandon("the program expects", "an unknown kind", __FILE__, __LINE__);
    walk->expectations[kind]++;
    free(bytes);
}

static bool is_taken(unsigned condition, uint64_t flags) {
    bool carry = flags & 1, parity = flags & 4, zero = flags & 0x40, sign = flags & 0x80;
    bool overflow = flags & 0x800, less = sign != overflow;
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return holds[condition >> 1 & 7] != (condition & 1);
}

/* The return address is on the stack, and a call of this thread put it there. */
static void check_return(struct walk *walk, uint64_t next, bool has_all_values) {
    uint64_t top = walk->registers.scalars[PTRAIL_RSP];
    assert_int_equal(read_word(walk, &walk->moment, top), next);
    walk->returns++;
    if (!has_all_values)
        return;
    struct ptrail_write write = find_last_write(walk, top, sizeof next);
    assert_int_equal(read_word(walk, &write.after, top), next);
    assert_ptr_equal(write.thread, walk->thread);
    if (write.cause == PTRAIL_CAUSE_SIGNAL)
        return;
    look(walk, write.id);
    assert_int_equal(walk->moment.log_point, write.before.log_point);
    assert_in_range(next - walk->registers.scalars[PTRAIL_RIP], 2, 8);
    walk->writes++;
}

/* `next` is the address of the item after it, or 0 if that is no instruction. */
static void check_instruction(struct walk *walk, uint64_t next, bool has_all_values) {
    const uint64_t *scalars = walk->registers.scalars;
    bool is_sampled = next && !random_below(&walk->seed, SAMPLE);
    if (!memcmp(walk->code, EXPECTATION_BYTES, sizeof walk->code)) {
        look(walk, walk->id);
        check_expectation(walk);
    } else if (walk->code[0] == PUSHF) {
        look(walk, walk->id);
        uint64_t flags = scalars[PTRAIL_RFLAGS];
        look(walk, walk->id + 1);
        uint64_t pushed = read_word(walk, &walk->moment, scalars[PTRAIL_RSP]);
        assert_int_equal(flags & ARITHMETIC_AND_DIRECTION, pushed & ARITHMETIC_AND_DIRECTION);
        walk->flags++;
    } else if (is_sampled && walk->code[0] >> 4 == 7 && walk->code[1]) {
        look(walk, walk->id);
        assert_int_equal(is_taken(walk->code[0], scalars[PTRAIL_RFLAGS]),
                         next != walk->address + 2);
        walk->branches++;
    } else if (is_sampled && walk->code[0] == RET) {
        look(walk, walk->id);
        check_return(walk, next, has_all_values);
    }
}

static void check_thread(struct walk *walk, bool has_all_values) {
    struct ptrail_cursor *cursor;
    struct ptrail_item item;
    uint64_t first_id;
    assert_ok(ptrail_values_first_id(walk->values, walk->thread, &first_id));
    assert_ok(ptrail_cursor_create(walk->thread, &cursor));
    ptrail_cursor_set_forwards(cursor, true);
    walk->address = 0;
    for (bool is_on =
             ptrail_cursor_seek(cursor, has_all_values ? 0 : (int64_t)first_id, PTRAIL_FROM_START);
         is_on; is_on = ptrail_cursor_next(cursor)) {
        assert_ok(ptrail_cursor_read(cursor, &item));
        uint64_t address = item.kind == PTRAIL_ITEM_INSTRUCTION ? item.value : 0;
        if (walk->address)
            check_instruction(walk, address, has_all_values);
        walk->id = (uint64_t)cursor->id;
        if ((walk->address = address)) {
            const struct ptrail_block *block = ptrail_cursor_block(cursor);
            memset(walk->code, 0, sizeof walk->code);
            memcpy(walk->code, block->bytes + (address - block->address),
                   PTRAIL_MIN(sizeof walk->code, ptrail_block_end(block) - address));
        }
    }
    ptrail_cursor_destroy(cursor);
}

static struct walk check_trace(struct ptrail_trace *trace, bool has_all_values) {
    struct walk walk = {.seed = 16};
    assert_ok(ptrail_values_create(trace, &walk.values));
    for (size_t i = 0; (walk.thread = ptrail_trace_thread(trace, i)); i++)
        check_thread(&walk, has_all_values);
    ptrail_values_destroy(walk.values);
    return walk;
}

static const char *const changes[] = {CHANGES_PATH, NULL};

static void check_whole_run(bool saved) {
    struct ptrail_trace *trace = record(changes, PTRAIL_DEFAULT_VALUES_SIZE, saved);
    struct walk walk = check_trace(trace, true);
    bool has_avx2 = __builtin_cpu_supports("avx2");
    assert_true(walk.expectations[EXPECT_BYTES] > 250);
    assert_int_equal(walk.expectations[EXPECT_UNKNOWN], 5 + has_avx2);
    assert_int_equal(walk.expectations[EXPECT_YMM9], has_avx2);
    assert_int_equal(walk.expectations[EXPECT_WRITTEN_BY_CALL], 1);
    assert_true(walk.flags > 2000 && walk.branches > 2000 && walk.writes > 100);
    ptrail_trace_release(trace);
}

static void every_change_is_undone(void **state) {
    (void)state;
    check_whole_run(false);
}

static void saved_values_are_the_same(void **state) {
    (void)state;
    check_whole_run(true);
}

/* The first thread's last system call before the ring's start is its wait for the last thread. */
static void check_waiting_thread(struct ptrail_values *values, struct ptrail_thread *thread) {
    enum { FUTEX = 202 };
    struct ptrail_moment moment;
    struct ptrail_registers registers;
    uint64_t id;
    assert_ok(ptrail_values_first_id(values, thread, &id));
    do
        assert_ok(ptrail_values_locate(values, thread, --id, &moment));
    while (moment.has_memory);
    assert_ok(ptrail_values_registers(values, &moment, &registers));
    assert_int_equal(registers.known,
                     PTRAIL_ALL_REGISTERS & ~(1U << PTRAIL_RCX | 1U << PTRAIL_R11));
    assert_int_equal(registers.scalars[PTRAIL_RAX], FUTEX);
    assert_ok(ptrail_values_registers_at(values, thread, id - 1, &registers));
    assert_int_equal(registers.known, 0);
}

static void a_small_ring_keeps_the_newest_values(void **state) {
    (void)state;
    struct ptrail_trace *trace = record(changes, PTRAIL_MIN_VALUES_SIZE, false);
    struct walk walk = check_trace(trace, false);
    assert_in_range(walk.expectations[EXPECT_BYTES], 2, 39);
    assert_int_equal(walk.flags, 0);
    assert_ok(ptrail_values_create(trace, &walk.values));
    check_waiting_thread(walk.values, ptrail_trace_thread(trace, 0));
    ptrail_values_destroy(walk.values);
    ptrail_trace_release(trace);
}

static void a_trace_without_values_knows_nothing(void **state) {
    (void)state;
    struct ptrail_trace *trace = record((const char *[]){"/bin/true", NULL}, 0, false);
    struct ptrail_values *values;
    struct ptrail_registers registers;
    size_t count;
    char byte;
    assert_ok(ptrail_values_create(trace, &values));
    assert_ok(ptrail_values_registers_at(values, ptrail_trace_thread(trace, 0), 100, &registers));
    assert_ok(ptrail_values_memory_at(values, ptrail_trace_thread(trace, 0), 100, 0x108000, 1,
                                      &byte, &count));
    assert_true(!registers.known && !count);
    ptrail_values_destroy(values);
    ptrail_trace_release(trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_change_is_undone),
        cmocka_unit_test(saved_values_are_the_same),
        cmocka_unit_test(a_small_ring_keeps_the_newest_values),
        cmocka_unit_test(a_trace_without_values_knows_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
