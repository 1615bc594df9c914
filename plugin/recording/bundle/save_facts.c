/* The keys that say what a trace covers, how it ended, and what its code is called. */
#include "recording/bundle/bundle.h"
#include "recording/bundle/saver.h"

static void save_hex_unless_zero(struct ptrail_saver *saver, const char *key, uint64_t number) {
    if (number)
        ptrail_saver_hex(saver, key, number);
}

void ptrail_saver_ending(struct ptrail_saver *saver, const struct ptrail_ending *ending) {
    if (!ending->kind && !ending->address && !ending->description)
        return;
    ptrail_json_begin_object(&saver->json, "ending");
    save_hex_unless_zero(saver, "address", ending->address);
    ptrail_saver_text(saver, "description", ending->description);
    if (ending->kind == PTRAIL_ENDING_EXITED)
        ptrail_json_number(&saver->json, "exitStatus", (uint32_t)ending->exit_status);
    if (ending->has_fault_address)
        ptrail_saver_hex(saver, "faultAddress", ending->fault_address);
    ptrail_saver_flag(saver, "isFault", ending->is_fault);
    ptrail_json_string(&saver->json, "kind", ptrail_ending_words[ending->kind]);
    if (ending->return_address_count) {
        ptrail_json_begin_array(&saver->json, "returnAddresses");
        for (size_t i = 0; i < ending->return_address_count; i++)
            ptrail_saver_hex(saver, NULL, ending->return_addresses[i]);
        ptrail_json_end_array(&saver->json);
    }
    if (ending->signal > 0)
        ptrail_json_number(&saver->json, "signal", (uint64_t)ending->signal);
    ptrail_json_end_object(&saver->json);
}

uint32_t ptrail_saver_names(struct ptrail_saver *saver, const struct ptrail_symbols *symbols) {
    uint64_t *index = ptrail_map_get(&saver->name_tables, (uintptr_t)symbols);
    if (index)
        return (uint32_t)*index;
    uint32_t added = (uint32_t)saver->name_tables.count;
    ptrail_saver_remember(saver, &saver->name_tables, (uintptr_t)symbols, added);
    for (size_t i = 0; i < symbols->count; i++) {
        const struct ptrail_symbol *symbol = &symbols->items[i];
        ptrail_write_hex(&saver->names, symbol->start, 1);
        ptrail_write_char(&saver->names, ' ');
        ptrail_write_hex(&saver->names, symbol->end - symbol->start, 1);
        ptrail_write_char(&saver->names, ' ');
        ptrail_write_name(&saver->names, symbol->name);
        ptrail_write_char(&saver->names, '\n');
    }
    ptrail_write_text(&saver->names, "\n" PTRAIL_END_OF_NAMES);
    return added;
}

static void save_filters(struct ptrail_saver *saver, const struct ptrail_filters *filters) {
    ptrail_json_begin_array(&saver->json, "filters");
    for (size_t i = 0; i < filters->count; i++) {
        ptrail_json_begin_object(&saver->json, NULL);
        ptrail_saver_hex(saver, "end", filters->items[i].end);
        ptrail_saver_flag(saver, "isStop", filters->items[i].is_stop);
        ptrail_saver_hex(saver, "start", filters->items[i].start);
        ptrail_saver_text(saver, "systemPath", filters->items[i].system_path);
        ptrail_json_end_object(&saver->json);
    }
    ptrail_json_end_array(&saver->json);
    saver->version = PTRAIL_BUNDLE_VERSION;
}

static void save_stops(struct ptrail_saver *saver) {
    ptrail_json_begin_array(&saver->json, "stops");
    for (size_t i = 0; i < saver->recording->stops.count; i++) {
        ptrail_json_number(&saver->json, NULL, saver->recording->stops.items[i].from_tsc);
        ptrail_json_number(&saver->json, NULL, saver->recording->stops.items[i].to_tsc);
    }
    ptrail_json_end_array(&saver->json);
}

void ptrail_saver_facts(struct ptrail_saver *saver) {
    const struct ptrail_recording *recording = saver->recording;
    if (recording->filters.count)
        save_filters(saver, &recording->filters);
    if (saver->generated.count)
        ptrail_json_string(&saver->json, "generatedCode",
                           ptrail_saver_joined(saver, "code", "generated", saver->generated.items,
                                               saver->generated.count));
    ptrail_saver_flag(saver, "hasExactOrder", recording->has_exact_order);
    ptrail_saver_flag(saver, "hidesTime", recording->hides_time);
    if (recording->kernel_code)
        ptrail_json_string(&saver->json, "kernelCode",
                           ptrail_kernel_code_words[recording->kernel_code]);
    if (saver->name_tables.count)
        ptrail_json_string(&saver->json, "names",
                           ptrail_saver_written(saver, "code", "names.map", &saver->names));
    if (recording->stops.count)
        save_stops(saver);
}
