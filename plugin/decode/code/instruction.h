/* The length and branch kind of x86 instructions.
 *
 * Zydis takes about ten times as long as decoding can afford, but a program's instructions come in
 * a few thousand shapes: the bytes before any SIB, displacement or immediate. So Zydis is asked
 * once per shape, and a trie keeps its answers. */
#ifndef PTRAIL_DECODE_CODE_INSTRUCTION_H
#define PTRAIL_DECODE_CODE_INSTRUCTION_H

#include "decode/path.h"

enum { PTRAIL_LONGEST_INSTRUCTION = 15 };

struct ptrail_instruction {
    uint16_t length : 4;            /* 0 if the bytes are no instruction */
    uint16_t branch : 4;            /* enum ptrail_branch */
    uint16_t role : 3;              /* enum ptrail_role */
    uint16_t displacement_size : 3; /* of a direct branch; it ends the instruction */
    uint16_t may_lack_base : 1;     /* a SIB follows the shape, and base 5 there adds 4 bytes */
    uint16_t is_answer : 1;
};

union ptrail_shape_edge {
    uint16_t child; /* 0 if the shape is new */
    struct ptrail_instruction answer;
};

struct ptrail_shape_node {
    union ptrail_shape_edge edges[256];
};

/* For one execution mode, which is 16, 32 or 64. A zeroed one knows no shape yet. */
struct ptrail_shapes {
    PTRAIL_ARRAY(struct ptrail_shape_node) nodes;
};

/* The slow half of the function below. */
struct ptrail_error *ptrail_shapes_learn(struct ptrail_shapes *shapes, unsigned mode,
                                         const uint8_t *bytes,
                                         struct ptrail_instruction *instruction);

/* PTRAIL_LONGEST_INSTRUCTION bytes must be readable. */
static inline struct ptrail_error *ptrail_instruction_decode(struct ptrail_shapes *shapes,
                                                             unsigned mode, const uint8_t *bytes,
                                                             struct ptrail_instruction *found) {
    const struct ptrail_shape_node *nodes = shapes->nodes.items;
    if (!nodes)
        return ptrail_shapes_learn(shapes, mode, bytes, found);
    const uint8_t *next = bytes;
    union ptrail_shape_edge edge = nodes[0].edges[*next++];
    while (!edge.answer.is_answer) {
        if (!edge.child)
            return ptrail_shapes_learn(shapes, mode, bytes, found);
        edge = nodes[edge.child].edges[*next++];
    }
    *found = edge.answer;
    if (edge.answer.may_lack_base && (*next & 7) == 5)
        found->length += 4;
    return NULL;
}

#endif
