/* What a replay is made of. Private to server/replay/.
 *
 * `mutex` guards every member. Whoever needs the client's lock as well takes that first. */
#ifndef PTRAIL_SERVER_REPLAY_INTERNALS_H
#define PTRAIL_SERVER_REPLAY_INTERNALS_H

#include "navigate/backtrace.h"
#include "server/replay/replay.h"
#include "values/values.h"

#include <pthread.h>

/* Where a thread stands: at an instruction, at its end (PTRAIL_NO_ID) or before its first item. */
#define PTRAIL_NOT_BEGUN (PTRAIL_NO_ID - 1)

/* Frame addresses are counted from one frame, so that a jump need not work out any stack. */
struct ptrail_frame_origin {
    uint64_t id;
    bool is_known; /* the two below are set */
    int64_t depth;
    uint64_t stack;
};

struct ptrail_replay_thread {
    struct ptrail_replay *replay;
    uint64_t protocol_id;
    const struct ptrail_recorded_thread *recorded;
    struct ptrail_thread *traced; /* null if it has no trace */

    uint64_t id;
    /* The rest of this group is set once it is located, which takes decoding. */
    bool is_located;
    uint64_t shown_id; /* `id` or, at an end with no address of its own, the newest instruction */
    uint64_t address;  /* 0 if unknown */
    const struct ptrail_space *space;
    struct ptrail_moment moment;
    uint64_t first_id_with_values;     /* set if it has none here, and has some later */
    long double from_time, until_time; /* it stands here at any moment strictly between these */

    /* Where it stood when it was last searched for breakpoints. It lags behind `id` while the
     * debugger moves another thread alone. */
    uint64_t searched_id;
    bool is_resumed;

    struct ptrail_frame_origin origin;
    struct ptrail_backtrace backtrace; /* as far as it was asked for, and only proven frames */
};

enum ptrail_replay_stop_kind {
    /* The debugger may go on from these by itself. A breakpoint at one of the first three has not
     * been hit yet. */
    PTRAIL_REPLAY_STEPPED,  /* by one instruction, as it asked */
    PTRAIL_REPLAY_NEW_CODE, /* for it to place its breakpoints */
    PTRAIL_REPLAY_WRITE,
    PTRAIL_REPLAY_BREAKPOINT,

    PTRAIL_REPLAY_BEFORE_GAP,
    PTRAIL_REPLAY_LOADED,
    PTRAIL_REPLAY_ARRIVED, /* for any other reason */
};

struct ptrail_replay_stop {
    enum ptrail_replay_stop_kind kind;
    struct ptrail_replay_thread *thread;
    struct ptrail_position position;
    const char *reason; /* null where the debugger describes the stop itself */
    bool is_at_edge;    /* of the thread's trace */
    uint64_t watched;   /* for a write, an address of the watchpoint's */
    struct ptrail_moment before_write, after_write;
};

/* The debugger's wait for a call to return. */
struct ptrail_awaited_return {
    int64_t wait;
    uint64_t from_id;   /* it does not return before this */
    uint64_t missed_id; /* the last stop at its address that the debugger turned down, or 0 */
};

/* A resume, and what it found, so that it can be made anew. The debugger also interrupts just to
 * ask something. It then tells nobody of the stop, and goes on with a plain `c`. */
struct ptrail_attempt {
    atomic_bool is_cut_short;
    bool forwards;
    struct ptrail_replay_thread *stepped;
    struct ptrail_resume_facts facts;

    struct ptrail_move move;
    bool is_planned, went_forwards;
    struct ptrail_awaited_return awaited;
    struct ptrail_replay_stop stop;
};

enum { PTRAIL_KEPT_CURSORS = 16 };

struct ptrail_kept_cursor {
    const struct ptrail_replay_thread *thread;
    struct ptrail_cursor *cursor;
};

struct ptrail_replay {
    atomic_size_t references;
    atomic_bool is_past;
    bool is_live;
    pthread_mutex_t mutex;
    struct ptrail_replay_client client;
    struct ptrail_progress outer_progress; /* the trace's, to put back with the lock */
    int client_descriptor;
    struct ptrail_kept_cursor cursors[PTRAIL_KEPT_CURSORS]; /* until the lock is given back */

    struct ptrail_history *history;
    const struct ptrail_process *process;
    struct ptrail_replay_thread *threads;
    size_t thread_count;
    struct ptrail_map threads_by_id;
    struct ptrail_replay_thread *final_thread; /* the one to look at first, at the end */
    enum { PTRAIL_CLOCK_UNASKED, PTRAIL_CLOCK_MISSING, PTRAIL_CLOCK_PRESENT } clock;

    struct ptrail_values *values; /* null if the recording has none */
    atomic_bool lacks_values;     /* at the last stop */
    bool hides_values;
    enum ptrail_memory_view memory_view;

    PTRAIL_ARRAY(struct ptrail_address_range) watchpoints;
    PTRAIL_ARRAY(uint64_t) breakpoints, ignored;
    struct ptrail_move move; /* the one under way, or the last */
    bool is_planned;         /* it has not begun */
    bool went_forwards;      /* in the last move that began */
    struct ptrail_awaited_return awaited;
    struct ptrail_replay_stop stop;
    struct ptrail_attempt attempt; /* the last, until its arrival is taken */
    char reason[PTRAIL_LONGEST_STOP_REASON];
    bool is_unannounced; /* nobody has taken the arrival */
};

