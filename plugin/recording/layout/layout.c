/* Code over time: the part of the builder that turns mappings into epochs and spaces. */
#include "recording/layout/layout.h"

#include "recording/limits.h"

static struct ptrail_layout *layout_of(struct ptrail_builder *builder, size_t process) {
    return process == PTRAIL_ALL_PROCESSES ? &builder->kernel_layout
                                           : &builder->layouts.items[process];
}

static struct ptrail_error *intern_space(struct ptrail_builder *builder,
                                         const struct ptrail_space *draft,
                                         const struct ptrail_space **space) {
    if (builder->editor.has_failed)
        return ptrail_out_of_memory();
    uint64_t key = draft->root ? draft->root->hash : 0, start, end;
    for (; (*space = ptrail_map_get(&builder->spaces_by_hash, key)); key++)
        if (!ptrail_space_difference(*space, draft, 0, &start, &end))
            return NULL;

    struct ptrail_recording *recording = builder->recording;
    struct ptrail_space *added = ptrail_arena_allocate(&recording->arena, sizeof *added);
    if (!added || !PTRAIL_PUSH(&recording->spaces, added) ||
        !ptrail_map_put(&builder->spaces_by_hash, key, added))
        return ptrail_out_of_memory();
    *added = (struct ptrail_space){(uint32_t)recording->spaces.count - 1, draft->root,
                                   &recording->filters};
    builder->editor.generation++;
    *space = added;
    return NULL;
}

