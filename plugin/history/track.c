#include "history/track.h"

#include "history/stretch.h"

static struct ptrail_error *note_run(void *context, struct ptrail_walk *walk,
                                     const struct ptrail_block *const *blocks, size_t count) {
    struct ptrail_track *track = context;
    const struct ptrail_frame *top = ptrail_walk_stack(walk)->top;
    const struct ptrail_block_facts *facts = ptrail_history_functions(track->history)->blocks.items;
    if (!PTRAIL_RESERVE(&track->blocks, count))
        return ptrail_out_of_memory();
    uint64_t id = walk->id;
    for (size_t i = 0; i < count; id += blocks[i++]->count) {
        bool is_early = top->entered_id != PTRAIL_NO_ID && id < top->entered_id;
        track->blocks.items[track->blocks.count++] = (struct ptrail_spot){
            .block = blocks[i],
            .id = id,
            .stack = walk->stack,
            .entered_id = top->entered_id,
            .depth = walk->depth,
            .follows_gap = track->after_error,
            .in_stub = is_early || facts[blocks[i]->index].is_stub,
            .in_handler = top->flags & PTRAIL_FRAME_INTERRUPTS,
        };
        track->after_error = false;
    }
    return NULL;
}

static struct ptrail_error *note_mark(void *context, struct ptrail_walk *walk,
                                      const struct ptrail_mark *mark) {
    (void)walk;
    ((struct ptrail_track *)context)->after_error |= mark->kind == PTRAIL_MARK_ERROR;
    return NULL;
}

static struct ptrail_error *load(struct ptrail_track *track, const struct ptrail_stretch *stretch) {
    track->blocks.count = 0;
    track->has_hurried = false;
    track->first_id = stretch->first_id;
    track->end_id = stretch->end_id;
    track->after_error = stretch->state.pause & PTRAIL_PAUSE_GAP;
    struct ptrail_walk_options options = {stretch->first_id, stretch->end_id};
    struct ptrail_visitor visitor = {track, .run = note_run, .mark = note_mark};
    return ptrail_walk_thread(track->history, track->thread, &options, &visitor);
}

struct ptrail_error *ptrail_track_seek(struct ptrail_track *track, uint64_t id) {
    if (id < track->first_id || id >= track->end_id) {
        const struct ptrail_stretch *stretch;
        PTRAIL_TRY(ptrail_stretch_at(track->history, track->thread, id, &stretch));
        PTRAIL_TRY(load(track, stretch));
    }
    track->block_index = PTRAIL_COUNT_UP_TO(track->blocks.items, track->blocks.count, id, id) - 1;
    track->spot = track->blocks.items[track->block_index];
    track->spot.index = (uint8_t)(id - track->spot.id);
    return NULL;
}

/* The stretch beyond the ids from `first_id` up to `end_id`, or null. */
static struct ptrail_error *beyond(const struct ptrail_track *track, uint64_t first_id,
                                   uint64_t end_id, const struct ptrail_stretch **stretch) {
    *stretch = NULL;
    if (!track->forwards && first_id == 0)
        return NULL;
    PTRAIL_TRY(ptrail_stretch_at(track->history, track->thread,
                                 track->forwards ? end_id : first_id - 1, stretch));
    if (track->forwards && (*stretch)->end_id == end_id)
        *stretch = NULL;
    return NULL;
}

/* Moves to the near end of the next block. */
static struct ptrail_error *move_block(struct ptrail_track *track, bool crosses_gap) {
    struct ptrail_spot from = track->spot;
    from.index = track->forwards ? from.block->count - 1 : 0;
    track->block_index += track->forwards ? 1 : SIZE_MAX;
    while (track->block_index >= track->blocks.count) {
        const struct ptrail_stretch *stretch;
        PTRAIL_TRY(beyond(track, track->first_id, track->end_id, &stretch));
        if (!stretch) {
            track->obstacle = PTRAIL_OBSTACLE_EDGE;
            return ptrail_track_seek(track, ptrail_spot_id(&from));
        }
        PTRAIL_TRY(load(track, stretch));
        track->block_index = track->forwards ? 0 : track->blocks.count - 1;
    }
    track->spot = track->blocks.items[track->block_index];
    track->spot.index = track->forwards ? 0 : track->spot.block->count - 1;
    if (crosses_gap || !(track->forwards ? track->spot : from).follows_gap)
        return NULL;
    track->obstacle = PTRAIL_OBSTACLE_GAP;
    return ptrail_track_seek(track, ptrail_spot_id(&from));
}

