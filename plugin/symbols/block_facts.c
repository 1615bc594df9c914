/* A few idioms use calls and returns as jumps, or return by a system call. Their bytes tell. */
#include "base/array.h"
#include "symbols/function.h"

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

/* Hand-written coroutines take their next stack from an argument. Compilers may restore the stack
 * pointer from those registers too, but then go on to restore it from the frame pointer. */
static struct ptrail_error *study_stack_pointer(const struct ptrail_block *block,
                                                struct ptrail_block_facts *facts) {
    static const struct {
        struct idiom idiom;
        bool switches;
    } writes[] = {
        {{{0x48, 0x89, 0xf4}, {0xff, 0xff, 0xf7}, 3}, true},  /* mov %rsi or %rdi, %rsp */
        {{{0x48, 0x8b, 0x26}, {0xff, 0xff, 0x3e}, 3}, true},  /* mov n(%rsi or %rdi), %rsp */
        {{{0xc9}, {0xff}, 1}, false},                         /* leave */
        {{{0x48, 0x89, 0xec}, {0xff, 0xff, 0xff}, 3}, false}, /* mov %rbp, %rsp */
        {{{0x48, 0x8d, 0x25}, {0xff, 0xff, 0x3f}, 3}, false}, /* lea n(%rbp), %rsp */
    };
    uint8_t bytes[UINT8_MAX + IDIOM_BYTES] = {0};
    size_t size = block->offsets[block->count];
    if (block->count > 1)
        PTRAIL_TRY(ptrail_space_read(block->space, block->address, size, bytes, &size));
    for (unsigned i = 0; i + 1 < block->count; i++)
        for (size_t k = 0; k < PTRAIL_COUNT_OF(writes); k++)
            if (matches(&writes[k].idiom, bytes + block->offsets[i]))
                facts->switches_stack = writes[k].switches;
    return NULL;
}

static struct ptrail_error *study_call(const struct ptrail_block *block,
                                       struct ptrail_block_facts *facts) {
    uint64_t distance = block->target - ptrail_block_end(block);
    bool is_retpoline = false;
    if (distance && distance <= RETPOLINE_REACH) {
        PTRAIL_TRY(look_for(&jump_by_return, block->space, block->target, &is_retpoline));
        PTRAIL_TRY(look_for(&return_past_frame, block->space, block->target, &is_retpoline));
    }
    /* A call of the next instruction only fetches its address. */
    facts->action = distance && !is_retpoline ? PTRAIL_ACTION_CALL : PTRAIL_ACTION_NONE;
    facts->is_stub |= is_retpoline && block->count == 1 &&
                      !(facts->function->symbol && facts->function->address == block->address);
    return NULL;
}

static struct ptrail_error *study_return(const struct ptrail_block *block,
                                         struct ptrail_block_facts *facts) {
    uint64_t start = ptrail_block_end(block) - jump_by_return.size;
    bool is_jump = false;
    if (block->count == 1 || ptrail_block_instruction(block, block->count - 2U) == start)
        PTRAIL_TRY(look_for(&jump_by_return, block->space, start, &is_jump));
    facts->action = is_jump ? PTRAIL_ACTION_NONE : PTRAIL_ACTION_RETURN;
    return study_stack_pointer(block, facts);
}

static struct ptrail_error *study_branch(const struct ptrail_block *block,
                                         struct ptrail_block_facts *facts) {
    bool is_signal_return = false;
    switch (block->branch) {
    case PTRAIL_BRANCH_CALL:
        return study_call(block, facts);
    case PTRAIL_BRANCH_INDIRECT_CALL:
        facts->action = PTRAIL_ACTION_CALL;
        return NULL;
    case PTRAIL_BRANCH_RETURN:
        return study_return(block, facts);
    case PTRAIL_BRANCH_FAR_CALL:
        PTRAIL_TRY(look_for(&signal_return, block->space,
                            ptrail_block_end(block) - signal_return.size, &is_signal_return));
        facts->action = is_signal_return ? PTRAIL_ACTION_SIGNAL_RETURN : PTRAIL_ACTION_SYSTEM_CALL;
        return NULL;
    case PTRAIL_BRANCH_FAR_RETURN:
        facts->action = PTRAIL_ACTION_SIGNAL_RETURN;
        return NULL;
    case PTRAIL_BRANCH_INDIRECT_JUMP:
        if (!facts->is_stub)
            return study_stack_pointer(block, facts);
        return look_for(&push_library, block->space, ptrail_block_last(block) - push_library.size,
                        &facts->starts_binding);
    default:
        return NULL;
    }
}

struct ptrail_error *ptrail_block_study(struct ptrail_functions *functions,
                                        const struct ptrail_block *block) {
    if (!PTRAIL_REACH(&functions->blocks, block->index))
        return ptrail_out_of_memory();
    struct ptrail_block_facts facts = {0};
    PTRAIL_TRY(
        ptrail_function_at(functions, block->space, ptrail_block_last(block), &facts.function));
    facts.is_stub = facts.function->kind == PTRAIL_FUNCTION_STUB;
    PTRAIL_TRY(study_branch(block, &facts));
    if (!PTRAIL_PUSH(&functions->studied, block))
        return ptrail_out_of_memory();
    functions->blocks.items[block->index] = facts;
    return NULL;
}
