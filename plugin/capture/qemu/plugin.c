/* ptrail's plug-in for QEMU's user mode: where QEMU calls us.
 *
 * It takes `channel=<path>` (see channel.h), and then `probe=on` to exit with success as soon as
 * all that it needs of QEMU is seen to work. QEMU's callbacks carry no context, hence the globals
 * here. */
#include "capture/qemu/escapes.h"
#include "capture/qemu/imports.h"
#include "capture/qemu/pages.h"
#include "capture/qemu/shared.h"
#include "capture/qemu/shelter.h"
#include "capture/qemu/stub.h"
#include "capture/qemu/threads.h"
#include "capture/size_limit.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int qemu_plugin_version = PTRAIL_QEMU_INTERFACE;

static bool is_probe, is_child;
/* The same as `this_thread`, from when that has its registers. */
static _Thread_local struct thread *running_thread;

static __attribute__((noinline)) void enter_first_block(const struct block *block,
                                                        struct registers *registers) {
    if (is_child)
        return;
    if (!this_thread || registers->rip != block->start)
        give_up("this QEMU keeps its threads or registers in a way that ptrail does not know");
    if (is_probe)
        _exit(dprintf(STDOUT_FILENO, "ptrail: ready\n") < 0);
    this_thread->registers = registers;
    running_thread = this_thread;
    flow_enter(&running_thread->flow, block);
}

/* QEMU offers no way to read the program counter after a fault or a signal, and a callback on each
 * instruction is several times slower. But its generated code keeps the CPU's state in rbp. */
static void enter_block(unsigned vcpu, void *block) {
    (void)vcpu;
    if (running_thread)
        flow_enter(&running_thread->flow, block);
    else
        enter_first_block(block, *(struct registers **)__builtin_frame_address(0));
}

static void translate_block(uint64_t id, struct qemu_plugin_tb *tb) {
    (void)id;
    if (!is_child)
        qemu_plugin_register_vcpu_tb_exec_cb(tb, enter_block, QEMU_PLUGIN_CB_NO_REGS,
                                             (void *)block_describe(tb));
}

static void interrupt_flow(void) {
    if (running_thread)
        flow_interrupt(&running_thread->flow, running_thread->registers->rip);
}

static void enter_system_call(uint64_t id, unsigned vcpu, int64_t number, uint64_t a1, uint64_t a2,
                              uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7,
                              uint64_t a8) {
    (void)id, (void)vcpu, (void)a6, (void)a7, (void)a8;
    if (!running_thread)
        return;
    interrupt_flow();
    if (number == SYS_munmap || number == SYS_mremap || (number == SYS_mmap && a4 & MAP_FIXED))
        pages_unmap(a1, a2);
    if (number == SYS_mremap && a4 & MREMAP_FIXED)
        pages_unmap(a5, a3);
    if (number == SYS_rt_sigaction)
        guest_unmask_stop(a2);
    escapes_enter_system_call(number, a1, a2, a3);
    threads_enter_system_call(number);
}

static void leave_system_call(uint64_t id, unsigned vcpu, int64_t number, int64_t result) {
    (void)id, (void)vcpu;
    if (running_thread)
        threads_leave_system_call(number, escapes_leave_system_call(result));
}

/* Every exception leaves translated code by a long jump with the value 1. */
static _Noreturn void jump_for_qemu(sigjmp_buf target, int value) {
    if (running_thread && value == 1)
        flow_catch_exception(&running_thread->flow, running_thread->registers->rip);
    siglongjmp(target, value);
}

static void add_new_thread(void) {
    threads_add_this();
    if (!shared_was_refused(this_thread->flow.slot))
        return;
    char text[MAX_DESCRIPTION_SIZE];
    snprintf(text, sizeof text, PTRAIL_PAST_SIZE_LIMIT_FORMAT, (uint64_t)this_thread->tid);
    stub_tell(NEWS_STOPPED, text);
}

/* A new thread sets its signal mask before it runs. After that, and outside system calls, QEMU
 * blocks SIGSEGV only for as long as it delivers signals, which is what the gate encloses. */
static int set_signal_mask_for_qemu(int how, const sigset_t *set, sigset_t *old) {
    if (is_child || !set || how != SIG_SETMASK)
        return sigprocmask(how, set, old);
    threads_halt_if_ending();
    if (this_thread && this_thread->place == PLACE_AT_GATE) {
        if (running_thread)
            guest_align_signal_frame(running_thread->registers);
        threads_leave_gate();
    }
    int result = sigprocmask(how, set, old);
    if (!this_thread) {
        add_new_thread();
    } else if (this_thread->place == PLACE_RUNNING && sigismember(set, SIGSEGV)) {
        interrupt_flow();
        threads_enter_gate();
    }
    return result;
}

static void become_child(void) {
    if (is_child)
        return;
    is_child = true;
    running_thread = NULL;
    threads_forget();
    stub_forget();
    shelter_forget();
    shared_close();
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    const char prefix[] = "channel=";
    if (argc < 1 || strncmp(argv[0], prefix, strlen(prefix)) != 0)
        give_up("the QEMU plug-in needs the option channel=<path>");
    is_probe = argc > 1 && !strcmp(argv[1], "probe=on");
    bool has_checked_jump = IMPORTS_REPLACE("__longjmp_chk", jump_for_qemu);
    if (!(IMPORTS_REPLACE("siglongjmp", jump_for_qemu) || has_checked_jump) ||
        !IMPORTS_REPLACE("sigprocmask", set_signal_mask_for_qemu) || !stub_install())
        give_up("this QEMU is built in a way that ptrail does not know");
    shared_open(argv[0] + strlen(prefix));
    threads_add_this();
    if (pthread_atfork(NULL, NULL, become_child))
        give_up("out of memory");
    qemu_plugin_register_vcpu_tb_trans_cb(id, translate_block);
    qemu_plugin_register_vcpu_syscall_cb(id, enter_system_call);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, leave_system_call);
    return 0;
}
