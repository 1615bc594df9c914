/* A few idioms use calls and returns as jumps, or return by a system call. Their bytes tell. */
#include "stack/effects.h"

#include <stdlib.h>

enum {
    IDIOM_BYTES = 6,
    RETPOLINE_REACH = 32, /* from its call to that call's target, across the trap for speculation */
};

struct idiom {
    uint8_t bytes[IDIOM_BYTES], mask[IDIOM_BYTES];
    size_t size;
};

/* mov %reg, (%rsp); ret */
static const struct idiom jump_by_return = {
    {0x48, 0x89, 0x04, 0x24, 0xc3}, {0xfb, 0xff, 0xc7, 0xff, 0xff}, 5};
/* lea 8(%rsp), %rsp; ret */
static const struct idiom return_past_frame = {
    {0x48, 0x8d, 0x64, 0x24, 0x08, 0xc3}, {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, 6};
/* The operand of a mov of rt_sigreturn's number; syscall */
static const struct idiom signal_return = {
    {0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05}, {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, 6};
/* push offset(%rip), which hands the lazy binder its library */
static const struct idiom push_library = {{0xff, 0x35}, {0xff, 0xff}, 6};

static bool matches(const struct idiom *idiom, const uint8_t *bytes) {
    for (size_t i = 0; i < idiom->size; i++)
        if ((bytes[i] & idiom->mask[i]) != idiom->bytes[i])
            return false;
    return true;
}

/* Leaves `found` as it is unless the idiom is at `address`. */
static struct ptrail_error *look_for(const struct idiom *idiom, const struct ptrail_space *space,
                                     uint64_t address, bool *found) {
    uint8_t bytes[IDIOM_BYTES];
    size_t count;
    PTRAIL_TRY(ptrail_space_read(space, address, idiom->size, bytes, &count));
    *found |= count == idiom->size && matches(idiom, bytes);
    return NULL;
}

/* Hand-written coroutines take their next stack from an argument, and schedulers from a record in
 * memory. Compilers may restore the stack pointer in such ways too, but then go on to restore it
 * from the frame pointer. */
static struct ptrail_error *find_stack_load(const struct ptrail_block *block,
                                            struct ptrail_effect *effect) {
    static const struct {
        struct idiom idiom;
        bool loads, switches;
    } writes[] = {
        /* The last match counts. */
        {{{0x48, 0x8b, 0x20}, {0xfe, 0xff, 0x38}, 3}, true},       /* mov anything, %rsp */
        {{{0x48, 0x8b, 0xe0}, {0xfe, 0xff, 0xf8}, 3}},             /* mov %reg, %rsp */
        {{{0x48, 0x8b, 0x65}, {0xff, 0xff, 0xff}, 3}},             /* mov n(%rbp), %rsp */
        {{{0x48, 0x8b, 0xa5}, {0xff, 0xff, 0xff}, 3}},             /* the same, with a large n */
        {{{0x48, 0x8b, 0x24, 0x24}, {0xff, 0xff, 0x3f, 0xff}, 4}}, /* mov n(%rsp), %rsp */
        {{{0x48, 0x89, 0xf4}, {0xff, 0xff, 0xf7}, 3}, true, true}, /* mov %rsi or %rdi, %rsp */
        {{{0x48, 0x8b, 0x26}, {0xff, 0xff, 0x3e}, 3}, true, true}, /* mov n(%rsi or %rdi), %rsp */
        {{{0xc9}, {0xff}, 1}},                                     /* leave */
        {{{0x48, 0x89, 0xec}, {0xff, 0xff, 0xff}, 3}},             /* mov %rbp, %rsp */
        {{{0x48, 0x8d, 0x25}, {0xff, 0xff, 0x3f}, 3}},             /* lea n(%rbp), %rsp */
    };
    uint8_t bytes[UINT8_MAX + IDIOM_BYTES] = {0};
    size_t size = block->offsets[block->count];
    if (block->count > 1)
        PTRAIL_TRY(ptrail_space_read(block->space, block->address, size, bytes, &size));
    for (unsigned i = 0; i + 1 < block->count; i++) {
        for (size_t k = 0; k < PTRAIL_COUNT_OF(writes); k++) {
            if (matches(&writes[k].idiom, bytes + block->offsets[i])) {
                effect->loads_stack = writes[k].loads;
                effect->switches_stack = writes[k].switches;
            }
        }
    }
    return NULL;
}

static struct ptrail_error *describe_call(const struct ptrail_block *block,
                                          struct ptrail_known_block *known) {
    uint64_t distance = block->target - ptrail_block_end(block);
    bool is_retpoline = false;
    if (distance && distance <= RETPOLINE_REACH) {
        PTRAIL_TRY(look_for(&jump_by_return, block->space, block->target, &is_retpoline));
        PTRAIL_TRY(look_for(&return_past_frame, block->space, block->target, &is_retpoline));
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
    uint64_t start = ptrail_block_end(block) - jump_by_return.size;
    bool is_jump = false;
    if (block->count == 1 || ptrail_block_instruction(block, block->count - 2U) == start)
        PTRAIL_TRY(look_for(&jump_by_return, block->space, start, &is_jump));
    effect->kind = is_jump ? PTRAIL_EFFECT_NONE : PTRAIL_EFFECT_RETURN;
    return find_stack_load(block, effect);
}

static struct ptrail_error *describe_branch(const struct ptrail_block *block,
                                            struct ptrail_known_block *known) {
    struct ptrail_effect *effect = &known->effect;
    bool is_signal_return = false;
    switch (block->branch) {
    case PTRAIL_BRANCH_CALL:
        return describe_call(block, known);
    case PTRAIL_BRANCH_INDIRECT_CALL:
        effect->kind = PTRAIL_EFFECT_CALL;
        return NULL;
    case PTRAIL_BRANCH_RETURN:
        return describe_return(block, effect);
    case PTRAIL_BRANCH_FAR_CALL:
        PTRAIL_TRY(look_for(&signal_return, block->space,
                            ptrail_block_end(block) - signal_return.size, &is_signal_return));
        effect->kind = is_signal_return ? PTRAIL_EFFECT_SIGNAL_RETURN : PTRAIL_EFFECT_SYSTEM_CALL;
        return NULL;
    case PTRAIL_BRANCH_FAR_RETURN:
        effect->kind = PTRAIL_EFFECT_SIGNAL_RETURN;
        return NULL;
    case PTRAIL_BRANCH_INDIRECT_JUMP:
        if (!effect->is_stub)
            return find_stack_load(block, effect);
        return look_for(&push_library, block->space, ptrail_block_last(block) - push_library.size,
                        &effect->starts_binding);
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
    free(effects->by_index.items);
    free(effects->blocks.items);
}

struct ptrail_error *ptrail_is_signal_restorer(const struct ptrail_space *space, uint64_t address,
                                               bool *is_restorer) {
    /* The mov has one byte before its operand, or three. */
    *is_restorer = false;
    PTRAIL_TRY(look_for(&signal_return, space, address + 1, is_restorer));
    return look_for(&signal_return, space, address + 3, is_restorer);
}
