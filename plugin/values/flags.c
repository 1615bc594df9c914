#include "values/flags.h"

enum {
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    ADJUST = 1 << 4,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    DIRECTION = 1 << 10,
    OVERFLOW = 1 << 11,
    ALIGNMENT = 1 << 18,
    ID = 1 << 21,
    ARITHMETIC = CARRY | PARITY | ADJUST | ZERO | SIGN | OVERFLOW,
    ALWAYS_SET = 1 << 1 | 1 << 9,
};

/* Valgrind's numbering. 0 means that the flags are given outright. Then each operation before
 * AND_NOT has a number for each of four sizes, and each later one for 32 and 64 bits. */
enum operation {
    ADD,
    SUBTRACT,
    ADD_WITH_CARRY,
    SUBTRACT_WITH_BORROW,
    LOGIC,
    INCREMENT,
    DECREMENT,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    ROTATE_LEFT,
    ROTATE_RIGHT,
    MULTIPLY,
    MULTIPLY_SIGNED,
    AND_NOT,
    ISOLATE_LOWEST_BIT,
    MASK_TO_LOWEST_BIT,
    RESET_LOWEST_BIT,
    ADD_CARRY_ONLY,
    ADD_OVERFLOW_ONLY,
    OPERATION_COUNT
};

static uint64_t flag_if(uint64_t condition, uint64_t flag) {
    return condition ? flag : 0;
}

/* `top` is the sign bit of the operation's size. */
static uint64_t describe(uint64_t result, uint64_t top) {
    return flag_if(!__builtin_parity((uint8_t)result), PARITY) |
           flag_if(!(result & (top | (top - 1))), ZERO) | flag_if(result & top, SIGN);
}

static uint64_t add(uint64_t a, uint64_t b, uint64_t carry, uint64_t top) {
    uint64_t sum = a + b + carry, carries = (a & b) | ((a | b) & ~sum);
    return describe(sum, top) | ((a ^ b ^ sum) & ADJUST) | flag_if(carries & top, CARRY) |
           flag_if((a ^ sum) & (b ^ sum) & top, OVERFLOW);
}

static uint64_t subtract(uint64_t a, uint64_t b, uint64_t borrow, uint64_t top) {
    return add(a, ~b, !borrow, top) ^ (CARRY | ADJUST);
}

static uint64_t multiply(uint64_t a, uint64_t b, bool is_signed, unsigned bits) {
    /* With one factor moved to the top of a word, the product overflows as a narrow one would. */
    unsigned spare = 64 - bits;
    uint64_t product;
    int64_t signed_product;
    bool overflows = is_signed
                         ? __builtin_mul_overflow((int64_t)(a << spare),
                                                  (int64_t)(b << spare) >> spare, &signed_product)
                         : __builtin_mul_overflow(a << spare, b << spare >> spare, &product);
    return describe(a * b, UINT64_C(1) << (bits - 1)) | flag_if(overflows, CARRY | OVERFLOW);
}

/* `a` and `b` are the operands of an addition, subtraction or multiplication; a carry that went in
 * is XORed into `b`. Of anything else `a` is the result. `b` is then a shift's result one step
 * earlier, or the operand of an operation on the lowest bit. */
static uint64_t compute(enum operation operation, unsigned bits, uint64_t a, uint64_t b,
                        uint64_t before) {
    uint64_t top = UINT64_C(1) << (bits - 1), carry = before & CARRY;
    uint64_t overflow = (before & OVERFLOW) != 0, operand = b << (64 - bits);
    uint64_t unrotated = before & ~(uint64_t)(CARRY | OVERFLOW);
    uint64_t without_parity = describe(a, top) & ~(uint64_t)PARITY;
    switch (operation) {
    case ADD:
        return add(a, b, 0, top);
    case SUBTRACT:
        return subtract(a, b, 0, top);
    case ADD_WITH_CARRY:
        return add(a, b ^ carry, carry, top);
    case SUBTRACT_WITH_BORROW:
        return subtract(a, b ^ carry, carry, top);
    case LOGIC:
        return describe(a, top);
    case INCREMENT:
        return (add(a - 1, 1, 0, top) & ~(uint64_t)CARRY) | carry;
    case DECREMENT:
        return (subtract(a + 1, 1, 0, top) & ~(uint64_t)CARRY) | carry;
    case SHIFT_LEFT:
        return describe(a, top) | flag_if(b & top, CARRY) | flag_if((a ^ b) & top, OVERFLOW);
    case SHIFT_RIGHT:
        return describe(a, top) | (b & CARRY) | flag_if((a ^ b) & top, OVERFLOW);
    case ROTATE_LEFT:
        return unrotated | (a & CARRY) | flag_if((a ^ a << (bits - 1)) & top, OVERFLOW);
    case ROTATE_RIGHT:
        return unrotated | flag_if(a & top, CARRY) | flag_if((a ^ a << 1) & top, OVERFLOW);
    case MULTIPLY:
    case MULTIPLY_SIGNED:
        return multiply(a, b, operation == MULTIPLY_SIGNED, bits);
    case AND_NOT:
        return without_parity;
    case ISOLATE_LOWEST_BIT:
        return without_parity | flag_if(operand, CARRY);
    case MASK_TO_LOWEST_BIT:
    case RESET_LOWEST_BIT:
        return without_parity | flag_if(!operand, CARRY);
    case ADD_CARRY_ONLY:
        return (before & ~(uint64_t)CARRY) | (add(a, b ^ carry, carry, top) & CARRY);
    default:
        return (before & ~(uint64_t)OVERFLOW) |
               flag_if(add(a, b ^ overflow, overflow, top) & CARRY, OVERFLOW);
    }
}

bool ptrail_value_state_flags(const struct ptrail_value_state *state, uint64_t *rflags) {
    uint64_t arithmetic = state->flags_left;
    if (state->flags_operation) {
        uint64_t number = state->flags_operation - 1, late = number - AND_NOT * 4;
        uint64_t operation = number < AND_NOT * 4 ? number / 4 : AND_NOT + late / 2;
        if (operation >= OPERATION_COUNT)
            return false;
        arithmetic = compute((enum operation)operation,
                             operation < AND_NOT ? 8U << number % 4 : 32U << late % 2,
                             state->flags_left, state->flags_right, state->flags_before);
    }
    *rflags = (arithmetic & ARITHMETIC) | ALWAYS_SET | flag_if(state->direction != 1, DIRECTION) |
              flag_if(state->alignment_flag, ALIGNMENT) | flag_if(state->id_flag, ID);
    return true;
}
