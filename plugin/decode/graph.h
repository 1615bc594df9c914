/* The blocks of code that decoding has met, each built when it is first needed.
 * A graph belongs to one worker, so nothing here locks. */
#ifndef PTRAIL_DECODE_GRAPH_H
#define PTRAIL_DECODE_GRAPH_H

#include "base/map.h"
#include "decode/instruction.h"

/* One address space, read in one execution mode. */
struct ptrail_code {
    const struct ptrail_space *space;
    enum pt_exec_mode mode;
    uint32_t tag;             /* unique in the graph, and not 0 */
    struct ptrail_map blocks; /* by address */
};

/* A zeroed graph is empty. */
struct ptrail_graph {
    struct ptrail_map codes, pages, prefixes;
    struct ptrail_shapes shapes[ptem_64bit + 1];
    struct ptrail_arena arena;
    uint32_t block_count;
};

struct ptrail_error *ptrail_graph_code(struct ptrail_graph *graph, const struct ptrail_space *space,
                                       enum pt_exec_mode mode, struct ptrail_code **code);

/* The slow half of the function below. */
struct ptrail_error *ptrail_graph_add(struct ptrail_graph *graph, struct ptrail_code *code,
                                      uint64_t address, const struct ptrail_block **block);

/* Gives a null block if no instruction can be read at `address`. */
static inline struct ptrail_error *ptrail_graph_block(struct ptrail_graph *graph,
                                                      struct ptrail_code *code, uint64_t address,
                                                      const struct ptrail_block **block) {
    *block = ptrail_map_get(&code->blocks, address);
    return *block ? NULL : ptrail_graph_add(graph, code, address, block);
}

/* The first `count` instructions of `block`, at least one and not all, as a block. */
struct ptrail_error *ptrail_graph_prefix(struct ptrail_graph *graph,
                                         const struct ptrail_block *block, unsigned count,
                                         const struct ptrail_block **prefix);

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address);

size_t ptrail_graph_bytes(const struct ptrail_graph *graph);
void ptrail_graph_deinit(struct ptrail_graph *graph);

#endif
