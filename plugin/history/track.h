/* Moving among a thread's instructions in both directions, knowing the frame of each. */
#ifndef PTRAIL_HISTORY_TRACK_H
#define PTRAIL_HISTORY_TRACK_H

#include "history/walk.h"

/* An instruction, and the frame that it ran in. */
struct ptrail_spot {
    const struct ptrail_block *block;
    uint64_t id; /* of the block's first instruction */
    uint64_t stack, entered_id;
    int64_t depth;
    uint8_t index; /* in the block */
    bool follows_gap;
    bool in_stub, in_handler;
};

static inline uint64_t ptrail_spot_id(const struct ptrail_spot *spot) {
    return spot->id + spot->index;
}

static inline uint64_t ptrail_spot_address(const struct ptrail_spot *spot) {
    return ptrail_block_instruction(spot->block, spot->index);
}

enum ptrail_obstacle { PTRAIL_NO_OBSTACLE, PTRAIL_OBSTACLE_GAP, PTRAIL_OBSTACLE_EDGE };

/* Fill in the first three members of a zeroed one, and free `blocks.items` in the end. */
struct ptrail_track {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    bool forwards;

    struct ptrail_spot spot;
    enum ptrail_obstacle obstacle; /* why the last move stopped short, just before it */

    PTRAIL_ARRAY(struct ptrail_spot) blocks; /* of one stretch */
    size_t block_index;
    uint64_t first_id, end_id;
    bool after_error;
    bool has_hurried; /* since this stretch was loaded */
};

/* `id` is an instruction's. */
struct ptrail_error *ptrail_track_seek(struct ptrail_track *track, uint64_t id);

/* Moves by one instruction. */
struct ptrail_error *ptrail_track_move(struct ptrail_track *track, bool crosses_gap);

/* Moves on until the spot is on `stack`, at `depth` or further out. That may be at once. */
struct ptrail_error *ptrail_track_leave(struct ptrail_track *track, uint64_t stack, int64_t depth);

/* Code of the present frame in which a step cannot end. */
struct ptrail_passage {
    struct ptrail_error *(*holds)(void *context, uint64_t start, uint64_t end, bool *holds);
    void *context;
    bool passes_calls;
};

/* Moves ahead in the present frame, if whole stretches ran only the passage's code in it, as a long
 * loop on one line does. It leaves the last of them to be walked. */
struct ptrail_error *ptrail_track_hurry(struct ptrail_track *track,
                                        const struct ptrail_passage *passage);

#endif
