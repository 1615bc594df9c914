#include "decode/code/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    LINE_BYTES = 64,
    /* No instruction of a block begins later than this, so that its offsets fit a byte. */
    LAST_START = UINT8_MAX - PTRAIL_LONGEST_INSTRUCTION,
    /* A page holds every block that begins in it, and what an instruction decoder may peek at. */
    PAGE_REACH = PAGE_BYTES + UINT8_MAX + 1,
};

/* Blocks are found by page and line rather than by a hash, since neighbours run together. */
struct page {
    const uint8_t *bytes; /* with zeros where there is no code */
    const struct ptrail_block *lines[PAGE_BYTES / LINE_BYTES];
};

static const struct ptrail_mapping *find_code(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    return mapping && mapping->module->data ? mapping : NULL;
}

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address) {
    return find_code(space, address);
}

/* How many bytes of code follow `address` without a hole, up to what a block can hold. */
static size_t code_length(const struct ptrail_space *space, uint64_t address) {
    uint64_t length = 0;
    for (const struct ptrail_mapping *mapping;
         length < UINT8_MAX && (mapping = find_code(space, address + length));)
        length = mapping->end - address;
    return PTRAIL_MIN(length, UINT8_MAX);
}

static struct ptrail_error *add_page(struct ptrail_graph *graph, struct ptrail_code *code,
                                     uint64_t number, struct page **added) {
    struct page *page = ptrail_arena_allocate(&graph->arena, sizeof *page);
    uint8_t *bytes = ptrail_arena_allocate(&graph->bytes_arena, PAGE_REACH);
    if (!page || !bytes)
        return ptrail_out_of_memory();
    size_t count;
    PTRAIL_TRY(ptrail_space_read(code->space, number * PAGE_BYTES, PAGE_REACH, bytes, &count));
    page->bytes = bytes;
    *added = page;
    return ptrail_map_put(&code->pages, number, page) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *store_block(struct ptrail_graph *graph, const struct ptrail_block *head,
                                        const uint8_t *offsets, const struct ptrail_block **block) {
    size_t size = offsetof(struct ptrail_block, offsets) + head->count + 1;
    struct ptrail_edges *edges =
        ptrail_arena_allocate(&graph->arena, sizeof *edges + size + PTRAIL_OFFSETS_SLACK);
    if (!edges)
        return ptrail_out_of_memory();
    struct ptrail_block *stored = (struct ptrail_block *)(edges + 1);
    *stored = *head;
    stored->index = graph->block_count++;
    memcpy(stored->offsets, offsets, head->count + 1U);
    *block = stored;
    return NULL;
}

static int64_t read_displacement(const uint8_t *end, unsigned size) {
    int64_t value = end[-1] < 0x80 ? end[-1] : end[-1] - 0x100;
    for (unsigned i = 2; i <= size; i++)
        value = value * 0x100 + end[-(int)i];
    return value;
}

/* Leaves `*block` alone if the bytes are no instruction. */
static struct ptrail_error *build_block(struct ptrail_graph *graph, const struct ptrail_code *code,
                                        uint64_t address, const uint8_t *bytes, size_t available,
                                        const struct ptrail_block **block) {
    struct ptrail_shapes *shapes = &graph->shapes[code->mode];
    struct ptrail_instruction last = {0};
    uint8_t offsets[LAST_START + 2];
    size_t count = 0, size = 0;
    while (size <= LAST_START && !last.branch && !last.role) {
        struct ptrail_instruction next;
        PTRAIL_TRY(ptrail_instruction_decode(shapes, code->mode, bytes + size, &next));
        if (!next.length || size + next.length > available)
            break;
        offsets[count++] = (uint8_t)size;
        size += next.length;
        last = next;
    }
    if (!count)
        return NULL;
    offsets[count] = (uint8_t)size;

    struct ptrail_block head = {.address = address,
                                .space = code->space,
                                .branch = last.branch,
                                .role = last.role,
                                .count = (uint8_t)count};
    if (last.displacement_size)
        head.target =
            address + size + (uint64_t)read_displacement(bytes + size, last.displacement_size);
    return store_block(graph, &head, offsets, block);
}

struct ptrail_error *ptrail_graph_block(struct ptrail_graph *graph, struct ptrail_code *code,
                                        uint64_t address, const struct ptrail_block **block) {
    struct page *page = ptrail_map_get(&code->pages, address / PAGE_BYTES);
    size_t line = address % PAGE_BYTES / LINE_BYTES;
    const struct ptrail_block *found = page ? page->lines[line] : NULL;
    while (found && found->address != address)
        found = ptrail_edges_of(found)->neighbour;
    *block = found;
    size_t available = found || code->mode == ptem_unknown ? 0 : code_length(code->space, address);
    if (!available)
        return NULL;
    if (!page)
        PTRAIL_TRY(add_page(graph, code, address / PAGE_BYTES, &page));
    PTRAIL_TRY(
        build_block(graph, code, address, page->bytes + address % PAGE_BYTES, available, block));
    if (*block) {
        ptrail_edges_of(*block)->neighbour = page->lines[line];
        page->lines[line] = *block;
    }
    return NULL;
}

struct ptrail_error *ptrail_graph_prefix(struct ptrail_graph *graph,
                                         const struct ptrail_block *block, unsigned count,
                                         const struct ptrail_block **prefix) {
    uint64_t key = (uint64_t)block->index << 8 | count;
    *prefix = ptrail_map_get(&graph->prefixes, key);
    if (*prefix)
        return NULL;
    struct ptrail_block head = {
        .address = block->address, .space = block->space, .count = (uint8_t)count};
    PTRAIL_TRY(store_block(graph, &head, block->offsets, prefix));
    return ptrail_map_put(&graph->prefixes, key, (void *)*prefix) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_graph_code(struct ptrail_graph *graph, const struct ptrail_space *space,
                                       enum pt_exec_mode mode, struct ptrail_code **code) {
    uint64_t key = (uint64_t)space->index << 8 | mode;
    struct ptrail_code *found = ptrail_map_get(&graph->codes, key);
    if (!found) {
        found = ptrail_arena_allocate(&graph->arena, sizeof *found);
        if (!found || !ptrail_map_put(&graph->codes, key, found))
            return ptrail_out_of_memory();
        *found = (struct ptrail_code){space, mode, graph->codes.count - 1};
    }
    *code = found;
    return NULL;
}

static size_t map_bytes(const struct ptrail_map *map) {
    return map->capacity * sizeof *map->slots;
}

size_t ptrail_graph_bytes(const struct ptrail_graph *graph) {
    size_t bytes = graph->arena.total_bytes + graph->bytes_arena.total_bytes +
                   map_bytes(&graph->codes) + map_bytes(&graph->prefixes);
    for (size_t i = 0; i < graph->codes.capacity; i++) {
        const struct ptrail_code *code = graph->codes.slots[i].value;
        bytes += code ? map_bytes(&code->pages) : 0;
    }
    for (size_t i = 0; i < PTRAIL_COUNT_OF(graph->shapes); i++)
        bytes += PTRAIL_BYTES(&graph->shapes[i].nodes);
    return bytes;
}

void ptrail_graph_deinit(struct ptrail_graph *graph) {
    for (size_t i = 0; i < graph->codes.capacity; i++) {
        struct ptrail_code *code = graph->codes.slots[i].value;
        if (code)
            ptrail_map_deinit(&code->pages);
    }
    for (size_t i = 0; i < PTRAIL_COUNT_OF(graph->shapes); i++)
        free(graph->shapes[i].nodes.items);
    ptrail_map_deinit(&graph->codes);
    ptrail_map_deinit(&graph->prefixes);
    ptrail_arena_deinit(&graph->arena);
    ptrail_arena_deinit(&graph->bytes_arena);
    *graph = (struct ptrail_graph){0};
}
