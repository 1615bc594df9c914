#include "navigate/backtrace.h"

#include "stack/checkpoint.h"

struct capture {
    uint64_t id, address;
    struct ptrail_stack stack;
    bool is_return;
    struct ptrail_backtrace *backtrace;
};

static struct ptrail_error *capture_stack(void *context, struct ptrail_walk *walk,
                                          const struct ptrail_block *const *blocks, size_t count) {
    (void)count;
    struct capture *capture = context;
    if (capture->stack.top) {
        walk->stop = true;
        return NULL;
    }
    unsigned index = (unsigned)(capture->id - walk->id);
    capture->address = ptrail_block_instruction(blocks[0], index);
    capture->is_return = blocks[0]->branch == PTRAIL_BRANCH_RETURN && index + 1 == blocks[0]->count;
    capture->backtrace->space = blocks[0]->space;
    capture->stack = *ptrail_walk_stack(walk);
    ptrail_frame_retain(capture->stack.top);
    walk->stop = !capture->is_return;
    return NULL;
}

static struct ptrail_error *note_unusual(void *context, struct ptrail_walk *walk,
                                         const struct ptrail_unusual_event *unusual) {
    (void)walk;
    struct capture *capture = context;
    capture->backtrace->strays |= capture->is_return && unusual->from == capture->address &&
                                  (unusual->kind == PTRAIL_UNUSUAL_MISMATCHED_RETURN ||
                                   unusual->kind == PTRAIL_UNUSUAL_UNMAPPED);
    return NULL;
}

struct listing {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    const struct capture *capture;
    struct ptrail_backtrace *backtrace;
    const struct ptrail_frame *frame;
    int64_t depth;
    struct ptrail_backtrace_frame next; /* what its callee tells about `frame` */
    bool callee_is_doubted;
    unsigned tail_calls; /* listed so far of the present chain */
};

/* Moves from a boundary to the best that is known of what lies there. */
static struct ptrail_error *cross(struct listing *listing, const struct ptrail_boundary *boundary) {
    struct ptrail_backtrace *backtrace = listing->backtrace;
    struct ptrail_backtrace_frame *next = &listing->next;
    const struct ptrail_checkpoint *last;
    if (!boundary->learnt)
        PTRAIL_TRY(ptrail_checkpoint_at(listing->history, listing->thread, PTRAIL_NO_ID, &last));
    backtrace->unknown_before_id = boundary->since_id;
    for (; !boundary->learnt && boundary->successor; boundary = boundary->successor)
        next->is_presumed = true;
    if (boundary->learnt) {
        listing->frame = boundary->learnt;
        next->address = boundary->learnt_site;
        next->is_presumed |= listing->capture->id < boundary->learnt_doubt_id;
        next->follows_unknown = boundary->learnt_skips;
        if (boundary->learnt_by_signal && backtrace->frames.count)
            backtrace->frames.items[backtrace->frames.count - 1].is_handler = true;
    } else {
        listing->frame = boundary->frame.caller;
        next->address = boundary->frame.site;
        next->follows_unknown = boundary->presumed_skips;
        next->is_presumed = true;
        if (!listing->frame && (boundary->presumed_skips || boundary->frame.site))
            backtrace->end = PTRAIL_BACKTRACE_UNKNOWN;
    }
    return NULL;
}

static struct ptrail_error *add_frame(struct listing *listing) {
    const struct ptrail_frame *frame = listing->frame;
    const struct ptrail_stack *stack = &listing->capture->stack;
    struct ptrail_backtrace_frame entry = listing->next;
    bool is_doubted = ptrail_stack_doubts(stack, frame, listing->depth);
    bool is_dated = frame->entered_id <= listing->capture->id && !is_doubted &&
                    !entry.is_presumed && !(frame->flags & PTRAIL_FRAME_PRESUMED);
    entry.function = frame->function;
    entry.entered_id = is_dated ? frame->entered_id : PTRAIL_NO_ID;
    entry.is_handler = frame->entry == PTRAIL_ENTRY_SIGNAL;
    entry.is_presumed |=
        is_doubted && listing->callee_is_doubted && listing->depth < stack->agreed_depth;
    /* A handler whose entry was not seen returns into code that only ends the signal. */
    bool is_glue = (entry.has_left && frame->flags & PTRAIL_FRAME_STUB) ||
                   (listing->backtrace->frames.count && frame->entry == PTRAIL_ENTRY_UNSEEN &&
                    frame->flags & PTRAIL_FRAME_RETURNED);
    if (!is_glue && !PTRAIL_PUSH(&listing->backtrace->frames, entry))
        return ptrail_out_of_memory();

    /* Of a long chain of tail calls, the latest and the first say the most. */
    bool skips = frame->tail_calls > 1 && ++listing->tail_calls == PTRAIL_KEPT_TAIL_CALLS;
    listing->frame = skips ? ptrail_frame_called(frame) : frame->caller;
    listing->next = (struct ptrail_backtrace_frame){
        .address = skips ? 0 : frame->site,
        .has_left = frame->tail_calls,
        .is_presumed = listing->next.is_presumed,
        .follows_unknown = skips,
    };
    if (!frame->tail_calls) {
        listing->depth--;
        listing->tail_calls = 0;
        listing->callee_is_doubted = is_doubted;
    }
    return NULL;
}

static struct ptrail_error *list_frames(struct listing *listing, uint64_t limit) {
    while (listing->frame) {
        const struct ptrail_boundary *boundary = ptrail_as_boundary(listing->frame);
        if (!boundary && listing->backtrace->frames.count == limit) {
            listing->backtrace->end = PTRAIL_BACKTRACE_CUT;
            break;
        }
        PTRAIL_TRY(boundary ? cross(listing, boundary) : add_frame(listing));
    }
    return NULL;
}

struct ptrail_error *ptrail_backtrace(struct ptrail_history *history, struct ptrail_thread *thread,
                                      uint64_t id, uint64_t limit,
                                      struct ptrail_backtrace *backtrace) {
    struct capture capture = {.id = id, .backtrace = backtrace};
    struct ptrail_visitor visitor = {&capture, .run = capture_stack, .unusual = note_unusual};
    struct ptrail_walk_options options = {.first_id = id};
    struct ptrail_error *error = ptrail_walk_thread(history, thread, &options, &visitor);
    struct listing listing = {history,
                              thread,
                              &capture,
                              backtrace,
                              capture.stack.top,
                              capture.stack.depth,
                              .next = {.address = capture.address}};
    if (!error)
        error = list_frames(&listing, limit);
    ptrail_frame_release(&ptrail_thread_history(history, thread)->pool, capture.stack.top);
    return error;
}
