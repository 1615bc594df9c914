/* The keys that say what a trace covers, how it ended, and what its code is called. */
#include "recording/bundle/bundle.h"

#include "recording/bundle/values/value_file.h"
#include "recording/limits.h"
#include "recording/symbol_table.h"

#include <limits.h>
#include <stdlib.h>

const char *const ptrail_coverage_words[] = {
    [PTRAIL_COVERAGE_UNKNOWN] = "unknown",  [PTRAIL_COVERAGE_WHOLE] = "whole",
    [PTRAIL_COVERAGE_LATE] = "late",        [PTRAIL_COVERAGE_OVERWRITTEN] = "overwritten",
    [PTRAIL_COVERAGE_GIVEN_UP] = "givenUp", NULL};
const char *const ptrail_ending_words[] = {[PTRAIL_ENDING_UNKNOWN] = "unknown",
                                           [PTRAIL_ENDING_STOPPED] = "stopped",
                                           [PTRAIL_ENDING_SIGNAL] = "signal",
                                           [PTRAIL_ENDING_EXITED] = "exited",
                                           NULL};
const char *const ptrail_kernel_code_words[] = {[PTRAIL_KERNEL_CODE_UNSPECIFIED] = "unspecified",
                                                [PTRAIL_KERNEL_CODE_MISSING] = "missing",
                                                [PTRAIL_KERNEL_CODE_ON_DISK] = "onDisk",
                                                [PTRAIL_KERNEL_CODE_COPIED] = "copied",
                                                NULL};

/* An optional array of numbers, which live as long as the loader. */
static struct ptrail_error *read_numbers(struct ptrail_bundle *bundle,
                                         const struct ptrail_field *array, const uint64_t **numbers,
                                         size_t *count) {
    PTRAIL_TRY(ptrail_field_optional_array(array, SIZE_MAX, count));
    uint64_t *read = ptrail_arena_allocate(&bundle->loader->arena, *count * sizeof *read);
    if (!read)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < *count; i++) {
        const struct ptrail_field element = ptrail_field_element(array, i);
        PTRAIL_TRY(ptrail_field_number(&element, UINT64_MAX, &read[i]));
    }
    *numbers = read;
    return NULL;
}

struct ptrail_error *ptrail_bundle_load_ending(struct ptrail_bundle *bundle,
                                               const struct ptrail_field *owner,
                                               struct ptrail_ending *ending) {
    const struct ptrail_field field = ptrail_field_member(owner, "ending"),
                              callers = ptrail_field_member(&field, "returnAddresses");
    if (!field.value)
        return NULL;
    struct ptrail_ending read = {0};
    unsigned kind;
    uint64_t signal, status;
    PTRAIL_TRY(ptrail_field_object(&field));
    PTRAIL_TRY(ptrail_member_word(&field, "kind", ptrail_ending_words, &kind));
    PTRAIL_TRY(ptrail_member_optional_number(&field, "signal", INT_MAX, &signal));
    PTRAIL_TRY(ptrail_member_optional_number(&field, "exitStatus", UINT32_MAX, &status));
    PTRAIL_TRY(ptrail_member_flag(&field, "isFault", &read.is_fault));
    PTRAIL_TRY(
        ptrail_member_optional_number(&field, "faultAddress", UINT64_MAX, &read.fault_address));
    PTRAIL_TRY(ptrail_member_optional_number(&field, "address", UINT64_MAX, &read.address));
    PTRAIL_TRY(ptrail_member_optional_string(&field, "description", &read.description));
    PTRAIL_TRY(read_numbers(bundle, &callers, &read.return_addresses, &read.return_address_count));
    read.kind = kind;
    read.signal = (int)signal;
    read.exit_status = (int)status;
    read.has_fault_address = ptrail_field_member(&field, "faultAddress").value;
    return ptrail_builder_set_ending(bundle->builder, ending, read);
}

static struct ptrail_error *load_filters(struct ptrail_bundle *bundle,
                                         const struct ptrail_field *array) {
    size_t count;
    PTRAIL_TRY(ptrail_field_optional_array(array, PTRAIL_MAX_FILTERS, &count));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field field = ptrail_field_element(array, i);
        struct ptrail_filter filter;
        PTRAIL_TRY(ptrail_field_object(&field));
        PTRAIL_TRY(ptrail_member_optional_string(&field, "systemPath", &filter.system_path));
        PTRAIL_TRY(ptrail_member_number(&field, "start", UINT64_MAX, &filter.start));
        PTRAIL_TRY(ptrail_member_number(&field, "end", UINT64_MAX, &filter.end));
        PTRAIL_TRY(ptrail_member_flag(&field, "isStop", &filter.is_stop));
        PTRAIL_TRY(ptrail_builder_add_filter(bundle->builder, filter));
    }
    return NULL;
}

