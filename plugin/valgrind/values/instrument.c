#include "valgrind/values/instrument.h"

#include "valgrind/values/log.h"

#include <pub_tool_libcassert.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_xarray.h>

/* A rule of this kind needs no operation: the result is a part of the operand, `size` bytes in. */
enum { PART = 255, NO_RULE = PTRAIL_OPERATION_INSTRUCTION };

struct rule {
    UChar kind, size;
};

struct temporary {
    const IRExpr *definition; /* null unless a WrTmp gives it */
    bool is_needed, is_logged;
    UShort cell;
};

/* The block that is being instrumented. */
static struct {
    IRSB *out;
    Int last_effect; /* the last statement that the log must know to have run */
    struct temporary *temporaries;
    XArray *stores, *exits, *operations;
    struct ptrail_value_layout layout;
    UInt free_cell;
    Addr instruction;
    bool instruction_uses_memory;
    IRExpr *record;
    IRConst *record_size, *tag; /* filled in at the end */
} block;

static struct rule find_rule(const IRExpr *expression) {
    if (expression->tag != Iex_Unop && expression->tag != Iex_Binop)
        return (struct rule){NO_RULE};
    /* A narrow value has anything in its upper bytes, which only some operations can bear. */
    switch (expression->tag == Iex_Unop ? expression->Iex.Unop.op : expression->Iex.Binop.op) {
        // clang-format off
    case Iop_Add8: case Iop_Add16: case Iop_Add32: case Iop_Add64:
        return (struct rule){PTRAIL_OPERATION_ADD};
    case Iop_Sub8: case Iop_Sub16: case Iop_Sub32: case Iop_Sub64:
        return (struct rule){PTRAIL_OPERATION_SUBTRACT};
    case Iop_Mul8: case Iop_Mul16: case Iop_Mul32: case Iop_Mul64:
        return (struct rule){PTRAIL_OPERATION_MULTIPLY};
    case Iop_And8: case Iop_And16: case Iop_And32: case Iop_And64:
        return (struct rule){PTRAIL_OPERATION_AND};
    case Iop_Or8: case Iop_Or16: case Iop_Or32: case Iop_Or64:
        return (struct rule){PTRAIL_OPERATION_OR};
    case Iop_Xor8: case Iop_Xor16: case Iop_Xor32: case Iop_Xor64:
        return (struct rule){PTRAIL_OPERATION_XOR};
    case Iop_Shl64:
        return (struct rule){PTRAIL_OPERATION_SHIFT_LEFT};
    case Iop_Shr64:
        return (struct rule){PTRAIL_OPERATION_SHIFT_RIGHT};
    case Iop_Sar64:
        return (struct rule){PTRAIL_OPERATION_SHIFT_RIGHT_SIGNED};
    case Iop_1Uto8: case Iop_1Uto32: case Iop_1Uto64:
    case Iop_8Uto16: case Iop_8Uto32: case Iop_8Uto64:
        return (struct rule){PTRAIL_OPERATION_ZERO_EXTEND, 1};
    case Iop_16Uto32: case Iop_16Uto64:
        return (struct rule){PTRAIL_OPERATION_ZERO_EXTEND, 2};
    case Iop_32Uto64:
        return (struct rule){PTRAIL_OPERATION_ZERO_EXTEND, 4};
    case Iop_8Sto16: case Iop_8Sto32: case Iop_8Sto64:
        return (struct rule){PTRAIL_OPERATION_SIGN_EXTEND, 1};
    case Iop_16Sto32: case Iop_16Sto64:
        return (struct rule){PTRAIL_OPERATION_SIGN_EXTEND, 2};
    case Iop_32Sto64:
        return (struct rule){PTRAIL_OPERATION_SIGN_EXTEND, 4};
    case Iop_16to8: case Iop_32to8: case Iop_32to16: case Iop_64to8: case Iop_64to16:
    case Iop_64to32: case Iop_V128to32: case Iop_V128to64: case Iop_V256toV128_0:
        return (struct rule){PART, 0};
    case Iop_64HIto32:
        return (struct rule){PART, 4};
    case Iop_V128HIto64:
        return (struct rule){PART, 8};
    case Iop_V256toV128_1:
        return (struct rule){PART, 16};
    default:
        return (struct rule){NO_RULE};
        // clang-format on
    }
}

static struct temporary *temporary_of(const IRExpr *atom) {
    return &block.temporaries[atom->Iex.RdTmp.tmp];
}

