#include "trace/attribution.h"

static bool add_attributions(struct ptrail_attributions *all,
                             const struct ptrail_summary *summary) {
    for (size_t i = 0; i < summary->chunks.count; i++)
        all->psb_blocks += !summary->chunks.items[i].resume_point;
    for (uint32_t i = 0; i < summary->fragments.count; i++)
        if (!PTRAIL_PUSH(
                &all->attributions,
                (struct ptrail_attribution){summary, i, summary->fragments.items[i].execution}))
            return false;
    return true;
}

/* A spell of tracing ends where tracing is disabled. */
struct spells {
    size_t count, first_end, last_begin;
};

static struct spells find_spells(const struct ptrail_attribution *attributions, size_t count) {
    struct spells found = {.first_end = count};
    bool is_open = false;
    for (size_t i = 0, begin = 0; i < count; i++) {
        const struct ptrail_fragment *fragment = ptrail_attribution_fragment(&attributions[i]);
        if (fragment->ends_gap && !is_open) {
            is_open = true;
            found.count++;
            found.last_begin = begin;
        }
        if (fragment->has_disable) {
            found.first_end = found.count == 1 && is_open ? i + 1 : found.first_end;
            is_open = false;
            begin = i + 1;
        }
    }
    return found;
}

static void settle_contest(struct ptrail_attribution *attributions, size_t count,
                           const struct ptrail_schedule *schedule) {
    uint32_t index = attributions[0].execution;
    const struct ptrail_execution *own = &schedule->executions.items[index];
    const struct ptrail_execution *leaver = own->has_switch_out ? own : NULL;
    if (!leaver && index + 1 < schedule->executions.count && !own[1].has_switch_in &&
        own[1].start_tsc == own->start_tsc)
        leaver = own + 1;
    struct spells spells = find_spells(attributions, count);
    if (spells.count < 2 && (!leaver || leaver->tid == own->tid))
        return;
    for (size_t i = 0; i < count; i++) {
        bool is_first = own->has_switch_in && i < spells.first_end;
        /* The code was read as the first candidate's process has it. */
        bool is_last = leaver && leaver->pid == own->pid && i >= spells.last_begin;
        if (spells.count < 2 || (!is_first && !is_last))
            attributions[i].execution = PTRAIL_NO_EXECUTION;
        else if (!is_first)
            attributions[i].execution = (uint32_t)(leaver - schedule->executions.items);
    }
}

bool ptrail_attribute_fragments(struct ptrail_attributions *attributions,
                                const struct ptrail_first_pass *first_pass,
                                const struct ptrail_schedule *schedule) {
    for (size_t i = 0; i < first_pass->batches.count; i++)
        if (!add_attributions(attributions, &first_pass->batches.items[i]->summary))
            return false;
    struct ptrail_attribution *items = attributions->attributions.items;
    size_t count = attributions->attributions.count;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && items[end].execution == items[begin].execution)
            end++;
        if (schedule->executions.items[items[begin].execution].is_contested)
            settle_contest(items + begin, end - begin, schedule);
    }

    attributions->unattributed_psb_blocks = attributions->psb_blocks;
    uint64_t last_block = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (items[i].execution == PTRAIL_NO_EXECUTION ||
            ptrail_attribution_block(&items[i]) == last_block)
            continue;
        last_block = ptrail_attribution_block(&items[i]);
        attributions->unattributed_psb_blocks--;
    }
    return true;
}
