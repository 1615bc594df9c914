/* The blocks of code that decoding has met, each built when it is first needed.
 *
 * A block belongs to the part of a module that holds it, not to a space. So it is built once for
 * all workers, processes and epochs that have that code at that address. */
#ifndef PTRAIL_DECODE_CODE_GRAPH_H
#define PTRAIL_DECODE_CODE_GRAPH_H

#include "base/map.h"
#include "decode/code/instruction.h"

#include <pthread.h>

/* What all workers share. A zeroed one is empty, as a zeroed mutex is an unlocked one on Linux. */
struct ptrail_graph {
    pthread_mutex_t lock; /* for the maps; blocks are added to a page without it */
    struct ptrail_map pages, prefixes;
    _Atomic uint32_t block_count;
};

/* The code of one space, read in one execution mode. */
struct ptrail_code {
    const struct ptrail_space *space;
    unsigned mode; /* 16, 32 or 64; with 0, nothing can be read */
};

struct ptrail_recent_page {
    const struct ptrail_space *space;
    struct ptrail_code_page *page;
};

/* One worker's way into a graph. Set `graph` in a zeroed one. Its blocks live until it ends. */
struct ptrail_graph_builder {
    struct ptrail_graph *graph;
    struct ptrail_shapes shapes[3];
    struct ptrail_arena arena, bytes_arena; /* apart, so that blocks lie close together */
    struct ptrail_recent_page recent[1024];
};

/* Gives a null block if no instruction can be read at `address`. */
struct ptrail_error *ptrail_graph_block(struct ptrail_graph_builder *builder,
                                        struct ptrail_code code, uint64_t address,
                                        const struct ptrail_block **block);

/* Kept in front of each block. */
struct ptrail_block_links {
    /* The blocks at its end and at its target, once they are known and if they lie in its page. */
    _Atomic(const struct ptrail_block *) next[2];
    const struct ptrail_block
        *neighbour; /* an older one that begins in the same line of the page */
};

static inline struct ptrail_block_links *ptrail_block_links(const struct ptrail_block *block) {
    return (struct ptrail_block_links *)block - 1;
}

/* The slow half of the function below. */
struct ptrail_error *ptrail_graph_link(struct ptrail_graph_builder *builder,
                                       struct ptrail_code code, uint64_t address,
                                       const struct ptrail_block **block);

/* Replaces `*block`, which is null or the block that ran before, by the one at `address`. */
static inline struct ptrail_error *ptrail_graph_next(struct ptrail_graph_builder *builder,
                                                     struct ptrail_code code, uint64_t address,
                                                     const struct ptrail_block **block) {
    if (!*block || (*block)->branch >= PTRAIL_BRANCH_RETURN)
        return ptrail_graph_block(builder, code, address, block);
    const struct ptrail_block *next = ptrail_block_links(*block)->next[address == (*block)->target];
    if (!next)
        return ptrail_graph_link(builder, code, address, block);
    *block = next;
    return NULL;
}

/* The first `count` instructions of `block`, at least one and not all, as a block. */
struct ptrail_error *ptrail_graph_prefix(struct ptrail_graph_builder *builder,
                                         const struct ptrail_block *block, unsigned count,
                                         const struct ptrail_block **prefix);

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address);

size_t ptrail_graph_builder_bytes(const struct ptrail_graph_builder *builder);
/* Frees what only saves time, and keeps the blocks. */
void ptrail_graph_builder_shrink(struct ptrail_graph_builder *builder);
void ptrail_graph_builder_deinit(struct ptrail_graph_builder *builder);
void ptrail_graph_deinit(struct ptrail_graph *graph);

#endif
