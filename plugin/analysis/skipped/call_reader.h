/* The loop that reads skipped calls. It does for ordinary calls, returns and jumps what the stack
 * model and calls.c do, and a test holds them equal. */
#ifndef PTRAIL_ANALYSIS_SKIPPED_CALL_READER_H
#define PTRAIL_ANALYSIS_SKIPPED_CALL_READER_H

#include "analysis/skipped/skipped_calls.h"

#define PTRAIL_READER_INLINE static inline __attribute__((always_inline))

/* The innermost call gets the function that is called at `leg`. */
PTRAIL_READER_INLINE struct ptrail_error *
ptrail_reader_enter(struct ptrail_call_reader *reader, uint32_t leg,
                    struct ptrail_skipped_visitor visitor) {
    struct ptrail_run_leg to = reader->table->legs.items[leg];
    struct ptrail_skipped_call *call = &reader->open.items[reader->open.count - 1];
    call->index = ptrail_leg_function_index(to);
    call->own_function = reader->table->functions.items[call->index];
    if (__builtin_expect(!(to.flags & PTRAIL_LEG_IS_ENTRY), 0)) {
        PTRAIL_TRY(ptrail_run_legs_callee(reader->table, leg, &call->own_function));
        call->index = call->own_function->index;
    }
    call->is_selected =
        reader->selects_all || ptrail_selects(reader->skipped->selection, call[-1].level,
                                              call[-1].function, call->own_function);
    call->level = call[-1].level + call->is_selected;
    call->function = call->own_function;
    if (call->is_selected)
        return visitor.enter(reader, call) ? NULL : ptrail_out_of_memory();
    call->function = call[-1].function;
    call->note = call[-1].note;
    call->index = call[-1].index;
    return NULL;
}

PTRAIL_READER_INLINE struct ptrail_error *ptrail_reader_push(struct ptrail_call_reader *reader,
                                                             uint64_t now, uint8_t tail_calls) {
    if (!PTRAIL_RESERVE(&reader->open, 1))
        return ptrail_out_of_memory();
    struct ptrail_skipped_call *call = &reader->open.items[reader->open.count++];
    call->start = reader->origin + now;
    call->tail_calls = tail_calls;
    return NULL;
}

PTRAIL_READER_INLINE void ptrail_reader_pop(struct ptrail_call_reader *reader, uint64_t now,
                                            struct ptrail_skipped_visitor visitor) {
    const struct ptrail_skipped_call *call = &reader->open.items[--reader->open.count];
    if (call->is_selected)
        visitor.leave(reader, call, reader->origin + now - call->start);
}

PTRAIL_READER_INLINE struct ptrail_error *
ptrail_reader_jump(struct ptrail_call_reader *reader, struct ptrail_run_leg from, uint32_t leg,
                   uint64_t now, struct ptrail_skipped_visitor visitor) {
    struct ptrail_run_leg to = reader->table->legs.items[leg];
    if (to.flags & PTRAIL_LEG_IN_STUB)
        return NULL;
    if (!reader->stub) {
        const struct ptrail_skipped_call *top = &reader->open.items[reader->open.count - 1];
        if (!(to.flags & PTRAIL_LEG_IS_ENTRY) ||
            ptrail_jump_keeps_call(top->own_function,
                                   reader->table->functions.items[ptrail_leg_function_index(to)],
                                   from.departure == PTRAIL_DEPARTS_INDIRECTLY))
            return NULL;
        uint8_t tail_calls = PTRAIL_MIN(top->tail_calls + 1, PTRAIL_NESTED_TAIL_CALLS);
        if (tail_calls == top->tail_calls)
            ptrail_reader_pop(reader, now, visitor);
        PTRAIL_TRY(ptrail_reader_push(reader, now, tail_calls));
    }
    reader->stub = 0;
    return ptrail_reader_enter(reader, leg, visitor);
}

PTRAIL_READER_INLINE struct ptrail_error *
ptrail_reader_arrive(struct ptrail_call_reader *reader, struct ptrail_run_leg from, uint32_t leg,
                     uint64_t now, struct ptrail_skipped_visitor visitor) {
    if (from.departure == PTRAIL_DEPARTS_BY_CALL) {
        PTRAIL_TRY(ptrail_reader_push(reader, now, 0));
        if (!(reader->table->legs.items[leg].flags & PTRAIL_LEG_IN_STUB))
            return ptrail_reader_enter(reader, leg, visitor);
        reader->stub = leg;
        return NULL;
    }
    /* Only a trace file that has changed since its digests were made has no call open here. */
    if (reader->open.count == 1 || from.departure > PTRAIL_DEPARTS_BY_RETURN)
        return NULL;
    if (from.departure != PTRAIL_DEPARTS_BY_RETURN)
        return ptrail_reader_jump(reader, from, leg, now, visitor);
    if (__builtin_expect(reader->stub, 0)) {
        PTRAIL_TRY(ptrail_reader_enter(reader, reader->stub, visitor));
        reader->stub = 0;
    }
    for (unsigned count = reader->open.items[reader->open.count - 1].tail_calls + 1U; count;
         count--)
        ptrail_reader_pop(reader, now, visitor);
    return NULL;
}

PTRAIL_READER_INLINE struct ptrail_error *
ptrail_read_skipped_calls(struct ptrail_call_reader *reader, const struct ptrail_window *window,
                          struct ptrail_skipped_visitor visitor) {
    const struct ptrail_transfers *transfers = &reader->transfers;
    for (size_t next = 0; next < window->run_count;) {
        PTRAIL_TRY(ptrail_run_legs_take(reader->table, window, &next, window->run_count,
                                        &reader->transfers));
        const struct ptrail_run_leg *legs = reader->table->legs.items;
        for (size_t i = 0, count = transfers->count; i < count; i++) {
            struct ptrail_transfer_row row = transfers->rows[i];
            for (uint32_t from = row.from, leg = row.first; leg < row.end; from = leg++) {
                uint64_t now = row.run_start + legs[leg].offset;
                while (__builtin_expect(now >= reader->limit, 0))
                    if (ptrail_call_reader_turn(reader) &&
                        !visitor.begin(reader, reader->open.items))
                        return ptrail_out_of_memory();
                if (now > reader->first)
                    PTRAIL_TRY(ptrail_reader_arrive(reader, legs[from], leg, now, visitor));
            }
        }
    }
    return NULL;
}

#endif
