#include "decode/walker/epochs.h"

static size_t count_begun(const struct ptrail_process *process, uint64_t tsc) {
    size_t begun = PTRAIL_COUNT_UP_TO(process->epochs.items, process->epochs.count, from_tsc, tsc);
    return PTRAIL_MAX(begun, 1);
}

void ptrail_epoch_enter(struct ptrail_walker *walker, uint64_t tsc) {
    struct ptrail_owner *owner = &walker->flow.owner;
    const struct ptrail_epoch *epochs = owner->process->epochs.items;
    size_t begun = count_begun(owner->process, tsc);
    if (begun < owner->process->epochs.count)
        owner->until_tsc = PTRAIL_MIN(owner->until_tsc, epochs[begun].from_tsc);
    owner->space = epochs[begun - 1].space;
    owner->first_doubtful_epoch = begun;
    owner->doubtful_epochs = 0;
}

void ptrail_epoch_enter_after(struct ptrail_walker *walker, uint64_t tsc, uint64_t address) {
    struct ptrail_owner *owner = &walker->flow.owner;
    if (owner->first_doubtful_epoch == owner->process->epochs.count ||
        ptrail_timer_resolution(&walker->reader.position.timer))
        return;
    const struct ptrail_next_time *next_time = ptrail_walker_look_ahead(walker);
    const struct ptrail_epoch *epochs = owner->process->epochs.items;
    size_t first = owner->first_doubtful_epoch - 1;
    size_t last = count_begun(owner->process, PTRAIL_MAX(next_time->tsc - 1, tsc)) - 1;
    /* Code that runs on until the next time is the newest. Else it is at least code that exists,
     * which tells a program from the one that it has replaced by exec. */
    if (next_time->tsc != UINT64_MAX &&
        next_time->last_disable_offset <= ptrail_walker_offset(walker))
        first = last;
    while (first < last && !ptrail_space_find(epochs[first].space, address))
        first++;
    ptrail_epoch_enter(walker, PTRAIL_MAX(epochs[first].from_tsc, tsc));
    owner->doubtful_epochs = last + 1 - PTRAIL_MIN(owner->first_doubtful_epoch, last + 1);
}

bool ptrail_epoch_has_code(const struct ptrail_walker *walker, uint64_t address) {
    const struct ptrail_owner *owner = &walker->flow.owner;
    if (!ptrail_space_has_code(owner->space, address))
        return false;
    const struct ptrail_mapping *known = ptrail_space_find(owner->space, address);
    const struct ptrail_epoch *epochs = owner->process->epochs.items + owner->first_doubtful_epoch;
    for (size_t i = 0; i < owner->doubtful_epochs; i++) {
        const struct ptrail_mapping *later = ptrail_space_find(epochs[i].space, address);
        if (later && (later->module != known->module ||
                      later->offset - later->start != known->offset - known->start))
            return false;
    }
    return true;
}
