/* A condition, compiled for one address of the program. Private to this folder. */
#ifndef PTRAIL_VALUES_CONDITION_TREE_H
#define PTRAIL_VALUES_CONDITION_TREE_H

#include "base/arena.h"
#include "values/values.h"

#include <elfutils/libdw.h>

enum ptrail_type_kind {
    PTRAIL_TYPE_SIGNED,
    PTRAIL_TYPE_UNSIGNED,
    PTRAIL_TYPE_POINTER,
    PTRAIL_TYPE_REAL,
    /* The rest are no numbers. */
    PTRAIL_TYPE_REFERENCE,
    PTRAIL_TYPE_ARRAY,
    PTRAIL_TYPE_STRUCTURE,
    PTRAIL_TYPE_OTHER,
};

struct ptrail_type {
    enum ptrail_type_kind kind;
    uint64_t size;
    const struct ptrail_type *target; /* of a pointer, a reference or an array */
    Dwarf_Die entry;                  /* of a structure */
};

/* A DWARF expression, with addresses as they are at run time. It is empty if nothing is known. */
struct ptrail_location {
    const Dwarf_Op *operations;
    size_t count;
};

struct ptrail_variable {
    struct ptrail_location location, frame_base, frame_address;
    bool is_in_body; /* it has its value only once the function's prologue has run */
};

enum ptrail_node_kind {
    /* Objects, which lie somewhere. */
    PTRAIL_NODE_VARIABLE,
    PTRAIL_NODE_TARGET, /* of the address in `left` */
    PTRAIL_NODE_MEMBER, /* of `left`, `number` bits into it */
    /* Numbers. */
    PTRAIL_NODE_CONSTANT, /* `number` has the bits of an integer or a double */
    PTRAIL_NODE_REGISTER,
    PTRAIL_NODE_ADDRESS,
    PTRAIL_NODE_CONVERSION,
    PTRAIL_NODE_STRCMP, /* of the string at `left` and `text` */
    PTRAIL_NODE_OR,
    PTRAIL_NODE_AND,
    /* Both operands of the rest have one type. */
    PTRAIL_NODE_EQUAL,
    PTRAIL_NODE_UNEQUAL,
    PTRAIL_NODE_LESS,
    PTRAIL_NODE_LESS_OR_EQUAL,
    PTRAIL_NODE_GREATER,
    PTRAIL_NODE_GREATER_OR_EQUAL,
    PTRAIL_NODE_ADD,
    PTRAIL_NODE_SUBTRACT,
    PTRAIL_NODE_MULTIPLY,
    PTRAIL_NODE_DIVIDE,
    /* These take only integers. */
    PTRAIL_NODE_REMAINDER,
    PTRAIL_NODE_BIT_OR,
    PTRAIL_NODE_BIT_XOR,
    PTRAIL_NODE_BIT_AND,
    PTRAIL_NODE_SHIFT_LEFT,
    PTRAIL_NODE_SHIFT_RIGHT,
};

struct ptrail_node {
    enum ptrail_node_kind kind;
    const struct ptrail_type *type;
    const struct ptrail_node *left, *right;
    uint64_t number;
    unsigned bit_size; /* of a bit field; else 0 */
    const struct ptrail_variable *variable;
    const char *text;
};

/* What compiling needs. The first failure is kept in `error`; after it, calls do nothing and nodes
 * are null. */
struct ptrail_compiler {
    struct ptrail_arena *arena;
    struct ptrail_error *error;
    Dwarf *dwarf;      /* may be null */
    Dwarf_CFI *frames; /* may be null */
    uint64_t address, bias;
    bool
        is_entry; /* names are those of the function that begins here, not of one inlined into it */
    uint64_t body; /* where the prologue ends, if a variable needs that; else 0 */
    bool has_met_name;
};

/* Keeps `error` if it is the first, and gives null. */
void *ptrail_compiler_fail(struct ptrail_compiler *compiler, struct ptrail_error *error);
void *ptrail_compiler_copy(struct ptrail_compiler *compiler, const void *bytes, size_t size);
/* Gives null if `node` has no type, as after a failure. */
const struct ptrail_node *ptrail_compiler_node(struct ptrail_compiler *compiler,
                                               struct ptrail_node node);

#endif
