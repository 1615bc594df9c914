#include "valgrind/internals.h"

#include "base/array.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#include <libvex.h>
#include <limits.h>

/* Stands in for a function of Valgrind's, which stays callable as REAL(name). CMakeLists.txt finds
 * these by their first line. Linking fails if the function is gone. */
/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier) */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    __attribute__((used)) static __typeof__(__real_##name) *const wrapped_##name = __real_##name;  \
    type __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier) */

/* Valgrind's own descriptors lie at the limit, and the kernel's table reaches as far. */
enum { MAX_RAISED_FILE_LIMIT = 65536 };

/* Valgrind installs no headers for these. */
extern Int VG_(safe_fd)(Int descriptor);
extern void VG_(discard_translations)(Addr start, ULong size, const HChar *who);
extern SysRes VG_(mk_SysRes_Success)(UWord value);
extern SysRes VG_(mk_SysRes_Error)(UWord error);
extern void VG_(acquire_BigLock)(ThreadId thread, const HChar *who);
extern void VG_(release_BigLock)(ThreadId thread, Int state, const HChar *who);
extern void VG_(acquire_BigLock_LL)(const HChar *who);
extern void VG_(release_BigLock_LL)(const HChar *who);
extern void VG_(poll_signals)(ThreadId thread);
extern Bool VG_(is_exiting)(ThreadId thread);
extern Long do_syscall_clone_amd64_linux(Word (*run)(void *), void *stack, Long flags,
                                         void *argument, Int *child_tid, Int *parent_tid,
                                         void *tls);
extern SysRes VG_(am_mmap_anon_float_client)(SizeT size, Int permissions);
extern Bool VG_(am_addr_is_in_extensible_client_stack)(Addr address);
extern Bool VG_(extend_stack)(ThreadId thread, Addr address);
extern Int VG_(sigaction)(Int signal, const vki_sigaction_toK_t *action,
                          vki_sigaction_fromK_t *old);
extern SysRes VG_(do_sys_sigaction)(Int signal, const vki_sigaction_toK_t *action,
                                    vki_sigaction_fromK_t *old);
extern SysRes VG_(do_sys_sigprocmask)(ThreadId thread, Int how, vki_sigset_t *set,
                                      vki_sigset_t *old);
extern void VG_(fixup_guest_state_after_syscall_interrupted)(ThreadId thread, Addr ip,
                                                             SysRes result, Bool restarts,
                                                             struct vki_ucontext *context);
extern Bool VG_(am_notify_mprotect)(Addr start, SizeT size, UInt permissions);
extern Addr VG_(brk_base);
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

/* Valgrind takes the soft limit for the hard one, so that the program could never raise it. */
static unsigned long soft_file_limit;

static void raise_file_limit(void) {
    struct vki_rlimit files;
    VG_(getrlimit)(VKI_RLIMIT_NOFILE, &files);
    soft_file_limit = files.rlim_cur;
    files.rlim_cur = PTRAIL_MAX(soft_file_limit, PTRAIL_MIN(files.rlim_max, MAX_RAISED_FILE_LIMIT));
    VG_(setrlimit)(VKI_RLIMIT_NOFILE, &files);
}

void internals_restore_file_limit(void) {
    VG_(fd_soft_limit) = (Int)PTRAIL_MIN(soft_file_limit, (unsigned long)VG_(fd_soft_limit));
}

void internals_apply_limits(void) {
    struct vki_rlimit files;
    VG_(getrlimit)(VKI_RLIMIT_NOFILE, &files);
    files.rlim_cur = (unsigned long)VG_(fd_soft_limit);
    VG_(setrlimit)(VKI_RLIMIT_NOFILE, &files);
    VG_(setrlimit)(VKI_RLIMIT_STACK, &VG_(client_rlimit_stack));
}

void internals_protect_heap(void) {
    VG_(am_notify_mprotect)(VG_(brk_base), VKI_PAGE_SIZE, VKI_PROT_READ | VKI_PROT_WRITE);
}

void internals_move_auxiliary_vector(UWord *vector) {
    VG_(client_auxv) = vector;
}

int internals_executable_descriptor(void) {
    return VG_(cl_exec_fd);
}

void internals_take_lock(ThreadId thread) {
    if (thread)
        VG_(acquire_BigLock)(thread, "ptrail");
    else
        VG_(acquire_BigLock_LL)("ptrail");
}

void internals_release_lock(ThreadId thread) {
    enum { THREAD_YIELDS = 4 };
    if (thread)
        VG_(release_BigLock)(thread, THREAD_YIELDS, "ptrail");
    else
        VG_(release_BigLock_LL)("ptrail");
}

bool internals_is_exiting(ThreadId thread) {
    return VG_(is_exiting)(thread);
}

void internals_clone(Word (*run)(void *), void *stack_end, long flags, void *argument) {
    do_syscall_clone_amd64_linux(run, stack_end, flags, argument, NULL, NULL, NULL);
}

void internals_grow_stack(Addr address) {
    enum { FIRST_THREAD = 1 };
    if (VG_(am_addr_is_in_extensible_client_stack)(address))
        VG_(extend_stack)(FIRST_THREAD, address);
}

