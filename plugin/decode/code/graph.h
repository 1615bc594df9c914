/* The blocks of code that decoding has met, each built when it is first needed.
 * A graph belongs to one worker, so nothing here locks. */
#ifndef PTRAIL_DECODE_CODE_GRAPH_H
#define PTRAIL_DECODE_CODE_GRAPH_H

#include "base/map.h"
#include "decode/code/instruction.h"

/* One address space, read in one execution mode. */
struct ptrail_code {
    const struct ptrail_space *space;
    enum pt_exec_mode mode;
    size_t index; /* dense in the graph */
    struct ptrail_map pages;
};

/* A zeroed graph is empty. */
struct ptrail_graph {
    struct ptrail_map codes, prefixes;
    struct ptrail_shapes shapes[ptem_64bit + 1];
    struct ptrail_arena arena, bytes_arena; /* apart, so that blocks lie close together */
    uint32_t block_count;
};

struct ptrail_error *ptrail_graph_code(struct ptrail_graph *graph, const struct ptrail_space *space,
                                       enum pt_exec_mode mode, struct ptrail_code **code);

/* Gives a null block if no instruction can be read at `address`. */
struct ptrail_error *ptrail_graph_block(struct ptrail_graph *graph, struct ptrail_code *code,
                                        uint64_t address, const struct ptrail_block **block);

/* Kept in front of each block. */
struct ptrail_edges {
    const struct ptrail_block *to[2];     /* the block after it, and the one at its target */
    const struct ptrail_block *neighbour; /* another that begins in the same line of its page */
};

static inline struct ptrail_edges *ptrail_edges_of(const struct ptrail_block *block) {
    return (struct ptrail_edges *)block - 1;
}

/* Replaces `*block`, which is null or the block that ran before, by the one at `address`. */
static inline struct ptrail_error *ptrail_graph_next(struct ptrail_graph *graph,
                                                     struct ptrail_code *code, uint64_t address,
                                                     const struct ptrail_block **block) {
    if (!*block || (*block)->branch == PTRAIL_BRANCH_RETURN)
        return ptrail_graph_block(graph, code, address, block);
    const struct ptrail_block **edge = &ptrail_edges_of(*block)->to[address == (*block)->target];
    if (!*edge)
        PTRAIL_TRY(ptrail_graph_block(graph, code, address, edge));
    *block = *edge;
    return NULL;
}

/* The first `count` instructions of `block`, at least one and not all, as a block. */
struct ptrail_error *ptrail_graph_prefix(struct ptrail_graph *graph,
                                         const struct ptrail_block *block, unsigned count,
                                         const struct ptrail_block **prefix);

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address);

size_t ptrail_graph_bytes(const struct ptrail_graph *graph);
void ptrail_graph_deinit(struct ptrail_graph *graph);

#endif