struct ptrail_error *ptrail_layout_end_epoch(struct ptrail_builder *builder,
                                             struct ptrail_layout *layout,
                                             struct ptrail_process *owner) {
    struct ptrail_epoch epoch = {layout->from_tsc, NULL};
    PTRAIL_TRY(intern_space(builder, &layout->space, &epoch.space));
    layout->space.root = epoch.space->root;
    if (owner->epochs.count && owner->epochs.items[owner->epochs.count - 1].space == epoch.space)
        return NULL;
    return PTRAIL_PUSH(&owner->epochs, epoch) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_layout_count_changes(struct ptrail_builder *builder, size_t count) {
    if ((builder->change_count += count) <= PTRAIL_MAX_MAPPINGS)
        return NULL;
    return ptrail_fail("code changes too often: a recording can have at most %d mappings over time",
                       PTRAIL_MAX_MAPPINGS);
}

struct ptrail_error *ptrail_builder_begin_epoch(struct ptrail_builder *builder, size_t process,
                                                uint64_t tsc) {
    struct ptrail_layout *layout = layout_of(builder, process);
    if (tsc <= layout->from_tsc)
        return NULL;
    PTRAIL_TRY(ptrail_layout_count_changes(builder, 1));
    PTRAIL_TRY(ptrail_layout_end_epoch(builder, layout, ptrail_builder_process(builder, process)));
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

/* Offsets mean nothing in missing code. */
static bool agree(const struct ptrail_mapping *a, const struct ptrail_mapping *b) {
    return a->module->data ? ptrail_mappings_align(a, b) : a->module == b->module;
}

const struct ptrail_mapping *ptrail_space_find_rival(const struct ptrail_space *space,
                                                     const struct ptrail_mapping *mapping) {
    const struct ptrail_mapping *other = ptrail_space_next(space, mapping->start);
    while (other && other->start < mapping->end && agree(other, mapping))
        other = ptrail_space_next(space, other->end);
    return other && other->start < mapping->end ? other : NULL;
}

/* Empties a range, and keeps the parts of mappings that stick out of it. */
static void clear(struct ptrail_space_editor *editor, struct ptrail_space *space, uint64_t start,
                  uint64_t end) {
    const struct ptrail_mapping *first = ptrail_space_next(space, start),
                                *last = ptrail_space_find(space, end - 1);
    if (!first || first->start >= end)
        return;
    space->root = ptrail_space_tree_remove(editor, space->root, start, end);
    if (first->start < start)
        space->root = ptrail_space_tree_add(editor, space->root,
                                            ptrail_mapping_part(first, first->start, start));
    if (last && last->end > end)
        space->root =
            ptrail_space_tree_add(editor, space->root, ptrail_mapping_part(last, end, last->end));
}

/* Mappings that go on from one another become one, so that equal spaces have equal trees. */
static struct ptrail_mapping widen(const struct ptrail_space *space,
                                   struct ptrail_mapping mapping) {
    const struct ptrail_mapping *before = ptrail_space_find(space, mapping.start - 1),
                                *after = ptrail_space_find(space, mapping.end);
    return ptrail_mapping_part(
        &mapping, before && ptrail_mappings_align(before, &mapping) ? before->start : mapping.start,
        after && ptrail_mappings_align(after, &mapping) ? after->end : mapping.end);
}

struct ptrail_error *ptrail_builder_map(struct ptrail_builder *builder, size_t process,
                                        struct ptrail_mapping mapping, uint64_t tsc) {
    mapping = ptrail_mapping_clip(mapping);
    if (mapping.start == mapping.end)
        return NULL;
    PTRAIL_TRY(ptrail_layout_count_changes(builder, 1));
    struct ptrail_space *space = &layout_of(builder, process)->space;
    const struct ptrail_mapping *holder = ptrail_space_find(space, mapping.start);
    if (holder && holder->end >= mapping.end && agree(holder, &mapping))
        return NULL;
    if (ptrail_space_find_rival(space, &mapping))
        PTRAIL_TRY(ptrail_builder_begin_epoch(builder, process, tsc));
    mapping = widen(space, mapping);
    clear(&builder->editor, space, mapping.start, mapping.end);
    space->root = ptrail_space_tree_add(&builder->editor, space->root, mapping);
    return builder->editor.has_failed ? ptrail_out_of_memory() : NULL;
}

struct ptrail_error *ptrail_builder_unmap(struct ptrail_builder *builder, size_t process,
                                          uint64_t start, uint64_t end, uint64_t tsc) {
    PTRAIL_TRY(ptrail_layout_count_changes(builder, 1));
    PTRAIL_TRY(ptrail_builder_begin_epoch(builder, process, tsc));
    if (start < end)
        clear(&builder->editor, &layout_of(builder, process)->space, start, end);
    return builder->editor.has_failed ? ptrail_out_of_memory() : NULL;
}

struct ptrail_error *ptrail_builder_unmap_all(struct ptrail_builder *builder, size_t process,
                                              uint64_t tsc) {
    return ptrail_builder_unmap(builder, process, 0, UINT64_MAX, tsc);
}

static struct ptrail_error *drop_repeats(struct ptrail_builder *builder,
                                         const struct ptrail_module **modules, size_t *count) {
    if (!PTRAIL_REACH(&builder->marks, builder->recording->modules.count))
        return ptrail_out_of_memory();
    size_t kept = 0;
    builder->pass++;
    for (size_t i = 0; i < *count; i++) {
        size_t *mark = &builder->marks.items[modules[i]->index];
        if (*mark != builder->pass)
            modules[kept++] = modules[i];
        *mark = builder->pass;
    }
    *count = kept;
    return NULL;
}

static struct ptrail_error *list_inherited(struct ptrail_builder *builder,
                                           const struct ptrail_space *space) {
    size_t count = 0;
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
         mapping = ptrail_space_next(space, mapping->end))
        count++;
    PTRAIL_TRY(ptrail_layout_count_changes(builder, count));
    const struct ptrail_module **modules =
        ptrail_arena_allocate(&builder->recording->arena, count * sizeof *modules);
    if (!modules)
        return ptrail_out_of_memory();
    const struct ptrail_mapping *mapping = NULL;
    for (size_t i = 0; i < count; i++) {
        mapping = ptrail_space_next(space, mapping ? mapping->end : 0);
        modules[i] = mapping->module;
    }
    builder->inherited = *space;
    builder->inherited_modules = modules;
    builder->inherited_count = count;
    return drop_repeats(builder, modules, &builder->inherited_count);
}

struct ptrail_error *ptrail_builder_inherit(struct ptrail_builder *builder, size_t process,
                                            size_t parent, uint64_t tsc) {
    const struct ptrail_space space = layout_of(builder, parent)->space;
    builder->editor.generation++;
    PTRAIL_TRY(ptrail_builder_begin_epoch(builder, process, tsc));
    layout_of(builder, process)->space = space;
    if (space.root != builder->inherited.root)
        PTRAIL_TRY(list_inherited(builder, &space));
    struct ptrail_process *child = ptrail_builder_process(builder, process);
    PTRAIL_TRY(ptrail_layout_count_changes(builder, builder->inherited_count));
    if (!child->modules.count && builder->inherited_count) {
        child->modules.items = builder->inherited_modules;
        child->modules.count = builder->inherited_count;
        return NULL;
    }
    for (size_t i = 0; i < builder->inherited_count; i++)
        PTRAIL_TRY(ptrail_builder_list_module(builder, process, builder->inherited_modules[i]));
    return NULL;
}

const struct ptrail_space *ptrail_builder_space(struct ptrail_builder *builder, size_t process) {
    return &layout_of(builder, process)->space;
}

static struct ptrail_error *finish_process(struct ptrail_builder *builder, size_t process) {
    struct ptrail_process *owner = ptrail_builder_process(builder, process);
    if (owner->modules.capacity)
        PTRAIL_TRY(drop_repeats(builder, owner->modules.items, &owner->modules.count));
    return ptrail_layout_end_epoch(builder, layout_of(builder, process), owner);
}

struct ptrail_error *ptrail_layout_finish(struct ptrail_builder *builder) {
    for (size_t process = 0; process < builder->layouts.count; process++)
        PTRAIL_TRY(finish_process(builder, process));
    if (!builder->recording->kernel.modules.count)
        return NULL;
    PTRAIL_TRY(finish_process(builder, PTRAIL_ALL_PROCESSES));
    return ptrail_layout_add_kernel(builder);
}
