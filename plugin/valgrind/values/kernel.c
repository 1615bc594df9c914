#include "valgrind/values/kernel.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>

enum {
    /* Valgrind reports an argument that is read and then updated as only read. Those are small. */
    LARGEST_UPDATED_ARGUMENT = 4096,
    GUESSED_SIZE = 512,
    LARGEST_BUFFER = 64 << 20,
    LONGEST_EXIT_MS = 1000,
    MADVISE_DONTNEED = 4,
    MADVISE_FREE = 8,
    MADVISE_DONTNEED_LOCKED = 24,
};

struct buffer {
    struct buffer *next;
    Addr start, end;
    Addr written_start, written_end; /* as far as Valgrind knows */
    bool has_old, is_guessed;
    UChar old[];
};

struct call {
    UInt number;
    bool is_watched, updates_arguments;
    bool is_overlapped; /* other threads have run, so the log has a copy of the buffers */
    struct buffer *buffers;
    Addr exit_word; /* which the kernel clears when the thread has ended; 0 if there is none */
};

static struct call *calls; /* by ThreadId */
static ThreadId last_caller;
static Addr cloned_exit_word, awaited_exit_word, program_break;

static struct ptrail_value_note note_of(ThreadId thread, UInt kind, Addr start, Addr end) {
    return (struct ptrail_value_note){.kind = kind,
                                      .tid = value_log_tid(thread),
                                      .address = start,
                                      .length = end - start,
                                      .system_call = calls[thread].number,
                                      .cause = PTRAIL_CAUSE_SYSTEM_CALL};
}

void value_kernel_preserve(ThreadId thread, Addr start, SizeT size) {
    value_memory_preserve(note_of(thread, 0, 0, 0), start, size);
}

static void watch_buffer(ThreadId thread, Addr start, SizeT size, bool is_guessed) {
    struct call *call = &calls[thread];
    if (!call->is_watched || !start || !size || start + size < start)
        return;
    for (const struct buffer *other = call->buffers; other; other = other->next)
        if (!other->is_guessed && other->start <= start && start + size <= other->end)
            return;
    SizeT kept = size <= LARGEST_BUFFER ? size : 0;
    struct buffer *buffer = VG_(malloc)("values.buffer", sizeof *buffer + kept);
    *buffer = (struct buffer){call->buffers, start, start + size, start + size, start};
    buffer->has_old = kept && value_memory_read(start, size, buffer->old);
    buffer->is_guessed = is_guessed;
    call->buffers = buffer;
}

/* Valgrind does not know all that each call writes, least of all each ioctl. So what any argument
 * points to is watched too, until another thread runs. */
static void guess_buffers(ThreadId thread, const UWord *arguments) {
    for (Int i = 0; i < 6; i++) {
        const NSegment *segment = VG_(am_find_nsegment)(arguments[i]);
        if (segment && segment->hasW && !value_memory_is_shared(arguments[i]))
            watch_buffer(thread, arguments[i],
                         VG_MIN(segment->end - arguments[i] + 1, GUESSED_SIZE), true);
    }
}

static void will_write(CorePart part, ThreadId thread, const HChar *name, Addr start, SizeT size) {
    (void)name;
    if (value_header && part == Vg_CoreSysCall)
        watch_buffer(thread, start, size, false);
}

static void will_read(CorePart part, ThreadId thread, const HChar *name, Addr start, SizeT size) {
    if (value_header && calls[thread].updates_arguments && size <= LARGEST_UPDATED_ARGUMENT)
        will_write(part, thread, name, start, size);
}

static void has_written(CorePart part, ThreadId thread, Addr start, SizeT size) {
    if (!value_header || part != Vg_CoreSysCall || !calls[thread].is_watched || !start)
        return;
    Addr end = start + size;
    SizeT foreseen = 0;
    for (struct buffer *buffer = calls[thread].buffers; buffer; buffer = buffer->next) {
        Addr from = VG_MAX(start, buffer->start), to = VG_MIN(end, buffer->end);
        if (from < to && !buffer->is_guessed) {
            buffer->written_start = VG_MIN(buffer->written_start, from);
            buffer->written_end = VG_MAX(buffer->written_end, to);
            foreseen += to - from;
        }
    }
    if (foreseen < size)
        value_log_note(note_of(thread, PTRAIL_NOTE_UNKNOWN, start, end), NULL);
}

/* Widens the written part of a buffer over all that differs from its copy. */
static void find_changes(struct buffer *buffer) {
    typedef ULong __attribute__((may_alias, aligned(1))) Word64;
    SizeT first = 0, end = buffer->end - buffer->start;
    UChar *now = VG_(malloc)("values.now", end);
    if (value_memory_read(buffer->start, end, now)) {
        while (end >= 8 && *(Word64 *)(now + end - 8) == *(Word64 *)(buffer->old + end - 8))
            end -= 8;
        while (end && now[end - 1] == buffer->old[end - 1])
            end--;
        while (first < end && now[first] == buffer->old[first])
            first++;
    }
    if (first < end) {
        buffer->written_start = VG_MIN(buffer->written_start, buffer->start + first);
        buffer->written_end = VG_MAX(buffer->written_end, buffer->start + end);
    }
    VG_(free)(now);
}

