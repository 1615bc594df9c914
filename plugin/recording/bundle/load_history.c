/* Replaying a process's code history. docs/formats.md has its records. */
#include "recording/bundle/bundle.h"

#include "base/progress.h"
#include "base/reader.h"

#include <inttypes.h>

enum { LONGEST_RECORD_BYTES = PTRAIL_HISTORY_NAME_BYTES + 64, PROGRESS_STEP_RECORDS = 4096 };

struct history {
    struct ptrail_bundle *bundle;
    size_t process;
    uint64_t tsc;
};

static struct ptrail_error *read_epoch(struct history *history, struct ptrail_reader *record) {
    uint64_t tsc = ptrail_read_u64(record);
    if (tsc <= history->tsc)
        return ptrail_fail("an epoch begins no later than the one before");
    return ptrail_builder_begin_epoch(history->bundle->builder, history->process,
                                      history->tsc = tsc);
}

static struct ptrail_error *read_change(struct history *history, struct ptrail_reader *record,
                                        bool is_map) {
    struct ptrail_builder *builder = history->bundle->builder;
    struct ptrail_mapping mapping = {ptrail_read_u64(record)};
    mapping.end = ptrail_read_u64(record);
    if (!is_map)
        return ptrail_builder_unmap(builder, history->process, mapping.start, mapping.end,
                                    history->tsc);
    mapping.offset = ptrail_read_u64(record);
    if (!(mapping.module =
              ptrail_map_get(&history->bundle->modules_by_id, ptrail_read_u32(record))))
        return ptrail_fail("a mapping names no module");
    return ptrail_builder_map(builder, history->process, mapping, history->tsc);
}

/* Forked processes share a module only if they get the same data object for it. */
static struct ptrail_error *find_code(struct ptrail_bundle *bundle, struct ptrail_data_part part,
                                      struct ptrail_data **code) {
    if (!part.data || part.offset > part.data->size || part.size > part.data->size - part.offset)
        return ptrail_fail("a module lies outside the \"generatedCode\"");
    struct ptrail_data *known = ptrail_map_get(&bundle->code_by_offset, part.offset);
    if (!known || known->size != part.size)
        return ptrail_data_join(&part, 1, code);
    *code = ptrail_data_retain(known);
    return NULL;
}

static struct ptrail_error *read_module(struct history *history, struct ptrail_reader *record) {
    struct ptrail_bundle *bundle = history->bundle;
    uint32_t id = ptrail_read_u32(record), names = ptrail_read_u32(record);
    struct ptrail_module description = {.may_have_changed = ptrail_read_integer(record, 1)};
    description.load_address = ptrail_read_u64(record);
    struct ptrail_data_part part = {bundle->generated_code, ptrail_read_u64(record)};
    part.size = ptrail_read_u64(record);
    description.system_path = ptrail_read_string(record);
    if (names > bundle->names.count)
        return ptrail_fail("a module names no table of names");
    description.symbols = names ? bundle->names.items[names - 1] : NULL;
    PTRAIL_TRY(find_code(bundle, part, &description.data));
    const struct ptrail_module *module;
    struct ptrail_error *error =
        ptrail_builder_add_module(bundle->builder, history->process, &description, &module);
    ptrail_data_release(description.data);
    PTRAIL_TRY(error);
    bool fits = ptrail_map_put(&bundle->code_by_offset, part.offset, module->data) &&
                ptrail_map_put(&bundle->modules_by_id, id, (void *)module);
    return fits ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *read_record(struct history *history, struct ptrail_reader *record) {
    uint64_t kind = ptrail_read_integer(record, 1);
    switch (kind) {
    case PTRAIL_HISTORY_EPOCH:
        return read_epoch(history, record);
    case PTRAIL_HISTORY_MAP:
    case PTRAIL_HISTORY_UNMAP:
        return read_change(history, record, kind == PTRAIL_HISTORY_MAP);
    case PTRAIL_HISTORY_MODULE:
        return read_module(history, record);
    default:
        return ptrail_fail("a record has the unknown type %" PRIu64, kind);
    }
}

static struct ptrail_error *read_records(struct history *history, struct ptrail_scanner *scanner) {
    uint64_t size = scanner->data->size;
    for (uint64_t offset = 0, count = 0; offset < size; count++) {
        if (count % PROGRESS_STEP_RECORDS == 0)
            PTRAIL_TRY(ptrail_progress_report(&history->bundle->loader->options.progress,
                                              "Placing code", offset, size));
        struct ptrail_reader record;
        PTRAIL_TRY(ptrail_scanner_view(scanner, offset, LONGEST_RECORD_BYTES, &record));
        size_t available = record.left;
        struct ptrail_error *error = read_record(history, &record);
        if (record.overran) {
            ptrail_error_destroy(error);
            error = ptrail_fail("a record is cut short");
        }
        if (error)
            return ptrail_error_prefix(error, "offset %" PRIu64 ": ", offset);
        offset += available - record.left;
    }
    return NULL;
}

struct ptrail_error *ptrail_bundle_load_history(struct ptrail_bundle *bundle,
                                                struct ptrail_data *history, size_t process) {
    struct ptrail_scanner scanner = {.data = history};
    struct ptrail_error *error = read_records(&(struct history){bundle, process}, &scanner);
    ptrail_scanner_deinit(&scanner);
    return error;
}
