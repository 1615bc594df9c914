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

/* What changes with every transfer, apart so that the compiler can hold it in registers. */
struct heights {
    uint32_t drafts, calls;
};

struct ptrail_digester {
    struct ptrail_run_legs *table;
    struct heights heights;
    uint32_t events;
    uint32_t last_events; /* before the last instruction so far */
    bool is_abandoned;
    struct ptrail_mark waiting; /* tracing has stopped, and may go on as if it had not */
    bool is_waiting;
    uint32_t waiting_events;
    PTRAIL_ARRAY(struct ptrail_mark) marks;
    PTRAIL_ARRAY(bool) ran; /* by function index */
    struct ptrail_transfers transfers;
    struct draft drafts[MOST_DRAFTS];
    struct open_call calls[MOST_DRAFTS];
};

struct ptrail_digester *ptrail_digester_create(struct ptrail_run_legs *table) {
    struct ptrail_digester *digester = malloc(sizeof *digester);
    if (!digester)
        return NULL;
    /* Most threads need little of the large arrays, so those are left untouched. */
    memset(digester, 0, offsetof(struct ptrail_digester, drafts));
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

/* Leg 0 stands for a mark's draft, or none. */
static inline void close_draft(struct ptrail_digester *digester, struct heights heights,
                               uint32_t leg, uint32_t events) {
    if (!leg)
        return;
    digester->drafts[heights.drafts - 1].last = leg;
    digester->drafts[heights.drafts - 1].last_events = events;
}

static inline struct draft *open_draft(struct ptrail_digester *digester, struct heights *heights) {
    /* An abandoned digest still tells which functions ran. */
    if (__builtin_expect(heights->drafts == MOST_DRAFTS, 0)) {
        digester->is_abandoned = true;
        digester->marks.count = 0;
        *heights = (struct heights){0};
    }
    return &digester->drafts[heights->drafts++];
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

/* Likewise for a jump into nameless generated code, unless that is the way back from the innermost
 * call. */
static inline bool passes_call_on(const struct open_call *call, struct ptrail_run_leg from,
                                  struct ptrail_run_leg to) {
    return from.departure == PTRAIL_DEPARTS_INDIRECTLY && !(from.flags & PTRAIL_LEG_IN_STUB) &&
           to.flags & ~from.flags & PTRAIL_LEG_IS_GENERATED && to.flags & PTRAIL_LEG_IS_UNBOUNDED &&
           call->return_hash != to.address_hash;
}

static inline bool ends_system_call(struct ptrail_run_leg from, struct ptrail_run_leg to) {
    return from.departure == PTRAIL_DEPARTS_BY_SYSTEM_CALL && from.end_hash == to.address_hash &&
           from.code == to.code;
}

/* Gives false if the leg only goes on with an earlier draft. */
static inline bool leave_leg(struct ptrail_digester *digester, struct heights *heights,
                             struct ptrail_run_leg from, struct ptrail_run_leg to) {
    if (from.departure == PTRAIL_DEPARTS_BY_CALL) {
        digester->calls[heights->calls++] =
            (struct open_call){heights->drafts - 1, from.code, from.end_hash};
    } else if (from.departure == PTRAIL_DEPARTS_BY_RETURN && heights->calls &&
               returns_from(&digester->calls[heights->calls - 1], to)) {
        const struct open_call *call = &digester->calls[--heights->calls];
        if (!call->is_kept) {
            heights->drafts = call->caller + 1;
            digester->drafts[call->caller].has_calls = true;
            return false;
        }
    } else if (ends_system_call(from, to)) {
        return false;
    } else if (!is_plain_jump(from, to) && heights->calls &&
               !passes_call_on(&digester->calls[heights->calls - 1], from, to)) {
        heights->calls = 0;
    }
    return true;
}

/* The hot loop. No mark lies among the transfers, but some may lie before instruction `first`. */
static void take_transfers(struct ptrail_digester *digester, uint32_t first) {
    const struct ptrail_transfers *transfers = &digester->transfers;
    const struct ptrail_run_leg *legs = digester->table->legs.items;
    struct heights heights = digester->heights;
    uint32_t events = digester->events, last_events = digester->last_events;
    bool *ran = digester->ran.items;
    for (size_t i = 0, count = transfers->count; i < count; i++) {
        struct ptrail_transfer_row row = transfers->rows[i];
        for (uint32_t from = row.from, leg = row.first; leg < row.end; from = leg++) {
            struct ptrail_run_leg to = legs[leg];
            if (!leave_leg(digester, &heights, legs[from], to))
                continue;
            uint32_t instructions = row.run_start + to.offset;
            close_draft(digester, heights, from, instructions == first ? last_events : events);
            *open_draft(digester, &heights) = (struct draft){leg, 0, instructions, events};
            ran[ptrail_leg_function_index(to)] = true;
            if (__builtin_expect(to.flags & (PTRAIL_LEG_IS_ODD | PTRAIL_LEG_IN_SETJMP), 0)) {
                if (to.flags & PTRAIL_LEG_IS_ODD)
                    heights.calls = 0;
                else if (heights.calls)
                    digester->calls[heights.calls - 1].is_kept = true;
            }
        }
    }
    digester->heights = heights;
    digester->last_events = events;
}

static struct ptrail_error *keep_mark(struct ptrail_digester *digester,
                                      const struct ptrail_mark *mark, uint32_t events) {
    struct ptrail_transfers *transfers = &digester->transfers;
    close_draft(digester, digester->heights, transfers->last_leg, digester->last_events);
    transfers->last_leg = transfers->jump_code = digester->heights.calls = 0;
    struct draft *draft = open_draft(digester, &digester->heights);
    *draft = (struct draft){0, (uint32_t)digester->marks.count, (uint32_t)transfers->instructions,
                            events};
    return PTRAIL_PUSH(&digester->marks, *mark) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *keep_waiting_mark(struct ptrail_digester *digester) {
    bool is_waiting = digester->is_waiting;
    digester->is_waiting = false;
    return is_waiting ? keep_mark(digester, &digester->waiting, digester->waiting_events) : NULL;
}

static struct ptrail_error *take_mark(struct ptrail_digester *digester,
                                      const struct ptrail_mark *mark) {
    uint32_t events = digester->events;
    digester->events += ptrail_mark_is_item(mark);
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
    struct ptrail_run_leg from = table->legs.items[digester->transfers.last_leg];
    if (digester->waiting.kind == PTRAIL_EVENT_DISABLED_BY_HARDWARE)
        return ends_system_call(from, table->legs.items[leg]);
    return from.departure <= PTRAIL_DEPARTS_BY_RETURN &&
           table->blocks.items[leg].first->address == digester->waiting.value;
}

/* There is at least one, and no mark among them. */
static struct ptrail_error *take_runs(struct ptrail_digester *digester,
                                      const struct ptrail_window *window, size_t next, size_t end) {
    struct ptrail_run_legs *table = digester->table;
    uint32_t leg;
    PTRAIL_TRY(ptrail_run_legs_find(table, window, window->runs[next], &leg));
    digester->is_waiting = digester->is_waiting && !goes_on_where_it_stopped(digester, leg);
    PTRAIL_TRY(keep_waiting_mark(digester));
    while (next < end) {
        uint32_t first = (uint32_t)digester->transfers.instructions;
        PTRAIL_TRY(ptrail_run_legs_take(table, window, &next, end, &digester->transfers));
        if (!PTRAIL_REACH(&digester->ran, table->functions.count))
            return ptrail_out_of_memory();
        take_transfers(digester, first);
    }
    return NULL;
}

struct ptrail_error *ptrail_digester_add(struct ptrail_digester *digester,
                                         const struct ptrail_window *window) {
    for (size_t i = 0, first = 0; i <= window->mark_count; i++) {
        size_t end = i < window->mark_count ? window->marks[i].block_index : window->run_count;
        if (first < end)
            PTRAIL_TRY(take_runs(digester, window, first, end));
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
                                                   : (uint32_t)digester->transfers.instructions);
    pthread_mutex_unlock(&digester->table->effects->lock);
    uint8_t *bits = (uint8_t *)(digest->entries + digest->entry_count);
    for (size_t i = 0; i < digester->ran.count; i++)
        bits[i / 8] |= (uint8_t)(digester->ran.items[i] << i % 8);
}

struct ptrail_error *ptrail_digester_finish(struct ptrail_digester *digester,
                                            struct ptrail_digest **made) {
    struct ptrail_transfers *transfers = &digester->transfers;
    PTRAIL_TRY(keep_waiting_mark(digester));
    close_draft(digester, digester->heights, transfers->last_leg, digester->last_events);
    uint64_t items = transfers->instructions + digester->events;
    bool is_abandoned =
        digester->is_abandoned || digester->heights.drafts > MOST_ENTRIES || items > UINT32_MAX;
    uint32_t count = is_abandoned ? 0 : digester->heights.drafts;
    struct ptrail_digest *digest =
        calloc(1, sizeof *digest + count * sizeof *digest->entries + digester->ran.count / 8 + 1);
    if (!digest)
        return ptrail_out_of_memory();
    *digest = (struct ptrail_digest){items, is_abandoned, count, (uint32_t)digester->ran.count};
    fill(digester, digest);
    digester->heights = (struct heights){0};
    transfers->instructions = transfers->last_leg = transfers->jump_code = digester->events = 0;
    digester->is_abandoned = false;
    digester->marks.count = digester->ran.count = 0;
    *made = digest;
    return NULL;
}
