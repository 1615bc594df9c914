#include "valgrind/trace/fidelity.h"

#include "valgrind/channel.h"
#include "valgrind/instruction.h"
#include "valgrind/internals.h"

#include <pub_tool_aspacemgr.h>

#include <libvex_guest_amd64.h>

enum { MAX_INSTRUCTION_SIZE = 15 };

/* A mapping of this size may well fail only for lack of addresses under Valgrind. */
#define HUGE_SIZE (UINT64_C(4) << 30)

static void note_unknown_instruction(Addr address) {
    struct ptrail_channel_notice notice = {PTRAIL_NOTICE_INSTRUCTION, .number = address};
    for (Addr i = 0;
         i < MAX_INSTRUCTION_SIZE && VG_(am_is_valid_for_client)(address + i, 1, VKI_PROT_EXEC);
         i++)
        notice.text[i] = *(const char *)(address + i);
    channel_post_notice(&notice);
}

static void note(enum ptrail_channel_notice_kind kind) {
    static uint32_t noted;
    if (!(noted >> kind & 1))
        channel_post(kind, 0, NULL);
    noted |= 1u << kind;
}

/* Gives the condition under which the statement sets a mode that VEX ignores, or null. */
static IRExpr *sets_ignored_mode(IRSB *out, const IRStmt *statement) {
    if (statement->tag == Ist_Exit && statement->Ist.Exit.jk == Ijk_EmWarn) {
        /* Programs shorten the x87's precision to get just what VEX gives. */
        IRExpr *warning =
            ir_value(out, IRExpr_Get(offsetof(VexGuestAMD64State, guest_EMNOTE), Ity_I32));
        return ir_apply(out, Iop_And1, statement->Ist.Exit.guard,
                        ir_apply(out, Iop_CmpNE32, warning,
                                 IRExpr_Const(IRConst_U32(EmWarn_X86_x87precision))));
    }
    if (statement->tag == Ist_Put &&
        statement->Ist.Put.offset == offsetof(VexGuestAMD64State, guest_SSEROUND))
        return ir_apply(out, Iop_CmpNE64, statement->Ist.Put.data, ir_number(Irrm_NEAREST));
    return NULL;
}

static void touch(const volatile char *address) {
    (void)*address;
}

/* Go checks a pointer so. VEX drops the load if it knows that the other operand is 0. */
static void keep_probe(IRSB *out, const IRSB *block, Int mark, unsigned base) {
    for (Int i = mark + 1; i < block->stmts_used && block->stmts[i]->tag != Ist_IMark; i++)
        if (block->stmts[i]->tag == Ist_WrTmp && block->stmts[i]->Ist.WrTmp.data->tag == Iex_Load)
            return;
    Int offset = (Int)(offsetof(VexGuestAMD64State, guest_RAX) + base * sizeof(ULong));
    IRExpr *address = ir_value(out, IRExpr_Get(offset, Ity_I64));
    IR_CALL(out, touch, mkIRExprVec_1(address));
}

IRSB *fidelity_prepare(const IRSB *block) {
    IRSB *out = deepCopyIRSBExceptStmts(block);
    struct instruction last = {0};
    for (Int i = 0; i < block->stmts_used; i++) {
        IRStmt *statement = block->stmts[i];
        IRExpr *condition = sets_ignored_mode(out, statement);
        if (condition)
            IR_CALL(out, note, mkIRExprVec_1(ir_number(PTRAIL_NOTICE_FLOAT_MODE)))->guard =
                condition;
        addStmtToIRSB(out, statement);
        if (statement->tag != Ist_IMark)
            continue;
        last = instruction_at(statement->Ist.IMark.addr, statement->Ist.IMark.len);
        /* A block is translated when it is about to run. */
        if (last.kind == INSTRUCTION_X87_ARITHMETIC)
            note(PTRAIL_NOTICE_X87);
        if (last.kind == INSTRUCTION_PROBE)
            keep_probe(out, block, i, last.base);
    }
    if (out->jumpkind == Ijk_NoDecode && last.kind != INSTRUCTION_UNDEFINED)
        IR_CALL(out, note_unknown_instruction, mkIRExprVec_1(ir_number(last.start)));
    /* VEX makes it a breakpoint. In user mode it is a protection fault, and some libcs abort so. */
    if (last.kind == INSTRUCTION_HALT) {
        out->jumpkind = Ijk_SigSEGV;
        out->next = ir_number(last.start);
    }
    return out;
}

void fidelity_after_syscall(ThreadId thread, UInt number, const UWord *arguments, SysRes result) {
    if (sr_isError(result)) {
        if (number == __NR_mmap && arguments[1] >= HUGE_SIZE && arguments[3] & VKI_MAP_ANONYMOUS &&
            sr_Err(result) == VKI_EINVAL)
            note(PTRAIL_NOTICE_ADDRESS_SPACE);
        return;
    }
    /* Code that was translated while it could not be written does not check itself for changes. */
    if (number == __NR_mprotect && arguments[2] & VKI_PROT_WRITE && arguments[2] & VKI_PROT_EXEC)
        internals_discard_translations(arguments[0], arguments[1]);
    /* A signal that a thread sends to itself arrives before the call returns. */
    if (number == __NR_rt_sigqueueinfo || number == __NR_rt_tgsigqueueinfo)
        internals_deliver_signal(thread);
}
