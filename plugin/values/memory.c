/* Memory at a moment. A byte then held what the first later change says that it replaced, or, if
 * nothing changed it later, what it holds where the log ends. */
#include "values/reader.h"

#include <stdlib.h>

enum {
    LARGEST_QUESTION = 1 << 20,
    MAX_MOVES = 256, /* of one piece of memory, for one question */
};

/* Whole lines of memory, with a mask of each kind for each line. */
struct question {
    uint64_t start, last;
    uint8_t *bytes;
    uint64_t *open, *known;
    size_t open_lines;
    unsigned *moves_left;
};

static struct ptrail_error *answer(struct ptrail_values *values, uint64_t log_point,
                                   struct question *question);

static size_t count_lines(const struct question *question) {
    return (question->last - question->start) / PTRAIL_LINE_SIZE + 1;
}

/* Asks about the bytes from `start` to `last`. The caller frees `bytes`. */
static struct ptrail_error *ask(uint64_t start, uint64_t last, struct question *question) {
    *question = (struct question){start - start % PTRAIL_LINE_SIZE, last | (PTRAIL_LINE_SIZE - 1)};
    size_t count = question->open_lines = count_lines(question);
    if (!(question->bytes = calloc(count, PTRAIL_LINE_SIZE + 2 * sizeof(uint64_t))))
        return ptrail_out_of_memory();
    question->open = (uint64_t *)(question->bytes + count * PTRAIL_LINE_SIZE);
    question->known = question->open + count;
    for (size_t i = 0; i < count; i++)
        question->open[i] = ptrail_line_mask(start / PTRAIL_LINE_SIZE + i, start, last);
    return NULL;
}

/* Closes the open bytes in `mask`. Those in `known` get their values from the line at `bytes`,
 * whose first byte may lie before what can be read, so `first` bytes are left out of it. */
static void settle_line(struct question *question, size_t index, uint64_t mask, uint64_t known,
                        const uint8_t *bytes, unsigned first) {
    if (!(mask &= question->open[index]))
        return;
    question->open_lines -= !(question->open[index] &= ~mask);
    question->known[index] |= known &= mask;
    uint8_t *out = question->bytes + index * PTRAIL_LINE_SIZE;
    if (bytes && known == UINT64_MAX)
        memcpy(out, bytes, PTRAIL_LINE_SIZE);
    else
        for (; bytes && known; known &= known - 1)
            out[__builtin_ctzll(known)] = bytes[(unsigned)__builtin_ctzll(known) - first];
}

/* Closes the open bytes among the `length` at `address`. Null `bytes` stands for zeros. */
static void settle(struct question *question, uint64_t address, uint64_t length, bool is_known,
                   const uint8_t *bytes) {
    uint64_t start = PTRAIL_MAX(address, question->start);
    uint64_t last = PTRAIL_MIN(address + length - 1, question->last);
    for (uint64_t line = start / PTRAIL_LINE_SIZE;
         length && start <= last && line <= last / PTRAIL_LINE_SIZE; line++) {
        uint64_t from = PTRAIL_MAX(start, line * PTRAIL_LINE_SIZE);
        settle_line(question, line - question->start / PTRAIL_LINE_SIZE,
                    ptrail_line_mask(line, start, last), is_known ? UINT64_MAX : 0,
                    bytes ? bytes + (from - address) : NULL, from % PTRAIL_LINE_SIZE);
    }
}

static bool is_known(const struct question *question, uint64_t address) {
    return question->known[(address - question->start) / PTRAIL_LINE_SIZE] >>
               address % PTRAIL_LINE_SIZE &
           1;
}

