/* What the debugger's side asks of a replay beside the protocol, and what it supplies. Any thread
 * may call these, with or without the client's lock. */
#ifndef PTRAIL_SERVER_REPLAY_CLIENT_H
#define PTRAIL_SERVER_REPLAY_CLIENT_H

#include "ptrail.h"

struct ptrail_space;
struct ptrail_replay;

/* What the protocol does not tell about a request to resume. */
struct ptrail_resume_facts {
    bool is_automatic; /* the debugger goes on by itself, as after an ignored breakpoint */
    bool is_stepping;  /* it is in the middle of `next` or the like */
    uint64_t thread;   /* the protocol's id of the thread that steps, or else the selected one */
    /* Where that thread waits for a call to return, unless the user has a breakpoint there; or 0.
     */
    uint64_t return_address;
    int64_t wait; /* tells one such wait from the next */
};

typedef bool ptrail_unplaced_sink(void *sink, const char *file, uint64_t file_address);

struct ptrail_replay_client {
    bool (*try_lock)(void *context); /* the lock is recursive */
    void (*unlock)(void *context);
    bool (*is_interrupted)(void *context);
    struct ptrail_resume_facts (*describe_resume)(void *context);
    /* Calls `add` for each enabled breakpoint in a file that is not loaded, while it gives true. */
    bool (*list_unplaced)(void *context, ptrail_unplaced_sink *add, void *sink);
    void (*release)(void *context);
    void *context;
};

struct ptrail_replay *ptrail_replay_retain(struct ptrail_replay *replay);
/* Accepts null. */
void ptrail_replay_release(struct ptrail_replay *replay);

/* Takes over the client, in place of any earlier one. Call it before anything moves. */
void ptrail_replay_set_client(struct ptrail_replay *replay, struct ptrail_replay_client client);
/* Breakpoints at these addresses serve the debugger itself, and have no meaning in the past. */
struct ptrail_error *ptrail_replay_ignore(struct ptrail_replay *replay, const uint64_t *addresses,
                                          size_t count);

bool ptrail_replay_is_live(const struct ptrail_replay *replay);
/* Whether the replay, and not a real process, answers for the debugger's process. */
bool ptrail_replay_is_past(const struct ptrail_replay *replay);

enum { PTRAIL_LONGEST_STOP_REASON = 256 };

struct ptrail_arrival {
    uint64_t thread; /* the protocol's id */
    /* Empty for a breakpoint or a single step, which the debugger describes itself. */
    char reason[PTRAIL_LONGEST_STOP_REASON];
    uint64_t address;
    unsigned hidden_inlines;
    bool is_at_end;
    bool is_transient; /* the debugger is only to load the modules of `space`, and go on */
    const struct ptrail_space *space; /* the code of that moment */
};

/* Tells of each stop once. Call it when the user is about to see one. */
bool ptrail_replay_take_arrival(struct ptrail_replay *replay, struct ptrail_arrival *arrival);

/* The strings of these two last until the replay shows another trace. */
struct ptrail_replay_thread_facts {
    uint64_t thread; /* the protocol's id */
    const char *name;
    const char *ending; /* its stop reason when the recording ended; may be null */
    int signal;         /* that had stopped it then, or 0 */
    bool is_at_breakpoint;
};

struct ptrail_replay_module {
    const char *file, *debug_file; /* the second may be null */
    uint64_t bias, address;        /* the second lies in its code */
};

#define PTRAIL_NOT_MAPPED UINT64_MAX
typedef void ptrail_module_sink(void *context, const struct ptrail_replay_module *module);

/* Gives false beyond the last. */
bool ptrail_replay_thread_at(struct ptrail_replay *replay, size_t index,
                             struct ptrail_replay_thread_facts *facts);
/* The ELF files in an arrival's `space`. If that is null, those at the end, and then those of all
 * times as PTRAIL_NOT_MAPPED. One may come twice. */
void ptrail_replay_list_modules(struct ptrail_replay *replay, const struct ptrail_space *space,
                                ptrail_module_sink *add, void *context);

/* Whether the thread has real registers and memory, from which the debugger can unwind. */
bool ptrail_replay_has_values(struct ptrail_replay *replay, uint64_t thread);
/* The same for the thread that stopped last, and it never waits. */
bool ptrail_replay_had_values(const struct ptrail_replay *replay);

/* At a watchpoint, memory can be shown as it was on either side of the write, until the next
 * resume. */
enum ptrail_memory_view { PTRAIL_VIEW_NOW, PTRAIL_VIEW_BEFORE_WRITE, PTRAIL_VIEW_AFTER_WRITE };
void ptrail_replay_view_memory(struct ptrail_replay *replay, enum ptrail_memory_view view);

struct ptrail_replay_frame {
    uint64_t address; /* where it goes on */
    /* Tells calls apart, and is lower for younger ones. No memory can have such an address. */
    uint64_t frame_address;
    bool is_at_address; /* it is the innermost or was interrupted; else it is in a call before */
};

/* Gives false beyond the last frame that the trace proves. */
bool ptrail_replay_frame_at(struct ptrail_replay *replay, uint64_t thread, uint32_t index,
                            struct ptrail_replay_frame *frame);

#endif
