#include "commands/places/places.h"

#include "base/text/text.h"
#include "commands/host/lines.h"
#include "symbols/names.h"
#include "trace/trace.h"

#include <inttypes.h>

static const struct ptrail_module *module_at(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    return mapping ? mapping->module : NULL;
}

const struct ptrail_process *ptrail_current_process(const struct ptrail_invocation *invocation) {
    return &ptrail_trace_recording(invocation->trace)
                ->processes.items[invocation->target->process_index];
}

const struct ptrail_space *ptrail_current_space(const struct ptrail_invocation *invocation) {
    const struct ptrail_process *process = ptrail_current_process(invocation);
    return process->epochs.items[process->epochs.count - 1].space;
}

const struct ptrail_space *ptrail_space_of(const struct ptrail_invocation *invocation,
                                           const struct ptrail_module *module, uint64_t address) {
    const struct ptrail_process *process = ptrail_current_process(invocation);
    for (size_t i = process->epochs.count; i--;)
        if (module_at(process->epochs.items[i].space, address) == module)
            return process->epochs.items[i].space;
    return NULL;
}

struct ptrail_code_address ptrail_locate_in(const struct ptrail_invocation *invocation,
                                            const struct ptrail_module *module, uint64_t address) {
    bool has_file = module && module->is_elf && !module->problem;
    return (struct ptrail_code_address){
        .address = address,
        .file = has_file ? module->file : NULL,
        .uuid = has_file ? module->uuid : NULL,
        .bias = module ? module->bias : 0,
        .is_current = module == module_at(ptrail_current_space(invocation), address),
    };
}

struct ptrail_code_address ptrail_locate(const struct ptrail_invocation *invocation,
                                         const struct ptrail_space *space, uint64_t address) {
    return ptrail_locate_in(invocation, module_at(space, address), address);
}

struct ptrail_error *ptrail_find_debug_path(struct ptrail_invocation *invocation,
                                            const struct ptrail_module *module, uint64_t address,
                                            const char **path) {
    struct ptrail_code_address located = ptrail_locate_in(invocation, module, address);
    PTRAIL_TRY(invocation->host->lines->find_debug_file(invocation->context, &located,
                                                        &invocation->arena, path));
    if (!*path)
        *path = module->debug_file ? module->debug_file : located.file;
    return NULL;
}

/* Every file in perf's build-id cache has one of two names, and one in /proc has a number. */
static bool is_nameless(const char *name) {
    return !name || !strcmp(name, "elf") || !strcmp(name, "vdso") ||
           !name[strspn(name, "0123456789")];
}

/* A name from the kernel's or a JIT compiler's list, unless debug information says more. */
static const struct ptrail_symbol *listed_symbol(const struct ptrail_space *space, uint64_t address,
                                                 const struct ptrail_place *place) {
    return place->scopes[0].key || place->scopes[0].file ? NULL
                                                         : ptrail_space_find_symbol(space, address);
}

struct ptrail_error *ptrail_find_place(struct ptrail_invocation *invocation,
                                       const struct ptrail_space *space, uint64_t address,
                                       enum ptrail_place_detail detail,
                                       struct ptrail_place *place) {
    const struct ptrail_module *module = module_at(space, address);
    struct ptrail_code_address located = ptrail_locate_in(invocation, module, address);
    PTRAIL_TRY(invocation->host->symbols->find_place(invocation->context, &located, detail,
                                                     &invocation->arena, place));
    if (module && is_nameless(place->module))
        place->module = basename(module->system_path);
    const struct ptrail_symbol *listed = listed_symbol(space, address, place);
    if (listed) {
        place->scopes[0].name = listed->name;
        place->symbol_key = (uintptr_t)listed;
        place->start = listed->start;
        place->end = listed->end;
    }
    for (unsigned level = 0; level < place->scope_count; level++) {
        const char **name = &place->scopes[level].name;
        if (*name && !(*name = ptrail_name_finish_rust(&invocation->arena, *name)))
            return ptrail_out_of_memory();
    }
    return NULL;
}

struct ptrail_error *ptrail_write_stop_context(struct ptrail_invocation *invocation,
                                               struct ptrail_writer *out,
                                               const struct ptrail_space *space, uint64_t address,
                                               const struct ptrail_place *place) {
    const char *text = "(none)";
    const struct ptrail_symbol *listed = listed_symbol(space, address, place);
    if (listed) {
        text = address == listed->start ? listed->name
                                        : ptrail_text_format(&invocation->arena, "%s + %" PRIu64,
                                                             listed->name, address - listed->start);
    } else if (place->symbol_key || place->scopes[0].key) {
        struct ptrail_code_address located = ptrail_locate(invocation, space, address);
        PTRAIL_TRY(invocation->host->symbols->stop_context(invocation->context, &located,
                                                           &invocation->arena, &text));
    }
    /* It may name an inlined function as well as the one around that. */
    for (const char *before = NULL; text && text != before;)
        text = ptrail_name_finish_rust(&invocation->arena, before = text);
    if (!text)
        return ptrail_out_of_memory();
    ptrail_write_module(out, place);
    ptrail_write_name(out, text);
    return NULL;
}

void ptrail_write_scope(struct ptrail_writer *out, const struct ptrail_scope *scope,
                        uint64_t address) {
    if (scope->name)
        ptrail_write_short_name(out, scope->name);
    else
        ptrail_write_hex(out, address, 16);
    if (!ptrail_scope_has_line(scope))
        return;
    ptrail_write_text(out, " at ");
    ptrail_write_name(out, basename(scope->file));
    ptrail_write_char(out, ':');
    ptrail_write_decimal(out, scope->line);
}

void ptrail_write_module(struct ptrail_writer *out, const struct ptrail_place *place) {
    if (!place->module)
        return;
    ptrail_write_name(out, place->module);
    ptrail_write_char(out, '`');
}

void ptrail_json_address(struct ptrail_json *json, const char *key, uint64_t address) {
    ptrail_json_begin_value(json, key);
    ptrail_write_char(json->out, '"');
    ptrail_write_hex(json->out, address, 1);
    ptrail_write_char(json->out, '"');
}

void ptrail_json_scope(struct ptrail_json *json, const struct ptrail_place *place,
                       const struct ptrail_scope *scope, uint64_t address) {
    bool has_line = ptrail_scope_has_line(scope);
    ptrail_json_string(json, "function", scope->name);
    ptrail_json_string(json, "module", place->module);
    ptrail_json_string(json, "source", has_line ? scope->file : NULL);
    if (has_line)
        ptrail_json_number(json, "line", scope->line);
    else
        ptrail_json_null(json, "line");
    if (has_line && scope->column)
        ptrail_json_number(json, "column", scope->column);
    if (address)
        ptrail_json_address(json, "loadAddress", address);
}
