/* A few idioms use calls and returns as jumps, or return by a system call. Their bytes tell. */
#include "stack/effects.h"

#include <stdlib.h>

enum {
    IDIOM_BYTES = 8,
    RETPOLINE_REACH = 32, /* from its call to that call's target, across the trap for speculation */
};

enum idiom_kind {
    JUMP_BY_RETURN,
    RETURN_PAST_FRAME,
    SIGNAL_RETURN,
    PUSH_LIBRARY, /* hands the lazy binder its library */
    /* Single instructions that set the stack pointer. */
    RESTORE_STACK,
    LOAD_STACK,
    SWITCH_STACK,
};

struct idiom {
    uint8_t kind, mode, size;
    uint8_t bytes[IDIOM_BYTES];
    uint8_t free_bits[IDIOM_BYTES]; /* which may have any value */
};

static const struct idiom branch_idioms[] = {
    /* mov %reg, (%rsp); ret */
    {JUMP_BY_RETURN, 64, 5, {0x48, 0x89, 0x04, 0x24, 0xc3}, {0x04, 0, 0x38}},
    {JUMP_BY_RETURN, 32, 4, {0x89, 0x04, 0x24, 0xc3}, {0, 0x38}},
    /* mov 4(%esp), %eax; ret $12, with which the lazy binder goes on to the function */
    {JUMP_BY_RETURN, 32, 7, {0x8b, 0x44, 0x24, 0x04, 0xc2, 0x0c, 0x00}},
    /* lea 8(%rsp), %rsp; ret */
    {RETURN_PAST_FRAME, 64, 6, {0x48, 0x8d, 0x64, 0x24, 0x08, 0xc3}},
    {RETURN_PAST_FRAME, 32, 5, {0x8d, 0x64, 0x24, 0x04, 0xc3}},
    /* The operand of a mov of the number of rt_sigreturn or sigreturn, and the system call */
    {SIGNAL_RETURN, 64, 6, {0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05}},
    {SIGNAL_RETURN, 32, 6, {0xad, 0x00, 0x00, 0x00, 0xcd, 0x80}},
    {SIGNAL_RETURN, 32, 6, {0x77, 0x00, 0x00, 0x00, 0xcd, 0x80}},
    /* push offset(%rip), push address, or push 4(%ebx) */
    {PUSH_LIBRARY, 64, 6, {0xff, 0x35}, {0, 0, 0xff, 0xff, 0xff, 0xff}},
    {PUSH_LIBRARY, 32, 6, {0xff, 0x35}, {0, 0, 0xff, 0xff, 0xff, 0xff}},
    {PUSH_LIBRARY, 32, 6, {0xff, 0xb3, 0x04, 0x00, 0x00, 0x00}},
};

/* Hand-written coroutines take their next stack from an argument, and schedulers from a record in
 * memory. Compilers may restore the stack pointer in such ways too, but then go on to restore it
 * from the frame pointer. The first match counts. */
static const struct idiom stack_idioms[] = {
    {RESTORE_STACK, 64, 1, {0xc9}},                                 /* leave */
    {RESTORE_STACK, 64, 3, {0x48, 0x89, 0xec}},                     /* mov %rbp, %rsp */
    {RESTORE_STACK, 64, 3, {0x48, 0x8d, 0x25}, {0, 0, 0xc0}},       /* lea n(%rbp), %rsp */
    {RESTORE_STACK, 64, 3, {0x48, 0x8b, 0x65}},                     /* mov n(%rbp), %rsp */
    {RESTORE_STACK, 64, 3, {0x48, 0x8b, 0xa5}},                     /* the same, with a large n */
    {RESTORE_STACK, 64, 4, {0x48, 0x8b, 0x24, 0x24}, {0, 0, 0xc0}}, /* mov n(%rsp), %rsp */
    {SWITCH_STACK, 64, 3, {0x48, 0x89, 0xf4}, {0, 0, 0x08}},        /* mov %rsi or %rdi, %rsp */
    {SWITCH_STACK, 64, 3, {0x48, 0x8b, 0x26}, {0, 0, 0xc1}},        /* mov n(%rsi or %rdi), %rsp */
    {RESTORE_STACK, 64, 3, {0x48, 0x8b, 0xe0}, {0x01, 0, 0x07}},    /* mov %reg, %rsp */
    {LOAD_STACK, 64, 3, {0x48, 0x8b, 0x20}, {0x01, 0, 0xc7}},       /* mov n(%reg), %rsp */
    {RESTORE_STACK, 32, 1, {0xc9}},
    {RESTORE_STACK, 32, 2, {0x89, 0xec}},
    {RESTORE_STACK, 32, 2, {0x8d, 0x25}, {0, 0xc0}},
    {RESTORE_STACK, 32, 2, {0x8b, 0x65}},
    {RESTORE_STACK, 32, 2, {0x8b, 0xa5}},
    {RESTORE_STACK, 32, 3, {0x8b, 0x24, 0x24}, {0, 0xc0}},
    {RESTORE_STACK, 32, 2, {0x8b, 0xe0}, {0, 0x07}},
    {LOAD_STACK, 32, 2, {0x8b, 0x20}, {0, 0xc7}},
};

