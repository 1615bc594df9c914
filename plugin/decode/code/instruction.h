/* The length and branch kind of x86 instructions.
 *
 * Zydis takes about ten times as long as decoding can afford, but a program's instructions come in
 * a few hundred shapes: their prefixes and opcode, and the ModRM byte where that chooses the
 * operation. So Zydis is asked once per shape, and a trie keeps its answers. */
#ifndef PTRAIL_DECODE_CODE_INSTRUCTION_H
#define PTRAIL_DECODE_CODE_INSTRUCTION_H

#include "decode/path.h"

enum { PTRAIL_LONGEST_INSTRUCTION = 15, PTRAIL_INSTRUCTION_REACH = PTRAIL_LONGEST_INSTRUCTION + 2 };

struct ptrail_instruction {
    uint16_t length : 4;        /* 0 if the bytes are no instruction */
    uint16_t branch : 4;        /* enum ptrail_branch */
    uint16_t role : 3;          /* enum ptrail_role */
    uint16_t displacement : 2;  /* of a direct branch: 1, 2 or 3 for its last 1, 2 or 4 bytes */
    uint16_t lacks_modrm : 1;   /* a ModRM follows the shape, and `length` leaves out its operand */
    uint16_t may_lack_base : 1; /* a SIB follows the shape, and base 5 there adds 4 bytes */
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

/* The bytes that an operand takes, from its ModRM on, with addresses of 32 or 64 bits. */
static inline unsigned ptrail_operand_length(const uint8_t *modrm) {
    unsigned mod = modrm[0] >> 6, has_sib = (mod != 3) & ((modrm[0] & 7) == 4);
    unsigned lacks_base = !mod & ((modrm[has_sib] & 7) == 5);
    return 1 + has_sib + (mod == 1) + 4 * ((mod == 2) | lacks_base);
}

/* The slow half of the function below. */
struct ptrail_error *ptrail_shapes_learn(struct ptrail_shapes *shapes, unsigned mode,
                                         const uint8_t *bytes,
                                         struct ptrail_instruction *instruction);

/* PTRAIL_INSTRUCTION_REACH bytes must be readable. */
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
    found->length += (ptrail_operand_length(next) & -(unsigned)edge.answer.lacks_modrm) +
                     4 * (edge.answer.may_lack_base & ((*next & 7) == 5));
    return NULL;
}

#endif
