#include "navigate/backtrace.h"

#include "navigate/real_stack.h"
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
    uint64_t limit;
    const struct ptrail_frame *frame;
    int64_t depth;
    struct ptrail_backtrace_frame next; /* what its callee tells about `frame` */
    uint64_t callee_id;
    bool callee_is_doubted;
    bool is_confirmed;   /* the real stack has shown that the doubted frames are the right ones */
    unsigned tail_calls; /* listed so far of the present chain */
};

static void mark_last_as_handler(struct ptrail_backtrace *backtrace) {
    if (backtrace->frames.count)
        backtrace->frames.items[backtrace->frames.count - 1].is_handler = true;
}

/* Lists the callers on the real stack, from `index` on. */
static struct ptrail_error *add_real_frames(struct listing *listing, size_t index) {
    struct ptrail_backtrace *backtrace = listing->backtrace;
    const struct ptrail_ending *ending = &ptrail_recorded_thread_of(listing->thread)->ending;
    struct ptrail_backtrace_frame frame = {.space = ptrail_last_space(listing->thread),
                                           .entered_id = PTRAIL_NO_ID,
                                           .is_presumed = listing->next.is_presumed};
    listing->frame = NULL;
    for (bool was_interrupted = false; index < ending->return_address_count; index++) {
        uint64_t address = ending->return_addresses[index];
        bool is_restorer;
        PTRAIL_TRY(ptrail_is_signal_restorer(frame.space, address, &is_restorer));
        frame.address = address - !was_interrupted;
        frame.resume_address = address;
        if ((was_interrupted = is_restorer)) {
            mark_last_as_handler(backtrace);
            continue;
        }
        if (!ptrail_space_find(frame.space, frame.address))
            break;
        if (backtrace->frames.count == listing->limit) {
            backtrace->end = PTRAIL_BACKTRACE_CUT;
            return NULL;
        }
        PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(listing->history), frame.space,
                                      frame.address, &frame.function));
        if (!PTRAIL_PUSH(&backtrace->frames, frame))
            return ptrail_out_of_memory();
    }
    if (index < ending->return_address_count)
        backtrace->end = PTRAIL_BACKTRACE_UNKNOWN;
    return NULL;
}

/* Moves from a boundary to the best that is known of what lies there. */
static struct ptrail_error *cross(struct listing *listing, const struct ptrail_boundary *boundary) {
    struct ptrail_backtrace *backtrace = listing->backtrace;
    struct ptrail_backtrace_frame *next = &listing->next;
    struct ptrail_real_stack real = {0};
    if (!boundary->revealed)
        PTRAIL_TRY(ptrail_match_real_stack(listing->history, listing->thread, &real));
    backtrace->unknown_before_id = boundary->since_id;
    for (; !boundary->revealed && boundary->successor; boundary = boundary->successor)
        next->is_presumed = true;
    if (boundary == real.boundary && !boundary->revealed &&
        (!real.is_for_one_call || listing->callee_id == real.entered_id))
        return add_real_frames(listing, real.matched);
    if (boundary->revealed) {
        listing->frame = boundary->revealed;
        next->address = boundary->revealed_site;
        next->resume_address = boundary->revealed_resume_address;
        next->is_presumed |= listing->capture->id < boundary->revealed_doubt_id;
        next->follows_unknown |= boundary->revealed_skips;
        if (boundary->revealed_by_signal)
            mark_last_as_handler(backtrace);
    } else {
        listing->frame = boundary->frame.caller;
        next->address = boundary->frame.site;
        next->follows_unknown |= boundary->presumed_skips;
        next->is_presumed = true;
        if (!listing->frame && (boundary->presumed_skips || boundary->frame.site))
            backtrace->end = PTRAIL_BACKTRACE_UNKNOWN;
    }
    return NULL;
}

/* The space is that of one block, and may lack code that was generated later. */
static bool waits_in_doubted_code(const struct listing *listing, uint64_t address) {
    if (!listing->capture->stack.doubts_generated_code || !listing->backtrace->frames.count)
        return false;
    const struct ptrail_mapping *mapping = ptrail_space_find(listing->backtrace->space, address);
    return !mapping || !mapping->module->file;
}

