#include "values/chunk.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TAG_SIZE = sizeof(uint32_t),
    NOTE_SIZE = sizeof(struct ptrail_value_note),
    /* A damaged layout may name any 16-bit offset, so this much after a chunk can be read. */
    SLACK = 1 << 17,
    /* More than a sound chunk can ask for. */
    MAX_WORK = 1 << 26,
    CHANGES_AT_ONCE = 256,
};

struct parser {
    struct ptrail_value_chunk *chunk;
    const struct ptrail_value_layouts *layouts;
    const struct ptrail_change_sink *sink; /* null unless it skims */
    uint32_t offset;
    uint64_t work;
    bool lacks_memory;
};

static const struct ptrail_value_store *stores_of(const struct ptrail_value_layout *layout) {
    return (const struct ptrail_value_store *)(layout + 1);
}

static const struct ptrail_value_exit *exits_of(const struct ptrail_value_layout *layout) {
    return (const struct ptrail_value_exit *)(stores_of(layout) + layout->store_count);
}

const struct ptrail_value_operation *
ptrail_value_layout_operations(const struct ptrail_value_layout *layout) {
    return (const struct ptrail_value_operation *)(exits_of(layout) + layout->exit_count);
}

/* The address of an instruction of the block, or 0 if it has none with that index. */
static uint64_t instruction_address(const struct ptrail_value_layout *layout, unsigned index) {
    const struct ptrail_value_operation *operations = ptrail_value_layout_operations(layout);
    for (size_t i = 0; i < layout->operation_count; i++)
        if (operations[i].kind == PTRAIL_OPERATION_INSTRUCTION && !index--)
            return layout->address + operations[i].a;
    return 0;
}

static uint32_t tag_at(const uint8_t *bytes) {
    uint32_t tag;
    memcpy(&tag, bytes, sizeof tag);
    return tag;
}

static struct ptrail_value_note note_at(const uint8_t *bytes) {
    struct ptrail_value_note note;
    memcpy(&note, bytes, sizeof note);
    return note;
}

static const struct ptrail_value_layout *find_layout(const struct ptrail_value_layouts *layouts,
                                                     uint32_t tag) {
    uint64_t offset = (uint64_t)tag * PTRAIL_VALUE_TAG_UNIT;
    if (offset + sizeof(struct ptrail_value_layout) > layouts->size)
        return NULL;
    const struct ptrail_value_layout *layout = (const void *)(layouts->bytes + offset);
    uint64_t size = sizeof *layout + layout->store_count * sizeof(struct ptrail_value_store) +
                    layout->exit_count * sizeof(struct ptrail_value_exit) +
                    layout->operation_count * sizeof(struct ptrail_value_operation);
    bool is_sound = offset + size <= layouts->size && layout->record_size >= TAG_SIZE &&
                    layout->record_size <= PTRAIL_VALUE_MAX_RECORD &&
                    layout->started < 1U << PTRAIL_LOG_POINT_SHIFT;
    return is_sound ? layout : NULL;
}

/* How far a block ran. */
struct reach {
    uint32_t started, completed, exits_passed;
    bool is_cut; /* by a fault of the next instruction */
};

static struct reach find_reach(const struct ptrail_value_layout *layout, const uint8_t *record) {
    struct reach reach = {layout->started, layout->completed, 0};
    const uint8_t *next = record + layout->record_size;
    if (tag_at(next) == PTRAIL_NOTE_CUT) {
        uint64_t address = note_at(next).address;
        uint32_t count = 0;
        while (count < layout->started && instruction_address(layout, count) != address)
            count++;
        if (count < layout->started)
            reach = (struct reach){count, count, 0, true};
    }
    for (; reach.exits_passed < layout->exit_count; reach.exits_passed++) {
        const struct ptrail_value_exit *exit = &exits_of(layout)[reach.exits_passed];
        if (exit->started <= reach.started && record[(uint16_t)exit->taken])
            return (struct reach){exit->started, exit->completed, reach.exits_passed};
    }
    return reach;
}