static UInt size_of(const IRExpr *expression) {
    IRType type = typeOfIRExpr(block.out->tyenv, expression);
    return type == Ity_I1 ? 1 : (UInt)sizeofIRType(type);
}

/* Splits an address into a temporary, which is null if there is none, and a constant. */
static const IRExpr *find_base(const IRExpr *address, ULong *displacement) {
    *displacement = 0;
    while (address->tag == Iex_RdTmp) {
        const IRExpr *sum = temporary_of(address)->definition;
        if (!sum || sum->tag != Iex_Binop || sum->Iex.Binop.arg2->tag != Iex_Const ||
            (sum->Iex.Binop.op != Iop_Add64 && sum->Iex.Binop.op != Iop_Sub64))
            return address;
        ULong step = sum->Iex.Binop.arg2->Iex.Const.con->Ico.U64;
        *displacement += sum->Iex.Binop.op == Iop_Add64 ? step : -step;
        address = sum->Iex.Binop.arg1;
    }
    *displacement += address->Iex.Const.con->Ico.U64;
    return NULL;
}

static void need(const IRExpr *atom) {
    if (atom->tag == Iex_RdTmp)
        temporary_of(atom)->is_needed = true;
}

static void plan_base(const IRExpr *address) {
    ULong displacement;
    const IRExpr *base = find_base(address, &displacement);
    if (base)
        temporary_of(base)->is_logged = true;
}

/* Either asks for the operands of a value that is needed, or has the value logged. */
static void plan_value(struct temporary *temporary) {
    const IRExpr *value = temporary->definition;
    if (!temporary->is_needed || temporary->is_logged)
        return;
    if (value->tag == Iex_Get) {
        temporary->is_logged = value_state_offset(value->Iex.Get.offset) < 0;
    } else if (isIRAtom(value)) {
        need(value);
    } else if (value->tag == Iex_ITE && typeOfIRExpr(block.out->tyenv, value) == Ity_I64) {
        need(value->Iex.ITE.cond);
        need(value->Iex.ITE.iftrue);
        need(value->Iex.ITE.iffalse);
    } else if (find_rule(value).kind == NO_RULE) {
        temporary->is_logged = true;
    } else if (value->tag == Iex_Unop) {
        need(value->Iex.Unop.arg);
    } else {
        need(value->Iex.Binop.arg1);
        need(value->Iex.Binop.arg2);
    }
}

static void plan(const IRSB *in) {
    for (Int i = 0; i < in->stmts_used; i++)
        if (in->stmts[i]->tag == Ist_WrTmp)
            block.temporaries[in->stmts[i]->Ist.WrTmp.tmp].definition =
                in->stmts[i]->Ist.WrTmp.data;
    block.last_effect = 0;
    for (Int i = in->stmts_used - 1; i >= 0; i--) {
        const IRStmt *statement = in->stmts[i];
        switch (statement->tag) {
        case Ist_WrTmp:
            plan_value(&block.temporaries[statement->Ist.WrTmp.tmp]);
            continue;
        case Ist_Put:
            if (value_state_offset(statement->Ist.Put.offset) < 0)
                continue;
            need(statement->Ist.Put.data);
            break;
        case Ist_Store:
            plan_base(statement->Ist.Store.addr);
            break;
        case Ist_CAS:
            plan_base(statement->Ist.CAS.details->addr);
            break;
        case Ist_NoOp:
        case Ist_AbiHint:
            continue;
        default:
            break;
        }
        block.last_effect = VG_MAX(block.last_effect, i);
    }
}

static IRExpr *assign(IRExpr *value) {
    return ir_value(block.out, value);
}

static IRExpr *add(IRExpr *address, IRExpr *offset) {
    return assign(IRExpr_Binop(Iop_Add64, address, offset));
}

static IRExpr *load(IRType type, IRExpr *address) {
    return assign(IRExpr_Load(Iend_LE, type, address));
}

/* Appends a value to the record, and gives its offset there. */
static UShort log_value(IRExpr *atom) {
    UShort offset = block.layout.record_size;
    if (typeOfIRExpr(block.out->tyenv, atom) == Ity_I1)
        atom = assign(IRExpr_Unop(Iop_1Uto8, atom));
    block.layout.record_size += size_of(atom);
    tl_assert(block.layout.record_size <= PTRAIL_VALUE_MAX_RECORD);
    addStmtToIRSB(block.out, IRStmt_Store(Iend_LE, add(block.record, ir_number(offset)), atom));
    return offset;
}

