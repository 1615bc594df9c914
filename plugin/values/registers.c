/* Registers at a moment: the last state that the log gives, and the layouts' operations since. */
#include "values/flags.h"
#include "values/reader.h"

enum {
    RECORDS_PER_STATE = 64,
    STATE_SIZE = sizeof(struct ptrail_value_state),
};

static uint64_t word_at(const uint8_t *cells, uint16_t offset) {
    uint64_t word;
    memcpy(&word, cells + offset, sizeof word);
    return word;
}

static uint64_t calculate(const struct ptrail_value_operation *operation, uint64_t a, uint64_t b) {
    unsigned spare = (64 - 8U * operation->size) % 64;
    switch (operation->kind) {
    case PTRAIL_OPERATION_ZERO_EXTEND:
        return a << spare >> spare;
    case PTRAIL_OPERATION_SIGN_EXTEND:
        return (uint64_t)((int64_t)(a << spare) >> spare);
    case PTRAIL_OPERATION_ADD:
        return a + b;
    case PTRAIL_OPERATION_SUBTRACT:
        return a - b;
    case PTRAIL_OPERATION_MULTIPLY:
        return a * b;
    case PTRAIL_OPERATION_AND:
        return a & b;
    case PTRAIL_OPERATION_OR:
        return a | b;
    case PTRAIL_OPERATION_XOR:
        return a ^ b;
    case PTRAIL_OPERATION_SHIFT_LEFT:
        return a << b % 64;
    case PTRAIL_OPERATION_SHIFT_RIGHT:
        return a >> b % 64;
    default:
        return (uint64_t)((int64_t)a >> b % 64);
    }
}

