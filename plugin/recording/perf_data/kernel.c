/* The kernel's code over time: its image, the patches that it made, and the code that it built. */
#include "recording/perf_data/perf_data.h"

#include "base/progress.h"
#include "base/text/text.h"
#include "recording/symbol_files.h"
#include "recording/symbol_table.h"

#include <stdlib.h>

static const char KERNEL_NAME[] = "[kernel.kallsyms]";

struct kernel {
    struct ptrail_perf *perf;
    struct ptrail_builder *builder;
    const struct ptrail_perf_change *text; /* perf's mapping of the image; may be null */
    /* Null if there is no image. The module's data is the file, and then all the patches. */
    const struct ptrail_elf *elf;
    const struct ptrail_module *image;
};

static const struct ptrail_space *space_of(const struct kernel *kernel) {
    return ptrail_builder_space(kernel->builder, PTRAIL_ALL_PROCESSES);
}

/* The kernel's data segments are left out: the per-CPU one has addresses of user space. */
static struct ptrail_error *map_image(struct kernel *kernel, const struct ptrail_elf *elf,
                                      struct ptrail_module description) {
    struct ptrail_data *patches;
    PTRAIL_TRY(
        ptrail_data_copy(kernel->perf->patches.count ? kernel->perf->patches.items : (void *)"",
                         kernel->perf->patches.count, &patches));
    kernel->elf = elf;
    const struct ptrail_data_part parts[] = {{elf->data, 0, elf->data->size},
                                             {patches, 0, patches->size}};
    struct ptrail_error *error = ptrail_data_join(parts, PTRAIL_COUNT_OF(parts), &description.data);
    ptrail_data_release(patches);
    PTRAIL_TRY(error);
    error = ptrail_builder_add_module(kernel->builder, PTRAIL_ALL_PROCESSES, &description,
                                      &kernel->image);
    ptrail_data_release(description.data);
    for (size_t i = 0; !error && i < elf->segments.count; i++)
        if (elf->segments.items[i].is_executable)
            error = ptrail_builder_map(
                kernel->builder, PTRAIL_ALL_PROCESSES,
                ptrail_mapping_of_segment(kernel->image, &elf->segments.items[i]), 0);
    return error;
}

/* `perf record --kcore` leaves a copy of the running kernel, modules included, beside the data. */
static struct ptrail_error *load_copy(struct kernel *kernel) {
    struct ptrail_loader *loader = kernel->perf->loader;
    if (strcmp(basename(loader->path), PTRAIL_PERF_FOLDER_FILE) != 0)
        return NULL;
    const struct ptrail_wanted wanted = {
        "[kernel.kcore]", ptrail_path_resolve(&loader->arena, loader->folder, "kcore_dir/kcore")};
    const char *names = ptrail_path_resolve(&loader->arena, loader->folder, "kcore_dir/kallsyms");
    if (!wanted.file || !names)
        return ptrail_out_of_memory();
    struct ptrail_found *found;
    PTRAIL_TRY(ptrail_loader_find(loader, &wanted, &found));
    if (!found->elf)
        return NULL;
    struct ptrail_module copy =
        ptrail_module_of_elf(wanted.system_path, found->elf, found->elf->base);
    copy.file = NULL; /* the debugger would learn nothing from it */
    PTRAIL_TRY(ptrail_kallsyms_read(kernel->builder, names, &copy.symbols));
    kernel->builder->recording->kernel_code = PTRAIL_KERNEL_CODE_COPIED;
    return map_image(kernel, found->elf, copy);
}

static struct ptrail_error *map_missing_image(struct kernel *kernel, struct ptrail_found *found) {
    const struct ptrail_perf_change *text = kernel->text;
    const struct ptrail_module missing = {.system_path = KERNEL_NAME,
                                          .problem = found->elf ? "its address was hidden from perf"
                                                                : found->problem,
                                          .load_address = text->start};
    struct ptrail_mapping mapping = {text->start, text->start + text->size};
    PTRAIL_TRY(ptrail_builder_add_module(kernel->builder, PTRAIL_ALL_PROCESSES, &missing,
                                         &mapping.module));
    PTRAIL_TRY(ptrail_builder_map(kernel->builder, PTRAIL_ALL_PROCESSES, mapping, 0));
    found->is_reported = true;
    const char *id = found->wanted.build_id;
    return ptrail_builder_warn(kernel->builder,
                               "no code for %s, which is the file vmlinux%s%s (%s); recording with "
                               "--kcore keeps a copy",
                               KERNEL_NAME, id ? " with build id " : "", id ? id : "",
                               missing.problem);
}

