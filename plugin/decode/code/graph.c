#include "decode/code/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    LINE_BYTES = 32,
    /* No instruction of a block begins later than this, so that its offsets fit a byte. */
    LAST_START = UINT8_MAX - PTRAIL_LONGEST_INSTRUCTION,
};

/* Kept in front of each block. */
struct links {
    const struct ptrail_block *neighbour; /* an older one that begins in the same line */
    _Atomic(const struct ptrail_block *) prefixes;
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
struct ptrail_page {
    struct page_key key;
    const uint8_t *bytes; /* an instruction decoder may peek past their end */
    bool may_have_changed;
    struct ptrail_page *same_hash;
    _Atomic(const struct ptrail_block *) lines[];
};

static struct links *links_of(const struct ptrail_block *block) {
    return (struct links *)block - 1;
}

static const struct ptrail_mapping *find_code(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    return mapping && mapping->module->data ? mapping : NULL;
}

bool ptrail_space_has_code(const struct ptrail_space *space, uint64_t address) {
    return find_code(space, address);
}

/* Gives the graph's page for `key`. If it has none, `fresh` becomes that page, unless it is null or
 * memory runs out. */
static struct ptrail_page *share_page(struct ptrail_graph *graph, const struct page_key *key,
                                      struct ptrail_page *fresh) {
    uint64_t hash =
        ptrail_hash(ptrail_hash((uintptr_t)key->owner + key->offset) + key->reach) + key->start;
    pthread_mutex_lock(&graph->lock);
    struct ptrail_page *first = ptrail_map_get(&graph->pages, hash), *page = first;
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
                                      struct ptrail_page **page) {
    if ((*page = share_page(builder->graph, key, NULL)))
        return NULL;
    size_t line_count = (key->size + LINE_BYTES - 1U) / LINE_BYTES, count;
    struct ptrail_page *fresh =
        ptrail_arena_allocate(&builder->arena, sizeof *fresh + line_count * sizeof *fresh->lines);
    uint8_t *bytes =
        ptrail_arena_allocate(&builder->bytes_arena, key->reach + PTRAIL_LONGEST_INSTRUCTION);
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

/* Another worker may have added the same block to the list since `first` was read from it. */
static struct ptrail_error *add_block(struct ptrail_graph_builder *builder,
                                      _Atomic(const struct ptrail_block *) *list,
                                      const struct ptrail_block *first,
                                      const struct ptrail_block *head, const uint8_t *offsets,
                                      const struct ptrail_block **block) {
    size_t size = offsetof(struct ptrail_block, offsets) + head->count + 1;
    struct links *links =
        ptrail_arena_allocate(&builder->arena, sizeof *links + size + PTRAIL_OFFSETS_SLACK);
    if (!links)
        return ptrail_out_of_memory();
    struct ptrail_block *stored = (struct ptrail_block *)(links + 1);
    *stored = *head;
    stored->index = builder->graph->block_count++;
    memcpy(stored->offsets, offsets, head->count + 1U);
    links->neighbour = first;
    while (!atomic_compare_exchange_strong(list, &links->neighbour, stored))
        for (*block = links->neighbour; *block != first; *block = links_of(*block)->neighbour)
            if ((*block)->address == head->address && (*block)->count == head->count)
                return NULL;
    *block = stored;
    return NULL;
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
    if (last.displacement_size)
        head->target = head->address + size +
                       (uint64_t)read_displacement(head->bytes + size, last.displacement_size);
    return NULL;
}

static inline struct ptrail_error *block_in_page(struct ptrail_graph_builder *builder,
                                                 const struct ptrail_space *space,
                                                 struct ptrail_page *page, uint64_t address,
                                                 const struct ptrail_block **block) {
    size_t offset = address - page->key.start;
    _Atomic(const struct ptrail_block *) *line = &page->lines[offset / LINE_BYTES];
    const struct ptrail_block *first = *line, *found = first;
    while (found && found->address != address)
        found = links_of(found)->neighbour;
    if ((*block = found))
        return NULL;
    uint8_t offsets[LAST_START + 2];
    struct ptrail_block head = {.address = address,
                                .space = space,
                                .bytes = page->bytes + offset,
                                .mode = (uint8_t)page->key.mode,
                                .may_have_changed = page->may_have_changed};
    PTRAIL_TRY(measure_block(builder, page->key.reach - offset, &head, offsets));
    return head.count ? add_block(builder, line, first, &head, offsets, block) : NULL;
}

struct ptrail_error *ptrail_graph_block(struct ptrail_graph_builder *builder,
                                        struct ptrail_code code, uint64_t address,
                                        const struct ptrail_block **block) {
    struct ptrail_recent_page *recent =
        &builder->recent[address / PAGE_BYTES % PTRAIL_COUNT_OF(builder->recent)];
    struct ptrail_page *page = recent->page;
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

struct ptrail_error *ptrail_graph_prefix(struct ptrail_graph_builder *builder,
                                         const struct ptrail_block *block, unsigned count,
                                         const struct ptrail_block **prefix) {
    const struct ptrail_block *first = links_of(block)->prefixes;
    for (*prefix = first; *prefix; *prefix = links_of(*prefix)->neighbour)
        if ((*prefix)->count == count)
            return NULL;
    struct ptrail_block head = *block;
    head.target = 0;
    head.branch = PTRAIL_BRANCH_NONE;
    head.role = PTRAIL_ROLE_NONE;
    head.count = (uint8_t)count;
    return add_block(builder, &links_of(block)->prefixes, first, &head, block->offsets, prefix);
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
}