/* replay.c */

/* Takes the client's lock and then `mutex`. It gives up, with neither, if a resume is interrupted
 * or, with no `client_descriptor` (-1), after some seconds. */
bool ptrail_replay_lock_trace(struct ptrail_replay *replay, int client_descriptor);
void ptrail_replay_unlock_trace(struct ptrail_replay *replay);

static inline struct ptrail_replay_thread *ptrail_replay_find(const struct ptrail_replay *replay,
                                                              uint64_t protocol_id) {
    return ptrail_map_get(&replay->threads_by_id, protocol_id);
}

/* items.c and moment.c; all need the client's lock. */

/* An item that has no time comes before the thread's first clock reading. */
enum { PTRAIL_NO_TIME = -1 };

/* When an instruction of a thread ran. */
struct ptrail_instant {
    const struct ptrail_replay_thread *thread;
    uint64_t tsc;     /* the last clock reading, or 0 */
    long double time; /* only compares; it can hold any TSC */
};

struct ptrail_neighbour {
    bool exists, is_beyond_gap;
    uint64_t id;
};

/* The next instruction from any item or position, in either direction. */
struct ptrail_error *ptrail_neighbour_of(const struct ptrail_replay_thread *thread, uint64_t id,
                                         bool forwards, struct ptrail_neighbour *neighbour);
/* Sets the thread's address and space, if it shows an instruction and they are not set yet. */
struct ptrail_error *ptrail_read_shown_instruction(struct ptrail_replay_thread *thread);
struct ptrail_error *ptrail_time_of(const struct ptrail_replay_thread *thread, uint64_t id,
                                    long double *time);
struct ptrail_error *ptrail_instant_of(const struct ptrail_replay_thread *thread, uint64_t id,
                                       struct ptrail_instant *instant);
/* How many of the thread's items come before an instant of another thread. */
struct ptrail_error *ptrail_count_before(const struct ptrail_replay_thread *thread,
                                         const struct ptrail_instant *instant, uint64_t *count);
void ptrail_replay_drop_cursors(struct ptrail_replay *replay);

/* Whether threads can be put in order. A single thread needs no clock. */
struct ptrail_error *ptrail_replay_moves_together(struct ptrail_replay *replay, bool *together);
/* The thread's last instruction before an instant of another thread, or PTRAIL_NOT_BEGUN. */
struct ptrail_error *ptrail_last_before(struct ptrail_replay_thread *thread,
                                        const struct ptrail_instant *instant, uint64_t *id);
struct ptrail_error *ptrail_replay_locate(struct ptrail_replay *replay,
                                          struct ptrail_replay_thread *thread);
/* Puts `leader` at `id`, and the others where they were then. PTRAIL_NO_ID puts all at the end.
 * If it is interrupted, nothing has moved. */
struct ptrail_error *ptrail_replay_go(struct ptrail_replay *replay,
                                      struct ptrail_replay_thread *leader, uint64_t id);
/* Gives commands the threads' positions. One that has not begun is at its first instruction. */
struct ptrail_error *ptrail_replay_publish(struct ptrail_replay *replay);

/* resume.c */

/* Moves the threads that are marked as resumed, and sets `stop`. `stepped` is the one that is to
 * move by a single instruction, if any. If it is interrupted, no thread has moved. */
struct ptrail_error *ptrail_replay_resume(struct ptrail_replay *replay, bool forwards,
                                          struct ptrail_replay_thread *stepped,
                                          struct ptrail_resume_facts facts);

/* breakpoints.c */

bool ptrail_replay_has_breakpoint(const struct ptrail_replay *replay, uint64_t address);

/* state.c */

/* The values' moment for a thread at `id`. It needs the client's lock. */
struct ptrail_error *ptrail_replay_moment_of(struct ptrail_replay *replay,
                                             const struct ptrail_replay_thread *thread, uint64_t id,
                                             struct ptrail_moment *moment);
/* The moment whose memory all threads see. */
struct ptrail_moment ptrail_replay_now(const struct ptrail_replay *replay);
bool ptrail_replay_knows_values(const struct ptrail_replay *replay,
                                const struct ptrail_replay_thread *thread);
/* Each gives how many bytes it knows. A register needs room for the largest. */
size_t ptrail_replay_read_register(struct ptrail_replay *replay,
                                   const struct ptrail_replay_thread *thread, uint64_t number,
                                   uint8_t *bytes);
size_t ptrail_replay_read_memory(struct ptrail_replay *replay, uint64_t address, size_t size,
                                 uint8_t *bytes);

/* stops.c */

/* The stop reply, as it concerns one thread. */
void ptrail_replay_write_stop(const struct ptrail_replay *replay,
                              const struct ptrail_replay_thread *thread,
                              struct ptrail_writer *reply);
/* What the debugger shows of a thread's place in time, as JSON. */
void ptrail_replay_write_moment(const struct ptrail_replay *replay,
                                const struct ptrail_replay_thread *thread,
                                struct ptrail_writer *reply);
/* The code of the moment. */
const struct ptrail_space *ptrail_replay_space(const struct ptrail_replay *replay);
/* The address to tell the debugger, or 0. */
uint64_t ptrail_replay_told_address(const struct ptrail_replay *replay,
                                    const struct ptrail_replay_thread *thread);

#endif