static struct ptrail_error *follow_move(struct ptrail_values *values,
                                        struct ptrail_value_change move, uint64_t target,
                                        struct question *question) {
    uint64_t start = PTRAIL_MAX(move.address, question->start), shift = target - move.address;
    uint64_t last = PTRAIL_MIN(move.address + move.length - 1, question->last);
    if (*question->moves_left && shift % PTRAIL_LINE_SIZE == 0 && start + shift <= last + shift) {
        struct question moved;
        --*question->moves_left;
        PTRAIL_TRY(ask(start + shift, last + shift, &moved));
        moved.moves_left = question->moves_left;
        struct ptrail_error *error = answer(values, move.log_point + 1, &moved);
        for (size_t i = 0; !error && i < count_lines(&moved); i++)
            settle_line(question, (start - question->start) / PTRAIL_LINE_SIZE + i, moved.known[i],
                        UINT64_MAX, moved.bytes + i * PTRAIL_LINE_SIZE, 0);
        free(moved.bytes);
        PTRAIL_TRY(error);
    }
    settle(question, move.address, move.length, false, NULL);
    return NULL;
}

/* Goes through the changes of one chunk that lie at or after `log_point`. */
static struct ptrail_error *undo_chunk(struct ptrail_values *values, uint64_t number,
                                       uint64_t log_point, struct question *question) {
    struct ptrail_value_chunk *chunk;
    if (!ptrail_value_summary_touches(&values->index->summaries[number], question->start,
                                      question->last, question->open))
        return NULL;
    PTRAIL_TRY(ptrail_values_chunk(values, number, &chunk));
    for (size_t i = ptrail_value_chunk_first_change(chunk, log_point);
         question->open_lines && i < chunk->changes.count; i++) {
        const struct ptrail_value_change *change = &chunk->changes.items[i];
        if (change->address > question->last || change->address + change->length <= question->start)
            continue;
        const uint8_t *bytes = chunk->bytes + change->bytes;
        if (change->kind == PTRAIL_NOTE_MOVED) {
            uint64_t target;
            memcpy(&target, bytes, sizeof target);
            PTRAIL_TRY(follow_move(values, *change, target, question));
            PTRAIL_TRY(ptrail_values_chunk(values, number, &chunk));
        } else if (change->kind == PTRAIL_NOTE_BYTES) {
            bool is_late = change->is_note && change->log_point != log_point &&
                           ptrail_value_chunk_note(chunk, change).is_late;
            settle(question, change->address, change->length, !is_late, bytes);
        } else {
            settle(question, change->address, change->length, change->kind == PTRAIL_NOTE_ZEROS,
                   NULL);
        }
    }
    return NULL;
}

/* The first region that ends after `address`. */
static size_t find_region(const struct ptrail_value_log *log, uint64_t address) {
    return PTRAIL_COUNT_UP_TO(log->regions.items, log->regions.count, end, address);
}

static struct ptrail_error *take_region(const struct ptrail_value_log *log,
                                        const struct ptrail_value_region *region,
                                        struct question *question) {
    uint64_t start = PTRAIL_MAX(region->start, question->start);
    size_t size = PTRAIL_MIN(region->end - 1, question->last) - start + 1;
    if (region->kind != PTRAIL_REGION_BYTES) {
        settle(question, start, size, region->kind == PTRAIL_REGION_ZEROS, NULL);
        return NULL;
    }
    uint8_t *bytes = malloc(size);
    size_t count;
    struct ptrail_error *error =
        bytes ? ptrail_value_log_read(log, region, start, size, bytes, &count)
              : ptrail_out_of_memory();
    if (!error)
        settle(question, start, count, true, bytes);
    free(bytes);
    return error;
}

/* Answers for the start of a chunk, which may be the one after the last. */
static struct ptrail_error *answer_from(struct ptrail_values *values, uint64_t number,
                                        struct question *question) {
    const struct ptrail_value_log *log = values->log;
    for (; question->open_lines && number < values->index->chunk_count; number++)
        PTRAIL_TRY(undo_chunk(values, number, 0, question));
    for (size_t i = find_region(log, question->start);
         question->open_lines && i < log->regions.count &&
         log->regions.items[i].start <= question->last;
         i++)
        PTRAIL_TRY(take_region(log, &log->regions.items[i], question));
    return NULL;
}