static bool matches(const struct idiom *idiom, unsigned mode, const uint8_t *bytes, size_t size) {
    if (idiom->mode != mode || idiom->size > size)
        return false;
    for (size_t i = 0; i < idiom->size; i++)
        if ((bytes[i] & ~idiom->free_bits[i]) != idiom->bytes[i])
            return false;
    return true;
}

static bool begins_with(enum idiom_kind kind, unsigned mode, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(branch_idioms); i++)
        if (branch_idioms[i].kind == kind && matches(&branch_idioms[i], mode, bytes, size))
            return true;
    return false;
}

/* The code from a block's start to `end`. A block may begin in the middle of an idiom, after an
 * interruption, so the bytes before it are read if it is a single instruction. */
struct tail {
    const uint8_t *bytes;
    size_t size;
    uint8_t copy[IDIOM_BYTES];
};

static struct ptrail_error *find_tail(const struct ptrail_block *block, uint64_t end,
                                      struct tail *tail) {
    *tail = (struct tail){block->bytes, end - block->address};
    if (block->count > 1)
        return NULL;
    size_t count;
    tail->bytes = tail->copy;
    tail->size = IDIOM_BYTES;
    return ptrail_space_read(block->space, end - IDIOM_BYTES, IDIOM_BYTES, tail->copy, &count);
}

static bool ends_with(enum idiom_kind kind, unsigned mode, const struct tail *tail) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(branch_idioms); i++) {
        const struct idiom *idiom = &branch_idioms[i];
        if (idiom->kind == kind && idiom->size <= tail->size &&
            matches(idiom, mode, tail->bytes + tail->size - idiom->size, idiom->size))
            return true;
    }
    return false;
}

static void find_stack_load(const struct ptrail_block *block, struct ptrail_effect *effect) {
    for (unsigned i = block->count - 1U; i--;) {
        const uint8_t *bytes = block->bytes + block->offsets[i];
        size_t size = block->offsets[i + 1] - block->offsets[i];
        for (size_t k = 0; k < PTRAIL_COUNT_OF(stack_idioms); k++) {
            if (matches(&stack_idioms[k], block->mode, bytes, size)) {
                effect->loads_stack = stack_idioms[k].kind != RESTORE_STACK;
                effect->switches_stack = stack_idioms[k].kind == SWITCH_STACK;
                return;
            }
        }
    }
}

static struct ptrail_error *describe_call(const struct ptrail_block *block,
                                          struct ptrail_known_block *known) {
    uint64_t distance = block->target - ptrail_block_end(block);
    bool is_retpoline = false;
    if (distance && distance <= RETPOLINE_REACH) {
        uint8_t bytes[IDIOM_BYTES];
        size_t size;
        PTRAIL_TRY(ptrail_space_read(block->space, block->target, sizeof bytes, bytes, &size));
        is_retpoline = begins_with(JUMP_BY_RETURN, block->mode, bytes, size) ||
                       begins_with(RETURN_PAST_FRAME, block->mode, bytes, size);
    }
    /* A call of the next instruction only fetches its address. */
    known->effect.kind = distance && !is_retpoline ? PTRAIL_EFFECT_CALL : PTRAIL_EFFECT_NONE;
    known->effect.is_stub |=
        is_retpoline && block->count == 1 &&
        !(known->function->symbol && known->function->address == block->address);
    return NULL;
}

