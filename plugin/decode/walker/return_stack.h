/* The addresses that compressed returns go to.
 *
 * The Intel manual has every near return pop this stack. libipt pops it only for compressed ones,
 * and so goes astray after a retpoline or a longjmp. */
#ifndef PTRAIL_DECODE_WALKER_RETURN_STACK_H
#define PTRAIL_DECODE_WALKER_RETURN_STACK_H

#include "base/array.h"

enum {
    PTRAIL_MOST_RETURNS = 64, /* a CPU compresses returns only to this many newest calls */
    PTRAIL_RETURN_MARGIN = 4, /* slots may be read below the oldest, and written above the newest */
    PTRAIL_RETURN_DRIFT = 32, /* how far the oldest may move up before all are moved down again */
};

/* A zeroed one is empty. The slot below the oldest holds 0. */
struct ptrail_return_stack {
    uint32_t base, top;
    uint64_t slots[PTRAIL_RETURN_DRIFT + PTRAIL_MOST_RETURNS + 3 * PTRAIL_RETURN_MARGIN];
};

/* The slot above the newest address. */
static inline uint64_t *ptrail_return_stack_top(struct ptrail_return_stack *stack) {
    return stack->slots + PTRAIL_RETURN_MARGIN + stack->top;
}

/* Forgets what would not have fitted when the stack was `fall` deeper than it is now. */
static inline void ptrail_return_stack_limit(struct ptrail_return_stack *stack, unsigned fall) {
    if (stack->top + fall - stack->base <= PTRAIL_MOST_RETURNS)
        return;
    stack->base = stack->top + fall - PTRAIL_MOST_RETURNS;
    uint64_t *first = stack->slots + PTRAIL_RETURN_MARGIN, *oldest = first + stack->base;
    oldest[-1] = 0;
    if (stack->base <= PTRAIL_RETURN_DRIFT)
        return;
    stack->top -= stack->base;
    stack->base = 0;
    memmove(first, oldest, stack->top * sizeof *first);
}

static inline void ptrail_return_stack_push(struct ptrail_return_stack *stack, uint64_t address) {
    *ptrail_return_stack_top(stack) = address;
    stack->top++;
    ptrail_return_stack_limit(stack, 0);
}

/* 0 if the stack is empty. */
static inline uint64_t ptrail_return_stack_peek(struct ptrail_return_stack *stack) {
    return ptrail_return_stack_top(stack)[-1];
}

static inline void ptrail_return_stack_pop(struct ptrail_return_stack *stack) {
    stack->top -= stack->top != stack->base;
}

static inline void ptrail_return_stack_clear(struct ptrail_return_stack *stack) {
    stack->base = stack->top = 0;
}

#endif
