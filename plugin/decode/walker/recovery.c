#include "decode/walker/recovery.h"

#include "decode/walker/epochs.h"
#include "decode/walker/owner.h"

enum { TENTATIVE_BYTES = 64, SHORT_TNT_BITS = 6, LONG_TNT_BITS = 47, SYSCALL_BYTES = 2 };

static bool lacks_kernel(const struct ptrail_walker *walker) {
    const struct ptrail_recording *recording = walker->stream->recording;
    if (recording->kind == PTRAIL_KERNEL)
        return false;
    if (recording->kernel_code != PTRAIL_KERNEL_CODE_UNSPECIFIED)
        return recording->kernel_code == PTRAIL_KERNEL_CODE_MISSING;
    /* The page of vsyscall lies above the kernel, and is no sign of it. */
    const uint64_t kernel_start = UINT64_C(1) << 63, vsyscall = UINT64_C(0xffffffffff600000);
    const struct ptrail_space *space = walker->flow.owner.space;
    const struct ptrail_mapping *mapping = space ? ptrail_space_next(space, kernel_start) : NULL;
    return !mapping || mapping->start >= vsyscall;
}

bool ptrail_recovery_hides(const struct ptrail_walker *walker, uint64_t address) {
    return walker->reader.position.is_in_guest ||
           (ptrail_is_kernel_address(address) && lacks_kernel(walker));
}

void ptrail_recovery_show_disable(struct ptrail_walker *walker, const uint64_t *at) {
    if (!walker->flow.is_hidden)
        ptrail_emit_mark(walker,
                         at ? PTRAIL_EVENT_DISABLED_BY_SOFTWARE : PTRAIL_EVENT_DISABLED_BY_HARDWARE,
                         0, at ? *at : 0);
    walker->flow.is_hidden = true;
}

void ptrail_recovery_expect(struct ptrail_walker *walker, uint64_t address) {
    struct ptrail_flow *flow = &walker->flow;
    if (!flow->is_skipping)
        flow->expected = (struct ptrail_expectation){address, ptrail_walker_thread(walker)};
}

/* The kernel restarts an interrupted system call by going back to its instruction. */
static bool meets(const struct ptrail_walker *walker, struct ptrail_expectation expected,
                  uint64_t address) {
    return expected.address && expected.thread == ptrail_walker_thread(walker) &&
           (address == expected.address || address == expected.address - SYSCALL_BYTES);
}

/* A thread that comes back to where it left still has its own calls to return to. */
static void find_returns(struct ptrail_walker *walker, uint64_t address) {
    struct ptrail_flow *flow = &walker->flow;
    if (flow->is_skipping && !meets(walker, flow->expected, address))
        ptrail_return_stack_clear(&flow->returns);
    if (ptrail_is_kernel_address(address)) {
        if (flow->expected.address && !ptrail_is_kernel_address(flow->expected.address)) {
            flow->user_expected = flow->expected;
            flow->user_returns = flow->returns;
            flow->expected.address = 0;
            /* A return in code that was patched must not lead into user code. */
            if (walker->stream->recording->kernel_code == PTRAIL_KERNEL_CODE_ON_DISK)
                ptrail_return_stack_clear(&flow->returns);
        }
        return;
    }
    if (meets(walker, flow->user_expected, address))
        flow->returns = flow->user_returns;
    flow->user_expected.address = 0;
}

void ptrail_recovery_arrive(struct ptrail_walker *walker, uint64_t address) {
    struct ptrail_flow *flow = &walker->flow;
    flow->address = address;
    flow->is_hidden = ptrail_recovery_hides(walker, address);
    if (flow->is_hidden || !flow->owner.process) {
        ptrail_walker_skip(walker);
    } else if (flow->is_skipping && !ptrail_epoch_has_code(walker, address)) {
        ptrail_recovery_fail(walker, pte_nomap, address);
    } else {
        find_returns(walker, address);
        flow->is_skipping = false;
    }
}

static void try_target(struct ptrail_walker *walker, const struct ptrail_token *target) {
    struct ptrail_flow *flow = &walker->flow;
    /* A switch shows only in the kernel, which either end of the branch may be in. */
    ptrail_owner_at_branch(walker, &target->time);
    flow->address = target->to;
    ptrail_owner_at_branch(walker, &target->time);
    if (ptrail_recovery_hides(walker, target->to) && flow->owner.process)
        ptrail_recovery_show_disable(walker, NULL);
    /* Some of the skipped outcomes may belong after a deferred target. */
    if (flow->has_deferred && flow->last_tnt_full && !flow->is_hidden)
        return;
    bool is_doubtful = flow->is_in_gap || (flow->has_deferred && flow->last_tnt_full);
    ptrail_recovery_arrive(walker, target->to);
    if (flow->is_skipping)
        return;
    const struct ptrail_path *path = walker->path;
    ptrail_walker_jump(walker, target->to, false);
    ptrail_emit_time(walker, path->item_count, &target->time);
    if (is_doubtful)
        walker->tentative = (struct ptrail_tentative){
            ptrail_walker_offset(walker) + TENTATIVE_BYTES, path->item_count, path->runs.count,
            path->anchors.count, flow->is_in_gap};
}

void ptrail_recovery_advance(struct ptrail_walker *walker) {
    const struct ptrail_token *token = ptrail_walker_peek(walker);
    walker->has_next = false;
    if (token->mode)
        walker->flow.mode = token->mode;
    if (token->kind == PTRAIL_TOKEN_BITS)
        walker->flow.last_tnt_full =
            token->value >> SHORT_TNT_BITS == 1 || token->value >> LONG_TNT_BITS;
    else if (token->kind == PTRAIL_TOKEN_DAMAGE)
        ptrail_emit_last_error(walker, (unsigned)token->value, 0);
    else if (token->has_to)
        try_target(walker, token);
}

static bool takes_back_resumption(struct ptrail_walker *walker, unsigned code) {
    const struct ptrail_tentative *tentative = &walker->tentative;
    if ((code != pte_bad_query && code != pte_bad_retcomp) ||
        ptrail_walker_offset(walker) >= tentative->until_offset)
        return false;
    walker->path->item_count = tentative->item_count;
    walker->path->runs.count = tentative->runs;
    walker->path->anchors.count = tentative->anchors;
    ptrail_return_stack_clear(&walker->flow.returns);
    return true;
}

void ptrail_recovery_fail(struct ptrail_walker *walker, unsigned code, uint64_t address) {
    struct ptrail_flow *flow = &walker->flow;
    bool is_reported = takes_back_resumption(walker, code) ? walker->tentative.follows_error
                                                           : code == pte_nomap && flow->is_in_gap;
    if (!is_reported)
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, code, address);
    flow->is_in_gap = true;
    ptrail_walker_skip(walker);
}
