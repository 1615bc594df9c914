/* The legs so far lie on a stack. A call opens a new one, and its return takes all of the call's
 * legs off again, so that the caller's goes on. Whatever only the stack model can judge makes the
 * digester forget the open calls, which keeps their legs for good. */
#include "stack/digest/digester.h"

#include <stdlib.h>

enum {
    MOST_DRAFTS = 1 << 15,
    MOST_ENTRIES = 5000, /* these take about as much memory as a batch of packets */
};

/* An entry in the making. `events` counts the items that are no instructions. */
struct draft {
    uint32_t first, last;          /* legs of the table; for a mark, 0 and its index */
    uint32_t instructions, events; /* before it */
    uint32_t last_events;          /* before its last instruction */
    bool has_calls;
};

struct open_call {
    uint32_t caller; /* its draft */
    uint32_t code, return_hash;
    bool is_kept; /* it does something to its caller's frame */
};

/* What changes with nearly every leg, apart so that the compiler can hold it in registers. */
struct cursor {
    uint32_t previous; /* leg */
    uint32_t count;    /* of drafts */
    uint32_t depth;
    uint32_t events, previous_events;
    uint64_t instructions;
};

struct ptrail_digester {
    struct ptrail_run_legs *table;
    struct cursor cursor;
    bool is_abandoned;
    struct ptrail_mark waiting; /* tracing has stopped, and may go on as if it had not */
    bool is_waiting;
    uint32_t waiting_events;
    PTRAIL_ARRAY(struct ptrail_mark) marks;
    PTRAIL_ARRAY(bool) ran; /* by function index */
    struct draft drafts[MOST_DRAFTS];
    struct open_call calls[MOST_DRAFTS];
};

struct ptrail_digester *ptrail_digester_create(struct ptrail_run_legs *table) {
    struct ptrail_digester *digester = calloc(1, sizeof *digester);
    if (digester)
        digester->table = table;
    return digester;
}

void ptrail_digester_destroy(struct ptrail_digester *digester) {
    if (!digester)
        return;
    free(digester->marks.items);
    free(digester->ran.items);
    free(digester);
}

static inline void close_draft(struct ptrail_digester *digester, const struct cursor *cursor) {
    struct draft *draft = &digester->drafts[cursor->count - 1];
    draft->last = cursor->previous;
    draft->last_events = cursor->previous_events;
}

static inline void open_draft(struct ptrail_digester *digester, struct cursor *cursor,
                              uint32_t leg) {
    /* An abandoned digest still tells which functions ran. */
    if (__builtin_expect(cursor->count == MOST_DRAFTS, 0)) {
        digester->is_abandoned = true;
        digester->marks.count = cursor->count = cursor->depth = 0;
    }
    struct draft *draft = &digester->drafts[cursor->count++];
    draft->first = leg;
    draft->instructions = (uint32_t)cursor->instructions;
    draft->events = cursor->events;
    draft->has_calls = false;
}

static inline bool returns_from(const struct open_call *call, struct ptrail_run_leg to) {
    return call->return_hash == to.address_hash && call->code == to.code;
}

/* Whether the stack model would do no more than replace the top frame, as for a tail call. */
static inline bool is_plain_jump(struct ptrail_run_leg from, struct ptrail_run_leg to) {
    if (from.departure == PTRAIL_DEPARTS_DIRECTLY)
        return !(from.flags & PTRAIL_LEG_IN_STUB) || to.flags & PTRAIL_LEG_IN_STUB;
    return from.departure == PTRAIL_DEPARTS_INDIRECTLY &&
           to.flags & (PTRAIL_LEG_IS_ENTRY | PTRAIL_LEG_IN_STUB);
}

static inline bool ends_system_call(struct ptrail_run_leg from, struct ptrail_run_leg to) {
    return from.departure == PTRAIL_DEPARTS_BY_SYSTEM_CALL && from.end_hash == to.address_hash &&
           from.code == to.code;
}

