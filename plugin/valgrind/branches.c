#include "valgrind/branches.h"

#include "valgrind/flow.h"
#include "valgrind/instruction.h"

#define OFFSET_OF(member) ((Int)(sizeof(VexGuestAMD64State) + offsetof(struct branches, member)))

static IRExpr *get(IRSB *out, Int offset) {
    return ir_value(out, IRExpr_Get(offset, Ity_I64));
}

static void put(IRSB *out, Int offset, IRExpr *value) {
    addStmtToIRSB(out, IRStmt_Put(offset, value));
}

/* For a call that is given the registers, behind which it finds the branches. */
static IRDirty *with_branches(IRDirty *call) {
    call->nFxState = 1;
    call->fxState[0].fx = Ifx_Modify;
    call->fxState[0].offset = (UShort)OFFSET_OF(outcomes);
    call->fxState[0].size = sizeof(struct branches);
    call->fxState[0].nRepeats = call->fxState[0].repeatLen = 0;
    return call;
}

static struct instruction instruction_of(const IRStmt *mark) {
    return instruction_at(mark->Ist.IMark.addr, mark->Ist.IMark.len);
}

static void count_instructions(IRSB *out, unsigned count) {
    IRExpr *address = ir_number((Addr)&flow_instructions);
    IRExpr *before = ir_value(out, IRExpr_Load(Iend_LE, Ity_I64, address));
    addStmtToIRSB(
        out, IRStmt_Store(Iend_LE, address, ir_apply(out, Iop_Add64, before, ir_number(count))));
}

/* Makes room for the block's outcomes at its start, where a call has no values to save. */
static void begin_block(IRSB *out, const IRSB *in, Addr start) {
    unsigned instructions = 0, conditionals = 0;
    for (Int i = 0; i < in->stmts_used; i++)
        if (in->stmts[i]->tag == Ist_IMark) {
            instructions++;
            conditionals += instruction_of(in->stmts[i]).kind == INSTRUCTION_CONDITIONAL;
        }
    if (channel->instruction_limit)
        count_instructions(out, instructions);
    if (!conditionals)
        return;
    IRExpr *outcomes = get(out, OFFSET_OF(outcomes));
    IRExpr *is_full = conditionals == 1 ? ir_apply(out, Iop_CmpLT64S, outcomes, ir_number(0))
                                        : ir_apply(out, Iop_CmpLT64U,
                                                   ir_number(UINT64_MAX >> conditionals), outcomes);
    with_branches(
        IR_CALL(out, flow_write_outcomes, mkIRExprVec_2(IRExpr_GSPTR(), ir_number(start))))
        ->guard = is_full;
}

static IRExpr *shift_outcomes(IRSB *out) {
    IRExpr *outcomes = get(out, OFFSET_OF(outcomes));
    return ir_apply(out, Iop_Shl64, outcomes, IRExpr_Const(IRConst_U8(1)));
}

/* Each way out stores its own bit, which spares turning the condition into a number. */
static void put_outcome(IRSB *out, IRExpr *shifted, bool is_taken) {
    put(out, OFFSET_OF(outcomes),
        is_taken ? ir_apply(out, Iop_Or64, shifted, ir_number(1)) : shifted);
}

/* Every loop has a backward branch. If it is direct, the loop may leave no packets to count. */
static void count_round(IRSB *out) {
    IRExpr *outcomes = get(out, OFFSET_OF(outcomes));
    IRExpr *goes_on = ir_apply(out, Iop_CmpEQ64, outcomes, get(out, OFFSET_OF(outcomes_at_round)));
    IRExpr *rounds = ir_value(out, IRExpr_ITE(goes_on, get(out, OFFSET_OF(rounds)), ir_number(0)));
    put(out, OFFSET_OF(rounds), ir_apply(out, Iop_Add64, rounds, ir_number(1)));
    put(out, OFFSET_OF(outcomes_at_round), outcomes);
}

/* It comes after all that can fault in the instruction. */
static void end_instruction(IRSB *out, const struct instruction *instruction, IRExpr *shifted,
                            IRExpr *next) {
    IRExpr *end = ir_number(instruction->end);
    switch (instruction->kind) {
    case INSTRUCTION_CONDITIONAL:
        put_outcome(out, shifted, !eqIRAtom(next, end));
        break;
    case INSTRUCTION_CALL:
        IR_CALL(out, flow_call, mkIRExprVec_1(end));
        /* fall through */
    case INSTRUCTION_JUMP:
        if (instruction->target <= instruction->start)
            count_round(out);
        break;
    case INSTRUCTION_INDIRECT_JUMP:
        with_branches(IR_CALL(out, flow_jump, mkIRExprVec_2(IRExpr_GSPTR(), next)));
        break;
    case INSTRUCTION_INDIRECT_CALL:
        with_branches(IR_CALL(out, flow_call_indirectly, mkIRExprVec_3(IRExpr_GSPTR(), next, end)));
        break;
    case INSTRUCTION_RETURN:
        with_branches(IR_CALL(out, flow_return, mkIRExprVec_2(IRExpr_GSPTR(), next)));
        break;
    case INSTRUCTION_TO_KERNEL:
        with_branches(IR_CALL(out, flow_enter_kernel, mkIRExprVec_1(IRExpr_GSPTR())));
        break;
    default:
        break;
    }
}

IRSB *branches_instrument(const IRSB *block) {
    IRSB *out = deepCopyIRSBExceptStmts(block);
    struct instruction instruction = {0};
    IRExpr *shifted = NULL;
    for (Int i = 0; i < block->stmts_used; i++) {
        IRStmt *statement = block->stmts[i];
        if (statement->tag == Ist_Exit && instruction.kind == INSTRUCTION_CONDITIONAL)
            put_outcome(out, shifted, statement->Ist.Exit.dst->Ico.U64 != instruction.end);
        if (statement->tag == Ist_IMark)
            end_instruction(out, &instruction, shifted, ir_number(statement->Ist.IMark.addr));
        addStmtToIRSB(out, statement);
        if (statement->tag != Ist_IMark)
            continue;
        if (!instruction.start)
            begin_block(out, block, statement->Ist.IMark.addr);
        instruction = instruction_of(statement);
        if (instruction.kind == INSTRUCTION_CONDITIONAL)
            shifted = shift_outcomes(out);
    }
    end_instruction(out, &instruction, shifted, block->next);
    return out;
}
