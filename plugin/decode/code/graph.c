#include "decode/code/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    LINE_BYTES = 64,
    /* No instruction of a block begins later than this, so that its offsets fit a byte. */
    LAST_START = UINT8_MAX - PTRAIL_LONGEST_INSTRUCTION,
};

/* Equal keys mean equal bytes at equal addresses. */
struct page_key {
    const void *owner;    /* the module; or the space, for an instruction that spans two mappings */
    uint64_t offset;      /* of `start` in the module */
    uint64_t start;       /* blocks begin from here on, */
    uint16_t size, reach; /* in `size` bytes, and end within `reach` */
    uint32_t mode;
};

/* What one mapping has of one page. Blocks are found by line rather than by a hash, since
 * neighbours run together. */
struct ptrail_code_page {
    struct page_key key;
    const uint8_t *bytes; /* an instruction decoder may peek past their end */
    bool may_have_changed;
    struct ptrail_code_page *same_hash;
    _Atomic(const struct ptrail_block *) lines[];
};

static const struct ptrail_mapping *find_code(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    return mapping && mapping->module->data ? mapping : NULL;
}

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address) {
    return find_code(space, address);
}

/* Gives the graph's page for `key`. If it has none, `fresh` becomes that page, unless it is null or
 * memory runs out. */
static struct ptrail_code_page *share_page(struct ptrail_graph *graph, const struct page_key *key,
                                           struct ptrail_code_page *fresh) {
    uint64_t hash =
        ptrail_hash(ptrail_hash((uintptr_t)key->owner + key->offset) + key->reach) + key->start;
    pthread_mutex_lock(&graph->lock);
    struct ptrail_code_page *first = ptrail_map_get(&graph->pages, hash), *page = first;
    while (page && memcmp(&page->key, key, sizeof *key) != 0)
        page = page->same_hash;
    if (!page && fresh) {
        fresh->same_hash = first;
        page = ptrail_map_put(&graph->pages, hash, fresh) ? fresh : NULL;
    }
    pthread_mutex_unlock(&graph->lock);
    return page;
}

static struct ptrail_error *find_page(struct ptrail_graph_builder *builder,
                                      const struct ptrail_space *space, const struct page_key *key,
                                      struct ptrail_code_page **page) {
    if ((*page = share_page(builder->graph, key, NULL)))
        return NULL;
    size_t line_count = (key->size + LINE_BYTES - 1U) / LINE_BYTES, count;
    struct ptrail_code_page *fresh =
        ptrail_arena_allocate(&builder->arena, sizeof *fresh + line_count * sizeof *fresh->lines);
    uint8_t *bytes =
        ptrail_arena_allocate(&builder->bytes_arena, key->reach + PTRAIL_INSTRUCTION_REACH);
    if (!fresh || !bytes)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_space_read(space, key->start, key->reach, bytes, &count));
    fresh->key = *key;
    fresh->bytes = bytes;
    fresh->may_have_changed = find_code(space, key->start)->module->may_have_changed;
    return (*page = share_page(builder->graph, key, fresh)) ? NULL : ptrail_out_of_memory();
}

static struct page_key key_in_mapping(const struct ptrail_mapping *mapping, uint64_t address,
                                      unsigned mode) {
    uint64_t start = PTRAIL_MAX(address / PAGE_BYTES * PAGE_BYTES, mapping->start);
    uint64_t room = PAGE_BYTES - start % PAGE_BYTES, left = mapping->end - start;
    return (struct page_key){mapping->module,
                             mapping->offset + (start - mapping->start),
                             start,
                             (uint16_t)PTRAIL_MIN(room, left),
                             (uint16_t)PTRAIL_MIN(room + UINT8_MAX, left),
                             mode};
}

static struct page_key key_across_mappings(struct ptrail_code code, uint64_t address) {
    uint64_t reach = 0;
    for (const struct ptrail_mapping *mapping;
         reach < PTRAIL_LONGEST_INSTRUCTION && (mapping = find_code(code.space, address + reach));)
        reach = PTRAIL_MIN(mapping->end - address, PTRAIL_LONGEST_INSTRUCTION);
    return (struct page_key){code.space, 0, address, 1, (uint16_t)reach, code.mode};
}