static inline void arrive(struct ptrail_digester *digester, struct cursor *cursor,
                          struct ptrail_run_leg from, struct ptrail_run_leg to, uint32_t leg) {
    if (from.departure == PTRAIL_DEPARTS_BY_CALL) {
        digester->calls[cursor->depth++] =
            (struct open_call){cursor->count - 1, from.code, from.end_hash};
    } else if (from.departure == PTRAIL_DEPARTS_BY_RETURN && cursor->depth &&
               returns_from(&digester->calls[cursor->depth - 1], to)) {
        const struct open_call *call = &digester->calls[--cursor->depth];
        if (!call->is_kept) {
            cursor->count = call->caller + 1;
            digester->drafts[call->caller].has_calls = true;
            return;
        }
    } else if (ends_system_call(from, to)) {
        return;
    } else if (!is_plain_jump(from, to)) {
        cursor->depth = 0;
    }
    if (cursor->previous)
        close_draft(digester, cursor);
    open_draft(digester, cursor, leg);
    digester->ran.items[ptrail_leg_function_index(to)] = true;
    if (__builtin_expect(to.flags & (PTRAIL_LEG_IS_ODD | PTRAIL_LEG_IN_SETJMP), 0)) {
        if (to.flags & PTRAIL_LEG_IS_ODD)
            cursor->depth = 0;
        else if (cursor->depth)
            digester->calls[cursor->depth - 1].is_kept = true;
    }
}

static struct ptrail_error *find_run(struct ptrail_digester *digester,
                                     const struct ptrail_window *window, uint32_t run,
                                     uint32_t *leg) {
    struct ptrail_run_legs *table = digester->table;
    if (!ptrail_run_legs_find(table, run))
        PTRAIL_TRY(ptrail_run_legs_add(table, window, run));
    *leg = table->first_legs.items[run];
    return PTRAIL_REACH(&digester->ran, table->functions.count) ? NULL : ptrail_out_of_memory();
}

/* The hot loop. The first run is in the table. */
static struct ptrail_error *take_runs(struct ptrail_digester *digester,
                                      const struct ptrail_window *window, size_t first,
                                      size_t end) {
    const struct ptrail_run_legs *table = digester->table;
    const struct ptrail_run_leg *legs = table->legs.items;
    struct cursor cursor = digester->cursor;
    struct ptrail_run_leg from = legs[cursor.previous];
    for (const uint32_t *run = window->runs + first; run < window->runs + end; run++) {
        uint32_t leg = ptrail_run_legs_find(table, *run);
        if (__builtin_expect(!leg, 0)) {
            uint32_t added;
            PTRAIL_TRY(find_run(digester, window, *run, &added));
            leg = added;
            legs = table->legs.items;
        }
        do {
            struct ptrail_run_leg to = legs[leg];
            if (!ptrail_leg_goes_on(from, to))
                arrive(digester, &cursor, from, to, leg);
            cursor.instructions += to.instructions;
            cursor.previous = leg++;
            cursor.previous_events = cursor.events;
            from = to;
        } while (!(from.flags & PTRAIL_LEG_ENDS_RUN));
    }
    digester->cursor = cursor;
    return NULL;
}

