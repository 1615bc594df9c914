#include "values/condition/operators.h"

#define SIZES(kind) {{kind, 1}, {kind, 2}, {kind, 4}, {kind, 8}}

const struct ptrail_type *ptrail_number_type(enum ptrail_type_kind kind, uint64_t size) {
    static const struct ptrail_type types[][4] = {
        [PTRAIL_TYPE_SIGNED] = SIZES(PTRAIL_TYPE_SIGNED),
        [PTRAIL_TYPE_UNSIGNED] = SIZES(PTRAIL_TYPE_UNSIGNED),
        [PTRAIL_TYPE_POINTER] = SIZES(PTRAIL_TYPE_UNSIGNED),
        [PTRAIL_TYPE_REAL] = SIZES(PTRAIL_TYPE_REAL),
    };
    return &types[kind][__builtin_ctzll(size)];
}

static const struct ptrail_type *int_type(void) {
    return ptrail_number_type(PTRAIL_TYPE_SIGNED, 4);
}

static const struct ptrail_type *long_type(void) {
    return ptrail_number_type(PTRAIL_TYPE_SIGNED, 8);
}

const struct ptrail_type *ptrail_compile_pointer_type(struct ptrail_compiler *compiler,
                                                      const struct ptrail_type *target) {
    const struct ptrail_type pointer = {PTRAIL_TYPE_POINTER, sizeof(uint64_t), target};
    return ptrail_compiler_copy(compiler, &pointer, sizeof pointer);
}

const struct ptrail_node *ptrail_compile_integer(struct ptrail_compiler *compiler,
                                                 const struct ptrail_type *type, uint64_t value) {
    return ptrail_compiler_node(compiler,
                                (struct ptrail_node){PTRAIL_NODE_CONSTANT, type, .number = value});
}

static const struct ptrail_node *make_address(struct ptrail_compiler *compiler,
                                              const struct ptrail_type *target,
                                              const struct ptrail_node *object) {
    if (object->kind > PTRAIL_NODE_MEMBER || object->bit_size)
        return ptrail_compiler_fail(compiler, ptrail_fail("the operand of '&' has no address"));
    return ptrail_compiler_node(
        compiler, (struct ptrail_node){PTRAIL_NODE_ADDRESS,
                                       ptrail_compile_pointer_type(compiler, target), object});
}

const struct ptrail_node *ptrail_compile_address(struct ptrail_compiler *compiler,
                                                 const struct ptrail_node *object) {
    return object ? make_address(compiler, object->type, object) : NULL;
}

/* An array stands for its address. */
static const struct ptrail_node *as_number(struct ptrail_compiler *compiler,
                                           const struct ptrail_node *node) {
    if (!node || node->type->kind <= PTRAIL_TYPE_REAL)
        return node;
    if (node->type->kind == PTRAIL_TYPE_ARRAY)
        return make_address(compiler, node->type->target, node);
    return ptrail_compiler_fail(compiler,
                                ptrail_fail("only numbers and pointers can be tested; name "
                                            "a member, or cast a void pointer"));
}

const struct ptrail_node *ptrail_compile_conversion(struct ptrail_compiler *compiler,
                                                    const struct ptrail_type *type,
                                                    const struct ptrail_node *operand) {
    return ptrail_compiler_node(
        compiler, (struct ptrail_node){PTRAIL_NODE_CONVERSION, type, as_number(compiler, operand)});
}

const struct ptrail_node *ptrail_compile_target(struct ptrail_compiler *compiler,
                                                const struct ptrail_node *pointer) {
    if (!(pointer = as_number(compiler, pointer)))
        return NULL;
    if (pointer->type->kind != PTRAIL_TYPE_POINTER)
        return ptrail_compiler_fail(compiler, ptrail_fail("only a pointer can be followed; cast a "
                                                          "number first, as in *(int *)$rdi"));
    return ptrail_compiler_node(
        compiler, (struct ptrail_node){PTRAIL_NODE_TARGET, pointer->type->target, pointer});
}

