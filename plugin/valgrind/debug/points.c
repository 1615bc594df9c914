#include "valgrind/debug/points.h"

#include "valgrind/internals.h"
#include "valgrind/ir.h"

#include <libvex_guest_amd64.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_wordfm.h>
#include <pub_tool_xarray.h>

/* No instruction reaches more bytes than this at once. */
enum { LARGEST_ACCESS = 4096 };

static WordFM *breakpoints;   /* their addresses are the keys */
static XArray *steps;         /* of Addr, once for each thread that steps there */
static XArray *watchpoints;   /* of struct ptrail_stub_point */
static UInt watched_accesses; /* that translations look at */

/* Translated code uses these. An access that begins outside the bounds hits no watchpoint. */
static struct {
    Addr start;
    SizeT size;
} watched_bounds;
static ULong has_hit_breakpoint, has_hit_watchpoint;
static Addr hit_address;

static void create_tables(void) {
    if (breakpoints)
        return;
    breakpoints = VG_(newFM)(VG_(malloc), "debug.breakpoints", VG_(free), NULL);
    steps = VG_(newXA)(VG_(malloc), "debug.steps", VG_(free), sizeof(Addr));
    watchpoints =
        VG_(newXA)(VG_(malloc), "debug.watchpoints", VG_(free), sizeof(struct ptrail_stub_point));
}

/* Gives -1 if there is none. */
static Word find_item(XArray *array, const void *item, SizeT size) {
    for (Word i = 0; i < VG_(sizeXA)(array); i++)
        if (!VG_(memcmp)(VG_(indexXA)(array, i), item, size))
            return i;
    return -1;
}

static void remove_item(XArray *array, const void *item, SizeT size) {
    Word index = find_item(array, item, size);
    if (index >= 0)
        VG_(removeIndexXA)(array, index);
}

static void translate_again(Addr address) {
    internals_discard_translations(address, 1);
}

void points_add(const struct ptrail_stub_point *point) {
    create_tables();
    if (point->accesses == PTRAIL_STUB_ON_EXECUTE) {
        VG_(addToFM)(breakpoints, point->address, 0);
        translate_again(point->address);
    } else if (find_item(watchpoints, point, sizeof *point) < 0) {
        VG_(addToXA)(watchpoints, point);
    }
}

void points_remove(const struct ptrail_stub_point *point) {
    create_tables();
    if (point->accesses != PTRAIL_STUB_ON_EXECUTE)
        remove_item(watchpoints, point, sizeof *point);
    else if (VG_(delFromFM)(breakpoints, NULL, NULL, point->address))
        translate_again(point->address);
}

void points_commit(void) {
    UInt accesses = 0;
    Addr start = ~(Addr)0, end = 0;
    create_tables();
    for (Word i = 0; i < VG_(sizeXA)(watchpoints); i++) {
        const struct ptrail_stub_point *point = VG_(indexXA)(watchpoints, i);
        accesses |= point->accesses;
        start = point->address < start ? point->address : start;
        end = point->address + point->size > end ? point->address + point->size : end;
    }
    watched_bounds.start = start - LARGEST_ACCESS;
    watched_bounds.size = end - watched_bounds.start;
    if (accesses != watched_accesses)
        internals_discard_translations(1, ~0ULL - 1);
    watched_accesses = accesses;
}

void points_clear(void) {
    create_tables();
    for (UWord address;
         VG_(initIterFM)(breakpoints), VG_(nextIterFM)(breakpoints, &address, NULL);) {
        VG_(delFromFM)(breakpoints, NULL, NULL, address);
        translate_again(address);
    }
    VG_(dropTailXA)(watchpoints, VG_(sizeXA)(watchpoints));
    points_commit();
}

void points_add_step(Addr address) {
    create_tables();
    VG_(addToXA)(steps, &address);
    translate_again(address);
}

void points_remove_step(Addr address) {
    remove_item(steps, &address, sizeof address);
    translate_again(address);
}

static bool is_breakpoint(Addr address) {
    return VG_(lookupFM)(breakpoints, NULL, NULL, address);
}

static bool is_step(Addr address) {
    return find_item(steps, &address, sizeof address) >= 0;
}

static void check_access(Addr address, SizeT size, UWord accesses) {
    for (Word i = 0; !has_hit_watchpoint && i < VG_(sizeXA)(watchpoints); i++) {
        const struct ptrail_stub_point *point = VG_(indexXA)(watchpoints, i);
        has_hit_watchpoint = point->accesses & accesses && address < point->address + point->size &&
                             point->address < address + size;
        hit_address = point->address;
    }
}

struct access {
    UInt kinds; /* 0 if the statement reaches no memory */
    IRExpr *address;
    Int size;
    IRExpr *guard; /* may be null */
};

static Int size_of(const IRSB *block, const IRExpr *data) {
    return sizeofIRType(typeOfIRExpr(block->tyenv, data));
}