static struct ptrail_error *add_frame(struct listing *listing) {
    const struct ptrail_frame *frame = listing->frame;
    const struct ptrail_stack *stack = &listing->capture->stack;
    struct ptrail_backtrace_frame entry = listing->next;
    entry.is_presumed |= waits_in_doubted_code(listing, entry.address);
    bool is_doubted = ptrail_stack_doubts(stack, frame, listing->depth);
    bool is_dated = frame->entered_id <= listing->capture->id && !is_doubted &&
                    !entry.is_presumed && !(frame->flags & PTRAIL_FRAME_PRESUMED);
    entry.function = frame->function;
    entry.entered_id = is_dated ? frame->entered_id : PTRAIL_NO_ID;
    entry.space =
        listing->backtrace->frames.count ? frame->function->space : listing->backtrace->space;
    entry.is_handler =
        frame->entry == PTRAIL_ENTRY_SIGNAL || frame->entry == PTRAIL_ENTRY_INTERRUPT;
    entry.is_presumed |= is_doubted && listing->callee_is_doubted &&
                         listing->depth < stack->agreed_depth && !listing->is_confirmed;
    entry.is_presumed |= frame->function->module && frame->function->module->may_have_changed;
    /* A stub that has led on is no frame, nor is the code that ends a signal whose start was not
     * seen. */
    bool is_left_stub =
        frame->flags & PTRAIL_FRAME_STUB && (entry.has_left || entry.follows_unknown);
    bool is_glue =
        is_left_stub || (listing->backtrace->frames.count && frame->entry == PTRAIL_ENTRY_UNSEEN &&
                         frame->flags & PTRAIL_FRAME_RETURNED);
    if (!is_glue && !PTRAIL_PUSH(&listing->backtrace->frames, entry))
        return ptrail_out_of_memory();

    /* Of a long chain of tail calls, the latest and the first say the most. */
    bool skips = frame->tail_calls > 1 && ++listing->tail_calls == PTRAIL_KEPT_TAIL_CALLS;
    listing->frame = skips ? ptrail_frame_called(frame) : frame->caller;
    listing->next = (struct ptrail_backtrace_frame){
        .address = skips ? 0 : frame->site,
        .resume_address = frame->tail_calls ? 0 : ptrail_frame_resume_address(frame),
        .has_left = frame->tail_calls,
        .is_presumed = listing->next.is_presumed,
        .follows_unknown = skips || frame->flags & PTRAIL_FRAME_HIDES_CALLERS ||
                           (is_glue && entry.follows_unknown),
    };
    if (!frame->tail_calls) {
        listing->depth--;
        listing->tail_calls = 0;
        listing->callee_id = frame->entered_id;
        listing->callee_is_doubted = is_doubted;
    }
    return NULL;
}

static struct ptrail_error *list_frames(struct ptrail_history *history,
                                        struct ptrail_thread *thread, const struct capture *capture,
                                        uint64_t limit) {
    const struct ptrail_stack *stack = &capture->stack;
    struct ptrail_backtrace *backtrace = capture->backtrace;
    struct listing listing = {
        history, thread,     capture,      backtrace,
        limit,   stack->top, stack->depth, .next = {.address = capture->address}};
    backtrace->depth = stack->depth;
    backtrace->stack = stack->id;
    if (stack->doubt_id) {
        struct ptrail_real_stack real;
        PTRAIL_TRY(ptrail_match_real_stack(history, thread, &real));
        listing.is_confirmed =
            real.confirmed_doubt_id == stack->doubt_id && real.stack == stack->id;
    }
    while (listing.frame) {
        const struct ptrail_boundary *boundary = ptrail_as_boundary(listing.frame);
        if (!boundary && backtrace->frames.count == limit) {
            backtrace->end = PTRAIL_BACKTRACE_CUT;
            break;
        }
        PTRAIL_TRY(boundary ? cross(&listing, boundary) : add_frame(&listing));
    }
    return NULL;
}

struct ptrail_error *ptrail_backtrace(struct ptrail_history *history, struct ptrail_thread *thread,
                                      uint64_t id, uint64_t limit,
                                      struct ptrail_backtrace *backtrace) {
    struct capture capture = {.id = id, .backtrace = backtrace};
    if (id == PTRAIL_NO_ID) {
        const struct ptrail_stack *end;
        PTRAIL_TRY(ptrail_stack_at_end(ptrail_thread_history(history, thread), &end));
        capture.address = ptrail_end_address(thread);
        if ((backtrace->is_at_end = end->top && capture.address)) {
            capture.stack = *end;
            backtrace->space = ptrail_last_space(thread);
            return list_frames(history, thread, &capture, limit);
        }
        PTRAIL_TRY(ptrail_instruction_near(thread, id, &capture.id));
    }
    struct ptrail_visitor visitor = {&capture, .run = capture_stack, .unusual = note_unusual};
    struct ptrail_walk_options options = {.first_id = capture.id};
    struct ptrail_error *error = ptrail_walk_thread(history, thread, &options, &visitor);
    if (!error)
        error = list_frames(history, thread, &capture, limit);
    ptrail_frame_release(&ptrail_thread_history(history, thread)->pool, capture.stack.top);
    return error;
}