/* The emulator makes such a store in parts, so a fault may have come after some of them. */
static bool may_be_half_done(const struct ptrail_value_layout *layout, size_t index,
                             const struct reach *reach) {
    enum { LARGEST_WHOLE_STORE = 16 };
    const struct ptrail_value_store *store = &stores_of(layout)[index];
    return reach->is_cut && store->instruction == reach->started &&
           (store->size > LARGEST_WHOLE_STORE ||
            (index + 1 < layout->store_count && store[1].instruction == store->instruction));
}

static bool parse_record(struct parser *parser, uint32_t tag) {
    struct ptrail_value_chunk *chunk = parser->chunk;
    const struct ptrail_value_layout *layout = find_layout(parser->layouts, tag);
    if (!layout || !chunk->turns.count)
        return false;
    const uint8_t *record = chunk->bytes + parser->offset;
    struct reach reach = find_reach(layout, record);
    uint64_t log_point = ptrail_log_point(chunk->number, parser->offset, 0);
    parser->work += layout->operation_count + layout->exit_count;
    if (reach.completed > reach.started || layout->store_count > layout->record_size)
        return false;
    if (!PTRAIL_RESERVE(&chunk->changes, layout->store_count) ||
        (!parser->sink &&
         !PTRAIL_PUSH(&chunk->records, (struct ptrail_value_record){log_point, chunk->completed,
                                                                    layout, reach.started})))
        return !(parser->lacks_memory = true);
    for (size_t i = 0; i < layout->store_count; i++) {
        const struct ptrail_value_store *store = &stores_of(layout)[i];
        bool is_done =
            store->instruction < reach.started && store->exits_before <= reach.exits_passed;
        if (!is_done && !may_be_half_done(layout, i, &reach))
            break;
        if (store->old + store->size > layout->record_size)
            return false;
        uint64_t base;
        memcpy(&base, record + store->base, sizeof base);
        uint64_t address = store->displacement + (store->base ? base : 0);
        chunk->changes.items[chunk->changes.count] = (struct ptrail_value_change){
            log_point + store->instruction, address, store->size, parser->offset + store->old,
            is_done ? PTRAIL_NOTE_BYTES : PTRAIL_NOTE_UNKNOWN};
        chunk->changes.count += address && address + store->size > address;
    }
    chunk->completed += reach.completed;
    parser->offset += layout->record_size;
    return true;
}

static void end_turn(struct ptrail_value_chunk *chunk) {
    if (!chunk->turns.count)
        return;
    struct ptrail_value_turn *turn = &chunk->turns.items[chunk->turns.count - 1];
    turn->completed = turn->is_recorded ? (uint32_t)(chunk->completed - turn->before) : 0;
}

static bool is_sound(const struct ptrail_value_chunk *chunk, const struct ptrail_value_note *note) {
    if (note->kind == PTRAIL_NOTE_STATE)
        return note->size == sizeof(struct ptrail_value_state) ||
               (note->size < sizeof(struct ptrail_value_state) && chunk->turns.count &&
                chunk->turns.items[chunk->turns.count - 1].tid == note->tid);
    uint64_t size = note->kind == PTRAIL_NOTE_BYTES   ? note->length
                    : note->kind == PTRAIL_NOTE_MOVED ? sizeof note->address
                                                      : 0;
    return note->kind < PTRAIL_NOTE_KINDS && note->cause < PTRAIL_CAUSES && note->size == size &&
           note->address + note->length >= note->address;
}