static void copy(uint8_t *to, const void *from, size_t size) {
    if (size == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else
        memmove(to, from, size);
}

/* Runs the first `count` instructions of a record. */
static void run(uint8_t *cells, const struct ptrail_value_chunk *chunk,
                const struct ptrail_value_record *record, unsigned count) {
    const struct ptrail_value_operation *operation = ptrail_value_layout_operations(record->layout);
    const struct ptrail_value_operation *end = operation + record->layout->operation_count;
    memcpy(cells + PTRAIL_VALUE_RECORD_CELL, ptrail_value_chunk_at(chunk, record->log_point),
           record->layout->record_size);
    for (; operation < end; operation++) {
        uint8_t *to = cells + operation->to;
        if (operation->kind == PTRAIL_OPERATION_INSTRUCTION) {
            if (!count--)
                return;
        } else if (operation->kind == PTRAIL_OPERATION_EXIT_IF) {
            if (cells[operation->a])
                return;
        } else if (operation->kind == PTRAIL_OPERATION_CONSTANT) {
            int64_t value = (int32_t)(operation->a | (uint32_t)operation->b << 16);
            if (operation->size > sizeof value)
                memset(to, value < 0 ? UINT8_MAX : 0, operation->size);
            copy(to, &value, PTRAIL_MIN(operation->size, sizeof value));
        } else if (operation->kind <= PTRAIL_OPERATION_COPY_IF) {
            if (operation->kind == PTRAIL_OPERATION_COPY || cells[operation->b])
                copy(to, cells + operation->a, operation->size);
        } else {
            uint64_t result =
                calculate(operation, word_at(cells, operation->a), word_at(cells, operation->b));
            memcpy(to, &result, sizeof result);
        }
    }
}

static struct ptrail_error *find_state(struct ptrail_values *values, uint64_t log_point,
                                       struct ptrail_value_state *state) {
    struct ptrail_value_chunk *chunk;
    PTRAIL_TRY(ptrail_values_chunk(values, ptrail_log_point_chunk(log_point), &chunk));
    const struct ptrail_value_record *records = chunk->records.items;
    size_t count = PTRAIL_COUNT_UP_TO(records, chunk->records.count, log_point, log_point);
    if (!count)
        return ptrail_value_chunk_fail(chunk);
    size_t last = count - 1, kept = PTRAIL_MIN(last / RECORDS_PER_STATE + 1, chunk->states.count);
    size_t index = kept ? (kept - 1) * RECORDS_PER_STATE : 0;
    if (kept)
        memcpy(values->cells, &chunk->states.items[kept - 1], STATE_SIZE);
    const struct ptrail_value_turn *turn = chunk->turns.items, *end = turn + chunk->turns.count;
    if (kept)
        turn = ptrail_value_chunk_turn(chunk, records[index].log_point) + 1;
    for (; index <= last; index++) {
        for (; turn < end && turn->first_record == index; turn++)
            memcpy(values->cells, chunk->bytes + turn->state_offset, turn->state_size);
        if (index == chunk->states.count * RECORDS_PER_STATE) {
            if (!PTRAIL_RESERVE(&chunk->states, 1))
                return ptrail_out_of_memory();
            memcpy(&chunk->states.items[chunk->states.count++], values->cells, STATE_SIZE);
        }
        run(values->cells, chunk, &records[index],
            index < last ? records[index].started : ptrail_log_point_instruction(log_point));
    }
    memcpy(state, values->cells, STATE_SIZE);
    return NULL;
}

static bool find_last_state(const struct ptrail_value_log *log, uint64_t tid,
                            struct ptrail_value_state *state) {
    for (size_t i = 0; i < log->threads.count; i++)
        if (log->threads.items[i].tid == tid) {
            *state = log->threads.items[i].state;
            return true;
        }
    return false;
}

/* How a thread stood before it first ran in the log, all of which is indexed. */
static struct ptrail_error *find_first_state(struct ptrail_values *values, uint64_t tid,
                                             struct ptrail_value_state *state, bool *is_found) {
    struct ptrail_value_lane *lane;
    struct ptrail_value_chunk *chunk;
    PTRAIL_TRY(ptrail_value_index_lane(values->index, tid, &lane));
    if (!lane->spans.count) {
        *is_found = find_last_state(values->log, tid, state);
        return NULL;
    }
    PTRAIL_TRY(ptrail_values_chunk(values, lane->spans.items[lane->spans.count - 1].chunk, &chunk));
    *is_found = false;
    for (size_t i = 0; !*is_found && i < chunk->turns.count; i++) {
        const struct ptrail_value_turn *turn = &chunk->turns.items[i];
        if ((*is_found = turn->tid == tid && turn->is_recorded && turn->state_size == STATE_SIZE))
            memcpy(state, chunk->bytes + turn->state_offset, STATE_SIZE);
    }
    return NULL;
}

static struct ptrail_error *find_registers(struct ptrail_values *values,
                                           const struct ptrail_moment *moment,
                                           struct ptrail_registers *registers) {
    enum { SYSCALL_SIZE = 2 };
    struct ptrail_value_state state = {0};
    uint32_t known = PTRAIL_ALL_REGISTERS;
    bool is_found = true;
    if (moment->state == PTRAIL_STATE_IN_LOG) {
        PTRAIL_TRY(find_state(values, moment->log_point, &state));
    } else if (moment->state == PTRAIL_STATE_AT_END) {
        is_found = find_last_state(values->log, moment->tid, &state);
    } else {
        /* That is just after the `syscall` instruction, which changes no other registers. */
        PTRAIL_TRY(find_first_state(values, moment->tid, &state, &is_found));
        is_found = is_found && state.rip == moment->address + SYSCALL_SIZE;
        known &= ~(1U << PTRAIL_RCX | 1U << PTRAIL_R11);
    }
    if (!is_found)
        return NULL;
    uint64_t *scalars = registers->scalars;
    memcpy(scalars, state.general, sizeof state.general);
    memcpy(registers->vectors, state.vectors, sizeof state.vectors);
    scalars[PTRAIL_RIP] = moment->state == PTRAIL_STATE_AT_END ? state.rip : moment->address;
    scalars[PTRAIL_FS_BASE] = state.fs_base;
    scalars[PTRAIL_GS_BASE] = state.gs_base;
    if (!ptrail_value_state_flags(&state, &scalars[PTRAIL_RFLAGS]))
        known &= ~(1U << PTRAIL_RFLAGS);
    registers->known = known;
    return NULL;
}

struct ptrail_error *ptrail_values_registers(struct ptrail_values *values,
                                             const struct ptrail_moment *moment,
                                             struct ptrail_registers *registers) {
    *registers = (struct ptrail_registers){0};
    if (!moment->has_registers)
        return NULL;
    PTRAIL_TRY(ptrail_values_lock(values));
    return ptrail_values_unlock(values, find_registers(values, moment, registers));
}
