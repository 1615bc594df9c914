#include "decode/walker/owner.h"

#include "decode/walker/epochs.h"

/* A kernel restarts tracing for a task shortly before it records the switch to it. Half a
 * microsecond is usual; this is about ten. */
enum { EARLY_RESTART_TSC = 25000 };

/* Beyond this many rivals for a part of the trace, it is not worth looking for the one. */
enum { MOST_RIVALS = 64 };

static void find_space(struct ptrail_walker *walker, uint64_t tsc) {
    struct ptrail_owner *owner = &walker->flow.owner;
    const struct ptrail_execution *execution = ptrail_walker_execution(walker, owner->execution);
    owner->until_tsc = execution ? execution->end_tsc : walker->stream->schedule ? 0 : UINT64_MAX;
    if (owner->process)
        ptrail_epoch_enter(walker, tsc);
}

static void take_over(struct ptrail_walker *walker, uint32_t index, uint64_t tsc) {
    const struct ptrail_recording *recording = walker->stream->recording;
    struct ptrail_flow *flow = &walker->flow;
    flow->owner.execution = index;
    flow->owner.process = walker->stream->process;
    uint32_t thread = ptrail_walker_thread(walker);
    if (thread != PTRAIL_NO_THREAD)
        flow->owner.process =
            &recording->processes.items[recording->threads.items[thread].process_index];
    find_space(walker, tsc);
    flow->is_in_gap = false;
    ptrail_emit_cut(walker, index);
    if (!flow->owner.process && flow->is_enabled)
        ptrail_walker_skip(walker);
}

static void hand_to(struct ptrail_walker *walker, uint32_t index, uint64_t tsc) {
    /* Each part of a contested execution may turn out to be somebody else's. */
    const struct ptrail_execution *execution = ptrail_walker_execution(walker, index);
    bool may_differ = execution && execution->is_contested && !walker->flow.is_enabled;
    if (index == walker->flow.owner.execution && !may_differ) {
        find_space(walker, tsc);
        return;
    }
    take_over(walker, index, tsc);
    if (ptrail_timer_resolution(&walker->reader.position.timer))
        ptrail_emit_anchor(walker, walker->path->item_count, tsc);
}

static uint32_t running_at(const struct ptrail_walker *walker, uint64_t tsc) {
    size_t index = ptrail_schedule_find(walker->stream->schedule, tsc);
    const struct ptrail_execution *execution = ptrail_walker_execution(walker, index);
    return execution && execution->start_tsc <= tsc ? (uint32_t)index : PTRAIL_NO_EXECUTION;
}

/* The idle task has no user code, and is never what tracing restarts for. */
static size_t skip_idle(const struct ptrail_walker *walker, size_t index) {
    for (size_t last = index + MOST_RIVALS; index < last &&
                                            ptrail_walker_execution(walker, index) &&
                                            !ptrail_walker_execution(walker, index)->tid;)
        index++;
    return index;
}

static uint32_t restarted_at(const struct ptrail_walker *walker, uint64_t tsc) {
    size_t index = skip_idle(walker, ptrail_schedule_find(walker->stream->schedule, tsc));
    const struct ptrail_execution *next = ptrail_walker_execution(walker, index);
    return next && next->start_tsc <= tsc + EARLY_RESTART_TSC ? (uint32_t)index
                                                              : running_at(walker, tsc);
}

/* Whether another task may have run user code after execution `index` and before `tsc`. */
static bool has_rival(const struct ptrail_walker *walker, size_t index, uint64_t tsc,
                      bool same_process_only) {
    const struct ptrail_execution *own = ptrail_walker_execution(walker, index), *other;
    for (size_t i = index + 1;
         (other = ptrail_walker_execution(walker, i)) && other->start_tsc < tsc; i++)
        if (i - index > MOST_RIVALS || (other->tid && other->end_tsc != own->end_tsc &&
                                        (!same_process_only || other->pid == own->pid)))
            return true;
    return false;
}

/* `tsc` is only a lower bound. On failure, `latest_tsc` is the upper one. */
static uint32_t resumed_after(struct ptrail_walker *walker, uint64_t tsc, uint64_t address,
                              uint64_t *latest_tsc) {
    size_t index = skip_idle(walker, ptrail_schedule_find(walker->stream->schedule, tsc));
    const struct ptrail_execution *first = ptrail_walker_execution(walker, index);
    if (!first)
        return PTRAIL_NO_EXECUTION;
    const struct ptrail_next_block *next_block = &walker->chunk->next_block;
    uint64_t resolution = ptrail_timer_resolution(&walker->reader.position.timer);
    uint64_t bound = resolution            ? tsc + resolution
                     : next_block->has_tsc ? next_block->tsc
                                           : UINT64_MAX;
    if (first->start_tsc <= tsc && !has_rival(walker, index, bound, false))
        return (uint32_t)index;

    const struct ptrail_next_time *next_time = ptrail_walker_look_ahead(walker);
    *latest_tsc = next_time->tsc;
    bool is_timed = next_time->tsc != UINT64_MAX;
    if (is_timed && next_time->last_disable_offset <= ptrail_walker_offset(walker))
        return running_at(walker, next_time->tsc);
    /* A time told while tracing is off belongs to a restart, before which its task did not run. */
    uint64_t end = next_time->tsc;
    if (is_timed && !next_time->is_enabled && !resolution) {
        const struct ptrail_execution *next =
            ptrail_walker_execution(walker, restarted_at(walker, end));
        end = next && next != first ? PTRAIL_MIN(end, next->start_tsc) : end;
    }
    bool comes_back =
        address == walker->flow.expected.address && index == walker->flow.owner.execution;
    if (first->start_tsc > tsc && !next_time->is_enabled && !resolution)
        return PTRAIL_NO_EXECUTION;
    return first->start_tsc < end && !has_rival(walker, index, end, comes_back)
               ? (uint32_t)index
               : PTRAIL_NO_EXECUTION;
}

