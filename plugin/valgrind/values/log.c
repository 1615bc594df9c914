#include "valgrind/values/log.h"

#include "valgrind/channel.h"

#include <libvex_guest_amd64.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_threadstate.h>

enum {
    NOTE_SIZE = sizeof(struct ptrail_value_note),
    STATE_SIZE = sizeof(struct ptrail_value_state),
    SCALARS_SIZE = offsetof(struct ptrail_value_state, vectors),
    /* Kept free at the end of each chunk, for the cut of its last block and for its end. */
    RESERVE = NOTE_SIZE + sizeof(UInt),
    MADVISE_POPULATE_WRITE = 23,
};

struct value_cursor value_cursor;
struct ptrail_value_channel *value_header;

static struct {
    UChar *chunks, *chunk_end;
    ULong chunk_count, first_chunk, chunk;
    ULong layouts_size;
} ring = {.layouts_size = PTRAIL_VALUE_FIRST_LAYOUT_TAG * PTRAIL_VALUE_TAG_UNIT};

/* By ThreadId: each thread as it last left generated code. Until it has, its rip is 0. */
static struct ptrail_value_thread **threads;

static struct {
    ThreadId thread;
    ULong tid;
    bool is_recorded, is_running;
    bool is_new;  /* no block has run since the thread entered generated code */
    SizeT unsaid; /* how much of the state the log lacks */
} turn;

#define FIELD(guest, ours, size)                                                                   \
    {offsetof(VexGuestAMD64State, guest), offsetof(struct ptrail_value_state, ours), size}

static const struct field {
    Int guest, ours, size;
} fields[] = {
    FIELD(guest_RAX, general, 16 * 8),      FIELD(guest_CC_OP, flags_operation, 8),
    FIELD(guest_CC_DEP1, flags_left, 8),    FIELD(guest_CC_DEP2, flags_right, 8),
    FIELD(guest_CC_NDEP, flags_before, 8),  FIELD(guest_DFLAG, direction, 8),
    FIELD(guest_ACFLAG, alignment_flag, 8), FIELD(guest_IDFLAG, id_flag, 8),
    FIELD(guest_FS_CONST, fs_base, 8),      FIELD(guest_GS_CONST, gs_base, 8),
    FIELD(guest_YMM0, vectors, 16 * 32),
};
static const struct field *const fields_end = fields + sizeof fields / sizeof *fields;

Int value_state_offset(Int guest_offset) {
    for (const struct field *field = fields; field < fields_end; field++)
        if (guest_offset >= field->guest && guest_offset < field->guest + field->size)
            return field->ours + guest_offset - field->guest;
    return -1;
}

static void read_state(ThreadId thread, struct ptrail_value_state *state) {
    for (const struct field *field = fields; field < fields_end; field++)
        VG_(get_shadow_regs_area)(thread, (UChar *)state + field->ours, 0, field->guest,
                                  (SizeT)field->size);
    state->rip = VG_(get_IP)(thread);
}

/* How long a leading part of `now` a note needs, after one that gave `before`. */
static SizeT measure_change(const struct ptrail_value_state *before,
                            const struct ptrail_value_state *now) {
    typedef ULong __attribute__((may_alias)) Word64;
    const Word64 *a = (const Word64 *)before, *b = (const Word64 *)now;
    SizeT words = STATE_SIZE / sizeof *a;
    while (words && a[words - 1] == b[words - 1])
        words--;
    return words * sizeof *a;
}

static void begin_chunk(ULong chunk) {
    ring.chunk = chunk;
    value_cursor.next = ring.chunks + chunk % ring.chunk_count * PTRAIL_VALUE_CHUNK_SIZE;
    value_cursor.limit = NULL;
    ring.chunk_end = value_cursor.next + PTRAIL_VALUE_CHUNK_SIZE - RESERVE;
    turn.unsaid = STATE_SIZE;
    /* One call is cheaper than a fault for each page. Kernels before 5.14 refuse it. */
    if (chunk < ring.chunk_count)
        SYSTEM_CALL(madvise, (UWord)value_cursor.next, PTRAIL_VALUE_CHUNK_SIZE,
                    MADVISE_POPULATE_WRITE);
}

static void mark_end(void) {
    UInt tag = PTRAIL_NOTE_END;
    __builtin_memcpy(value_cursor.next, &tag, sizeof tag);
}

static void reserve(SizeT size) {
    if (value_cursor.next + size > ring.chunk_end) {
        mark_end();
        begin_chunk(ring.chunk + 1);
    }
}

static void append(const struct ptrail_value_note *note, const void *bytes) {
    __builtin_memcpy(value_cursor.next, note, NOTE_SIZE);
    if (note->size)
        copy_bytes(value_cursor.next + NOTE_SIZE, bytes, note->size);
    value_cursor.next += NOTE_SIZE + note->size;
}

void value_log_note(struct ptrail_value_note note, const void *bytes) {
    if (note.kind != PTRAIL_NOTE_BYTES) {
        reserve(NOTE_SIZE + note.size);
        append(&note, bytes);
        return;
    }
    for (ULong left = note.length; left; left -= note.size, note.address += note.size) {
        reserve(NOTE_SIZE + VG_MIN(left, VKI_PAGE_SIZE));
        note.length = note.size =
            VG_MIN(left, (ULong)(ring.chunk_end - value_cursor.next) - NOTE_SIZE);
        append(&note, bytes);
        bytes = (const UChar *)bytes + note.size;
    }
}

void value_log_cut(ThreadId thread) {
    if (!turn.is_running || turn.is_new)
        return;
    turn.is_running = false;
    append(&(struct ptrail_value_note){.kind = PTRAIL_NOTE_CUT, .address = VG_(get_IP)(thread)},
           NULL);
    /* The instruction may have changed some registers before it faulted. */
    turn.unsaid = STATE_SIZE;
    value_cursor.limit = NULL;
}