static bool parse_note(struct parser *parser) {
    struct ptrail_value_chunk *chunk = parser->chunk;
    struct ptrail_value_note note = note_at(chunk->bytes + parser->offset);
    uint64_t log_point = ptrail_log_point(chunk->number, parser->offset, 0);
    uint32_t bytes = parser->offset + NOTE_SIZE;
    if (!is_sound(chunk, &note) || note.size > PTRAIL_VALUE_CHUNK_SIZE)
        return false;
    parser->offset = bytes + note.size;
    bool is_kept = true;
    if (note.kind == PTRAIL_NOTE_STATE) {
        end_turn(chunk);
        is_kept = PTRAIL_PUSH(
            &chunk->turns,
            (struct ptrail_value_turn){log_point, chunk->records.count, chunk->completed, note.tid,
                                       0, bytes, note.size, note.cause == PTRAIL_CAUSE_PROGRAM});
    } else if (note.kind == PTRAIL_NOTE_PSB) {
        is_kept =
            PTRAIL_PUSH(&chunk->psbs, (struct ptrail_value_psb){log_point, note.tid, note.address,
                                                                chunk->completed});
    } else if (note.kind != PTRAIL_NOTE_CUT && note.length) {
        is_kept = PTRAIL_PUSH(&chunk->changes,
                              (struct ptrail_value_change){log_point, note.address, note.length,
                                                           bytes, (uint8_t)note.kind, true});
    }
    parser->lacks_memory = !is_kept;
    return is_kept;
}

struct ptrail_error *ptrail_value_chunk_fail(const struct ptrail_value_chunk *chunk) {
    return ptrail_fail("the log of values is damaged in chunk %" PRIu64, chunk->number);
}

static bool hand_over(struct ptrail_value_chunk *chunk, const struct ptrail_change_sink *sink) {
    bool is_taken = sink->take(sink->context, chunk);
    chunk->changes.count = 0;
    return is_taken;
}

struct ptrail_error *ptrail_value_chunk_skim(struct ptrail_value_chunk *chunk,
                                             const struct ptrail_value_log *log,
                                             const struct ptrail_value_layouts *layouts,
                                             uint64_t number,
                                             const struct ptrail_change_sink *sink) {
    chunk->is_loaded = false;
    chunk->number = number;
    chunk->completed = chunk->records.count = chunk->turns.count = chunk->changes.count = 0;
    chunk->psbs.count = chunk->states.count = 0;
    if (!chunk->bytes && !(chunk->bytes = calloc(1, PTRAIL_VALUE_CHUNK_SIZE + SLACK)))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_read(log->chunks, number * PTRAIL_VALUE_CHUNK_SIZE,
                                PTRAIL_VALUE_CHUNK_SIZE, chunk->bytes));
    struct parser parser = {chunk, layouts, sink};
    for (uint32_t tag; (tag = tag_at(chunk->bytes + parser.offset)) != PTRAIL_NOTE_END;) {
        bool is_parsed =
            tag < PTRAIL_VALUE_FIRST_LAYOUT_TAG ? parse_note(&parser) : parse_record(&parser, tag);
        if (!is_parsed || parser.offset > PTRAIL_VALUE_CHUNK_SIZE - TAG_SIZE ||
            parser.work > MAX_WORK)
            return parser.lacks_memory ? ptrail_out_of_memory() : ptrail_value_chunk_fail(chunk);
        if (sink && chunk->changes.count >= CHANGES_AT_ONCE && !hand_over(chunk, sink))
            return ptrail_out_of_memory();
    }
    end_turn(chunk);
    chunk->is_loaded = !sink;
    return !sink || hand_over(chunk, sink) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_value_chunk_load(struct ptrail_value_chunk *chunk,
                                             const struct ptrail_value_log *log,
                                             const struct ptrail_value_layouts *layouts,
                                             uint64_t number) {
    return ptrail_value_chunk_skim(chunk, log, layouts, number, NULL);
}

void ptrail_value_chunk_deinit(struct ptrail_value_chunk *chunk) {
    free(chunk->bytes);
    free(chunk->records.items);
    free(chunk->turns.items);
    free(chunk->changes.items);
    free(chunk->psbs.items);
    free(chunk->states.items);
}

