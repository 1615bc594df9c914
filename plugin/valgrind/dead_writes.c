#include "valgrind/dead_writes.h"

static bool is_division(IROp operation) {
    return operation == Iop_DivModU64to32 || operation == Iop_DivModS64to32 ||
           operation == Iop_DivModU128to64 || operation == Iop_DivModS128to64;
}

static bool can_fault(const IRStmt *statement) {
    if (statement->tag != Ist_WrTmp)
        return statement->tag == Ist_Store || statement->tag == Ist_StoreG ||
               statement->tag == Ist_LoadG || statement->tag == Ist_CAS;
    const IRExpr *value = statement->Ist.WrTmp.data;
    return value->tag == Iex_Load || (value->tag == Iex_Binop && is_division(value->Iex.Binop.op));
}

uint64_t dead_writes_find_faulting(const IRSB *block) {
    uint64_t faulting = 0, bit = 0;
    for (Int i = 0; i < block->stmts_used; i++) {
        if (block->stmts[i]->tag == Ist_IMark)
            bit = bit ? bit << 1 : 1;
        else if (can_fault(block->stmts[i]))
            faulting |= bit;
    }
    return faulting;
}

/* A bit for each of the first 64 words of the registers, which include the general ones, the flags
 * and the program counter. */
static uint64_t words_of(Int offset, Int size) {
    Int first = offset / 8, end = (offset + size + 7) / 8;
    return end < 64 ? (UINT64_C(1) << end) - (UINT64_C(1) << first) : 0;
}

void dead_writes_remove(IRSB *block, uint64_t faulting) {
    int instruction = -1;
    for (Int i = 0; i < block->stmts_used; i++)
        instruction += block->stmts[i]->tag == Ist_IMark;
    /* Going backwards: the words that are written again before anything can see them. */
    uint64_t dead = words_of(block->offsIP, 8);
    for (Int i = block->stmts_used; i-- && instruction >= 0;) {
        const IRStmt *statement = block->stmts[i];
        bool may_fault = faulting >> instruction & 1;
        if (statement->tag == Ist_IMark) {
            instruction--;
        } else if (statement->tag == Ist_Put) {
            const IRExpr *value = statement->Ist.Put.data;
            Int size = sizeofIRType(typeOfIRExpr(block->tyenv, value));
            uint64_t words = words_of(statement->Ist.Put.offset, size);
            if (words && !(words & ~dead) && (!may_fault || value->tag == Iex_Const))
                block->stmts[i] = IRStmt_NoOp();
            if (size >= 8)
                dead |= words;
        } else if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Get) {
            const IRExpr *value = statement->Ist.WrTmp.data;
            Int offset = value->Iex.Get.offset;
            if (offset < 64 * 8)
                dead &= ~(words_of(offset, sizeofIRType(value->Iex.Get.ty)) ?: UINT64_MAX);
        } else if (statement->tag == Ist_Exit) {
            dead = words_of(block->offsIP, 8) & dead;
        } else if (statement->tag == Ist_Dirty || (may_fault && can_fault(statement))) {
            dead = 0;
        }
    }
}
