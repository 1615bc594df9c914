#include "valgrind/trace/branches.h"

#include "valgrind/instruction.h"
#include "valgrind/trace/filter.h"
#include "valgrind/trace/flow.h"

#define OFFSET_OF(member) ((Int)(sizeof(VexGuestAMD64State) + offsetof(struct branches, member)))

uint64_t instructions_so_far;

static IRExpr *get(IRSB *out, Int offset) {
    return ir_value(out, IRExpr_Get(offset, Ity_I64));
}

static void put(IRSB *out, Int offset, IRExpr *value) {
    addStmtToIRSB(out, IRStmt_Put(offset, value));
}

/* For a call that is given the registers, behind which it finds the branches. */
static void give_branches(IRDirty *call, IRExpr *guard) {
    if (guard)
        call->guard = guard;
    call->nFxState = 1;
    call->fxState[0].fx = Ifx_Modify;
    call->fxState[0].offset = (UShort)OFFSET_OF(outcomes);
    call->fxState[0].size = sizeof(struct branches);
    call->fxState[0].nRepeats = call->fxState[0].repeatLen = 0;
}

/* Calls a function of flow.h that takes the next address, if `guard` holds or is null. */
#define TELL(out, function, next, guard)                                                           \
    give_branches(IR_CALL(out, function, mkIRExprVec_2(IRExpr_GSPTR(), next)), guard)

static struct instruction instruction_of(const IRStmt *mark) {
    return instruction_at(mark->Ist.IMark.addr, mark->Ist.IMark.len);
}

static void count_instructions(IRSB *out, unsigned count) {
    IRExpr *address = ir_number((Addr)&instructions_so_far);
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
    if (filter_is_on())
        TELL(out, flow_enter_filter, ir_number(start),
             ir_apply(out, Iop_CmpEQ64, get(out, OFFSET_OF(outcomes)), ir_number(0)));
    if (!conditionals)
        return;
    IRExpr *outcomes = get(out, OFFSET_OF(outcomes));
    IRExpr *is_full = conditionals == 1 ? ir_apply(out, Iop_CmpLT64S, outcomes, ir_number(0))
                                        : ir_apply(out, Iop_CmpLT64U,
                                                   ir_number(UINT64_MAX >> conditionals), outcomes);
    TELL(out, flow_write_outcomes, ir_number(start), is_full);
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

/* Tells of a branch that leaves the filtered code. Gives the condition under which it does not, or
 * null if it never does. */
static IRExpr *check_target(IRSB *out, IRExpr *next) {
    if (!filter_is_on())
        return NULL;
    IRTemp answer = newIRTemp(out->tyenv, Ity_I64);
    IR_CALL(out, filter_includes, mkIRExprVec_1(next))->tmp = answer;
    TELL(out, flow_branch_out, next,
         ir_apply(out, Iop_CmpEQ64, IRExpr_RdTmp(answer), ir_number(0)));
    return ir_apply(out, Iop_CmpNE64, IRExpr_RdTmp(answer), ir_number(0));
}

/* For an instruction that goes on at a known address, if `guard` holds or is null. */
static void go_on(IRSB *out, const struct instruction *instruction, IRExpr *shifted, Addr next,
                  IRExpr *guard) {
    bool is_taken = next != instruction->end, stays = filter_includes(next);
    if (is_taken && !stays) {
        if (shifted)
            put(out, OFFSET_OF(outcomes),
                ir_apply(out, Iop_Shr64, shifted, IRExpr_Const(IRConst_U8(1))));
        TELL(out, flow_branch_out, ir_number(next), guard);
        return;
    }
    if (shifted)
        put_outcome(out, shifted, is_taken);
    if (instruction->kind == INSTRUCTION_CALL)
        IR_CALL(out, flow_call, mkIRExprVec_1(ir_number(instruction->end)));
    if (!shifted && instruction->target && instruction->target <= instruction->start)
        count_round(out);
    if (!stays)
        TELL(out, flow_fall_out, ir_number(next), guard);
}

/* It comes after all that can fault in the instruction. */
static void end_instruction(IRSB *out, const struct instruction *instruction, IRExpr *shifted,
                            IRExpr *next) {
    IRExpr *stays;
    switch (instruction->kind) {
    case INSTRUCTION_INDIRECT_JUMP:
        stays = check_target(out, next);
        TELL(out, flow_jump, next, stays);
        break;
    case INSTRUCTION_INDIRECT_CALL:
        stays = check_target(out, next);
        give_branches(IR_CALL(out, flow_call_indirectly,
                              mkIRExprVec_3(IRExpr_GSPTR(), next, ir_number(instruction->end))),
                      stays);
        break;
    case INSTRUCTION_RETURN:
        stays = check_target(out, next);
        TELL(out, flow_return, next, stays);
        break;
    case INSTRUCTION_TO_KERNEL:
        give_branches(IR_CALL(out, flow_enter_kernel, mkIRExprVec_1(IRExpr_GSPTR())), NULL);
        break;
    default:
        if (next->tag == Iex_Const)
            go_on(out, instruction, shifted, next->Iex.Const.con->Ico.U64, NULL);
    }
}

IRSB *branches_instrument(const IRSB *block) {
    IRSB *out = deepCopyIRSBExceptStmts(block);
    struct instruction instruction = {0};
    IRExpr *shifted = NULL; /* the outcomes with room for one more, in a conditional branch */
    bool is_traced = false;
    for (Int i = 0; i < block->stmts_used; i++) {
        IRStmt *statement = block->stmts[i];
        /* Besides branches, `rep` leaves so for the next instruction. */
        if (is_traced && statement->tag == Ist_Exit && statement->Ist.Exit.jk == Ijk_Boring)
            go_on(out, &instruction, shifted, statement->Ist.Exit.dst->Ico.U64,
                  statement->Ist.Exit.guard);
        if (is_traced && statement->tag == Ist_IMark)
            end_instruction(out, &instruction, shifted, ir_number(statement->Ist.IMark.addr));
        addStmtToIRSB(out, statement);
        if (statement->tag != Ist_IMark)
            continue;

        bool was_traced = is_traced;
        instruction = instruction_of(statement);
        is_traced = filter_includes(instruction.start);
        if (is_traced && !was_traced)
            begin_block(out, block, instruction.start);
        shifted =
            is_traced && instruction.kind == INSTRUCTION_CONDITIONAL ? shift_outcomes(out) : NULL;
    }
    if (is_traced)
        end_instruction(out, &instruction, shifted, block->next);
    return out;
}
