/* Code over time: the part of the builder that turns mappings into epochs and spaces. */
#include "recording/builder.h"

#include "recording/limits.h"

#include <stdlib.h>
#include <string.h>

static uint64_t hash_space(const struct ptrail_space *space) {
    uint64_t hash = 0;
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct ptrail_mapping *mapping = &space->mappings.items[i];
        hash = ptrail_hash(hash ^ hash >> 32) + ptrail_hash(mapping->start) + mapping->end +
               ptrail_hash(mapping->offset + mapping->module->index + 1);
    }
    return hash;
}

static bool is_same_space(const struct ptrail_space *a, const struct ptrail_space *b) {
    size_t count = a->mappings.count;
    return count == b->mappings.count && (!count || !memcmp(a->mappings.items, b->mappings.items,
                                                            count * sizeof *a->mappings.items));
}

static struct ptrail_error *intern_space(struct ptrail_builder *builder,
                                         const struct ptrail_space *draft,
                                         const struct ptrail_space **space) {
    uint64_t key = hash_space(draft);
    for (; (*space = ptrail_map_get(&builder->spaces_by_hash, key)); key++)
        if (is_same_space(*space, draft))
            return NULL;

    size_t count = draft->mappings.count;

    struct ptrail_recording *recording = builder->recording;
    struct ptrail_space *added = ptrail_arena_allocate(&recording->arena, sizeof *added);
    if (!added || !PTRAIL_PUSH(&recording->spaces, added) ||
        !PTRAIL_RESERVE(&added->mappings, count) ||
        !ptrail_map_put(&builder->spaces_by_hash, key, added))
        return ptrail_out_of_memory();
    added->index = (uint32_t)recording->spaces.count - 1;
    added->filters = &recording->filters;
    added->mappings.count = count;
    if (count)
        memcpy(added->mappings.items, draft->mappings.items, count * sizeof *draft->mappings.items);
    *space = added;
    return NULL;
}

static struct ptrail_error *end_epoch(struct ptrail_builder *builder, size_t process) {
    const struct ptrail_layout *layout = &builder->layouts.items[process];
    struct ptrail_process *owner = &builder->recording->processes.items[process];
    struct ptrail_epoch epoch = {layout->from_tsc, NULL};

    PTRAIL_TRY(intern_space(builder, &layout->space, &epoch.space));
    if (owner->epochs.count && owner->epochs.items[owner->epochs.count - 1].space == epoch.space)
        return NULL;
    return PTRAIL_PUSH(&owner->epochs, epoch) ? NULL : ptrail_out_of_memory();
}

/* Each epoch and each fork costs time and memory for a whole space. */
static struct ptrail_error *count_copy(struct ptrail_builder *builder,
                                       const struct ptrail_space *space) {
    if ((builder->mapping_count += space->mappings.count) <= PTRAIL_MAX_MAPPINGS)
        return NULL;
    return ptrail_fail("code changes too often: a recording can have at most %d mappings over time",
                       PTRAIL_MAX_MAPPINGS);
}

/* An epoch that would have lasted no time is overwritten instead. */
static struct ptrail_error *begin_epoch(struct ptrail_builder *builder, size_t process,
                                        uint64_t tsc) {
    struct ptrail_layout *layout = &builder->layouts.items[process];
    if (tsc <= layout->from_tsc)
        return NULL;
    PTRAIL_TRY(count_copy(builder, &layout->space));
    PTRAIL_TRY(end_epoch(builder, process));
    layout->from_tsc = tsc;
    return NULL;
}

struct ptrail_mapping ptrail_mapping_of_segment(const struct ptrail_module *module,
                                                const struct ptrail_elf_segment *segment) {
    uint64_t start = segment->address + module->bias;
    return (struct ptrail_mapping){start, start + segment->size, segment->offset, module};
}

