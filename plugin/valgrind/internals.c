#include "valgrind/internals.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#include <libvex.h>
#include <limits.h>
#include <unistd.h>

/* Valgrind installs no headers for these. */
extern Int VG_(safe_fd)(Int descriptor);
extern void VG_(discard_translations)(Addr start, ULong size, const HChar *who);
extern SysRes VG_(mk_SysRes_Success)(UWord value);
extern SysRes VG_(mk_SysRes_Error)(UWord error);
extern UWord *VG_(client_auxv);
extern Int VG_(cl_exec_fd), VG_(fd_soft_limit);
extern struct vki_rlimit VG_(client_rlimit_stack);
extern Int VG_(log_output_sink); /* a struct that begins with the descriptor */

int internals_hide_descriptor(int descriptor) {
    return VG_(safe_fd)(descriptor);
}

void internals_discard_translations(Addr start, size_t size) {
    VG_(discard_translations)(start, size, "ptrail");
}

void internals_close_log(void) {
    if (VG_(log_output_sink) > 2)
        VG_(close)(VG_(log_output_sink));
    VG_(log_output_sink) = INT_MAX;
}

void internals_apply_limits(void) {
    struct vki_rlimit files;
    VG_(getrlimit)(VKI_RLIMIT_NOFILE, &files);
    if (files.rlim_cur < files.rlim_max)
        files.rlim_cur = (unsigned long)VG_(fd_soft_limit);
    VG_(setrlimit)(VKI_RLIMIT_NOFILE, &files);
    VG_(setrlimit)(VKI_RLIMIT_STACK, &VG_(client_rlimit_stack));
}

void internals_move_auxiliary_vector(UWord *vector) {
    VG_(client_auxv) = vector;
}

int internals_executable_descriptor(void) {
    return VG_(cl_exec_fd);
}

/* The tool is run directly, and nothing that the user has set for Valgrind applies to it. */
WRAP(HChar *, vgPlain_getenv, const HChar *name) {
    static HChar launcher[] = "/proc/self/exe";
    if (!VG_(strcmp)(name, "VALGRIND_LAUNCHER"))
        return launcher;
    HChar *folder = VG_(strcmp)(name, "TMPDIR") ? NULL : REAL(vgPlain_getenv)(name);
    return folder && !SYSTEM_CALL(access, (long)folder, W_OK) ? folder : NULL;
}

WRAP(void, vgPlain_split_up_argv, Int count, HChar **arguments) {
    arguments = internals_client.command_line(arguments);
    for (count = 0; arguments[count];)
        count++;
    REAL(vgPlain_split_up_argv)(count, arguments);
}

/* Valgrind takes the program's path from its first argument, but the two may differ. */
WRAP(const HChar *, vgPlain_find_executable, const HChar *name) {
    (void)name;
    return internals_client.program_path();
}

/* It is first called after the stack is made, for a copy of the auxiliary vector. */
WRAP(Int, vgPlain_mkstemp, const HChar *name, HChar *path) {
    static bool is_made;
    if (!is_made)
        internals_client.stack_is_made(VG_(client_auxv));
    is_made = true;
    return REAL(vgPlain_mkstemp)(name, path);
}

/* Valgrind needs no debug information here. Reading it is slow, and fails on some compilers'. */
WRAP(ULong, vgPlain_di_notify_mmap, Addr address, Bool allows_own, Int descriptor) {
    (void)address, (void)allows_own, (void)descriptor;
    return 0;
}

WRAP(void, vgPlain_make_coredump, ThreadId thread, const vki_siginfo_t *info, ULong max_size) {
    (void)thread, (void)info, (void)max_size;
}

/* The tool interface tells only of signals that have a handler. */
WRAP(Bool, vgPlain_gdbserver_report_signal, vki_siginfo_t *info, ThreadId thread) {
    return internals_client.signal(thread, info);
}

WRAP(const void *, vgModuleLocal_get_linux_syscall_entry, UInt number) {
    const void *entry = REAL(vgModuleLocal_get_linux_syscall_entry)(number);
    if (!entry)
        internals_client.unknown_syscall(number);
    return entry;
}

/* After this check Valgrind cannot go back, and its own misses several causes of failure. */
WRAP(SysRes, vgPlain_pre_exec_check, const HChar *path, Int *descriptor, Bool allows_setuid) {
    (void)descriptor, (void)allows_setuid;
    int error = internals_client.check_exec(path);
    return error ? VG_(mk_SysRes_Error)((UWord)error) : VG_(mk_SysRes_Success)(0);
}

static bool is_exiting;

WRAP(void, vgPlain_client_exit, Int status) {
    is_exiting = true;
    internals_client.exits(status & 0xff, 0);
    REAL(vgPlain_client_exit)(status);
}

WRAP(void, vgPlain_kill_self, Int signal) {
    is_exiting = true;
    internals_client.exits(0, signal);
    REAL(vgPlain_kill_self)(signal);
}

/* Valgrind's own system calls. The program's come here too, but never a write or an exit. */
WRAP(SysRes, vgPlain_do_syscall, UWord number, UWord a, UWord b, UWord c, UWord d, UWord e, UWord f,
     UWord g, UWord h) {
    if (number == __NR_write && (Int)a == VG_(log_output_sink)) {
        internals_client.message((const char *)b, c);
        return VG_(mk_SysRes_Success)(c);
    }
    if (number == __NR_execve)
        internals_client.exec((const char *)a, (char **)b);
    if (number == __NR_exit_group && !is_exiting)
        internals_client.fails();
    return REAL(vgPlain_do_syscall)(number, a, b, c, d, e, f, g, h);
}

/* Valgrind takes it that code in a file never changes. It can, if it is writable or is a file in
 * memory, which JIT compilers map a second time to write to it. */
static UInt (*needs_self_check)(void *, VexRegisterUpdates *, const VexGuestExtents *);

static UInt may_change(void *closure, VexRegisterUpdates *updates, const VexGuestExtents *extents) {
    const NSegment *segment = VG_(am_find_nsegment)(extents->base[0]);
    const HChar *path = segment && segment->kind == SkFileC ? VG_(am_get_filename)(segment) : NULL;
    return needs_self_check(closure, updates, extents) || !path || segment->hasW ||
           VG_(strstr)(path, " (deleted)") || !VG_(strncmp)(path, "/dev/shm/", 9);
}

WRAP(VexTranslateResult, LibVEX_Translate, VexTranslateArgs *arguments) {
    needs_self_check = arguments->needs_self_check;
    arguments->needs_self_check = may_change;
    return REAL(LibVEX_Translate)(arguments);
}