static struct ptrail_error *keep_mark(struct ptrail_digester *digester,
                                      const struct ptrail_mark *mark, uint32_t events) {
    struct cursor *cursor = &digester->cursor;
    if (cursor->previous)
        close_draft(digester, cursor);
    cursor->previous = cursor->depth = 0;
    open_draft(digester, cursor, 0);
    digester->drafts[cursor->count - 1].last = (uint32_t)digester->marks.count;
    digester->drafts[cursor->count - 1].events = events;
    return PTRAIL_PUSH(&digester->marks, *mark) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *keep_waiting_mark(struct ptrail_digester *digester) {
    bool is_waiting = digester->is_waiting;
    digester->is_waiting = false;
    return is_waiting ? keep_mark(digester, &digester->waiting, digester->waiting_events) : NULL;
}

static struct ptrail_error *take_mark(struct ptrail_digester *digester,
                                      const struct ptrail_mark *mark) {
    uint32_t events = digester->cursor.events;
    digester->cursor.events += ptrail_mark_is_item(mark);
    switch (mark->kind) {
    case PTRAIL_EVENT_CLOCK_TICK:
    case PTRAIL_EVENT_SYNC_POINT:
    case PTRAIL_EVENT_CPU_CHANGED:
    case PTRAIL_MARK_PTWRITE:
        return NULL;
    case PTRAIL_EVENT_DISABLED_BY_HARDWARE:
    case PTRAIL_EVENT_DISABLED_BY_SOFTWARE:
        PTRAIL_TRY(keep_waiting_mark(digester));
        digester->waiting = *mark;
        digester->waiting_events = events;
        digester->is_waiting = true;
        return NULL;
    default:
        PTRAIL_TRY(keep_waiting_mark(digester));
        return keep_mark(digester, mark, events);
    }
}

/* After a system call or an interruption. */
static bool goes_on_where_it_stopped(const struct ptrail_digester *digester, uint32_t leg) {
    const struct ptrail_run_legs *table = digester->table;
    struct ptrail_run_leg from = table->legs.items[digester->cursor.previous];
    if (digester->waiting.kind == PTRAIL_EVENT_DISABLED_BY_HARDWARE)
        return ends_system_call(from, table->legs.items[leg]);
    return from.departure <= PTRAIL_DEPARTS_BY_RETURN &&
           table->blocks.items[leg].first->address == digester->waiting.value;
}

struct ptrail_error *ptrail_digester_add(struct ptrail_digester *digester,
                                         const struct ptrail_window *window) {
    for (size_t i = 0, first = 0; i <= window->mark_count; i++) {
        size_t end = i < window->mark_count ? window->marks[i].block_index : window->run_count;
        if (first < end) {
            uint32_t leg;
            PTRAIL_TRY(find_run(digester, window, window->runs[first], &leg));
            digester->is_waiting = digester->is_waiting && !goes_on_where_it_stopped(digester, leg);
            PTRAIL_TRY(keep_waiting_mark(digester));
            PTRAIL_TRY(take_runs(digester, window, first, end));
        }
        if (i < window->mark_count)
            PTRAIL_TRY(take_mark(digester, &window->marks[i]));
        first = end;
    }
    return NULL;
}

static struct ptrail_digest_entry make_entry(const struct ptrail_digester *digester,
                                             const struct draft *draft, uint32_t end) {
    uint32_t id = draft->instructions + draft->events;
    if (!draft->first) {
        const struct ptrail_mark *mark = &digester->marks.items[draft->last];
        return (struct ptrail_digest_entry){mark->value, .id = id, .mark_kind = mark->kind,
                                            .mark_code = mark->code};
    }
    const struct ptrail_run_legs *table = digester->table;
    const struct ptrail_block *last = table->blocks.items[draft->last].last;
    return (struct ptrail_digest_entry){
        .address = table->blocks.items[draft->first].first->address,
        .last = ptrail_block_last(last),
        .id = id,
        .last_id = end + draft->last_events - 1,
        .instructions = end - draft->instructions,
        .space_index = last->space->index,
        .effect = table->effects->by_index.items[last->index].effect,
        .last_size = (uint8_t)(ptrail_block_end(last) - ptrail_block_last(last)),
        .has_calls = draft->has_calls,
    };
}

static void fill(struct ptrail_digester *digester, struct ptrail_digest *digest) {
    const struct draft *drafts = digester->drafts;
    pthread_mutex_lock(&digester->table->effects->lock);
    for (size_t i = 0; i < digest->entry_count; i++)
        digest->entries[i] =
            make_entry(digester, &drafts[i],
                       i + 1 < digest->entry_count ? drafts[i + 1].instructions
                                                   : (uint32_t)digester->cursor.instructions);
    pthread_mutex_unlock(&digester->table->effects->lock);
    uint8_t *bits = (uint8_t *)(digest->entries + digest->entry_count);
    for (size_t i = 0; i < digester->ran.count; i++)
        bits[i / 8] |= (uint8_t)(digester->ran.items[i] << i % 8);
}

struct ptrail_error *ptrail_digester_finish(struct ptrail_digester *digester,
                                            struct ptrail_digest **made) {
    struct cursor *cursor = &digester->cursor;
    PTRAIL_TRY(keep_waiting_mark(digester));
    if (cursor->previous)
        close_draft(digester, cursor);
    uint64_t items = cursor->instructions + cursor->events;
    bool is_abandoned =
        digester->is_abandoned || cursor->count > MOST_ENTRIES || items > UINT32_MAX;
    uint32_t count = is_abandoned ? 0 : cursor->count;
    struct ptrail_digest *digest =
        calloc(1, sizeof *digest + count * sizeof *digest->entries + digester->ran.count / 8 + 1);
    if (!digest)
        return ptrail_out_of_memory();
    *digest = (struct ptrail_digest){items, is_abandoned, count, (uint32_t)digester->ran.count};
    fill(digester, digest);
    *cursor = (struct cursor){0};
    digester->is_abandoned = false;
    digester->marks.count = digester->ran.count = 0;
    *made = digest;
    return NULL;
}