/* Null if memory runs out. */
static struct ptrail_block *store_block(struct ptrail_graph_builder *builder,
                                        const struct ptrail_block *head, const uint8_t *offsets) {
    size_t size = offsetof(struct ptrail_block, offsets) + head->count + 1;
    struct ptrail_block_links *links =
        ptrail_arena_allocate(&builder->arena, sizeof *links + size + PTRAIL_OFFSETS_SLACK);
    if (!links)
        return NULL;
    struct ptrail_block *stored = (struct ptrail_block *)(links + 1);
    *stored = *head;
    stored->index = builder->graph->block_count++;
    memcpy(stored->offsets, offsets, head->count + 1U);
    return stored;
}

static const struct ptrail_block *find_in_line(const struct ptrail_block *block, uint64_t address) {
    while (block && block->address != address)
        block = ptrail_block_links(block)->neighbour;
    return block;
}

static int64_t read_displacement(const uint8_t *end, unsigned size) {
    int64_t value = end[-1] < 0x80 ? end[-1] : end[-1] - 0x100;
    for (unsigned i = 2; i <= size; i++)
        value = value * 0x100 + end[-(int)i];
    return value;
}

/* Fills in `head` from its address, bytes and mode. Its count is 0 if there is no instruction. */
static struct ptrail_error *measure_block(struct ptrail_graph_builder *builder, size_t available,
                                          struct ptrail_block *head, uint8_t *offsets) {
    struct ptrail_shapes *shapes = &builder->shapes[head->mode / 32];
    struct ptrail_instruction last = {0};
    size_t count = 0, size = 0;
    while (size <= LAST_START && !last.branch && !last.role) {
        struct ptrail_instruction next;
        PTRAIL_TRY(ptrail_instruction_decode(shapes, head->mode, head->bytes + size, &next));
        if (!next.length || size + next.length > available)
            break;
        offsets[count++] = (uint8_t)size;
        size += next.length;
        last = next;
    }
    offsets[count] = (uint8_t)size;
    head->branch = last.branch;
    head->role = last.role;
    head->count = (uint8_t)count;
    if (last.displacement)
        head->target =
            head->address + size +
            (uint64_t)read_displacement(head->bytes + size, 1U << (last.displacement - 1));
    return NULL;
}

static inline struct ptrail_error *block_in_page(struct ptrail_graph_builder *builder,
                                                 const struct ptrail_space *space,
                                                 struct ptrail_code_page *page, uint64_t address,
                                                 const struct ptrail_block **block) {
    size_t offset = address - page->key.start;
    _Atomic(const struct ptrail_block *) *line = &page->lines[offset / LINE_BYTES];
    const struct ptrail_block *first = *line;
    if ((*block = find_in_line(first, address)))
        return NULL;
    uint8_t offsets[LAST_START + 2];
    struct ptrail_block head = {.address = address,
                                .space = space,
                                .bytes = page->bytes + offset,
                                .mode = (uint8_t)page->key.mode,
                                .may_have_changed = page->may_have_changed};
    PTRAIL_TRY(measure_block(builder, page->key.reach - offset, &head, offsets));
    if (!head.count)
        return NULL;
    const struct ptrail_block *stored = store_block(builder, &head, offsets);
    if (!stored)
        return ptrail_out_of_memory();
    /* Another worker may have added the same block meanwhile. */
    ptrail_block_links(stored)->neighbour = first;
    while (!atomic_compare_exchange_strong(line, &ptrail_block_links(stored)->neighbour, stored))
        if ((*block = find_in_line(ptrail_block_links(stored)->neighbour, address)))
            return NULL;
    *block = stored;
    return NULL;
}

static struct ptrail_recent_page *recent_page(struct ptrail_graph_builder *builder,
                                              uint64_t address) {
    return &builder->recent[address / PAGE_BYTES % PTRAIL_COUNT_OF(builder->recent)];
}

