#include "commands/history/history.h"

#include "commands/places/symbols.h"

static void destroy_history(void *state) {
    ptrail_history_destroy(*(struct ptrail_history **)state);
}

struct ptrail_error *ptrail_invocation_history(struct ptrail_invocation *invocation,
                                               struct ptrail_history **history) {
    static const struct ptrail_state_kind kind = {sizeof *history, destroy_history};
    struct ptrail_history **kept = ptrail_states_get(invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    if (!*kept)
        PTRAIL_TRY(ptrail_history_create(invocation->trace, kept));
    *history = *kept;
    return NULL;
}

struct ptrail_error *ptrail_invocation_position(struct ptrail_invocation *invocation,
                                                struct ptrail_thread *thread, bool has_id,
                                                uint64_t id, struct ptrail_position *position) {
    struct ptrail_history *history;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    /* No trace is that long, and PTRAIL_NO_ID would stand for the newest item. */
    *position = has_id ? (struct ptrail_position){PTRAIL_MIN(id, PTRAIL_NO_ID - 1)}
                       : *ptrail_history_position(history, thread);
    if (!has_id && position->id != PTRAIL_NO_ID)
        return NULL;
    return ptrail_instruction_near(thread, position->id, &position->id);
}

/* The places at one address, one for each space that it was asked for in. */
struct known_place {
    struct ptrail_source_place place;
    const struct ptrail_space *space;
    struct known_place *next;
};

void ptrail_describer_deinit(struct ptrail_describer *describer) {
    ptrail_map_deinit(&describer->places);
    ptrail_map_deinit(&describer->module_names);
}

static struct ptrail_error *name_module(struct ptrail_describer *describer,
                                        const struct ptrail_space *space, uint64_t address,
                                        const char **name) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    const struct ptrail_module *module = mapping ? mapping->module : NULL;
    if ((*name = ptrail_map_get(&describer->module_names, (uintptr_t)module)))
        return NULL;
    struct ptrail_place place;
    PTRAIL_TRY(ptrail_find_place(describer->invocation, space, address, &place));
    *name = place.module;
    if (module && *name &&
        !ptrail_map_put(&describer->module_names, (uintptr_t)module, (void *)*name))
        return ptrail_out_of_memory();
    return NULL;
}

/* With no debug information, a cold part has a symbol of its own, or none. It lies before the
 * function that it belongs to. */
static struct ptrail_error *name_cold_part(struct ptrail_describer *describer,
                                           const struct ptrail_space *space, uint64_t address,
                                           struct ptrail_source_place *place) {
    struct ptrail_history *history;
    const struct ptrail_function *function;
    const struct ptrail_source_place *entry;
    PTRAIL_TRY(ptrail_invocation_history(describer->invocation, &history));
    PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(history), space, address, &function));
    if (place->scopes[0].file || function->address <= address)
        return NULL;
    PTRAIL_TRY(ptrail_describe(describer, space, function->address, &entry));
    place->scopes[0].name = entry->scopes[0].name;
    return NULL;
}

static struct ptrail_error *ask_host(struct ptrail_describer *describer,
                                     const struct ptrail_space *space, uint64_t address,
                                     struct ptrail_source_place *place) {
    struct ptrail_invocation *invocation = describer->invocation;
    struct ptrail_code_address located = ptrail_locate(invocation, space, address);
    PTRAIL_TRY(invocation->host->history->describe(
        invocation->context, &located, describer->for_stepping, &invocation->arena, place));
    PTRAIL_TRY(name_module(describer, space, address, &place->module));
    return name_cold_part(describer, space, address, place);
}

struct ptrail_error *ptrail_describe(struct ptrail_describer *describer,
                                     const struct ptrail_space *space, uint64_t address,
                                     const struct ptrail_source_place **place) {
    struct known_place *first = ptrail_map_get(&describer->places, address), *known = first;
    while (known && known->space != space)
        known = known->next;
    if (!known) {
        if (!(known = ptrail_arena_allocate(&describer->invocation->arena, sizeof *known)))
            return ptrail_out_of_memory();
        *known = (struct known_place){.space = space, .next = first};
        PTRAIL_TRY(ask_host(describer, space, address, &known->place));
        if (!ptrail_map_put(&describer->places, address, known))
            return ptrail_out_of_memory();
    }
    *place = &known->place;
    return NULL;
}

void ptrail_write_scope(struct ptrail_writer *out, const struct ptrail_scope *scope,
                        uint64_t address) {
    if (scope->name)
        ptrail_write_name(out, scope->name);
    else
        ptrail_write_hex(out, address, 16);
    if (!scope->file || !scope->line)
        return;
    ptrail_write_text(out, " at ");
    ptrail_write_name(out, basename(scope->file));
    ptrail_write_char(out, ':');
    ptrail_write_decimal(out, scope->line);
}

void ptrail_write_module(struct ptrail_writer *out, const struct ptrail_source_place *place) {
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

void ptrail_json_scope(struct ptrail_json *json, const struct ptrail_source_place *place,
                       const struct ptrail_scope *scope, uint64_t address) {
    bool has_line = scope->file && scope->line;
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
