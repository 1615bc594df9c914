#include "valgrind/debug/registers.h"

#include "valgrind/debug/threads.h"
#include "valgrind/trace/flow.h"

#include <pub_tool_libcbase.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>

/* What comes before rax is the scheduler's. */
#define FIRST_REGISTER offsetof(VexGuestAMD64State, guest_RAX)

/* Valgrind has no use for these, so they read as any user thread's do. */
enum { USER_CODE_SEGMENT = 0x33, USER_STACK_SEGMENT = 0x2b, FLAGS_ALWAYS_SET = 0x202 };

struct debug_call {
    struct debug_call *outer;
    ULong serial;
    VexGuestAMD64State state;
    struct interrupted_syscall interrupted;
    vki_siginfo_t last_signal;
};

/* As the instruction fxsave lays it out. */
struct fxsave_area {
    UShort control, status, tags, opcode;
    ULong instruction, operand;
    UInt mxcsr, mxcsr_mask;
    UChar st[8][16], xmm[16][16];
};

_Static_assert(offsetof(struct fxsave_area, xmm) == 160, "as the manual has it");

ULong registers_get(ThreadId id, SizeT offset) {
    ULong value;
    VG_(get_shadow_regs_area)(id, (UChar *)&value, 0, (PtrdiffT)offset, sizeof value);
    return value;
}

void registers_set(ThreadId id, SizeT offset, ULong value) {
    VG_(set_shadow_regs_area)(id, 0, (PtrdiffT)offset, sizeof value, (const UChar *)&value);
}

static void load_state(ThreadId id, VexGuestAMD64State *state) {
    VG_(get_shadow_regs_area)(id, (UChar *)state, 0, 0, sizeof *state);
}

static void store_state(ThreadId id, const VexGuestAMD64State *state) {
    VG_(set_shadow_regs_area)(id, 0, FIRST_REGISTER, sizeof *state - FIRST_REGISTER,
                              (const UChar *)state + FIRST_REGISTER);
}

static UChar *upper_half(VexGuestAMD64State *state, UInt number) {
    return (UChar *)state + offsetof(VexGuestAMD64State, guest_YMM0) + number * sizeof(U256) +
           sizeof(U128);
}

void registers_read(ThreadId id, struct ptrail_stub_registers *registers) {
    VexGuestAMD64State state;
    struct fxsave_area area;
    load_state(id, &state);
    LibVEX_GuestAMD64_fxsave(&state, (HWord)&area);
    *registers = (struct ptrail_stub_registers){.rip = state.guest_RIP,
                                                .rflags = LibVEX_GuestAMD64_get_rflags(&state) |
                                                          FLAGS_ALWAYS_SET,
                                                .fs_base = state.guest_FS_CONST,
                                                .gs_base = state.guest_GS_CONST,
                                                .segments = {USER_CODE_SEGMENT, USER_STACK_SEGMENT},
                                                .fctrl = area.control,
                                                .fstat = area.status,
                                                .ftag = area.tags,
                                                .mxcsr = area.mxcsr};
    VG_(memcpy)(registers->general, (UChar *)&state + FIRST_REGISTER, sizeof registers->general);
    VG_(memcpy)(registers->xmm, area.xmm, sizeof area.xmm);
    for (UInt i = 0; i < 8; i++)
        VG_(memcpy)(registers->st[i], area.st[i], sizeof registers->st[i]);
    for (UInt i = 0; i < 16; i++)
        VG_(memcpy)(registers->ymm_high[i], upper_half(&state, i), sizeof(U128));
}

void registers_write(ThreadId id, const struct ptrail_stub_registers *registers) {
    VexGuestAMD64State state;
    struct fxsave_area area = {.control = (UShort)registers->fctrl,
                               .status = (UShort)registers->fstat,
                               .tags = (UShort)registers->ftag,
                               .mxcsr = registers->mxcsr};
    load_state(id, &state);
    VG_(memcpy)((UChar *)&state + FIRST_REGISTER, registers->general, sizeof registers->general);
    state.guest_RIP = registers->rip;
    state.guest_FS_CONST = registers->fs_base;
    state.guest_GS_CONST = registers->gs_base;
    LibVEX_GuestAMD64_put_rflags(registers->rflags, &state);
    VG_(memcpy)(area.xmm, registers->xmm, sizeof area.xmm);
    for (UInt i = 0; i < 8; i++)
        VG_(memcpy)(area.st[i], registers->st[i], sizeof registers->st[i]);
    LibVEX_GuestAMD64_fxrstor((HWord)&area, &state);
    for (UInt i = 0; i < 16; i++)
        VG_(memcpy)(upper_half(&state, i), registers->ymm_high[i], sizeof(U128));
    store_state(id, &state);
}

ULong registers_begin_call(ThreadId id) {
    static ULong last_serial;
    struct debug_thread *thread = thread_at(id);
    struct debug_call *call = VG_(malloc)("debug.call", sizeof *call);
    *call = (struct debug_call){.outer = thread->calls,
                                .serial = ++last_serial,
                                .interrupted = thread->interrupted,
                                .last_signal = thread->last_signal};
    load_state(id, &call->state);
    if (!thread->calls)
        flow_set_unrecorded(id, true);
    thread->calls = call;
    thread->interrupted = (struct interrupted_syscall){0};
    return call->serial;
}

static void drop_call(struct debug_thread *thread) {
    struct debug_call *call = thread->calls;
    thread->calls = call->outer;
    VG_(free)(call);
}

bool registers_end_call(ThreadId id, ULong serial) {
    struct debug_thread *thread = thread_at(id);
    const struct debug_call *call = thread->calls;
    while (call && call->serial != serial)
        call = call->outer;
    if (!call)
        return false;
    store_state(id, &call->state);
    thread->interrupted = call->interrupted;
    thread->last_signal = call->last_signal;
    for (const struct debug_call *outer = call->outer; thread->calls != outer;)
        drop_call(thread);
    if (!thread->calls)
        flow_set_unrecorded(id, false);
    return true;
}

void registers_forget_calls(ThreadId id) {
    while (thread_at(id)->calls)
        drop_call(thread_at(id));
}