struct ptrail_error *ptrail_track_move(struct ptrail_track *track, bool crosses_gap) {
    track->obstacle = PTRAIL_NO_OBSTACLE;
    if (track->spot.index == (track->forwards ? track->spot.block->count - 1 : 0))
        return move_block(track, crosses_gap);
    track->spot.index += track->forwards ? 1 : -1;
    return NULL;
}

static bool stays_away(const struct ptrail_stretch *stretch, uint64_t stack, int64_t depth) {
    return stretch && !stretch->loses_depth && !(stretch->state.pause & PTRAIL_PAUSE_GAP) &&
           (stretch->state.stack.id != stack || stretch->least_depth > depth);
}

static struct ptrail_error *go_to_far_block(struct ptrail_track *track,
                                            const struct ptrail_stretch *stretch) {
    PTRAIL_TRY(load(track, stretch));
    track->block_index = track->forwards ? track->blocks.count - 1 : 0;
    track->spot = track->blocks.items[track->block_index];
    return NULL;
}

/* At the far end of a stretch: goes to the far end of the last that follows and cannot matter. */
static struct ptrail_error *skip_stretches(struct ptrail_track *track, uint64_t stack,
                                           int64_t depth) {
    const struct ptrail_stretch *next, *last = NULL;
    PTRAIL_TRY(beyond(track, track->first_id, track->end_id, &next));
    while (stays_away(next, stack, depth)) {
        const struct ptrail_stretch *stretch = next;
        PTRAIL_TRY(beyond(track, stretch->first_id, stretch->end_id, &next));
        if (stretch->has_instructions)
            last = stretch;
    }
    if (!last || (!track->forwards && track->spot.follows_gap))
        return NULL;
    return go_to_far_block(track, last);
}

struct ptrail_error *ptrail_track_leave(struct ptrail_track *track, uint64_t stack, int64_t depth) {
    while (!track->obstacle && (track->spot.stack != stack || track->spot.depth > depth)) {
        if (track->block_index == (track->forwards ? track->blocks.count - 1 : 0))
            PTRAIL_TRY(skip_stretches(track, stack, depth));
        PTRAIL_TRY(move_block(track, false));
    }
    return NULL;
}

struct ptrail_error *ptrail_track_hurry(struct ptrail_track *track,
                                        const struct ptrail_passage *passage) {
    if (track->has_hurried)
        return NULL;
    track->has_hurried = true;
    uint64_t stack = track->spot.stack;
    int64_t depth = track->spot.depth;
    const struct ptrail_stretch *stretch, *passed = NULL, *goal = NULL;
    PTRAIL_TRY(ptrail_stretch_at(track->history, track->thread, track->first_id, &stretch));
    for (bool holds = true; stays_away(stretch, stack, depth - 1);) {
        bool runs_frame = stretch->least_depth == depth && stretch->outer_end;
        if (runs_frame)
            PTRAIL_TRY(
                passage->holds(passage->context, stretch->outer_start, stretch->outer_end, &holds));
        if (!holds || (stretch->greatest_depth > depth && !passage->passes_calls))
            break;
        goal = runs_frame ? passed : goal;
        passed = stretch->has_instructions ? stretch : passed;
        PTRAIL_TRY(beyond(track, stretch->first_id, stretch->end_id, &stretch));
    }
    if (!goal || goal->first_id == track->first_id)
        return NULL;
    PTRAIL_TRY(go_to_far_block(track, goal));
    return ptrail_track_leave(track, stack, depth);
}