static struct ptrail_error *load_vmlinux(struct kernel *kernel) {
    enum { KERNEL_ALIGNMENT = 2 << 20 };
    struct ptrail_perf *perf = kernel->perf;
    struct ptrail_perf_path *path;
    PTRAIL_TRY(ptrail_perf_path(perf, KERNEL_NAME, &path));
    struct ptrail_wanted wanted = {.system_path = "vmlinux",
                                   .build_id = ptrail_perf_build_id(kernel->text, path)};
    if (wanted.build_id && perf->os_release &&
        !(wanted.file = ptrail_text_format(&perf->loader->arena, "/usr/lib/debug/boot/vmlinux-%s",
                                           perf->os_release)))
        return ptrail_out_of_memory();
    struct ptrail_found *found;
    PTRAIL_TRY(ptrail_loader_find(perf->loader, &wanted, &found));
    /* The offset is the address of a symbol at the very start of the text; 0 if it was secret. */
    uint64_t address = kernel->text->offset & -(uint64_t)KERNEL_ALIGNMENT;
    if (!found->elf || !address)
        return map_missing_image(kernel, found);
    struct ptrail_module image = ptrail_module_of_elf(wanted.system_path, found->elf, address);
    image.may_have_changed = true;
    kernel->builder->recording->kernel_code = PTRAIL_KERNEL_CODE_ON_DISK;
    PTRAIL_TRY(map_image(kernel, found->elf, image));
    return ptrail_builder_warn(kernel->builder,
                               "the kernel patches its code as it runs, and there %s differs from "
                               "what ran; record with --kcore for an exact copy",
                               found->elf->path);
}

static struct ptrail_error *load_image(struct kernel *kernel) {
    const struct ptrail_perf *perf = kernel->perf;
    size_t module_count = 0;
    for (size_t i = 0; i < perf->kernel_maps.count; i++) {
        const struct ptrail_perf_change *map = &perf->kernel_maps.items[i];
        if (strncmp(map->path->name, KERNEL_NAME, sizeof KERNEL_NAME - 1) != 0)
            module_count++;
        else if (!kernel->text)
            kernel->text = map;
    }
    kernel->builder->recording->kernel_code = PTRAIL_KERNEL_CODE_MISSING;
    PTRAIL_TRY(load_copy(kernel));
    if (kernel->image)
        return NULL;
    if (kernel->text)
        PTRAIL_TRY(load_vmlinux(kernel));
    if (!module_count || !kernel->image)
        return NULL;
    return ptrail_builder_warn(kernel->builder,
                               "no code for %zu kernel modules, whose files are linked only when "
                               "loaded; recording with --kcore keeps a copy",
                               module_count);
}

static bool is_in_image(const struct kernel *kernel, uint64_t start, uint64_t size) {
    for (const struct ptrail_mapping *mapping;
         (mapping = ptrail_space_find(space_of(kernel), start)) &&
         mapping->module == kernel->image;) {
        if (mapping->end - start >= size)
            return true;
        size -= mapping->end - start;
        start = mapping->end;
    }
    return false;
}

static struct ptrail_error *map(struct kernel *kernel, struct ptrail_mapping mapping, bool is_dated,
                                uint64_t tsc) {
    return is_dated ? ptrail_builder_map(kernel->builder, PTRAIL_ALL_PROCESSES, mapping, tsc)
                    : ptrail_perf_map_undated(kernel->perf, PTRAIL_ALL_PROCESSES, mapping);
}

/* Maps a module like `description`, whose data it takes over, where `change` applies. */
static struct ptrail_error *map_own_module(struct kernel *kernel,
                                           const struct ptrail_perf_kernel_change *change,
                                           struct ptrail_module description, uint64_t tsc) {
    struct ptrail_mapping mapping = {change->start, change->start + change->size};
    description.load_address = change->start;
    description.problem =
        description.data ? NULL : "perf has no copy of what the kernel built here";
    struct ptrail_error *error = ptrail_builder_add_module(kernel->builder, PTRAIL_ALL_PROCESSES,
                                                           &description, &mapping.module);
    ptrail_data_release(description.data);
    PTRAIL_TRY(error);
    /* Code that the kernel built did not run as part of the image, whenever that was. */
    bool is_new =
        change->kind != PTRAIL_PERF_PATCH && is_in_image(kernel, change->start, change->size);
    return map(kernel, mapping, tsc || is_new, tsc);
}

/* The mapping for the bytes at `offset` among the patches. Where those are the file's own, it is
 * the file's, so that turning something on and off again leads back to the same space. */
static struct ptrail_error *place_patch(const struct kernel *kernel, uint64_t start, uint64_t size,
                                        uint64_t offset, struct ptrail_mapping *mapping) {
    *mapping = (struct ptrail_mapping){start, start + size, kernel->elf->data->size + offset,
                                       kernel->image};
    uint8_t bytes[32];
    for (size_t i = 0; size <= sizeof bytes && i < kernel->elf->segments.count; i++) {
        struct ptrail_mapping own =
            ptrail_mapping_of_segment(kernel->image, &kernel->elf->segments.items[i]);
        if (start < own.start || start >= own.end || size > own.end - start)
            continue;
        own = ptrail_mapping_part(&own, start, start + size);
        PTRAIL_TRY(ptrail_data_read(kernel->elf->data, own.offset, size, bytes));
        if (!memcmp(bytes, kernel->perf->patches.items + offset, size))
            *mapping = own;
        break;
    }
    return NULL;
}