static void report_truncation(struct ptrail_walker *walker, uint64_t tsc) {
    if (walker->flow.owner.process)
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, PTRAIL_PROBLEM_UNATTRIBUTED, tsc);
}

static void attribute_enable(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    uint64_t tsc = event->time.coarse_tsc, latest_tsc = 0;
    bool is_restart = event->time.stamps != flow->stamps_at_disable;
    uint32_t index = is_restart ? restarted_at(walker, tsc) : PTRAIL_NO_EXECUTION;
    if (index == PTRAIL_NO_EXECUTION)
        index = resumed_after(walker, tsc, event->to, &latest_tsc);
    const struct ptrail_execution *current = ptrail_walker_execution(walker, flow->owner.execution);
    if (index == PTRAIL_NO_EXECUTION && current && tsc < current->end_tsc)
        report_truncation(walker, PTRAIL_MAX(latest_tsc, current->end_tsc));
    hand_to(walker, index, tsc);
}

/* The owner's time is up while tracing is on. */
static void attribute_overrun(struct ptrail_walker *walker, uint64_t tsc) {
    uint32_t index = running_at(walker, tsc);
    const struct ptrail_execution *next = ptrail_walker_execution(walker, index);
    bool is_in_kernel = ptrail_is_kernel_address(walker->flow.address);
    if (is_in_kernel && !next && walker->flow.owner.process)
        return; /* between the two records of a switch */
    if (!is_in_kernel && (!next || next->thread == PTRAIL_NO_THREAD))
        report_truncation(walker, tsc);
    hand_to(walker, index, tsc);
}

static bool has_overrun(const struct ptrail_walker *walker, uint64_t tsc) {
    const struct ptrail_execution *execution =
        ptrail_walker_execution(walker, walker->flow.owner.execution);
    return walker->stream->schedule && (!execution || tsc >= execution->end_tsc);
}

/* After an overflow that names no address, tracing may be on or off, and for anybody. */
static bool is_unsure(const struct ptrail_flow *flow) {
    return flow->is_skipping && flow->may_be_disabled && !flow->address;
}

void ptrail_owner_at_start(struct ptrail_walker *walker, const struct ptrail_clock_reading *time) {
    uint64_t tsc = time->coarse_tsc;
    uint32_t index = 0;
    if (walker->stream->schedule) {
        bool runs_user_code =
            walker->flow.is_enabled && !ptrail_is_kernel_address(walker->flow.address);
        index = !time->stamps    ? PTRAIL_NO_EXECUTION
                : runs_user_code ? running_at(walker, tsc)
                                 : restarted_at(walker, tsc);
    }
    walker->flow.stamps_at_disable = walker->flow.is_enabled ? time->stamps : 0;
    take_over(walker, index, tsc);
}

void ptrail_owner_at_event(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    uint64_t tsc = event->time.coarse_tsc;
    bool starts = event->kind == PTRAIL_TOKEN_ENABLE ||
                  (event->kind == PTRAIL_TOKEN_OVERFLOW && event->has_to);
    if (walker->stream->schedule && event->time.stamps) {
        if (starts)
            attribute_enable(walker, event);
        else if ((!flow->is_enabled || is_unsure(flow)) && has_overrun(walker, tsc))
            hand_to(walker, restarted_at(walker, tsc), tsc);
        else if (flow->is_enabled && has_overrun(walker, tsc) &&
                 (flow->owner.process || ptrail_is_kernel_address(flow->address)))
            attribute_overrun(walker, tsc);
    }
    if (starts || tsc >= flow->owner.until_tsc)
        find_space(walker, tsc);
    if (starts && !flow->owner.process)
        ptrail_walker_skip(walker);
    else if (starts && event->time.stamps && event->time.stamps == flow->stamps_at_disable)
        ptrail_epoch_enter_after(walker, tsc, event->to);
}

void ptrail_owner_at_branch(struct ptrail_walker *walker, const struct ptrail_clock_reading *time) {
    uint64_t tsc = time->coarse_tsc;
    if (tsc < walker->flow.owner.until_tsc || !time->stamps)
        return;
    if (has_overrun(walker, tsc) &&
        (ptrail_is_kernel_address(walker->flow.address) || is_unsure(&walker->flow)))
        attribute_overrun(walker, tsc);
    find_space(walker, tsc);
}

void ptrail_owner_at_end(struct ptrail_walker *walker) {
    const struct ptrail_flow *flow = &walker->flow;
    const struct ptrail_next_block *next_block = &walker->chunk->next_block;
    if (!walker->stream->schedule || !flow->owner.process || !flow->is_enabled ||
        !next_block->has_address)
        return;
    if (!next_block->has_tsc)
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, PTRAIL_PROBLEM_UNTIMED_PSB, 0);
    else if (!ptrail_is_kernel_address(next_block->address) &&
             running_at(walker, next_block->tsc) == PTRAIL_NO_EXECUTION &&
             has_overrun(walker, next_block->tsc))
        report_truncation(walker, next_block->tsc);
}