size_t ptrail_value_chunk_first_change(const struct ptrail_value_chunk *chunk, uint64_t log_point) {
    return log_point ? PTRAIL_COUNT_UP_TO(chunk->changes.items, chunk->changes.count, log_point,
                                          log_point - 1)
                     : 0;
}

const struct ptrail_value_turn *ptrail_value_chunk_turn(const struct ptrail_value_chunk *chunk,
                                                        uint64_t log_point) {
    size_t count = PTRAIL_COUNT_UP_TO(chunk->turns.items, chunk->turns.count, log_point, log_point);
    return count ? &chunk->turns.items[count - 1] : NULL;
}

struct ptrail_value_note ptrail_value_chunk_note(const struct ptrail_value_chunk *chunk,
                                                 const struct ptrail_value_change *change) {
    if (change->is_note)
        return note_at(chunk->bytes + change->bytes - NOTE_SIZE);
    const struct ptrail_value_turn *turn = ptrail_value_chunk_turn(chunk, change->log_point);
    return (struct ptrail_value_note){.tid = turn->tid,
                                      .cause = turn->is_recorded ? PTRAIL_CAUSE_PROGRAM
                                                                 : PTRAIL_CAUSE_DEBUGGER};
}

/* How many instructions all threads completed in this chunk before `log_point`. */
static uint64_t count_all(const struct ptrail_value_chunk *chunk, uint64_t log_point) {
    uint64_t start = log_point - ptrail_log_point_instruction(log_point);
    size_t index =
        start ? PTRAIL_COUNT_UP_TO(chunk->records.items, chunk->records.count, log_point, start - 1)
              : 0;
    if (index == chunk->records.count)
        return chunk->completed;
    return chunk->records.items[index].before + ptrail_log_point_instruction(log_point);
}

/* A thread's share of them. */
static uint64_t count_own(const struct ptrail_value_chunk *chunk, uint64_t tid, uint64_t log_point,
                          uint64_t all) {
    uint64_t count = 0;
    for (size_t i = 0; i < chunk->turns.count && chunk->turns.items[i].log_point < log_point; i++) {
        const struct ptrail_value_turn *turn = &chunk->turns.items[i];
        if (turn->tid == tid)
            count += PTRAIL_MIN(turn->completed, all - turn->before);
    }
    return count;
}

uint64_t ptrail_value_chunk_count(const struct ptrail_value_chunk *chunk, uint64_t tid,
                                  uint64_t log_point) {
    return count_own(chunk, tid, log_point, count_all(chunk, log_point));
}

uint64_t ptrail_value_chunk_count_at_psb(const struct ptrail_value_chunk *chunk,
                                         const struct ptrail_value_psb *psb) {
    return count_own(chunk, psb->tid, psb->log_point, psb->before);
}

bool ptrail_value_chunk_find(const struct ptrail_value_chunk *chunk, uint64_t tid, uint64_t count,
                             uint64_t address, uint64_t *log_point) {
    /* An instruction that repeats may begin in one record or turn, and complete in a later one. */
    for (size_t i = 0; i < chunk->turns.count; i++) {
        const struct ptrail_value_turn *turn = &chunk->turns.items[i];
        if (turn->tid != tid || !turn->is_recorded)
            continue;
        size_t end = i + 1 < chunk->turns.count ? turn[1].first_record : chunk->records.count;
        uint64_t wanted = turn->before + count;
        size_t index =
            wanted ? PTRAIL_COUNT_UP_TO(chunk->records.items, end, before, wanted - 1) : 0;
        for (index = PTRAIL_MAX(index, turn->first_record + 1) - 1;
             index < end && chunk->records.items[index].before <= wanted; index++) {
            const struct ptrail_value_record *record = &chunk->records.items[index];
            uint64_t instruction = wanted - record->before;
            if (instruction < record->started &&
                instruction_address(record->layout, (unsigned)instruction) == address) {
                *log_point = record->log_point + instruction;
                return true;
            }
        }
        if (count < turn->completed)
            return false;
        count -= turn->completed;
    }
    return false;
}