static IRType widest_type(UInt size) {
    return size >= 16 ? Ity_V128 : integerIRTypeOfSize(1 << (31 - __builtin_clz(size)));
}

static UShort new_cell(UInt size) {
    UInt cell = block.free_cell;
    block.free_cell += VG_MAX(size, sizeof(ULong));
    tl_assert(block.free_cell <= PTRAIL_VALUE_CELLS);
    return cell;
}

static UShort operate(UInt kind, UInt size, UInt to, UInt a, UInt b) {
    VG_(addToXA)(block.operations, &(struct ptrail_value_operation){kind, size, to, a, b});
    return to;
}

static UShort cell_of(IRExpr *atom);

static void set_cell(UInt cell, IRExpr *atom) {
    UInt size = size_of(atom);
    const IRConst *constant = atom->tag == Iex_Const ? atom->Iex.Const.con : NULL;
    ULong value = 0;
    if (!constant) {
        operate(PTRAIL_OPERATION_COPY, size, cell, cell_of(atom), 0);
        return;
    }
    if (constant->tag == Ico_U1)
        value = constant->Ico.U1;
    else
        VG_(memcpy)(&value, &constant->Ico, size <= sizeof value ? size : size / 8);
    if (size > sizeof value && value) {
        /* A vector constant has one bit for each byte. */
        operate(PTRAIL_OPERATION_COPY, size, cell, PTRAIL_VALUE_RECORD_CELL + log_value(atom), 0);
        return;
    }
    operate(PTRAIL_OPERATION_CONSTANT, size, cell, value, value >> 16);
    if (size == sizeof value && (Long)value != (Int)value)
        operate(PTRAIL_OPERATION_CONSTANT, 4, cell + 4, value >> 32, value >> 48);
}

static UShort cell_of(IRExpr *atom) {
    if (atom->tag == Iex_Const) {
        UShort cell = new_cell(size_of(atom));
        set_cell(cell, atom);
        return cell;
    }
    /* The result of a helper or an atomic instruction is logged when it is first used. */
    if (!temporary_of(atom)->cell)
        temporary_of(atom)->cell = PTRAIL_VALUE_RECORD_CELL + log_value(atom);
    return temporary_of(atom)->cell;
}

static UShort compute(IRExpr *value) {
    UInt size = size_of(value);
    struct rule rule = find_rule(value);
    if (isIRAtom(value))
        return cell_of(value);
    if (value->tag == Iex_Get)
        return operate(PTRAIL_OPERATION_COPY, size, new_cell(size),
                       (UInt)value_state_offset(value->Iex.Get.offset), 0);
    if (value->tag == Iex_ITE) {
        UShort cell = new_cell(size);
        set_cell(cell, value->Iex.ITE.iffalse);
        return operate(PTRAIL_OPERATION_COPY_IF, size, cell, cell_of(value->Iex.ITE.iftrue),
                       cell_of(value->Iex.ITE.cond));
    }
    if (rule.kind == PART)
        return cell_of(value->Iex.Unop.arg) + rule.size;
    if (value->tag == Iex_Unop)
        return operate(rule.kind, rule.size, new_cell(size), cell_of(value->Iex.Unop.arg), 0);
    return operate(rule.kind, 0, new_cell(size), cell_of(value->Iex.Binop.arg1),
                   cell_of(value->Iex.Binop.arg2));
}

static void describe_value(IRTemp index) {
    struct temporary *temporary = &block.temporaries[index];
    if (temporary->is_logged)
        cell_of(IRExpr_RdTmp(index));
    else if (temporary->is_needed)
        temporary->cell = compute((IRExpr *)temporary->definition);
}

/* The old bytes are the next `size` that are logged. A store to address 0 did not happen. */
static void describe_store(IRExpr *address, IRExpr *guard, UInt size) {
    struct ptrail_value_store store = {.size = size,
                                       .instruction = block.layout.started - 1,
                                       .exits_before = VG_(sizeXA)(block.exits)};
    ULong displacement = 0;
    const IRExpr *base = guard ? NULL : find_base(address, &displacement);
    if (guard)
        store.base = log_value(assign(IRExpr_ITE(guard, address, ir_number(0))));
    else if (base)
        store.base = cell_of((IRExpr *)base) - PTRAIL_VALUE_RECORD_CELL;
    store.displacement = displacement;
    store.old = block.layout.record_size;
    VG_(addToXA)(block.stores, &store);
    block.instruction_uses_memory = true;
}