static struct access access_of(const IRSB *block, const IRStmt *statement) {
    enum { READS = PTRAIL_STUB_ON_READ, WRITES = PTRAIL_STUB_ON_WRITE };
    if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load) {
        const IRExpr *load = statement->Ist.WrTmp.data;
        return (struct access){READS, load->Iex.Load.addr, size_of(block, load)};
    }
    if (statement->tag == Ist_Store)
        return (struct access){WRITES, statement->Ist.Store.addr,
                               size_of(block, statement->Ist.Store.data)};
    if (statement->tag == Ist_StoreG) {
        const IRStoreG *store = statement->Ist.StoreG.details;
        return (struct access){WRITES, store->addr, size_of(block, store->data), store->guard};
    }
    if (statement->tag == Ist_LoadG) {
        const IRLoadG *load = statement->Ist.LoadG.details;
        return (struct access){READS, load->addr, size_of(block, load->alt), load->guard};
    }
    if (statement->tag == Ist_CAS) {
        const IRCAS *swap = statement->Ist.CAS.details;
        return (struct access){READS | WRITES, swap->addr,
                               size_of(block, swap->dataLo) * (swap->dataHi ? 2 : 1)};
    }
    if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
        const IRDirty *call = statement->Ist.Dirty.details;
        UInt kinds = (call->mFx != Ifx_Write ? READS : 0U) | (call->mFx != Ifx_Read ? WRITES : 0U);
        return (struct access){kinds, call->mAddr, call->mSize, call->guard};
    }
    return (struct access){0};
}

static IRExpr *load_word(IRSB *block, const void *word) {
    return ir_value(block, IRExpr_Load(Iend_LE, Ity_I64, ir_number((HWord)word)));
}

static void add_check(IRSB *block, struct access access) {
    IRExpr *offset =
        ir_apply(block, Iop_Sub64, access.address, load_word(block, &watched_bounds.start));
    IRExpr *guard = ir_apply(block, Iop_CmpLT64U, offset, load_word(block, &watched_bounds.size));
    if (access.guard)
        guard = ir_apply(block, Iop_And1, guard, access.guard);
    IRExpr **arguments =
        mkIRExprVec_3(access.address, ir_number((HWord)access.size), ir_number(access.kinds));
    IR_CALL(block, check_access, arguments)->guard = guard;
}

IRSB *points_prepare(IRSB *block) {
    if (!breakpoints)
        return block;
    IRSB *cut = deepCopyIRSBExceptStmts(block);
    bool has_begun = false, must_end = false;
    for (Int i = 0; i < block->stmts_used; i++) {
        IRStmt *statement = block->stmts[i];
        if (statement->tag == Ist_IMark) {
            Addr address = statement->Ist.IMark.addr;
            if (has_begun && (must_end || is_breakpoint(address))) {
                cut->next = ir_number(address);
                cut->jumpkind = Ijk_Boring;
                break;
            }
            must_end = !has_begun && is_step(address);
            has_begun = true;
        }
        addStmtToIRSB(cut, statement);
        struct access access = has_begun ? access_of(block, statement) : (struct access){0};
        if (access.kinds & watched_accesses) {
            add_check(cut, access);
            must_end = true;
        }
    }
    return cut;
}

/* Other kinds of jump go through the scheduler anyway. */
static void return_to_scheduler(IRJumpKind *kind) {
    if (*kind == Ijk_Boring || *kind == Ijk_Call || *kind == Ijk_Ret)
        *kind = Ijk_Yield;
}

IRSB *points_instrument(IRSB *block) {
    Int first = 0;
    while (first < block->stmts_used && block->stmts[first]->tag != Ist_IMark)
        first++;
    if (!breakpoints || first == block->stmts_used)
        return block;
    Addr start = block->stmts[first]->Ist.IMark.addr;
    IRSB *out = deepCopyIRSBExceptStmts(block);
    if (watched_accesses) {
        IRExpr *has_hit =
            ir_apply(out, Iop_CmpNE64, load_word(out, &has_hit_watchpoint), ir_number(0));
        addStmtToIRSB(out, IRStmt_Exit(has_hit, Ijk_Yield, IRConst_U64(start), block->offsIP));
    }
    if (is_breakpoint(start)) {
        addStmtToIRSB(out,
                      IRStmt_Store(Iend_LE, ir_number((HWord)&has_hit_breakpoint), ir_number(1)));
        out->next = ir_number(start);
        out->jumpkind = Ijk_Yield;
        return out;
    }
    bool is_stepped = is_step(start);
    for (Int i = 0; i < block->stmts_used; i++) {
        if (is_stepped && block->stmts[i]->tag == Ist_Exit)
            return_to_scheduler(&block->stmts[i]->Ist.Exit.jk);
        addStmtToIRSB(out, block->stmts[i]);
    }
    if (is_stepped)
        return_to_scheduler(&out->jumpkind);
    return out;
}

bool points_take_breakpoint_hit(void) {
    bool has_hit = has_hit_breakpoint != 0;
    has_hit_breakpoint = false;
    return has_hit;
}

bool points_take_watchpoint_hit(Addr *watched_address) {
    if (!has_hit_watchpoint)
        return false;
    has_hit_watchpoint = false;
    *watched_address = hit_address;
    return true;
}