/* The same for one line, remembering the answer: a condition asks again and again. */
static struct ptrail_error *answer_line_from(struct ptrail_values *values, uint64_t number,
                                             struct question *question) {
    uint64_t line = question->start / PTRAIL_LINE_SIZE;
    struct ptrail_kept_line *kept = &values->lines[line % PTRAIL_KEPT_LINES];
    if (kept->next_chunk != number || kept->line != line || question->open[0] & ~kept->asked) {
        struct ptrail_kept_line fresh = {number, line, .asked = question->open[0]};
        if (kept->next_chunk == number && kept->line == line)
            fresh.asked |= kept->asked;
        uint64_t open = fresh.asked;
        struct question whole = {
            question->start,     question->last, fresh.bytes, &open, &fresh.known, 1,
            question->moves_left};
        PTRAIL_TRY(answer_from(values, number, &whole));
        *kept = fresh;
    }
    settle_line(question, 0, UINT64_MAX, kept->known, kept->bytes, 0);
    return NULL;
}

/* The old bytes of a store to shared memory say nothing of the time before it. So what was shared
 * at `log_point` is unknown. The first note on its mapping since then tells, or else the regions.
 */
static struct ptrail_error *rule_out_shared(const struct ptrail_values *values, uint64_t log_point,
                                            struct question *question) {
    const struct ptrail_value_log *log = values->log;
    struct question shared; /* its bytes are "known" if they were shared */
    PTRAIL_TRY(ask(question->start, question->last, &shared));
    for (size_t i = values->index->mappings.count; shared.open_lines && i--;) {
        const struct ptrail_value_change *note = &values->index->mappings.items[i];
        if (note->log_point >= log_point && note->address <= shared.last &&
            note->address + note->length > shared.start)
            settle(&shared, note->address, note->length, note->kind == PTRAIL_NOTE_SHARED, NULL);
    }
    for (size_t i = find_region(log, shared.start);
         i < log->regions.count && log->regions.items[i].start <= shared.last; i++) {
        const struct ptrail_value_region *region = &log->regions.items[i];
        if (region->kind == PTRAIL_REGION_SHARED)
            settle(&shared, region->start, region->end - region->start, true, NULL);
    }
    for (size_t i = 0; i < count_lines(question); i++)
        settle_line(question, i, shared.known[i], 0, NULL, 0);
    free(shared.bytes);
    return NULL;
}

/* Whoever found `log_point` has indexed the log that far. */
static struct ptrail_error *answer(struct ptrail_values *values, uint64_t log_point,
                                   struct question *question) {
    uint64_t number = ptrail_log_point_chunk(log_point);
    PTRAIL_TRY(rule_out_shared(values, log_point, question));
    if (number < values->index->chunk_count)
        PTRAIL_TRY(undo_chunk(values, number, log_point, question));
    if (!question->open_lines)
        return NULL;
    return count_lines(question) == 1 ? answer_line_from(values, number + 1, question)
                                      : answer_from(values, number + 1, question);
}

static struct ptrail_error *read_memory(struct ptrail_values *values, uint64_t log_point,
                                        uint64_t address, size_t size, uint8_t *out,
                                        size_t *count) {
    size_t done = 0;
    while (done < size) {
        uint64_t start = address + done;
        size_t part = PTRAIL_MIN(size - done, LARGEST_QUESTION), known = 0;
        unsigned moves_left = MAX_MOVES;
        struct question question;
        PTRAIL_TRY(ask(start, start + part - 1, &question));
        question.moves_left = &moves_left;
        struct ptrail_error *error = answer(values, log_point, &question);
        while (!error && known < part && is_known(&question, start + known))
            known++;
        memcpy(out + done, question.bytes + (start - question.start), known);
        free(question.bytes);
        PTRAIL_TRY(error);
        done += known;
        if (known < part)
            break;
    }
    *count = done;
    return NULL;
}

struct ptrail_error *ptrail_values_read(struct ptrail_values *values,
                                        const struct ptrail_moment *moment, uint64_t address,
                                        size_t size, void *out, size_t *count) {
    *count = 0;
    if (!moment->has_memory)
        return NULL;
    PTRAIL_TRY(ptrail_values_lock(values));
    return ptrail_values_unlock(values,
                                read_memory(values, moment->log_point, address,
                                            PTRAIL_MIN(size, UINT64_MAX - address), out, count));
}