/* `guard` is null if the store always happens. */
static void log_store(IRExpr *address, IRExpr *guard, UInt size) {
    static const UChar harmless[PTRAIL_VALUE_MAX_RECORD];
    describe_store(address, guard, size);
    if (guard)
        address = assign(IRExpr_ITE(guard, address, ir_number((Addr)harmless)));
    for (UInt done = 0; done < size; done += (UInt)sizeofIRType(widest_type(size - done)))
        log_value(load(widest_type(size - done), done ? add(address, ir_number(done)) : address));
}

static void log_atomic(const IRCAS *atomic) {
    bool is_double = atomic->oldHi != IRTemp_INVALID;
    describe_store(atomic->addr, NULL, size_of(atomic->dataLo) << is_double);
    block.temporaries[atomic->oldLo].cell =
        PTRAIL_VALUE_RECORD_CELL + log_value(IRExpr_RdTmp(atomic->oldLo));
    if (is_double)
        log_value(IRExpr_RdTmp(atomic->oldHi));
}

/* Logs the registers that a helper of Valgrind's may have set. */
static void log_helper_effects(const IRDirty *helper) {
    for (Int i = 0; i < helper->nFxState; i++) {
        if (helper->fxState[i].fx == Ifx_Read)
            continue;
        for (Int repeat = 0; repeat <= helper->fxState[i].nRepeats; repeat++) {
            Int start = helper->fxState[i].offset + repeat * helper->fxState[i].repeatLen;
            for (Int at = start & ~7; at < start + helper->fxState[i].size; at += 8)
                if (value_state_offset(at) >= 0)
                    operate(PTRAIL_OPERATION_COPY, 8, (UInt)value_state_offset(at),
                            PTRAIL_VALUE_RECORD_CELL + log_value(assign(IRExpr_Get(at, Ity_I64))),
                            0);
        }
    }
}

/* How many instructions are done if the block is left now for `target`. An instruction that leads
 * back to itself has faulted or must be repeated, unless it is a branch. */
static UInt count_completed(const IRConst *target, IRJumpKind kind) {
    bool is_branch = kind == Ijk_Call || (kind == Ijk_Boring && !block.instruction_uses_memory);
    return block.layout.started - (target && target->Ico.U64 == block.instruction && !is_branch);
}

static UInt count_completed_at_end(const IRSB *in) {
    return count_completed(in->next->tag == Iex_Const ? in->next->Iex.Const.con : NULL,
                           in->jumpkind);
}

static void log_exit(const IRSB *in, Int index) {
    const IRStmt *statement = in->stmts[index];
    UInt completed = count_completed(statement->Ist.Exit.dst, statement->Ist.Exit.jk);
    if (index == block.last_effect && completed == count_completed_at_end(in))
        return;
    struct ptrail_value_exit exit = {log_value(statement->Ist.Exit.guard), block.layout.started,
                                     completed};
    VG_(addToXA)(block.exits, &exit);
    operate(PTRAIL_OPERATION_EXIT_IF, 0, 0, PTRAIL_VALUE_RECORD_CELL + exit.taken, 0);
}

static void begin_instruction(Addr address) {
    block.instruction = address;
    block.instruction_uses_memory = false;
    block.layout.started++;
    operate(PTRAIL_OPERATION_INSTRUCTION, 0, 0, address - block.layout.address, 0);
}

static void append_array(XArray *bytes, XArray *array, SizeT item_size, uint16_t *count) {
    *count = VG_(sizeXA)(array);
    if (*count)
        VG_(addBytesToXA)(bytes, VG_(indexXA)(array, 0), (Word)(*count * item_size));
    VG_(deleteXA)(array);
}

static XArray *new_array(SizeT item_size) {
    return VG_(newXA)(VG_(malloc), "values.layout", VG_(free), (Word)item_size);
}

static void end_block(const IRSB *in) {
    struct ptrail_value_layout *layout = &block.layout;
    XArray *bytes = new_array(1);
    layout->completed = count_completed_at_end(in);
    VG_(addBytesToXA)(bytes, layout, sizeof *layout);
    append_array(bytes, block.stores, sizeof(struct ptrail_value_store), &layout->store_count);
    append_array(bytes, block.exits, sizeof(struct ptrail_value_exit), &layout->exit_count);
    append_array(bytes, block.operations, sizeof(struct ptrail_value_operation),
                 &layout->operation_count);
    VG_(memcpy)(VG_(indexXA)(bytes, 0), layout, sizeof *layout);
    block.tag->Ico.U32 = value_log_add_layout(VG_(indexXA)(bytes, 0), (SizeT)VG_(sizeXA)(bytes));
    block.record_size->Ico.U64 = layout->record_size;
    VG_(deleteXA)(bytes);
    VG_(free)(block.temporaries);
}