static void drop_buffers(struct call *call) {
    for (struct buffer *buffer; (buffer = call->buffers); VG_(free)(buffer))
        call->buffers = buffer->next;
    call->is_watched = call->is_overlapped = false;
}

static void settle(ThreadId thread) {
    struct call *call = &calls[thread];
    for (struct buffer *buffer = call->buffers; buffer; buffer = buffer->next) {
        if (buffer->has_old && !(buffer->is_guessed && call->is_overlapped))
            find_changes(buffer);
        if (buffer->written_start >= buffer->written_end)
            continue;
        struct ptrail_value_note note =
            note_of(thread, buffer->has_old ? PTRAIL_NOTE_BYTES : PTRAIL_NOTE_UNKNOWN,
                    buffer->written_start, buffer->written_end);
        note.is_late = call->is_overlapped;
        value_log_note(note, buffer->old + (buffer->written_start - buffer->start));
    }
    drop_buffers(call);
}

static void log_copies(ThreadId thread) {
    struct call *call = &calls[thread];
    if (!call->buffers || call->is_overlapped)
        return;
    call->is_overlapped = true;
    for (const struct buffer *buffer = call->buffers; buffer; buffer = buffer->next) {
        struct ptrail_value_note note =
            note_of(thread, PTRAIL_NOTE_BYTES, buffer->start, buffer->end);
        note.cause = PTRAIL_CAUSE_NONE;
        if (buffer->has_old && !buffer->is_guessed)
            value_log_note(note, buffer->old);
    }
}

/* The log says that a thread's exit cleared this word, so no other thread may run until it has. */
static void await_exit(void) {
    UInt word, start = awaited_exit_word ? VG_(read_millisecond_timer)() : 0;
    while (awaited_exit_word && value_memory_read(awaited_exit_word, sizeof word, &word) && word &&
           VG_(read_millisecond_timer)() - start < LONGEST_EXIT_MS)
        SYSTEM_CALL(sched_yield, 0);
    awaited_exit_word = 0;
}

void value_kernel_catch_up(ThreadId thread) {
    await_exit();
    /* A call that a signal has interrupted, and that will be restarted, is not reported as ended.
     */
    settle(thread);
    log_copies(last_caller);
}

void value_kernel_end_thread(ThreadId thread) {
    struct call *call = &calls[thread];
    settle(thread);
    if (call->number == __NR_exit && call->exit_word) {
        await_exit();
        value_kernel_preserve(thread, call->exit_word, sizeof(UInt));
        awaited_exit_word = call->exit_word;
    }
    *call = (struct call){0};
}

XArray *value_kernel_list_unsettled(void) {
    XArray *ranges =
        VG_(newXA)(VG_(malloc), "values.ranges", VG_(free), sizeof(struct value_range));
    for (ThreadId thread = 0; thread < VG_N_THREADS; thread++)
        for (const struct buffer *buffer = calls[thread].buffers; buffer; buffer = buffer->next)
            if (!buffer->is_guessed)
                VG_(addToXA)(ranges, &(struct value_range){buffer->start, buffer->end});
    return ranges;
}

void value_kernel_reset(void) {
    if (!calls)
        calls = VG_(calloc)("values.calls", VG_N_THREADS, sizeof *calls);
    for (ThreadId thread = 0; thread < VG_N_THREADS; thread++)
        drop_buffers(&calls[thread]);
    awaited_exit_word = 0;
}

static bool only_waits_or_wakes(UWord futex_operation) {
    switch (futex_operation & ~(UWord)(VKI_FUTEX_PRIVATE_FLAG | VKI_FUTEX_CLOCK_REALTIME)) {
    case VKI_FUTEX_WAIT:
    case VKI_FUTEX_WAKE:
    case VKI_FUTEX_REQUEUE:
    case VKI_FUTEX_CMP_REQUEUE:
    case VKI_FUTEX_WAIT_BITSET:
    case VKI_FUTEX_WAKE_BITSET:
        return true;
    default:
        return false;
    }
}

static void before_remap(ThreadId thread, const UWord *arguments) {
    SizeT old_size = VG_PGROUNDUP(arguments[1]), new_size = VG_PGROUNDUP(arguments[2]);
    if (value_memory_is_shared(arguments[0]))
        value_kernel_preserve(thread, arguments[0], old_size);
    else if (new_size < old_size)
        value_kernel_preserve(thread, arguments[0] + new_size, old_size - new_size);
    if (arguments[3] & VKI_MREMAP_FIXED)
        value_kernel_preserve(thread, arguments[4], new_size);
}

static void after_remap(ThreadId thread, const UWord *arguments, Addr to) {
    Addr from = arguments[0];
    SizeT size = VG_PGROUNDUP(arguments[2]), kept = VG_MIN(VG_PGROUNDUP(arguments[1]), size);
    Addr first_new = to == from ? to + kept : to;
    value_memory_note_move(from, to, size);
    if (first_new < to + size)
        value_log_note(note_of(thread, PTRAIL_NOTE_UNMAPPED, first_new, to + size), NULL);
    if (to != from) {
        struct ptrail_value_note note = note_of(thread, PTRAIL_NOTE_MOVED, from, from + kept);
        note.size = sizeof to;
        value_log_note(note, &to);
    }
}