static struct ptrail_error *
apply_patch(struct kernel *kernel, const struct ptrail_perf_kernel_change *patch, uint64_t tsc) {
    uint64_t offset = patch->bytes_offset + patch->old_size;
    if (is_in_image(kernel, patch->start, patch->size)) {
        struct ptrail_mapping mapping;
        PTRAIL_TRY(place_patch(kernel, patch->start, patch->size, offset, &mapping));
        return map(kernel, mapping, tsc, tsc);
    }
    const struct ptrail_mapping *holder = ptrail_space_find(space_of(kernel), patch->start);
    if (!holder)
        return NULL;
    struct ptrail_module description = {.system_path = holder->module->system_path,
                                        .symbols = holder->module->symbols};
    PTRAIL_TRY(
        ptrail_data_copy(kernel->perf->patches.items + offset, patch->size, &description.data));
    return map_own_module(kernel, patch, description, tsc);
}

/* The image may be older or newer than the first patch of a place, which tells what was there.
 * Outside the kernel's own text, an address may have held other code before. */
static struct ptrail_error *undo_patch(struct kernel *kernel,
                                       const struct ptrail_perf_kernel_change *patch) {
    if (patch->kind != PTRAIL_PERF_PATCH || !kernel->text ||
        patch->start - kernel->text->start >= kernel->text->size ||
        !is_in_image(kernel, patch->start, patch->old_size))
        return NULL;
    struct ptrail_mapping mapping;
    PTRAIL_TRY(place_patch(kernel, patch->start, patch->old_size, patch->bytes_offset, &mapping));
    return map(kernel, mapping, true, 0);
}

/* The copy of the kernel is made as recording begins. Where it shows unused memory, which is full
 * of INT3 or zeros, the code came later. Leaves `*code` null then. */
static struct ptrail_error *take_from_image(const struct kernel *kernel,
                                            const struct ptrail_perf_kernel_change *symbol,
                                            struct ptrail_data **code) {
    enum { INT3 = 0xcc };
    const struct ptrail_mapping *holder = ptrail_space_find(space_of(kernel), symbol->start);
    if (!holder || holder->module != kernel->image || symbol->size > holder->end - symbol->start)
        return NULL;
    const struct ptrail_data_part part = {
        kernel->image->data, holder->offset + (symbol->start - holder->start), symbol->size};
    uint8_t first;
    PTRAIL_TRY(ptrail_data_read(part.data, part.offset, 1, &first));
    return first && first != INT3 ? ptrail_data_join(&part, 1, code) : NULL;
}

static struct ptrail_error *
add_symbol(struct kernel *kernel, const struct ptrail_perf_kernel_change *symbol, uint64_t tsc) {
    struct ptrail_module description = {
        .system_path = symbol->is_bpf ? "[bpf]" : "[trampoline]",
        .symbols = ptrail_symbols_of_one(
            (struct ptrail_symbol){symbol->start, symbol->start + symbol->size, symbol->name},
            &kernel->builder->recording->arena)};
    if (!description.symbols)
        return ptrail_out_of_memory();
    if (!(description.data = ptrail_data_retain(ptrail_perf_find_bpf(kernel->perf, symbol))))
        PTRAIL_TRY(take_from_image(kernel, symbol, &description.data));
    return map_own_module(kernel, symbol, description, tsc);
}

static struct ptrail_error *apply(struct kernel *kernel,
                                  const struct ptrail_perf_kernel_change *change) {
    uint64_t tsc = ptrail_perf_tsc(&kernel->builder->recording->clock, change->ns);
    if (!change->size)
        return NULL;
    if (change->kind == PTRAIL_PERF_PATCH)
        return apply_patch(kernel, change, tsc);
    if (change->kind == PTRAIL_PERF_SYMBOL)
        return add_symbol(kernel, change, tsc);
    /* Other code may take its place, and must not be read from the image. */
    if (!tsc || !is_in_image(kernel, change->start, change->size))
        return NULL;
    return ptrail_builder_unmap(kernel->builder, PTRAIL_ALL_PROCESSES, change->start,
                                change->start + change->size, tsc);
}

static int compare_changes(const void *first, const void *second) {
    const struct ptrail_perf_kernel_change *a = first, *b = second;
    return a->ns != b->ns ? PTRAIL_COMPARE(a->ns, b->ns) : PTRAIL_COMPARE(a->order, b->order);
}

struct ptrail_error *ptrail_perf_load_kernel(struct ptrail_perf *perf) {
    struct kernel kernel = {perf, &perf->loader->builder};
    if (perf->pt_event->exclude_kernel)
        return NULL;
    PTRAIL_TRY(load_image(&kernel));
    /* What the kernel built is reached only through its image. */
    struct ptrail_perf_kernel_change *changes = perf->kernel_changes.items;
    size_t count = perf->kernel_changes.count;
    if (!kernel.image || !count)
        return NULL;
    qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t i = count; i--;)
        PTRAIL_TRY(undo_patch(&kernel, &changes[i]));
    for (size_t i = 0; i < count; i++) {
        PTRAIL_TRY(
            ptrail_progress_report(&perf->loader->options.progress, "Placing code", i, count));
        PTRAIL_TRY(apply(&kernel, &changes[i]));
    }
    return NULL;
}
