/* The tool's entry point, which passes Valgrind's events on to the parts. */
#include "base/array.h"
#include "valgrind/channel.h"
#include "valgrind/dead_writes.h"
#include "valgrind/debug/debug.h"
#include "valgrind/internals.h"
#include "valgrind/part.h"
#include "valgrind/process/exec.h"
#include "valgrind/process/launch.h"
#include "valgrind/process/spawn.h"
#include "valgrind/trace/branches.h"
#include "valgrind/trace/flow.h"

#include <pub_tool_libcbase.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>

/* From the outside in. */
static const struct part *const parts[] = {&debug_part, &values_part, &trace_part};

enum { PART_COUNT = PTRAIL_COUNT_OF(parts) };

#define INWARDS(event, ...)                                                                        \
    for (size_t i = 0; i < PART_COUNT; i++)                                                        \
        if (parts[i]->event)                                                                       \
    parts[i]->event(__VA_ARGS__)
#define OUTWARDS(event, ...)                                                                       \
    for (size_t i = PART_COUNT; i--;)                                                              \
        if (parts[i]->event)                                                                       \
    parts[i]->event(__VA_ARGS__)

/* A thread that is being cloned, and has no id of the kernel's yet. */
static ThreadId cloned;
static unsigned thread_count = 1;

/* The start of what Valgrind has said since the program last ran. */
static char words[sizeof((struct ptrail_channel_notice *)NULL)->text];
static size_t words_size;

void parts_note_psb(int tid, uint64_t position) {
    INWARDS(psb, tid, position);
}

void parts_note_write(ThreadId thread, Addr address, size_t size) {
    INWARDS(before_write, thread, address, size);
}

bool parts_have_debugger(void) {
    return debug_is_attached();
}

bool parts_is_debuggers_call(ThreadId thread) {
    return debug_is_calling(thread);
}

void parts_halt(ThreadId thread, const HChar *reason) {
    debug_halt(thread, reason);
}

static Bool take_option(const HChar *argument) {
    for (size_t i = 0; i < PART_COUNT; i++)
        if (parts[i]->option && parts[i]->option(argument))
            return True;
    return False;
}

static void print_no_usage(void) {}

static void start(void) {
    internals_close_log();
    internals_restore_file_limit();
    internals_protect_heap();
    channel_descriptor = internals_hide_descriptor(channel_descriptor);
    INWARDS(start);
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
    (void)layout, (void)extents, (void)host, (void)guest_word, (void)host_word;
    for (size_t i = 0; i < PART_COUNT; i++)
        if (parts[i]->prepare)
            block = parts[i]->prepare(closure, block);
    uint64_t faulting = dead_writes_find_faulting(block);
    const struct part *const order[] = {&values_part, &trace_part, &debug_part};
    for (size_t i = 0; i < PART_COUNT; i++)
        if (order[i]->instrument)
            block = order[i]->instrument(closure, block);
    dead_writes_remove(block, faulting);
    return block;
}

static void create_thread(ThreadId parent, ThreadId thread) {
    if (parent != VG_INVALID_THREADID) {
        cloned = thread;
        return;
    }
    INWARDS(thread_created, thread, VG_(getpid)());
}

static void end_thread(ThreadId thread) {
    if (thread == cloned) {
        cloned = VG_INVALID_THREADID;
        return;
    }
    thread_count--;
    OUTWARDS(thread_exits, thread);
}

static void begin_run(ThreadId thread, ULong blocks_so_far) {
    (void)blocks_so_far;
    words_size = 0;
    INWARDS(turn_begins, thread);
}

static void exits(int status, int signal) {
    OUTWARDS(exits, status, signal);
}

static void end_run(ThreadId thread, ULong blocks_so_far) {
    (void)blocks_so_far;
    OUTWARDS(turn_ends, thread);
    if (channel->instruction_limit && instructions_so_far >= channel->instruction_limit) {
        flow_disable();
        exits(0, 0);
        SYSTEM_CALL(exit_group, 0);
    }
}

static void before_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count) {
    (void)count;
    OUTWARDS(before_syscall, thread, number, arguments);
    exec_before_syscall(number, arguments);
    spawn_before_syscall(thread, number, arguments);
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count,
                          SysRes result) {
    (void)count;
    if (cloned && !sr_isError(result)) {
        thread_count++;
        INWARDS(thread_created, cloned, (int)sr_Res(result));
    }
    cloned = VG_INVALID_THREADID;
    INWARDS(after_syscall, thread, number, arguments, result);
}

static bool report_signal(ThreadId thread, vki_siginfo_t *info) {
    bool delivers = true;
    for (size_t i = PART_COUNT; i--;)
        if (parts[i]->signal)
            delivers &= parts[i]->signal(thread, info);
    return delivers;
}

static void before_fork(ThreadId thread) {
    OUTWARDS(before_fork, thread);
}

static void go_on_as_parent(ThreadId thread) {
    spawn_forked(thread, false);
    INWARDS(forked, thread, false);
}

static void go_on_as_child(ThreadId thread) {
    thread_count = 1;
    spawn_forked(thread, true);
    INWARDS(forked, thread, true);
}

static void exec(char **arguments) {
    OUTWARDS(before_exec, exec_stays_in_emulator());
    exec_run(arguments);
}

static bool admits_syscall(UInt number, bool is_known) {
    if (!is_known)
        channel_post(PTRAIL_NOTICE_SYSTEM_CALL, number, NULL);
    if (number != __NR_clone || thread_count < PTRAIL_CHANNEL_THREADS_AT_ONCE)
        return is_known;
    channel_post(PTRAIL_NOTICE_TOO_MANY_THREADS, 0, NULL);
    return false;
}

static void keep_words(const char *text, size_t size) {
    size = PTRAIL_MIN(size, sizeof words - 1 - words_size);
    copy_bytes(words + words_size, text, size);
    words_size += size;
}

static void report_failure(void) {
    words[words_size] = '\0';
    if (channel)
        channel_post(PTRAIL_NOTICE_FAILURE, 0, words);
    flow_disable();
}

const struct internals_client internals_client = {
    .command_line = launch_read_command_line,
    .program_path = launch_program_path,
    .stack_is_made = launch_mend_stack,
    .message = keep_words,
    .signal = report_signal,
    .admits_syscall = admits_syscall,
    .check_exec = exec_check,
    .exec = exec,
    .exits = exits,
    .fails = report_failure,
};

static void finish(Int status) {
    (void)status;
}

static void set_up(void) {
    VG_(details_name)("ptrail");
    VG_(details_description)("the emulator of ptrail");
    VG_(details_copyright_author)("");
    VG_(details_bug_reports_to)("the maintainers of ptrail");
    VG_(details_avg_translation_sizeB)(400);
    VG_(basic_tool_funcs)(start, instrument, finish);
    VG_(needs_command_line_options)(take_option, print_no_usage, print_no_usage);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
    VG_(track_pre_thread_ll_create)(create_thread);
    VG_(track_pre_thread_ll_exit)(end_thread);
    VG_(track_start_client_code)(begin_run);
    VG_(track_stop_client_code)(end_run);
    VG_(atfork)(before_fork, go_on_as_parent, go_on_as_child);

    /* A block is straight code, and the registers are true between any two of its instructions. */
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_unroll_thresh = 0;
    VG_(clo_vex_control).guest_max_insns = MAX_BLOCK_INSTRUCTIONS;
    VG_(clo_vex_control).iropt_register_updates_default = VexRegUpdAllregsAtEachInsn;
}

VG_DETERMINE_INTERFACE_VERSION(set_up)
