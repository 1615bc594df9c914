#include "valgrind/trace/flow.h"

#include "base/array.h"
#include "capture/size_limit.h"
#include "valgrind/part.h"
#include "valgrind/process/slots.h"
#include "valgrind/ring.h"
#include "valgrind/trace/code.h"
#include "valgrind/trace/filter.h"
#include "valgrind/trace/packets.h"

#include <pub_tool_libcprint.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_threadstate.h>

enum { RETURN_STACK_SIZE = 64, STAGE_SIZE = 2048, STAGE_SLACK = 256 };

/* Marks an MNT packet as ours. The rest of it counts the rounds of a loop that writes no packets.
 */
#define ROUNDS_MARK (UINT64_C(0x7074) << 48)

struct flow {
    uint64_t last_ip;
    /* A ring of return addresses, of which a decoder is sure to know the newest `known_returns`. */
    unsigned return_count, known_returns;
    uint64_t returns[RETURN_STACK_SIZE];

    ThreadId thread;
    bool is_unrecorded;
    uint32_t epoch; /* of the code at the last PSB */
    bool has_psb;
    uint64_t last_psb; /* its position in the stream */
    struct ptrail_channel_thread *slot;
    struct ring ring;
};

static struct flow **flows; /* by thread */
static struct flow *flow;   /* that of the thread which ran last, or null */
static bool keeps_order, is_enabled, is_running;
static bool owes_time; /* none has been written since the thread was last out of the program */
static uint64_t stopped_at_tsc; /* 0 unless the debugger has the process */
static Addr next_address;       /* between runs, while tracing is on */

/* Packets gather here, and go to the ring once `cursor` has reached `limit`. */
static uint8_t stage[STAGE_SIZE + STAGE_SLACK], *cursor = stage, *limit;

/* Tracing was turned on by these bytes of the stage. If nothing runs, they are taken back. */
static struct {
    uint8_t *start, *end;
    Addr address;
    uint64_t last_ip;
} enabling;

static struct branches *branches_of(VexGuestAMD64State *registers) {
    return (struct branches *)(registers + 1);
}

static struct branches get_branches(void) {
    struct branches branches;
    VG_(get_shadow_regs_area)(flow->thread, (UChar *)&branches, 1, 0, sizeof branches);
    return branches;
}

static void set_branches(struct branches branches) {
    VG_(set_shadow_regs_area)(flow->thread, 1, 0, sizeof branches, (const UChar *)&branches);
}

static bool is_recorded(void) {
    return flow->ring.shared && !flow->is_unrecorded;
}

static uint64_t bytes_until_psb(void) {
    const struct ptrail_channel_ring *ring = flow->ring.shared;
    uint64_t interval = flow->slot->request.psb_interval, written = ring->head - flow->last_psb;
    /* A ring that has not been able to grow must still hold a few. */
    if (ring->tail)
        interval = PTRAIL_MIN(interval, ring->size / 4);
    return flow->has_psb && written < interval ? interval - written : 0;
}

static void publish(void) {
    limit = stage + STAGE_SIZE;
    if (is_recorded()) {
        ring_append(&flow->ring, stage, (size_t)(cursor - stage));
        uint64_t room = bytes_until_psb();
        limit = stage + PTRAIL_MIN(room, STAGE_SIZE);
    }
    cursor = stage;
    enabling.end = NULL;
}

static inline void write_outcomes(struct branches *branches) {
    cursor = put_outcomes(cursor, branches->outcomes);
    branches->outcomes = NO_OUTCOMES;
    branches->outcomes_at_round = 0;
}

static inline void write_ip(enum packet_header header, Addr address) {
    cursor = put_ip(cursor, header, address, &flow->last_ip);
}

static void write_time_if_asked(void) {
    if (flow->slot->request.tsc)
        cursor = put_tsc(cursor, channel_tsc());
}

/* Only the time tells a decoder in which order threads ran, and which version of the code. */
static void write_time(void) {
    if (flow->slot->request.tsc || keeps_order || code_epoch)
        cursor = put_tsc(cursor, channel_tsc());
}

static bool needs_psb(void) {
    return is_recorded() && (!bytes_until_psb() || flow->epoch != code_epoch);
}

