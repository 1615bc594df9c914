#include "values/condition/evaluate.h"

static uint64_t widen(uint64_t bits, uint64_t width, bool is_signed) {
    unsigned spare = (unsigned)(64 - width) % 64;
    return is_signed ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

static void fit(const struct ptrail_type *type, union ptrail_number *number) {
    if (type->kind != PTRAIL_TYPE_REAL)
        number->bits = widen(number->bits, 8 * type->size, type->kind == PTRAIL_TYPE_SIGNED);
    else if (type->size == sizeof(float))
        number->real = (float)number->real;
}

/* The node lies `*bits` into the object. */
static bool find_object(struct ptrail_machine *machine, const struct ptrail_node *node,
                        struct ptrail_object *object, uint64_t *bits) {
    union ptrail_number address;
    if (node->kind == PTRAIL_NODE_MEMBER) {
        *bits += node->number;
        return find_object(machine, node->left, object, bits);
    }
    if (node->kind == PTRAIL_NODE_VARIABLE)
        return ptrail_machine_find(machine, node->variable, object);
    if (!ptrail_evaluate(machine, node->left, &address))
        return false;
    *object = (struct ptrail_object){true, address.bits};
    return true;
}

static bool load(struct ptrail_machine *machine, const struct ptrail_node *node,
                 union ptrail_number *number) {
    struct ptrail_object object;
    uint64_t bits = 0, words[2] = {0};
    uint64_t width = node->bit_size ? node->bit_size : 8 * node->type->size;
    if (!find_object(machine, node, &object, &bits) ||
        !ptrail_machine_read_object(machine, &object, bits / 8, (bits % 8 + width + 7) / 8, words))
        return false;
    number->bits = widen(words[0] >> bits % 8 | words[1] << 1 << (63 - bits % 8), width,
                         node->type->kind == PTRAIL_TYPE_SIGNED);
    if (node->type->kind == PTRAIL_TYPE_REAL && node->type->size == sizeof(float)) {
        float real;
        memcpy(&real, words, sizeof real);
        number->real = real;
    }
    return true;
}

static bool convert(const struct ptrail_type *from, const struct ptrail_type *to,
                    union ptrail_number *number) {
    if ((from->kind == PTRAIL_TYPE_REAL) == (to->kind == PTRAIL_TYPE_REAL))
        return true;
    if (to->kind == PTRAIL_TYPE_REAL)
        number->real =
            from->kind == PTRAIL_TYPE_SIGNED ? (double)(int64_t)number->bits : (double)number->bits;
    else if (number->real >= -0x1p63 && number->real < 0x1p63)
        number->bits = (uint64_t)(int64_t)number->real;
    else
        return false;
    return true;
}

static bool compare_strings(struct ptrail_machine *machine, const char *text,
                            union ptrail_number *number) {
    for (uint64_t address = number->bits;; address++, text++) {
        uint8_t byte;
        if (!ptrail_machine_read(machine, address, 1, &byte))
            return false;
        if ((number->bits = (uint64_t)byte - (uint8_t)*text) || !byte)
            return true;
    }
}

/* A NaN is neither less, equal nor greater. */
static bool compare(enum ptrail_node_kind kind, bool is_less, bool is_equal, bool is_greater) {
    switch (kind) {
    case PTRAIL_NODE_EQUAL:
        return is_equal;
    case PTRAIL_NODE_UNEQUAL:
        return !is_equal;
    case PTRAIL_NODE_LESS:
        return is_less;
    case PTRAIL_NODE_LESS_OR_EQUAL:
        return is_less || is_equal;
    case PTRAIL_NODE_GREATER:
        return is_greater;
    default:
        return is_greater || is_equal;
    }
}

static union ptrail_number combine_reals(enum ptrail_node_kind kind, double a, double b) {
    if (kind < PTRAIL_NODE_ADD)
        return (union ptrail_number){compare(kind, (a < b), a == b, (a > b))};
    return (union ptrail_number){.real = kind == PTRAIL_NODE_ADD        ? a + b
                                         : kind == PTRAIL_NODE_SUBTRACT ? a - b
                                         : kind == PTRAIL_NODE_MULTIPLY ? a * b
                                                                        : a / b};
}

static uint64_t divide(uint64_t a, uint64_t b, bool is_signed) {
    if (!is_signed)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t combine_integers(enum ptrail_node_kind kind, uint64_t a, uint64_t b,
                                 bool is_signed) {
    bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (kind) {
    case PTRAIL_NODE_ADD:
        return a + b;
    case PTRAIL_NODE_SUBTRACT:
        return a - b;
    case PTRAIL_NODE_MULTIPLY:
        return a * b;
    case PTRAIL_NODE_DIVIDE:
        return divide(a, b, is_signed);
    case PTRAIL_NODE_REMAINDER:
        return a - b * divide(a, b, is_signed);
    case PTRAIL_NODE_BIT_OR:
        return a | b;
    case PTRAIL_NODE_BIT_XOR:
        return a ^ b;
    case PTRAIL_NODE_BIT_AND:
        return a & b;
    case PTRAIL_NODE_SHIFT_LEFT:
        return a << b % 64;
    case PTRAIL_NODE_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64;
    default:
        return compare(kind, is_less, a == b, !is_less && a != b);
    }
}

static bool combine(struct ptrail_machine *machine, const struct ptrail_node *node,
                    union ptrail_number *number) {
    union ptrail_number a, b;
    enum ptrail_type_kind operands = node->left->type->kind;
    if (!ptrail_evaluate(machine, node->left, &a) || !ptrail_evaluate(machine, node->right, &b))
        return false;
    if (operands == PTRAIL_TYPE_REAL)
        *number = combine_reals(node->kind, a.real, b.real);
    else if (!b.bits && (node->kind == PTRAIL_NODE_DIVIDE || node->kind == PTRAIL_NODE_REMAINDER))
        return false;
    else
        number->bits = combine_integers(node->kind, a.bits, b.bits, operands == PTRAIL_TYPE_SIGNED);
    return true;
}

/* Either side may decide, even if the other is unknown. */
static bool decide(struct ptrail_machine *machine, const struct ptrail_node *node,
                   union ptrail_number *number) {
    uint64_t decisive = node->kind == PTRAIL_NODE_OR;
    bool is_known = ptrail_evaluate(machine, node->left, number);
    if (is_known && number->bits == decisive)
        return true;
    return ptrail_evaluate(machine, node->right, number) && (is_known || number->bits == decisive);
}

static bool compute(struct ptrail_machine *machine, const struct ptrail_node *node,
                    union ptrail_number *number) {
    struct ptrail_object object;
    uint64_t bits = 0;
    switch (node->kind) {
    case PTRAIL_NODE_VARIABLE:
    case PTRAIL_NODE_TARGET:
    case PTRAIL_NODE_MEMBER:
        return load(machine, node, number);
    case PTRAIL_NODE_CONSTANT:
        number->bits = node->number;
        return true;
    case PTRAIL_NODE_REGISTER:
        number->bits = machine->registers.scalars[node->number];
        return machine->registers.known >> node->number & 1;
    case PTRAIL_NODE_ADDRESS:
        if (!find_object(machine, node->left, &object, &bits))
            return false;
        number->bits = object.address + bits / 8;
        return object.is_in_memory;
    case PTRAIL_NODE_CONVERSION:
        return ptrail_evaluate(machine, node->left, number) &&
               convert(node->left->type, node->type, number);
    case PTRAIL_NODE_STRCMP:
        return ptrail_evaluate(machine, node->left, number) &&
               compare_strings(machine, node->text, number);
    case PTRAIL_NODE_OR:
    case PTRAIL_NODE_AND:
        return decide(machine, node, number);
    default:
        return combine(machine, node, number);
    }
}

bool ptrail_evaluate(struct ptrail_machine *machine, const struct ptrail_node *node,
                     union ptrail_number *number) {
    if (!compute(machine, node, number))
        return false;
    fit(node->type, number);
    return true;
}
