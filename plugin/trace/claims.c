#include "trace/claims.h"

static bool add_claims(struct ptrail_claims *all, const struct ptrail_summary *summary) {
    for (size_t i = 0; i < summary->segments.count; i++)
        all->psb_blocks += !summary->segments.items[i].checkpoint;
    for (uint32_t i = 0; i < summary->pieces.count; i++)
        if (!PTRAIL_PUSH(&all->claims,
                         (struct ptrail_claim){summary, i, summary->pieces.items[i].execution}))
            return false;
    return true;
}

/* Stretches of code end where tracing is disabled. */
struct stretches {
    size_t count, first_end, last_begin;
};

static struct stretches find_stretches(const struct ptrail_claim *claims, size_t count) {
    struct stretches found = {.first_end = count};
    bool is_open = false;
    for (size_t i = 0, begin = 0; i < count; i++) {
        const struct ptrail_piece *piece = ptrail_claim_piece(&claims[i]);
        if (piece->ends_gap && !is_open) {
            is_open = true;
            found.count++;
            found.last_begin = begin;
        }
        if (piece->has_disable) {
            found.first_end = found.count == 1 && is_open ? i + 1 : found.first_end;
            is_open = false;
            begin = i + 1;
        }
    }
    return found;
}

static void settle_contest(struct ptrail_claim *claims, size_t count,
                           const struct ptrail_schedule *schedule) {
    uint32_t index = claims[0].execution;
    const struct ptrail_execution *own = &schedule->executions.items[index];
    const struct ptrail_execution *leaver = own->has_switch_out ? own : NULL;
    if (!leaver && index + 1 < schedule->executions.count && !own[1].has_switch_in &&
        own[1].start_tsc == own->start_tsc)
        leaver = own + 1;
    struct stretches stretches = find_stretches(claims, count);
    if (stretches.count < 2 && (!leaver || leaver->tid == own->tid))
        return;
    for (size_t i = 0; i < count; i++) {
        bool is_first = own->has_switch_in && i < stretches.first_end;
        /* The code was read as the first candidate's process has it. */
        bool is_last = leaver && leaver->pid == own->pid && i >= stretches.last_begin;
        if (stretches.count < 2 || (!is_first && !is_last))
            claims[i].execution = PTRAIL_NO_EXECUTION;
        else if (!is_first)
            claims[i].execution = (uint32_t)(leaver - schedule->executions.items);
    }
}

bool ptrail_claims_settle(struct ptrail_claims *claims, const struct ptrail_survey *survey,
                          const struct ptrail_schedule *schedule) {
    for (size_t i = 0; i < survey->slices.count; i++)
        if (!add_claims(claims, &survey->slices.items[i]->summary))
            return false;
    struct ptrail_claim *items = claims->claims.items;
    size_t count = claims->claims.count;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && items[end].execution == items[begin].execution)
            end++;
        if (schedule->executions.items[items[begin].execution].is_contested)
            settle_contest(items + begin, end - begin, schedule);
    }

    claims->unattributed_psb_blocks = claims->psb_blocks;
    uint64_t last_block = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (items[i].execution == PTRAIL_NO_EXECUTION ||
            ptrail_claim_block(&items[i]) == last_block)
            continue;
        last_block = ptrail_claim_block(&items[i]);
        claims->unattributed_psb_blocks--;
    }
    return true;
}