static void write_psb(Addr next) {
    publish();
    flow->has_psb = true;
    flow->last_psb = flow->ring.shared->head;
    parts_note_psb((int)flow->slot->tid, flow->last_psb);
    flow->epoch = code_epoch;
    flow->known_returns = 0;
    flow->last_ip = NO_LAST_IP;
    cursor = put_psb(cursor);
    write_time();
    cursor = put_64_bit_mode(cursor);
    if (is_enabled)
        write_ip(PACKET_FUP, next);
    cursor = put_psb_end(cursor);
    publish();
}

static void finish_disabling(void) {
    is_enabled = false;
    publish();
}

static void disable_before(struct branches *branches, Addr next) {
    uint64_t rounds = branches->outcomes == branches->outcomes_at_round ? branches->rounds : 0;
    if (cursor == enabling.end && next == enabling.address && branches->outcomes == NO_OUTCOMES &&
        !rounds) {
        cursor = enabling.start;
        flow->last_ip = enabling.last_ip;
    } else {
        write_outcomes(branches);
        write_time_if_asked();
        cursor = put_maintenance(cursor, ROUNDS_MARK | rounds);
        write_ip(PACKET_FUP, next);
        cursor = put_disable(cursor);
    }
    if (!flow->is_unrecorded)
        flow->slot->ending.address = next;
    finish_disabling();
}

static __attribute__((noinline)) void pass_limit(struct branches *branches, Addr next) {
    publish();

    if (needs_psb()) {
        write_outcomes(branches);
        write_psb(next);
    }
}

void flow_write_outcomes(VexGuestAMD64State *registers, Addr next) {
    struct branches *branches = branches_of(registers);
    bool counts_rounds = branches->outcomes == branches->outcomes_at_round;
    cursor = put_most_outcomes(cursor, &branches->outcomes);
    branches->outcomes_at_round = counts_rounds ? branches->outcomes : 0;
    if (cursor >= limit)
        pass_limit(branches, next);
}

void flow_jump(VexGuestAMD64State *registers, Addr next) {
    write_outcomes(branches_of(registers));
    write_ip(PACKET_TIP, next);
    if (cursor >= limit)
        pass_limit(branches_of(registers), next);
}

void flow_call(Addr return_address) {
    flow->returns[++flow->return_count % RETURN_STACK_SIZE] = return_address;
    flow->known_returns += flow->known_returns < RETURN_STACK_SIZE;
}

void flow_call_indirectly(VexGuestAMD64State *registers, Addr next, Addr return_address) {
    flow_call(return_address);
    flow_jump(registers, next);
}

/* The manual has every return pop the stack, but libipt pops only for compressed ones. A CPU is
 * free not to compress, so relying on no older entry after a mismatch suits both. */
void flow_return(VexGuestAMD64State *registers, Addr next) {
    struct branches *branches = branches_of(registers);
    if (flow->returns[flow->return_count-- % RETURN_STACK_SIZE] != next || !flow->known_returns) {
        flow->known_returns = 0;
        flow_jump(registers, next);
        return;
    }
    flow->known_returns--;
    if ((int64_t)branches->outcomes < 0) {
        cursor = put_most_outcomes(cursor, &branches->outcomes);
        branches->outcomes_at_round = 0;
    }
    branches->outcomes = branches->outcomes << 1 | 1;
    if (cursor >= limit)
        pass_limit(branches, next);
}

void flow_enter_kernel(VexGuestAMD64State *registers) {
    write_outcomes(branches_of(registers));
    write_time_if_asked();
    cursor = put_disable(cursor);
    finish_disabling();
}

void flow_disable(void) {
    if (!is_enabled)
        return;
    struct branches branches = get_branches();
    disable_before(&branches, is_running ? VG_(get_IP)(flow->thread) : next_address);
}

void flow_pause(void) {
    flow_disable();
    if (!stopped_at_tsc)
        stopped_at_tsc = channel_tsc();
}

/* The recorder starts and stops tracing only while it is off, so this is the place to notice. */
static void follow_request(void) {
    struct ptrail_channel_thread *slot = flow->slot;
    if (slot->serial == slot->ring.serial)
        return;
    ring_create(&flow->ring, slot);
    flow->has_psb = false;
    if (!slot->request.max_size || flow->ring.shared)
        return;
    char reason[sizeof PTRAIL_PAST_SIZE_LIMIT_FORMAT + 16];
    VG_(sprintf)(reason, PTRAIL_PAST_SIZE_LIMIT_FORMAT, (uint64_t)slot->tid);
    if (parts_have_debugger())
        parts_halt(flow->thread, reason);
    else
        channel_post(PTRAIL_NOTICE_SIZE_LIMIT, slot->tid, NULL);
}