struct ptrail_error *ptrail_graph_block(struct ptrail_graph_builder *builder,
                                        struct ptrail_code code, uint64_t address,
                                        const struct ptrail_block **block) {
    struct ptrail_recent_page *recent = recent_page(builder, address);
    struct ptrail_code_page *page = recent->page;
    if (recent->space != code.space || page->key.mode != code.mode ||
        address - page->key.start >= page->key.size) {
        const struct ptrail_mapping *mapping = find_code(code.space, address);
        *block = NULL;
        if (!mapping || !code.mode)
            return NULL;
        struct page_key key = key_in_mapping(mapping, address, code.mode);
        PTRAIL_TRY(find_page(builder, code.space, &key, &page));
        *recent = (struct ptrail_recent_page){code.space, page};
    }
    PTRAIL_TRY(block_in_page(builder, code.space, page, address, block));
    if (*block || page->key.start + page->key.reach - address >= PTRAIL_LONGEST_INSTRUCTION)
        return NULL;
    struct page_key key = key_across_mappings(code, address);
    PTRAIL_TRY(find_page(builder, code.space, &key, &page));
    return block_in_page(builder, code.space, page, address, block);
}

static bool holds(const struct ptrail_code_page *page, const struct ptrail_block *block) {
    return (uintptr_t)block->bytes - (uintptr_t)page->bytes < page->key.size;
}

struct ptrail_error *ptrail_graph_link(struct ptrail_graph_builder *builder,
                                       struct ptrail_code code, uint64_t address,
                                       const struct ptrail_block **block) {
    const struct ptrail_block *from = *block;
    PTRAIL_TRY(ptrail_graph_block(builder, code, address, block));
    const struct ptrail_code_page *page = recent_page(builder, address)->page;
    if (*block && holds(page, from) && holds(page, *block))
        atomic_store_explicit(&ptrail_block_links(from)->next[address == from->target], *block,
                              memory_order_release);
    return NULL;
}

struct ptrail_error *ptrail_graph_prefix(struct ptrail_graph_builder *builder,
                                         const struct ptrail_block *block, unsigned count,
                                         const struct ptrail_block **prefix) {
    struct ptrail_graph *graph = builder->graph;
    uint64_t key = (uint64_t)block->index << 8 | count;
    pthread_mutex_lock(&graph->lock);
    struct ptrail_block *found = ptrail_map_get(&graph->prefixes, key);
    if (!found) {
        struct ptrail_block head = *block;
        head.target = 0;
        head.branch = PTRAIL_BRANCH_NONE;
        head.role = PTRAIL_ROLE_NONE;
        head.count = (uint8_t)count;
        found = store_block(builder, &head, block->offsets);
        found = found && ptrail_map_put(&graph->prefixes, key, found) ? found : NULL;
    }
    pthread_mutex_unlock(&graph->lock);
    *prefix = found;
    return found ? NULL : ptrail_out_of_memory();
}

size_t ptrail_graph_builder_bytes(const struct ptrail_graph_builder *builder) {
    size_t bytes = builder->arena.total_bytes + builder->bytes_arena.total_bytes;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(builder->shapes); i++)
        bytes += PTRAIL_BYTES(&builder->shapes[i].nodes);
    return bytes;
}

void ptrail_graph_builder_shrink(struct ptrail_graph_builder *builder) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(builder->shapes); i++) {
        free(builder->shapes[i].nodes.items);
        builder->shapes[i] = (struct ptrail_shapes){0};
    }
}

void ptrail_graph_builder_deinit(struct ptrail_graph_builder *builder) {
    ptrail_graph_builder_shrink(builder);
    ptrail_arena_deinit(&builder->arena);
    ptrail_arena_deinit(&builder->bytes_arena);
}

void ptrail_graph_deinit(struct ptrail_graph *graph) {
    ptrail_map_deinit(&graph->pages);
    ptrail_map_deinit(&graph->prefixes);
}
