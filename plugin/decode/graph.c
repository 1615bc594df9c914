#include "decode/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    /* No instruction of a block begins later than this, so that its offsets fit a byte. */
    LAST_START = UINT8_MAX - PTRAIL_LONGEST_INSTRUCTION,
    /* A page holds every block that begins in it, and what an instruction decoder may peek at. */
    PAGE_REACH = PAGE_BYTES + UINT8_MAX + 1,
};

/* Code as a space shows it from an aligned address on, with zeros where it has none. */
struct page {
    const struct ptrail_space *space;
    struct page *other; /* at the same address */
    uint8_t bytes[PAGE_REACH];
};

static const struct ptrail_mapping *find_code(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    const struct ptrail_data *data = mapping ? mapping->module->data : NULL;
    return data && mapping->offset < data->size &&
                   address - mapping->start < data->size - mapping->offset
               ? mapping
               : NULL;
}

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address) {
    return find_code(space, address);
}

/* A mapping may reach past the end of its file. */
static uint64_t code_end(const struct ptrail_mapping *mapping) {
    const struct ptrail_data *data = mapping->module->data;
    uint64_t stored = data && mapping->offset < data->size ? data->size - mapping->offset : 0;
    return mapping->start + PTRAIL_MIN(stored, mapping->end - mapping->start);
}

/* How many bytes of code follow `address` without a hole, up to what a block can hold. */
static size_t code_length(const struct ptrail_space *space, uint64_t address) {
    uint64_t length = 0;
    for (const struct ptrail_mapping *mapping;
         length < UINT8_MAX && (mapping = find_code(space, address + length));)
        length = code_end(mapping) - address;
    return PTRAIL_MIN(length, UINT8_MAX);
}

static struct ptrail_error *fill_page(struct page *page, uint64_t address) {
    const struct ptrail_mapping *mappings = page->space->mappings.items;
    size_t count = page->space->mappings.count;
    uint64_t end = address + PTRAIL_MIN(PAGE_REACH, UINT64_MAX - address);
    size_t below = PTRAIL_COUNT_UP_TO(mappings, count, start, address);
    for (size_t i = below ? below - 1 : 0; i < count && mappings[i].start < end; i++) {
        uint64_t low = PTRAIL_MAX(address, mappings[i].start);
        uint64_t high = PTRAIL_MIN(end, code_end(&mappings[i]));
        if (low < high)
            PTRAIL_TRY(ptrail_data_read(mappings[i].module->data,
                                        mappings[i].offset + (low - mappings[i].start), high - low,
                                        page->bytes + (low - address)));
    }
    return NULL;
}

static struct ptrail_error *read_code(struct ptrail_graph *graph, const struct ptrail_space *space,
                                      uint64_t address, const uint8_t **bytes) {
    uint64_t base = address - address % PAGE_BYTES;
    uint64_t key = base ^ ptrail_hash(space->index);
    struct page *first = ptrail_map_get(&graph->pages, key), *page = first;
    while (page && page->space != space)
        page = page->other;
    if (!page) {
        page = ptrail_arena_allocate(&graph->page_arena, sizeof *page);
        if (!page)
            return ptrail_out_of_memory();
        page->space = space;
        page->other = first;
        PTRAIL_TRY(fill_page(page, base));
        if (!ptrail_map_put(&graph->pages, key, page))
            return ptrail_out_of_memory();
    }
    *bytes = page->bytes + (address - base);
    return NULL;
}

static struct ptrail_error *store_block(struct ptrail_graph *graph, struct ptrail_map *map,
                                        uint64_t key, const struct ptrail_block *head,
                                        const uint8_t *offsets, const struct ptrail_block **block) {
    size_t size = offsetof(struct ptrail_block, offsets) + head->count + 1;
    struct ptrail_edges *edges =
        ptrail_arena_allocate(&graph->arena, sizeof *edges + size + PTRAIL_OFFSETS_SLACK);
    if (!edges || !ptrail_map_put(map, key, edges + 1))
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

struct ptrail_error *ptrail_graph_add(struct ptrail_graph *graph, struct ptrail_code *code,
                                      uint64_t address, const struct ptrail_block **block) {
    *block = NULL;
    size_t available = code_length(code->space, address);
    if (!available || code->mode == ptem_unknown)
        return NULL;
    const uint8_t *bytes;
    PTRAIL_TRY(read_code(graph, code->space, address, &bytes));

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
    return store_block(graph, &code->blocks, address, &head, offsets, block);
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
    return store_block(graph, &graph->prefixes, key, &head, block->offsets, prefix);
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
    size_t bytes = graph->arena.total_bytes + graph->page_arena.total_bytes +
                   map_bytes(&graph->codes) + map_bytes(&graph->pages) +
                   map_bytes(&graph->prefixes);
    for (size_t i = 0; i < graph->codes.capacity; i++) {
        const struct ptrail_code *code = graph->codes.slots[i].value;
        bytes += code ? map_bytes(&code->blocks) : 0;
    }
    for (size_t i = 0; i < PTRAIL_COUNT_OF(graph->shapes); i++)
        bytes += PTRAIL_BYTES(&graph->shapes[i].nodes);
    return bytes;
}

void ptrail_graph_deinit(struct ptrail_graph *graph) {
    for (size_t i = 0; i < graph->codes.capacity; i++) {
        struct ptrail_code *code = graph->codes.slots[i].value;
        if (code)
            ptrail_map_deinit(&code->blocks);
    }
    for (size_t i = 0; i < PTRAIL_COUNT_OF(graph->shapes); i++)
        free(graph->shapes[i].nodes.items);
    ptrail_map_deinit(&graph->codes);
    ptrail_map_deinit(&graph->pages);
    ptrail_map_deinit(&graph->prefixes);
    ptrail_arena_deinit(&graph->arena);
    ptrail_arena_deinit(&graph->page_arena);
    *graph = (struct ptrail_graph){0};
}