static void claim_record(void) {
    IRExpr *next = ir_number((Addr)&value_cursor.next), *size = IRExpr_Const(block.record_size);
    IRExpr *end = add(load(Ity_I64, next), size);
    IRExpr *is_full = assign(
        IRExpr_Binop(Iop_CmpLT64U, load(Ity_I64, ir_number((Addr)&value_cursor.limit)), end));
    IRDirty *call = IR_CALL(block.out, value_log_make_room, mkIRExprVec_1(size));
    call->guard = is_full;
    call->mFx = Ifx_Modify;
    call->mAddr = next;
    call->mSize = sizeof value_cursor;
    block.record = load(Ity_I64, next);
    addStmtToIRSB(block.out, IRStmt_Store(Iend_LE, next, add(block.record, size)));
    addStmtToIRSB(block.out, IRStmt_Store(Iend_LE, block.record, IRExpr_Const(block.tag)));
}

static void begin_block(const IRSB *in, Addr address) {
    block.temporaries = VG_(calloc)("values.temporaries", (SizeT)in->tyenv->types_used + 1,
                                    sizeof *block.temporaries);
    block.stores = new_array(sizeof(struct ptrail_value_store));
    block.exits = new_array(sizeof(struct ptrail_value_exit));
    block.operations = new_array(sizeof(struct ptrail_value_operation));
    block.layout = (struct ptrail_value_layout){address, sizeof(UInt)};
    block.free_cell = PTRAIL_VALUE_FIRST_FREE_CELL;
    block.record_size = IRConst_U64(0);
    block.tag = IRConst_U32(0);
    plan(in);
    claim_record();
}

static void log_before(const IRSB *in, Int index) {
    const IRStmt *statement = in->stmts[index];
    if (statement->tag == Ist_Store) {
        log_store(statement->Ist.Store.addr, NULL, size_of(statement->Ist.Store.data));
    } else if (statement->tag == Ist_StoreG) {
        const IRStoreG *store = statement->Ist.StoreG.details;
        log_store(store->addr, store->guard, size_of(store->data));
    } else if (statement->tag == Ist_Dirty) {
        const IRDirty *helper = statement->Ist.Dirty.details;
        if (helper->mFx == Ifx_Write || helper->mFx == Ifx_Modify)
            log_store(helper->mAddr, helper->guard, (UInt)helper->mSize);
    } else if (statement->tag == Ist_Exit) {
        log_exit(in, index);
    }
}

static void log_after(const IRStmt *statement) {
    if (statement->tag == Ist_IMark) {
        /* Valgrind takes the five instructions that make a request of it for one. */
        for (UInt at = 0;
             at == 0 || (statement->Ist.IMark.len == VG_CLREQ_SZB && at < VG_CLREQ_SZB); at += 4)
            begin_instruction(statement->Ist.IMark.addr + at);
    } else if (statement->tag == Ist_WrTmp) {
        block.instruction_uses_memory |= statement->Ist.WrTmp.data->tag == Iex_Load;
        describe_value(statement->Ist.WrTmp.tmp);
    } else if (statement->tag == Ist_Put && value_state_offset(statement->Ist.Put.offset) >= 0) {
        set_cell((UInt)value_state_offset(statement->Ist.Put.offset), statement->Ist.Put.data);
    } else if (statement->tag == Ist_CAS) {
        log_atomic(statement->Ist.CAS.details);
    } else if (statement->tag == Ist_Dirty) {
        log_helper_effects(statement->Ist.Dirty.details);
    }
}

IRSB *value_instrument(IRSB *in) {
    Int i = 0;
    block.out = deepCopyIRSBExceptStmts(in);
    /* What comes before the first instruction may leave the block, and so precedes its record. */
    for (; i < in->stmts_used && in->stmts[i]->tag != Ist_IMark; i++)
        addStmtToIRSB(block.out, in->stmts[i]);
    if (i == in->stmts_used)
        return in;
    addStmtToIRSB(block.out, in->stmts[i]);
    begin_block(in, in->stmts[i]->Ist.IMark.addr);
    log_after(in->stmts[i]);
    while (++i < in->stmts_used) {
        log_before(in, i);
        addStmtToIRSB(block.out, in->stmts[i]);
        log_after(in->stmts[i]);
    }
    end_block(in);
    return block.out;
}