static const struct ptrail_type *promote(const struct ptrail_type *type) {
    return type->size < 4 ? int_type() : ptrail_number_type(type->kind, type->size > 4 ? 8 : 4);
}

static const struct ptrail_type *common_type(const struct ptrail_type *a,
                                             const struct ptrail_type *b) {
    a = promote(a);
    b = promote(b);
    if ((a->kind == PTRAIL_TYPE_REAL) != (b->kind == PTRAIL_TYPE_REAL) || a->size == b->size)
        return a->kind > b->kind ? a : b;
    return a->size > b->size ? a : b;
}

static const struct ptrail_node *element_size(struct ptrail_compiler *compiler,
                                              const struct ptrail_node *pointer) {
    return ptrail_compile_integer(compiler, long_type(),
                                  PTRAIL_MAX(pointer->type->target->size, 1));
}

/* `left` is a pointer. */
static const struct ptrail_node *move_pointer(struct ptrail_compiler *compiler,
                                              enum ptrail_node_kind kind,
                                              const struct ptrail_node *left,
                                              const struct ptrail_node *right) {
    const struct ptrail_node *size = element_size(compiler, left);
    const struct ptrail_node *a = ptrail_compile_conversion(compiler, long_type(), left);
    const struct ptrail_node *b = ptrail_compile_conversion(compiler, long_type(), right);
    if (right->type->kind == PTRAIL_TYPE_POINTER)
        return ptrail_compile_binary(compiler, PTRAIL_NODE_DIVIDE,
                                     ptrail_compile_binary(compiler, kind, a, b), size);
    b = ptrail_compile_binary(compiler, PTRAIL_NODE_MULTIPLY, b, size);
    return ptrail_compile_conversion(compiler, left->type,
                                     ptrail_compile_binary(compiler, kind, a, b));
}

const struct ptrail_node *ptrail_compile_binary(struct ptrail_compiler *compiler,
                                                enum ptrail_node_kind kind,
                                                const struct ptrail_node *left,
                                                const struct ptrail_node *right) {
    if (!(left = as_number(compiler, left)) || !(right = as_number(compiler, right)))
        return NULL;
    if (kind == PTRAIL_NODE_AND || kind == PTRAIL_NODE_OR)
        return ptrail_compiler_node(
            compiler, (struct ptrail_node){kind, int_type(), ptrail_compile_truth(compiler, left),
                                           ptrail_compile_truth(compiler, right)});
    if ((kind == PTRAIL_NODE_ADD || kind == PTRAIL_NODE_SUBTRACT) &&
        left->type->kind == PTRAIL_TYPE_POINTER)
        return move_pointer(compiler, kind, left, right);
    if (kind == PTRAIL_NODE_ADD && right->type->kind == PTRAIL_TYPE_POINTER)
        return move_pointer(compiler, kind, right, left);
    const struct ptrail_type *type =
        kind >= PTRAIL_NODE_SHIFT_LEFT ? promote(left->type) : common_type(left->type, right->type);
    if (kind >= PTRAIL_NODE_REMAINDER && type->kind == PTRAIL_TYPE_REAL)
        return ptrail_compiler_fail(compiler,
                                    ptrail_fail("an operator that needs integers has a real"));
    return ptrail_compiler_node(
        compiler, (struct ptrail_node){kind, kind < PTRAIL_NODE_ADD ? int_type() : type,
                                       ptrail_compile_conversion(compiler, type, left),
                                       ptrail_compile_conversion(compiler, type, right)});
}

const struct ptrail_node *ptrail_compile_truth(struct ptrail_compiler *compiler,
                                               const struct ptrail_node *operand) {
    return ptrail_compile_binary(compiler, PTRAIL_NODE_UNEQUAL, operand,
                                 ptrail_compile_integer(compiler, int_type(), 0));
}
