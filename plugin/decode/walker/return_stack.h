/* The addresses that compressed returns go to.
 *
 * The Intel manual has every near return pop this stack. libipt pops it only for compressed ones,
 * and so goes astray after a retpoline or a longjmp. */
#ifndef PTRAIL_DECODE_WALKER_RETURN_STACK_H
#define PTRAIL_DECODE_WALKER_RETURN_STACK_H

#include "base/array.h"

/* A CPU compresses returns only to its 64 newest calls. The slots past the limit are scratch space,
 * which lets the fast path write more of them than it needs. */
enum { PTRAIL_RETURN_SLOTS = 128, PTRAIL_MOST_RETURNS = 96 };

struct ptrail_return_stack {
    uint64_t slots[PTRAIL_RETURN_SLOTS]; /* a ring */
    uint32_t top;                        /* the next free slot, before it is wrapped */
    uint32_t depth;
};

static inline void ptrail_return_stack_push(struct ptrail_return_stack *stack, uint64_t address) {
    stack->slots[stack->top++ % PTRAIL_RETURN_SLOTS] = address;
    stack->depth += stack->depth < PTRAIL_MOST_RETURNS;
}

/* 0 if the stack is empty. */
static inline uint64_t ptrail_return_stack_peek(const struct ptrail_return_stack *stack) {
    return stack->depth ? stack->slots[(stack->top - 1) % PTRAIL_RETURN_SLOTS] : 0;
}

static inline void ptrail_return_stack_pop(struct ptrail_return_stack *stack) {
    stack->top -= stack->depth > 0;
    stack->depth -= stack->depth > 0;
}

#endif