Addr internals_map_for_program(size_t size, int permissions) {
    SysRes result = VG_(am_mmap_anon_float_client)(VG_PGROUNDUP(size), permissions);
    return sr_isError(result) ? 0 : sr_Res(result);
}

internals_handler *internals_replace_handler(internals_handler *handler) {
    vki_sigaction_fromK_t action;
    VG_(sigaction)(INTERNALS_SIGNAL, NULL, &action);
    void *replaced = action.ksa_handler;
    action.ksa_handler = (void *)handler;
    VG_(sigaction)(INTERNALS_SIGNAL, &action, NULL);
    return replaced;
}

void internals_interrupt_syscall(ThreadId thread, SysRes result, struct vki_ucontext *context) {
    VG_(fixup_guest_state_after_syscall_interrupted)(thread, context->uc_mcontext.rip, result,
                                                     False, context);
}

void internals_deliver_signal(ThreadId thread) {
    VG_(poll_signals)(thread);
}

bool internals_has_default_action(int signal) {
    vki_sigaction_fromK_t action = {0};
    VG_(do_sys_sigaction)(signal, NULL, &action);
    return action.ksa_handler == VKI_SIG_DFL;
}

void internals_change_mask(ThreadId thread, int how, vki_sigset_t *set, vki_sigset_t *old) {
    VG_(do_sys_sigprocmask)(thread, how, set, old);
}

/* The tool is run directly, and nothing that the user has set for Valgrind applies to it. */
WRAP(HChar *, vgPlain_getenv, const HChar *name) {
    static HChar launcher[] = "/proc/self/exe";
    return VG_(strcmp)(name, "VALGRIND_LAUNCHER") ? NULL : launcher;
}

WRAP(void, vgPlain_split_up_argv, Int count, HChar **arguments) {
    raise_file_limit();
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

/* The name of the last of these files, which Valgrind removes at once. */
static const HChar *temporary_path;

/* Valgrind keeps copies of the command line and the auxiliary vector in files, which need no
 * folder. The first is made just after the stack. */
WRAP(Int, vgPlain_mkstemp, const HChar *name, HChar *path) {
    if (!temporary_path)
        internals_client.stack_is_made(VG_(client_auxv));
    *path = '\0';
    temporary_path = path;
    long descriptor = SYSTEM_CALL(memfd_create, (long)name);
    return descriptor < 0 ? -1 : VG_(safe_fd)((Int)descriptor);
}

/* Valgrind needs no debug information here. Reading it is slow, and fails on some compilers'. */
WRAP(ULong, vgPlain_di_notify_mmap, Addr address, Bool allows_own, Int descriptor) {
    (void)address, (void)allows_own, (void)descriptor;
    return 0;
}

WRAP(void, vgPlain_make_coredump, ThreadId thread, const vki_siginfo_t *info, ULong max_size) {
    (void)thread, (void)info, (void)max_size;
}

static bool is_admitted; /* the signal that Valgrind is about to report */

/* The tool interface tells only of signals that have a handler. */
WRAP(Bool, vgPlain_gdbserver_report_signal, vki_siginfo_t *info, ThreadId thread) {
    if (!is_admitted)
        return internals_client.signal(thread, info);
    is_admitted = false;
    return True;
}

/* Valgrind raises the next three itself, and delivers them whatever the answer to its report. */
static bool admit_fault(ThreadId thread, Addr address, Int code) {
    vki_siginfo_t info = {.si_signo = VKI_SIGSEGV, .si_code = code};
    info._sifields._sigfault._addr = (void *)address;
    return is_admitted = internals_client.signal(thread, &info);
}

WRAP(void, vgPlain_synth_fault, ThreadId thread) {
    if (admit_fault(thread, 0, INTERNALS_PROTECTION_FAULT))
        REAL(vgPlain_synth_fault)(thread);
}

WRAP(void, vgPlain_synth_fault_mapping, ThreadId thread, Addr address) {
    if (admit_fault(thread, address, VKI_SEGV_MAPERR))
        REAL(vgPlain_synth_fault_mapping)(thread, address);
}

WRAP(void, vgPlain_synth_fault_perms, ThreadId thread, Addr address) {
    /* Addresses that Valgrind only reserves are unmapped to the program. */
    if (!VG_(am_is_valid_for_client)(address, 1, VKI_PROT_NONE))
        __wrap_vgPlain_synth_fault_mapping(thread, address);
    else if (admit_fault(thread, address, VKI_SEGV_ACCERR))
        REAL(vgPlain_synth_fault_perms)(thread, address);
}

WRAP(const void *, vgModuleLocal_get_linux_syscall_entry, UInt number) {
    const void *entry = REAL(vgModuleLocal_get_linux_syscall_entry)(number);
    return internals_client.admits_syscall(number, entry) ? entry : NULL;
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
    if (number == __NR_unlink && temporary_path && a == (UWord)temporary_path)
        return VG_(mk_SysRes_Success)(0);
    if (number == __NR_execve)
        internals_client.exec((char **)b);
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

/* Checking the types in each block is a fifth of the time to translate it. */
WRAP(void, sanityCheckIRSB, const IRSB *block, const HChar *caller, Bool is_flat, IRType word) {
#ifdef NDEBUG
    (void)block, (void)caller, (void)is_flat, (void)word;
#else
    REAL(sanityCheckIRSB)(block, caller, is_flat, word);
#endif
}