static struct ptrail_error *describe_return(const struct ptrail_block *block,
                                            struct ptrail_effect *effect) {
    struct tail tail;
    PTRAIL_TRY(find_tail(block, ptrail_block_end(block), &tail));
    if (block->count > 1) { /* the idiom is two whole instructions */
        tail.bytes += block->offsets[block->count - 2];
        tail.size -= block->offsets[block->count - 2];
    }
    bool is_jump =
        ends_with(JUMP_BY_RETURN, block->mode, &tail) &&
        (block->count == 1 || begins_with(JUMP_BY_RETURN, block->mode, tail.bytes, tail.size));
    effect->kind = is_jump ? PTRAIL_EFFECT_NONE : PTRAIL_EFFECT_RETURN;
    find_stack_load(block, effect);
    return NULL;
}

static struct ptrail_error *describe_branch(const struct ptrail_block *block,
                                            struct ptrail_known_block *known) {
    struct ptrail_effect *effect = &known->effect;
    struct tail tail;
    switch (block->branch) {
    case PTRAIL_BRANCH_CALL:
        return describe_call(block, known);
    case PTRAIL_BRANCH_INDIRECT_CALL:
        effect->kind = PTRAIL_EFFECT_CALL;
        return NULL;
    case PTRAIL_BRANCH_RETURN:
        return describe_return(block, effect);
    case PTRAIL_BRANCH_FAR_CALL:
        PTRAIL_TRY(find_tail(block, ptrail_block_end(block), &tail));
        effect->kind = ends_with(SIGNAL_RETURN, block->mode, &tail) ? PTRAIL_EFFECT_SIGNAL_RETURN
                                                                    : PTRAIL_EFFECT_SYSTEM_CALL;
        return NULL;
    case PTRAIL_BRANCH_FAR_RETURN:
        effect->kind = PTRAIL_EFFECT_SIGNAL_RETURN;
        return NULL;
    case PTRAIL_BRANCH_INDIRECT_JUMP:
        if (!effect->is_stub) {
            find_stack_load(block, effect);
            return NULL;
        }
        PTRAIL_TRY(find_tail(block, ptrail_block_last(block), &tail));
        effect->starts_binding = ends_with(PUSH_LIBRARY, block->mode, &tail);
        return NULL;
    case PTRAIL_BRANCH_CONDITIONAL:
        find_stack_load(block, effect);
        effect->switches_stack = false;
        return NULL;
    default:
        return NULL;
    }
}

struct ptrail_error *ptrail_effects_add(struct ptrail_effects *effects,
                                        const struct ptrail_block *block) {
    if (!PTRAIL_REACH(&effects->by_index, block->index))
        return ptrail_out_of_memory();
    struct ptrail_known_block known = {.effect.branch = block->branch};
    PTRAIL_TRY(ptrail_function_at(effects->functions, block->space, ptrail_block_last(block),
                                  &known.function));
    known.effect.is_stub = known.function->kind == PTRAIL_FUNCTION_STUB;
    PTRAIL_TRY(describe_branch(block, &known));
    if (!PTRAIL_PUSH(&effects->blocks, block))
        return ptrail_out_of_memory();
    effects->by_index.items[block->index] = known;
    return NULL;
}

void ptrail_effects_deinit(struct ptrail_effects *effects) {
    pthread_mutex_destroy(&effects->lock);
    free(effects->by_index.items);
    free(effects->blocks.items);
}

struct ptrail_error *ptrail_is_signal_restorer(const struct ptrail_space *space, uint64_t address,
                                               bool *is_restorer) {
    enum { LONGEST_LEAD = 3 }; /* before the operand of the mov */
    uint8_t bytes[LONGEST_LEAD + IDIOM_BYTES];
    size_t size;
    PTRAIL_TRY(ptrail_space_read(space, address, sizeof bytes, bytes, &size));
    *is_restorer = false;
    for (size_t lead = 1; lead <= LONGEST_LEAD; lead++)
        *is_restorer |= begins_with(SIGNAL_RETURN, 64, bytes + lead, IDIOM_BYTES) ||
                        begins_with(SIGNAL_RETURN, 32, bytes + lead, IDIOM_BYTES);
    return NULL;
}
