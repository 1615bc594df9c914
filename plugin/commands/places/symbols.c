#include "commands/places/symbols.h"

#include "trace/trace.h"

static const struct ptrail_module *module_at(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    return mapping ? mapping->module : NULL;
}

struct ptrail_code_address ptrail_locate(const struct ptrail_invocation *invocation,
                                         const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_process *process =
        &ptrail_trace_recording(invocation->trace)
             ->processes.items[invocation->target->process_index];
    const struct ptrail_space *last = process->epochs.items[process->epochs.count - 1].space;
    const struct ptrail_module *module = module_at(space, address);
    return (struct ptrail_code_address){
        .address = address,
        .file = module && module->is_elf && !module->problem ? module->file : NULL,
        .bias = module ? module->bias : 0,
        .is_current = space == last || module == module_at(last, address),
    };
}

/* Every file in perf's build-id cache has one of two names. */
static bool is_nameless(const char *name) {
    return !name || !strcmp(name, "elf") || !strcmp(name, "vdso");
}

struct ptrail_error *ptrail_find_place(struct ptrail_invocation *invocation,
                                       const struct ptrail_space *space, uint64_t address,
                                       struct ptrail_place *place) {
    struct ptrail_code_address located = ptrail_locate(invocation, space, address);
    PTRAIL_TRY(invocation->host->symbols->find_place(invocation->context, &located,
                                                     &invocation->arena, place));
    const struct ptrail_module *module = module_at(space, address);
    if (module && is_nameless(place->module))
        place->module = basename(module->system_path);
    return NULL;
}

struct ptrail_error *ptrail_write_stop_context(struct ptrail_invocation *invocation,
                                               struct ptrail_writer *out,
                                               const struct ptrail_space *space, uint64_t address,
                                               const struct ptrail_place *place) {
    const char *text = "(none)";
    if (place->symbol_key || place->function_key) {
        struct ptrail_code_address located = ptrail_locate(invocation, space, address);
        PTRAIL_TRY(invocation->host->symbols->describe(invocation->context, &located,
                                                       &invocation->arena, &text));
    }
    if (place->module) {
        ptrail_write_name(out, place->module);
        ptrail_write_char(out, '`');
    }
    ptrail_write_name(out, text);
    return NULL;
}