struct ptrail_mapping ptrail_mapping_clip(struct ptrail_mapping mapping) {
    const struct ptrail_data *data = mapping.module->data;
    uint64_t size = mapping.end > mapping.start ? mapping.end - mapping.start : 0;
    if (data)
        size = PTRAIL_MIN(size, data->size - PTRAIL_MIN(mapping.offset, data->size));
    mapping.end = mapping.start + size;
    return mapping;
}

bool ptrail_mappings_agree(const struct ptrail_mapping *a, const struct ptrail_mapping *b) {
    return a->module == b->module &&
           (!a->module->data || a->start - a->offset == b->start - b->offset);
}

/* Puts `mapping` in place of those from `first` up to `end`, and keeps what sticks out of them. */
static struct ptrail_error *splice(struct ptrail_space *space, size_t first, size_t end,
                                   struct ptrail_mapping mapping) {
    if (!PTRAIL_RESERVE(&space->mappings, 2))
        return ptrail_out_of_memory();
    struct ptrail_mapping *items = space->mappings.items, pieces[3];
    size_t count = 0;
    if (first < end && items[first].start < mapping.start) {
        pieces[count] = items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < end && items[end - 1].end > mapping.end) {
        pieces[count] = items[end - 1];
        pieces[count].offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }
    memmove(items + first + count, items + end, (space->mappings.count - end) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->mappings.count += count - (end - first);
    if (space->mappings.count > PTRAIL_MAX_SPACE_MAPPINGS)
        return ptrail_fail("a process can have at most %d mappings at a time",
                           PTRAIL_MAX_SPACE_MAPPINGS);
    return NULL;
}

struct ptrail_error *ptrail_builder_map(struct ptrail_builder *builder, size_t process,
                                        struct ptrail_mapping mapping, uint64_t tsc) {
    mapping = ptrail_mapping_clip(mapping);
    if (mapping.start == mapping.end)
        return NULL;

    struct ptrail_space *space = &builder->layouts.items[process].space;
    const struct ptrail_mapping *items = space->mappings.items;
    size_t first = PTRAIL_COUNT_UP_TO(items, space->mappings.count, end, mapping.start);
    size_t end = first;
    bool replaces = false;
    for (; end < space->mappings.count && items[end].start < mapping.end; end++)
        replaces |= !ptrail_mappings_agree(&items[end], &mapping);
    if (replaces)
        PTRAIL_TRY(begin_epoch(builder, process, tsc));
    else if (first < end && items[first].start <= mapping.start && items[first].end >= mapping.end)
        return NULL;
    return splice(space, first, end, mapping);
}

struct ptrail_error *ptrail_builder_unmap_all(struct ptrail_builder *builder, size_t process,
                                              uint64_t tsc) {
    struct ptrail_layout *layout = &builder->layouts.items[process];
    PTRAIL_TRY(begin_epoch(builder, process, tsc));
    layout->space.mappings.count = 0;
    return NULL;
}

struct ptrail_error *ptrail_builder_inherit(struct ptrail_builder *builder, size_t process,
                                            size_t parent, uint64_t tsc) {
    const struct ptrail_space *inherited = ptrail_builder_space(builder, parent);
    PTRAIL_TRY(count_copy(builder, inherited));
    PTRAIL_TRY(ptrail_builder_unmap_all(builder, process, tsc));
    for (size_t i = 0; i < inherited->mappings.count; i++) {
        struct ptrail_mapping mapping = inherited->mappings.items[i];
        PTRAIL_TRY(ptrail_builder_add_module(builder, process, mapping.module, &mapping.module));
        PTRAIL_TRY(ptrail_builder_map(builder, process, mapping, tsc));
    }
    return NULL;
}

const struct ptrail_space *ptrail_builder_space(const struct ptrail_builder *builder,
                                                size_t process) {
    return &builder->layouts.items[process].space;
}

struct ptrail_error *ptrail_builder_finish(struct ptrail_builder *builder,
                                           struct ptrail_recording **recording) {
    for (size_t process = 0; process < builder->layouts.count; process++)
        PTRAIL_TRY(end_epoch(builder, process));
    *recording = ptrail_recording_retain(builder->recording);
    return NULL;
}