static void enable(Addr next) {
    publish();
    if (needs_psb()) {
        write_psb(next);
        owes_time = true;
    }
    enabling.start = cursor;
    enabling.address = next;
    enabling.last_ip = flow->last_ip;
    if (owes_time) {
        write_time();
        cursor = put_64_bit_mode(cursor);
    } else {
        write_time_if_asked();
    }
    write_ip(PACKET_TIP_PGE, next);
    enabling.end = cursor;
    is_enabled = true;
    owes_time = false;
}

void flow_enter_filter(VexGuestAMD64State *registers, Addr next) {
    *branches_of(registers) = (struct branches){NO_OUTCOMES};
    enable(next);
}

static void leave_filter(struct branches *branches) {
    flow->known_returns = 0;
    branches->outcomes = 0;
}

void flow_branch_out(VexGuestAMD64State *registers, Addr next) {
    write_outcomes(branches_of(registers));
    write_time_if_asked();
    write_ip(PACKET_TIP_PGD, next);
    finish_disabling();
    leave_filter(branches_of(registers));
}

void flow_fall_out(VexGuestAMD64State *registers, Addr next) {
    disable_before(branches_of(registers), next);
    leave_filter(branches_of(registers));
}

static void come_back(Addr next) {
    follow_request();
    if (!flow->is_unrecorded) {
        flow->slot->has_run = true;
        if (stopped_at_tsc && flow->slot->request.tsc)
            code_note_stop(stopped_at_tsc);
        stopped_at_tsc = 0;
    }
    owes_time = true;
    set_branches((struct branches){filter_is_on() ? 0 : NO_OUTCOMES});
    if (!filter_is_on())
        enable(next);
}

void flow_begin_run(ThreadId thread) {
    Addr next = VG_(get_IP)(thread);
    if (flow != flows[thread] || next != next_address ||
        flow->slot->serial != flow->slot->ring.serial)
        flow_disable();
    flow = flows[thread];
    if (!is_enabled) {
        come_back(next);
    } else if (flow->epoch != code_epoch && is_recorded()) {
        struct branches branches = get_branches();
        write_outcomes(&branches);
        set_branches(branches);
        write_psb(next);
    }
    is_running = true;
}

void flow_end_run(ThreadId thread) {
    is_running = false;
    next_address = VG_(get_IP)(thread);
    if (!is_enabled && !flows[thread]->is_unrecorded)
        flows[thread]->slot->ending.address = next_address;
}

void flow_set_unrecorded(ThreadId thread, bool is_unrecorded) {
    struct flow *changed = flows[thread];
    if (!changed || changed->is_unrecorded == is_unrecorded)
        return;
    flow_disable();
    changed->is_unrecorded = is_unrecorded;
    changed->known_returns = 0;
    changed->last_ip = NO_LAST_IP;
}

bool flow_is_recorded(ThreadId thread) {
    const struct flow *asked = flows[thread];
    return asked && !asked->is_unrecorded && asked->slot->request.max_size;
}

void flow_start(void) {
    flows = VG_(calloc)("flows", VG_N_THREADS, sizeof(struct flow *));
}

void flow_keep_order(void) {
    keeps_order = true;
}

void flow_add_thread(ThreadId thread, struct ptrail_channel_thread *slot) {
    struct flow *added = flows[thread] = VG_(calloc)("flow", 1, sizeof *added);
    added->thread = thread;
    added->slot = slot;
    if (slot->serial == slot->ring.serial)
        ring_reopen(&added->ring, slot);
}

struct ptrail_channel_thread *flow_slot(ThreadId thread) {
    return flows[thread] ? flows[thread]->slot : NULL;
}

void flow_remove_thread(ThreadId thread) {
    if (flow == flows[thread]) {
        flow_disable();
        flow = NULL;
    }
    ring_close(&flows[thread]->ring);
    VG_(free)(flows[thread]);
    flows[thread] = NULL;
}

void flow_forget_threads(void) {
    for (ThreadId thread = 0; thread < VG_N_THREADS; thread++) {
        VG_(free)(flows[thread]);
        flows[thread] = NULL;
    }
    flow = NULL;
    ring_forget_all();
}
