/* Adding statements to a block of VEX's IR, whose expressions may not nest. */
#ifndef PTRAIL_VALGRIND_IR_H
#define PTRAIL_VALGRIND_IR_H

#include "valgrind/system.h"

#include <pub_tool_tooliface.h>

static inline IRExpr *ir_number(uint64_t number) {
    return IRExpr_Const(IRConst_U64(number));
}

/* Gives a temporary that holds the expression's value. */
static inline IRExpr *ir_value(IRSB *block, IRExpr *expression) {
    IRTemp temporary = newIRTemp(block->tyenv, typeOfIRExpr(block->tyenv, expression));
    addStmtToIRSB(block, IRStmt_WrTmp(temporary, expression));
    return IRExpr_RdTmp(temporary);
}

static inline IRExpr *ir_apply(IRSB *block, IROp operation, IRExpr *a, IRExpr *b) {
    return ir_value(block, IRExpr_Binop(operation, a, b));
}

static inline IRDirty *ir_add_call(IRSB *block, const char *name, void *function,
                                   IRExpr **arguments) {
    IRDirty *call = unsafeIRDirty_0_N(0, name, function, arguments);
    addStmtToIRSB(block, IRStmt_Dirty(call));
    return call;
}

/* Gives the call, so that it can be given a guard. */
#define IR_CALL(block, function, arguments) ir_add_call(block, #function, function, arguments)

#endif