static struct ptrail_error *load_stops(struct ptrail_bundle *bundle,
                                       const struct ptrail_field *array) {
    const uint64_t *times = NULL;
    size_t count;
    PTRAIL_TRY(read_numbers(bundle, array, &times, &count));
    for (size_t i = 0; i < count; i += 2) {
        if (i + 1 == count || times[i] > times[i + 1])
            return ptrail_field_reject(array, "expected pairs of a time and a later one");
        if (!PTRAIL_PUSH(&bundle->recording->stops,
                         (struct ptrail_stop_span){times[i], times[i + 1]}))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *parse_names(struct ptrail_bundle *bundle, struct ptrail_data *file) {
    struct ptrail_arena *arena = &bundle->recording->arena;
    char *text;
    PTRAIL_TRY(ptrail_symbols_read_text(file, arena, &text));
    for (char *end; text; text = end) {
        if ((end = strstr(text, "\n#"))) {
            *end = '\0';
            end += 1 + strcspn(end + 1, "\n");
        }
        struct ptrail_parsed_symbols parsed;
        PTRAIL_TRY(ptrail_symbols_parse_map(text, arena, &parsed));
        if (parsed.bad_line_count)
            return ptrail_fail("table %zu has a line that is not \"address size name\"",
                               bundle->names.count);
        if (bundle->names.count > PTRAIL_MAX_MODULES)
            return ptrail_fail("it has more than %d tables", PTRAIL_MAX_MODULES);
        if (!PTRAIL_PUSH(&bundle->names, parsed.table))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *load_names(struct ptrail_bundle *bundle,
                                       const struct ptrail_field *field) {
    const char *path;
    struct ptrail_data *file;
    if (!field->value)
        return NULL;
    PTRAIL_TRY(ptrail_bundle_open(bundle, field, true, &path, &file));
    struct ptrail_error *error = parse_names(bundle, file);
    ptrail_data_release(file);
    return error ? ptrail_field_blame(field, ptrail_error_prefix(error, "%s: ", path)) : NULL;
}

/* Generated code is read in many tiny parts, each too small to be worth a system call. */
static struct ptrail_error *load_generated_code(struct ptrail_bundle *bundle,
                                                const struct ptrail_field *field) {
    enum { MOST_KEPT_BYTES = 256 << 20 };
    const char *path;
    if (!field->value)
        return NULL;
    PTRAIL_TRY(ptrail_bundle_open(bundle, field, true, &path, &bundle->generated_code));
    struct ptrail_data *file = bundle->generated_code;
    if (file->size > MOST_KEPT_BYTES)
        return NULL;
    void *bytes = malloc(file->size + 1);
    if (!bytes)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_adopt(bytes, file->size, &bundle->generated_code));
    struct ptrail_error *error = ptrail_data_read(file, 0, file->size, bytes);
    ptrail_data_release(file);
    return error;
}

static struct ptrail_error *read_values(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *field) {
    const char *path;
    struct ptrail_data *file;
    PTRAIL_TRY(ptrail_bundle_open(bundle, field, true, &path, &file));
    struct ptrail_error *error = ptrail_value_file_read(file, &bundle->recording->values);
    ptrail_data_release(file);
    return error ? ptrail_error_prefix(error, "%s: ", path) : NULL;
}

/* The rest of the trace needs no values, and a bundle may well be passed on without their file. */
static struct ptrail_error *load_values(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *field) {
    struct ptrail_error *error = field->value ? read_values(bundle, field) : NULL;
    return error ? ptrail_builder_warn_instead(
                       bundle->builder, ptrail_error_prefix(error, "the trace has no values: "))
                 : NULL;
}

struct ptrail_error *ptrail_bundle_load_facts(struct ptrail_bundle *bundle,
                                              const struct ptrail_field *root) {
    const struct ptrail_field filters = ptrail_field_member(root, "filters"),
                              stops = ptrail_field_member(root, "stops"),
                              names = ptrail_field_member(root, "names"),
                              values = ptrail_field_member(root, "values"),
                              code = ptrail_field_member(root, "generatedCode");
    struct ptrail_recording *recording = bundle->recording;
    unsigned kernel_code;
    PTRAIL_TRY(ptrail_member_word(root, "kernelCode", ptrail_kernel_code_words, &kernel_code));
    recording->kernel_code = kernel_code;
    PTRAIL_TRY(ptrail_member_flag(root, "hidesTime", &recording->hides_time));
    PTRAIL_TRY(ptrail_member_flag(root, "hasExactOrder", &recording->has_exact_order));
    PTRAIL_TRY(load_filters(bundle, &filters));
    PTRAIL_TRY(load_stops(bundle, &stops));
    PTRAIL_TRY(load_names(bundle, &names));
    PTRAIL_TRY(load_values(bundle, &values));
    return load_generated_code(bundle, &code);
}
