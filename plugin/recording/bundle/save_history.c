/* Saving code that is made of many parts, or that changed often, as a history of its changes. */
#include "recording/bundle/bundle.h"
#include "recording/bundle/saver.h"

#include "base/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* An ELF file numbers its sections in 16 bits, and each has more header than this much code. */
enum { MOST_SEGMENTS = 32768, LONGEST_FILLED_HOLE = 128 };

#define PUT(out, type, ...)                                                                        \
    ptrail_write((out), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* Where the bytes are in the bundle's one file of generated code. */
static uint64_t pack(struct ptrail_saver *saver, struct ptrail_data *code) {
    const uint64_t *known = ptrail_map_get(&saver->generated_offsets, (uintptr_t)code);
    if (known)
        return *known;
    uint64_t offset = saver->generated_size;
    saver->generated_size += code->size;
    ptrail_saver_remember(saver, &saver->generated_offsets, (uintptr_t)code, offset);
    ptrail_saver_has(
        saver, PTRAIL_PUSH(&saver->generated, (struct ptrail_data_part){code, 0, code->size}));
    return offset;
}

static void write_module(struct ptrail_saver *saver, struct ptrail_writer *out,
                         const struct ptrail_module *module) {
    PUT(out, uint8_t, PTRAIL_HISTORY_MODULE);
    PUT(out, uint32_t, module->index,
        module->symbols ? ptrail_saver_names(saver, module->symbols) + 1 : 0);
    PUT(out, uint8_t, module->may_have_changed);
    PUT(out, uint64_t, module->load_address, pack(saver, module->data), module->data->size);
    ptrail_write(out, module->system_path,
                 strnlen(module->system_path, PTRAIL_HISTORY_NAME_BYTES - 1));
    ptrail_write_char(out, '\0');
}

static void write_changes(struct ptrail_writer *out, const struct ptrail_space *before,
                          const struct ptrail_space *after) {
    for (uint64_t start, end = 0; ptrail_space_difference(before, after, end, &start, &end);) {
        const struct ptrail_mapping *mapping = ptrail_space_find(after, start);
        PUT(out, uint8_t, mapping ? PTRAIL_HISTORY_MAP : PTRAIL_HISTORY_UNMAP);
        PUT(out, uint64_t, start, end);
        if (mapping) {
            PUT(out, uint64_t, ptrail_mapping_part(mapping, start, end).offset);
            PUT(out, uint32_t, mapping->module->index);
        }
    }
}

void ptrail_saver_history(struct ptrail_saver *saver, const struct ptrail_process *process) {
    struct ptrail_writer out = {0};
    for (size_t i = 0; i < process->modules.count; i++)
        if (ptrail_module_is_bare(process->modules.items[i]))
            write_module(saver, &out, process->modules.items[i]);
    const struct ptrail_epoch *epochs = process->epochs.items;
    write_changes(&out, &(struct ptrail_space){0}, epochs[0].space);
    for (size_t i = 1; i < process->epochs.count; i++) {
        PUT(&out, uint8_t, PTRAIL_HISTORY_EPOCH);
        PUT(&out, uint64_t, epochs[i].from_tsc);
        write_changes(&out, epochs[i - 1].space, epochs[i].space);
    }
    const char *name = process == &saver->recording->kernel
                           ? "kernel.history"
                           : ptrail_text_format(&saver->arena, "%" PRIu64 ".history", process->pid);
    if (ptrail_saver_has(saver, name))
        ptrail_json_string(&saver->json, "codeHistory",
                           ptrail_saver_written(saver, "code", name, &out));
    ptrail_writer_deinit(&out);
    saver->version = PTRAIL_BUNDLE_VERSION;
}

/* An ELF file in the making, with the bare code of a space. */
struct image {
    uint64_t address, size; /* of its first byte; of its code in the file */
    struct ptrail_data *zeros;
    PTRAIL_ARRAY(struct ptrail_elf_segment) segments;
    PTRAIL_ARRAY(struct ptrail_data_part) parts;
};

static bool add_to_image(struct image *image, const struct ptrail_mapping *mapping) {
    size_t count = image->segments.count;
    if (!count)
        image->address = mapping->start;
    const struct ptrail_elf_segment *last = count ? &image->segments.items[count - 1] : NULL;
    uint64_t address = mapping->start - image->address, size = mapping->end - mapping->start;
    uint64_t hole = last ? address - last->address - last->size : UINT64_MAX;
    if (hole > LONGEST_FILLED_HOLE) {
        hole = 0;
        if (!PTRAIL_PUSH(&image->segments, (struct ptrail_elf_segment){address, image->size}))
            return false;
    }
    image->segments.items[image->segments.count - 1].size += hole + size;
    image->size += hole + size;
    return PTRAIL_PUSH(&image->parts, (struct ptrail_data_part){image->zeros, 0, hole}) &&
           PTRAIL_PUSH(&image->parts,
                       (struct ptrail_data_part){mapping->module->data, mapping->offset, size});
}

static void save_image(struct ptrail_saver *saver, struct image *image) {
    static const char name[] = "[generated code]";
    struct ptrail_data *code = NULL, *wrapped = NULL;
    if (image->segments.count &&
        ptrail_saver_check(saver,
                           ptrail_data_join(image->parts.items, image->parts.count, &code)) &&
        ptrail_saver_check(
            saver, ptrail_elf_wrap(code, image->segments.items, image->segments.count, &wrapped)))
        ptrail_saver_lldb_module(saver, ptrail_saver_file(saver, "modules", name, wrapped), name,
                                 image->address);
    ptrail_data_release(code);
    ptrail_data_release(wrapped);
    image->segments.count = image->parts.count = image->size = 0;
}

/* What the kernel built is left out: every process of the machine would get a copy of it. */
void ptrail_saver_images(struct ptrail_saver *saver, const struct ptrail_space *space) {
    struct image image = {0};
    ptrail_saver_check(
        saver, ptrail_data_copy((char[LONGEST_FILLED_HOLE]){0}, LONGEST_FILLED_HOLE, &image.zeros));
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0);
         !saver->error && mapping && mapping->start <= INT64_MAX;
         mapping = ptrail_space_next(space, mapping->end)) {
        if (image.segments.count == MOST_SEGMENTS)
            save_image(saver, &image);
        if (ptrail_module_is_bare(mapping->module))
            ptrail_saver_has(saver, add_to_image(&image, mapping));
    }
    if (!saver->error)
        save_image(saver, &image);
    ptrail_data_release(image.zeros);
    free(image.segments.items);
    free(image.parts.items);
}