static SizeT segment_size(Addr start) {
    const NSegment *segment = VG_(am_find_nsegment)(start);
    return segment ? segment->end + 1 - start : 0;
}

void value_kernel_begin_call(ThreadId thread, UInt number, const UWord *arguments) {
    struct call *call = &calls[thread];
    value_kernel_catch_up(thread);
    last_caller = thread;
    call->number = number;
    call->is_watched = call->updates_arguments = true;
    switch (number) {
    case __NR_read:
    case __NR_write:
    case __NR_writev:
    case __NR_pwrite64:
    case __NR_sendto:
    case __NR_sendmsg:
    case __NR_nanosleep:
    case __NR_clock_nanosleep:
        call->updates_arguments = false;
        break;
    case __NR_futex:
        call->is_watched = !only_waits_or_wakes(arguments[1]);
        break;
    case __NR_select:
    case __NR_pselect6:
        /* Valgrind rounds the size of the sets down, and the kernel rounds it up. */
        for (Int set = 1; set <= 3; set++)
            watch_buffer(thread, arguments[set], VG_ROUNDUP((UInt)arguments[0], 64) / 8, false);
        break;
    case __NR_set_tid_address:
        call->exit_word = arguments[0];
        break;
    case __NR_clone:
        cloned_exit_word = arguments[0] & VKI_CLONE_CHILD_CLEARTID ? arguments[3] : 0;
        break;
    case __NR_mmap:
        if (arguments[3] & VKI_MAP_FIXED)
            value_kernel_preserve(thread, arguments[0], VG_PGROUNDUP(arguments[1]));
        break;
    case __NR_munmap:
        value_kernel_preserve(thread, arguments[0], VG_PGROUNDUP(arguments[1]));
        break;
    case __NR_madvise:
        if (arguments[2] == MADVISE_DONTNEED || arguments[2] == MADVISE_DONTNEED_LOCKED ||
            arguments[2] == MADVISE_FREE)
            value_kernel_preserve(thread, arguments[0], VG_PGROUNDUP(arguments[1]));
        break;
    case __NR_mremap:
        before_remap(thread, arguments);
        break;
    case __NR_shmdt:
        value_kernel_preserve(thread, arguments[0], segment_size(arguments[0]));
        break;
    case __NR_brk:
        if (arguments[0] && arguments[0] < program_break)
            value_kernel_preserve(thread, arguments[0], program_break - arguments[0]);
        break;
    default:
        guess_buffers(thread, arguments);
        break;
    }
}

static void after_mapping(ThreadId thread, Addr start, SizeT size, UWord flags, Int file) {
    value_memory_note_mapping(start, size, (flags & VKI_MAP_SHARED) != 0,
                              flags & VKI_MAP_ANONYMOUS ? -1 : file);
    if (!(flags & VKI_MAP_FIXED))
        value_log_note(note_of(thread, PTRAIL_NOTE_UNMAPPED, start, start + size), NULL);
}

void value_kernel_end_call(ThreadId thread, UInt number, const UWord *arguments, SysRes result) {
    settle(thread);
    if (sr_isError(result))
        return;
    switch (number) {
    case __NR_mmap:
        after_mapping(thread, sr_Res(result), VG_PGROUNDUP(arguments[1]), arguments[3],
                      (Int)arguments[4]);
        break;
    case __NR_shmat:
        after_mapping(thread, sr_Res(result), segment_size(sr_Res(result)), VKI_MAP_SHARED, -1);
        break;
    case __NR_mremap:
        after_remap(thread, arguments, sr_Res(result));
        break;
    case __NR_brk:
        program_break = sr_Res(result);
        break;
    case __NR_madvise:
        /* The kernel may drop such pages at any time, so it might as well be now. */
        if (arguments[2] == MADVISE_FREE)
            SYSTEM_CALL(madvise, arguments[0], arguments[1], MADVISE_DONTNEED);
        break;
    case __NR_io_submit:
    case __NR_io_uring_enter:
        value_log_give_up(PTRAIL_PHASE_ASYNCHRONOUS_IO);
        break;
    default:
        break;
    }
}

void value_kernel_add_thread(ThreadId thread) {
    calls[thread].exit_word = cloned_exit_word;
}

/* Valgrind gives the frame's size, but the start of a red zone below it. */
static void will_push_signal_frame(Addr start, SizeT size, ThreadId thread) {
    if (!value_header)
        return;
    struct ptrail_value_note model = {.tid = value_log_tid(thread), .cause = PTRAIL_CAUSE_SIGNAL};
    value_memory_preserve(model, start + VG_STACK_REDZONE_SZB, size);
}

void value_kernel_track(void) {
    VG_(track_pre_mem_read)(will_read);
    VG_(track_pre_mem_write)(will_write);
    VG_(track_post_mem_write)(has_written);
    VG_(track_new_mem_stack_signal)(will_push_signal_frame);
}