static void append_state(const struct ptrail_value_state *state, SizeT size) {
    append(&(struct ptrail_value_note){.kind = PTRAIL_NOTE_STATE,
                                       .size = size,
                                       .tid = turn.tid,
                                       .cause = turn.is_recorded ? PTRAIL_CAUSE_PROGRAM
                                                                 : PTRAIL_CAUSE_DEBUGGER},
           state);
}

void value_log_make_room(UWord size) {
    if (!value_header) {
        /* Code that was translated while values were on still writes its records. */
        static UChar nowhere[2 * PTRAIL_VALUE_MAX_RECORD];
        value_cursor = (struct value_cursor){nowhere, nowhere + sizeof nowhere};
        return;
    }
    reserve(size + 2 * (NOTE_SIZE + STATE_SIZE));
    struct ptrail_value_state state;
    read_state(turn.thread, &state);
    const struct ptrail_value_thread *left = threads[turn.thread];
    if (turn.is_new && turn.is_recorded && left->state.rip) {
        /* A thread may have waited in a system call for longer than the ring reaches back. This
         * tells how it stood meanwhile. */
        if (turn.unsaid)
            append_state(&left->state, turn.unsaid);
        turn.unsaid = measure_change(&left->state, &state);
    }
    if (turn.unsaid)
        append_state(&state, turn.unsaid);
    turn.unsaid = 0;
    turn.is_new = false;
    value_cursor.limit = ring.chunk_end;
}

void value_log_add_thread(ThreadId thread, ULong tid) {
    VG_(free)(threads[thread]);
    threads[thread] = VG_(calloc)("values.thread", 1, sizeof **threads);
    threads[thread]->tid = tid;
}

void value_log_enter(ThreadId thread, bool is_recorded) {
    ULong tid = threads[thread]->tid;
    if (tid != turn.tid || !is_recorded || !turn.is_recorded || turn.is_new)
        turn.unsaid = STATE_SIZE;
    turn.thread = thread;
    turn.tid = tid;
    turn.is_recorded = is_recorded;
    turn.is_new = turn.is_running = true;
    value_cursor.limit = NULL;
}

void value_log_leave(ThreadId thread) {
    turn.is_running = false;
    if (turn.is_recorded)
        read_state(thread, &threads[thread]->state);
}

ULong value_log_tid(ThreadId thread) {
    return threads[thread] ? threads[thread]->tid : 0;
}

bool value_log_write(ULong offset, const void *bytes, SizeT size) {
    return SYSTEM_CALL(pwrite64, channel_descriptor, (UWord)bytes, size,
                       PTRAIL_CHANNEL_VALUES_OFFSET + offset) == (Long)size;
}

UInt value_log_add_layout(const void *layout, SizeT size) {
    UInt tag = ring.layouts_size / PTRAIL_VALUE_TAG_UNIT;
    if (ring.layouts_size + size > PTRAIL_MAX_LAYOUTS_SIZE)
        value_log_give_up(PTRAIL_PHASE_TOO_MUCH_CODE);
    else if (!value_log_write(PTRAIL_VALUE_CHANNEL_LAYOUTS + ring.layouts_size, layout, size))
        value_log_give_up(PTRAIL_PHASE_NO_ROOM);
    ring.layouts_size += size;
    return tag;
}

void value_log_publish(enum ptrail_value_phase phase) {
    ULong count = 0;
    for (ThreadId thread = 0; thread < VG_N_THREADS; thread++)
        if (threads[thread] && threads[thread]->state.rip)
            count += value_log_write(PTRAIL_VALUE_CHANNEL_THREADS + count * sizeof **threads,
                                     threads[thread], sizeof **threads);
    mark_end();
    value_header->thread_count = count;
    value_header->layouts_size = ring.layouts_size;
    value_header->end_chunk = ring.chunk + 1;
    value_header->first_chunk =
        ring.chunk + 1 - VG_MIN(ring.chunk + 1 - ring.first_chunk, ring.chunk_count);
    value_header->has_wrapped = value_header->first_chunk > ring.first_chunk;
    __atomic_store_n(&value_header->phase, phase, __ATOMIC_RELEASE);
}

void value_log_open(bool takes_over) {
    struct ptrail_value_channel *header = channel_map(PTRAIL_CHANNEL_VALUES_OFFSET, VKI_PAGE_SIZE);
    ULong pid = (ULong)VG_(getpid)();
    if (!header || !header->ring_chunks || (header->pid && header->pid != pid && !takes_over))
        return;
    value_header = header;
    header->generation++;
    header->phase = PTRAIL_PHASE_RUNNING;
    header->pid = pid;
    threads = VG_(calloc)("values.threads", VG_N_THREADS, sizeof *threads);
    /* The parent may still finish its last note, but not this far on. */
    ring.first_chunk = takes_over ? ring.chunk + 2 : 0;
    ring.chunk_count = header->ring_chunks;
    ring.chunks = channel_map(PTRAIL_CHANNEL_VALUES_OFFSET + PTRAIL_VALUE_CHANNEL_RING,
                              ring.chunk_count * PTRAIL_VALUE_CHUNK_SIZE);
    if (ring.chunks)
        begin_chunk(ring.first_chunk);
    else
        value_log_give_up(PTRAIL_PHASE_NO_ROOM);
}

void value_log_close(void) {
    value_header = NULL;
    value_cursor.limit = NULL;
}

void value_log_give_up(enum ptrail_value_phase reason) {
    value_header->phase = reason;
    value_log_close();
}
