/* The stack of a thread that has no registers or memory, from the stack model. */
#include "server/replay/internals.h"

#include <stdlib.h>

/* Not canonical, so no process has memory there. */
static const uint64_t FRAME_BASE = UINT64_C(0xbad0000080000000);
enum { FRAME_SIZE = 16, STACK_SHIFT = 32, STACK_MASK = 0xfffff };
/* A step looks at two frames, and `bt` at all. */
enum { FEW_FRAMES = 2, MANY_FRAMES = 256 };

/* Leaves the frames of the real stack, up to the first that the trace does not prove. */
static void keep_proven(struct ptrail_backtrace *backtrace) {
    size_t kept = 0;
    for (size_t index = 0; index < backtrace->frames.count; index++) {
        const struct ptrail_backtrace_frame *frame = &backtrace->frames.items[index];
        if (frame->has_left) {
            backtrace->frames.items[kept - 1].is_handler |= frame->is_handler;
        } else if (index &&
                   (frame->is_presumed || frame->follows_unknown || !frame->resume_address)) {
            backtrace->end = PTRAIL_BACKTRACE_UNKNOWN;
            break;
        } else {
            backtrace->frames.items[kept++] = *frame;
        }
    }
    backtrace->frames.count = kept;
}

static struct ptrail_error *list_frames(struct ptrail_replay *replay,
                                        struct ptrail_replay_thread *thread, uint32_t index) {
    struct ptrail_backtrace *backtrace = &thread->backtrace;
    uint64_t limit = index < FEW_FRAMES ? FEW_FRAMES : MANY_FRAMES + 2 * (uint64_t)index;
    for (; !backtrace->frames.items ||
           (backtrace->frames.count <= index && backtrace->end == PTRAIL_BACKTRACE_CUT);
         limit *= 4) {
        struct ptrail_backtrace longer = {0};
        struct ptrail_error *error =
            ptrail_backtrace(replay->history, thread->traced, thread->shown_id, limit, &longer);
        free(error ? longer.frames.items : backtrace->frames.items);
        PTRAIL_TRY(error);
        *backtrace = longer;
        keep_proven(backtrace);
        if (!backtrace->frames.count)
            break;
    }
    return NULL;
}

static struct ptrail_error *find_origin(struct ptrail_replay *replay,
                                        struct ptrail_replay_thread *thread) {
    struct ptrail_frame_origin *origin = &thread->origin;
    struct ptrail_backtrace there = {0};
    struct ptrail_error *error = NULL;
    if (origin->id != PTRAIL_NOT_BEGUN)
        error = ptrail_backtrace(replay->history, thread->traced, origin->id, 1, &there);
    *origin = (struct ptrail_frame_origin){origin->id, !error, there.depth, there.stack};
    free(there.frames.items);
    return error;
}

static bool needs_stack(const struct ptrail_replay_thread *thread, uint32_t index) {
    return thread->traced && (index || thread->origin.id != thread->id);
}

static bool is_ready(const struct ptrail_replay_thread *thread, uint32_t index) {
    const struct ptrail_backtrace *backtrace = &thread->backtrace;
    if (!thread->is_located || !thread->address || !needs_stack(thread, index))
        return thread->is_located;
    return (thread->origin.is_known || thread->origin.id == thread->id) &&
           backtrace->frames.items &&
           (index < backtrace->frames.count || backtrace->end != PTRAIL_BACKTRACE_CUT);
}

static struct ptrail_error *prepare(struct ptrail_replay *replay,
                                    struct ptrail_replay_thread *thread, uint32_t index) {
    PTRAIL_TRY(ptrail_replay_locate(replay, thread));
    if (is_ready(thread, index))
        return NULL;
    if (!thread->origin.is_known && thread->origin.id != thread->id)
        PTRAIL_TRY(find_origin(replay, thread));
    return list_frames(replay, thread, index);
}

static bool describe(const struct ptrail_replay_thread *thread, uint32_t index,
                     struct ptrail_replay_frame *frame) {
    const struct ptrail_backtrace *backtrace = &thread->backtrace;
    if (!thread->address || (index && index >= backtrace->frames.count))
        return false;
    *frame = (struct ptrail_replay_frame){
        index ? backtrace->frames.items[index].resume_address : thread->address,
        FRAME_BASE + FRAME_SIZE * (uint64_t)index,
        !index || backtrace->frames.items[index - 1].is_handler,
    };
    if (thread->origin.id != thread->id)
        frame->frame_address +=
            FRAME_SIZE * (uint64_t)(thread->origin.depth - backtrace->depth) +
            (((thread->origin.stack ^ backtrace->stack) & STACK_MASK) << STACK_SHIFT);
    return true;
}

bool ptrail_replay_frame_at(struct ptrail_replay *replay, uint64_t protocol_id, uint32_t index,
                            struct ptrail_replay_frame *frame) {
    pthread_mutex_lock(&replay->mutex);
    struct ptrail_replay_thread *thread = ptrail_replay_find(replay, protocol_id);
    bool is_known = !thread || is_ready(thread, index);
    bool exists = thread && is_known && describe(thread, index, frame);
    pthread_mutex_unlock(&replay->mutex);
    if (is_known || !ptrail_replay_lock_trace(replay, -1))
        return exists;
    /* The debugger has no way to show an error here. `thread trace backtrace` does. */
    if ((thread = ptrail_replay_find(replay, protocol_id))) {
        ptrail_error_destroy(prepare(replay, thread, index));
        exists = describe(thread, index, frame);
    }
    ptrail_replay_unlock_trace(replay);
    return exists;
}
