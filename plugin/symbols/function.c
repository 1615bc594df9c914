#include "symbols/code_map.h"

#include <stdlib.h>
#include <string.h>

struct module_code {
    struct ptrail_code_map map;
    struct ptrail_function *unbounded;
    struct ptrail_map called; /* the functions that only a call has shown, by address */
};

void ptrail_functions_deinit(struct ptrail_functions *functions) {
    for (size_t i = 0; i < functions->modules.capacity; i++) {
        struct module_code *code = functions->modules.slots[i].value;
        if (code) {
            ptrail_code_map_deinit(&code->map);
            ptrail_map_deinit(&code->called);
        }
    }
    ptrail_map_deinit(&functions->modules);
    ptrail_map_deinit(&functions->listed);
    ptrail_arena_deinit(&functions->arena);
}

/* Fills an empty `slot` with a function like `model`. */
static struct ptrail_error *provide(struct ptrail_functions *functions,
                                    struct ptrail_function **slot, struct ptrail_function model,
                                    const struct ptrail_function **function) {
    if (!*slot) {
        if (!(*slot = ptrail_arena_allocate(&functions->arena, sizeof model)))
            return ptrail_out_of_memory();
        model.index = functions->count++;
        **slot = model;
    }
    *function = *slot;
    return NULL;
}

static struct module_code *known_code(const struct ptrail_functions *functions,
                                      const struct ptrail_module *module) {
    return ptrail_map_get(&functions->modules, (uintptr_t)module);
}

static struct ptrail_error *read_code(struct ptrail_functions *functions,
                                      const struct ptrail_module *module,
                                      struct module_code **result) {
    if ((*result = known_code(functions, module)))
        return NULL;
    struct module_code *code = ptrail_arena_allocate(&functions->arena, sizeof *code);
    if (!code)
        return ptrail_out_of_memory();
    struct ptrail_data *debug_file = NULL;
    if (module->debug_file) /* without it, only names are lost */
        ptrail_error_destroy(ptrail_data_open(module->debug_file, true, &debug_file));
    struct ptrail_error *error =
        module->is_elf ? ptrail_code_map_read(&code->map, module->data, debug_file) : NULL;
    ptrail_data_release(debug_file);
    if (!error && !ptrail_map_put(&functions->modules, (uintptr_t)module, code))
        error = ptrail_out_of_memory();
    if (error)
        ptrail_code_map_deinit(&code->map);
    *result = code;
    return error;
}

/* The length of the owner's name in that of a part which the compiler moved away, or 0. */
static size_t owner_name_length(const char *symbol) {
    const char *suffix = strstr(symbol, ".cold");
    suffix = suffix ? suffix : strstr(symbol, ".__part.");
    return suffix ? (size_t)(suffix - symbol) : 0;
}

static bool is_named(const struct ptrail_extent *extent, const char *name, size_t length) {
    return extent && extent->symbol && strncmp(extent->symbol, name, length) == 0 &&
           !extent->symbol[length];
}

static struct ptrail_extent *owner_of(const struct ptrail_code_map *map,
                                      struct ptrail_extent *extent) {
    struct ptrail_extent *neighbour =
        extent->neighbour ? ptrail_code_map_find(map, extent->neighbour) : NULL;
    if (extent->kind != PTRAIL_FUNCTION_PLAIN)
        return extent;
    if (!extent->symbol)
        return neighbour && extent->starts_in_frame ? neighbour : extent;
    size_t length = owner_name_length(extent->symbol);
    if (length && is_named(neighbour, extent->symbol, length))
        return neighbour;
    for (size_t i = 0; length && i < map->extents.count; i++)
        if (is_named(&map->extents.items[i], extent->symbol, length))
            return &map->extents.items[i];
    return extent;
}

static const struct ptrail_symbol *listed_owner_of(const struct ptrail_symbols *symbols,
                                                   const struct ptrail_symbol *symbol) {
    size_t length = owner_name_length(symbol->name);
    for (size_t i = 0; length && i < symbols->count; i++)
        if (!strncmp(symbols->items[i].name, symbol->name, length) &&
            !symbols->items[i].name[length])
            return &symbols->items[i];
    return symbol;
}

static struct ptrail_error *find_listed(struct ptrail_functions *functions,
                                        const struct ptrail_symbol *symbol,
                                        struct ptrail_function model,
                                        const struct ptrail_function **function) {
    if ((*function = ptrail_map_get(&functions->listed, (uintptr_t)symbol)))
        return NULL;
    const struct ptrail_symbol *owner = listed_owner_of(model.module->symbols, symbol);
    struct ptrail_function *made = ptrail_map_get(&functions->listed, (uintptr_t)owner);
    model.address = owner->start;
    model.symbol = owner->name;
    model.kind = ptrail_function_kind_of(owner->name);
    PTRAIL_TRY(provide(functions, &made, model, function));
    bool is_kept = ptrail_map_put(&functions->listed, (uintptr_t)owner, made) &&
                   ptrail_map_put(&functions->listed, (uintptr_t)symbol, made);
    return is_kept ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_function_at(struct ptrail_functions *functions,
                                        const struct ptrail_space *space, uint64_t address,
                                        const struct ptrail_function **function) {
    struct ptrail_function model = {.space = space, .kind = PTRAIL_FUNCTION_UNBOUNDED};
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    if (!mapping)
        return provide(functions, &functions->nowhere, model, function);
    struct module_code *code;
    model.module = mapping->module;
    const struct ptrail_symbol *symbol = ptrail_space_find_symbol(space, address);
    if (symbol)
        return find_listed(functions, symbol, model, function);
    PTRAIL_TRY(read_code(functions, model.module, &code));
    struct ptrail_extent *extent = ptrail_code_map_find(&code->map, address - model.module->bias);
    if (!extent)
        return provide(functions, &code->unbounded, model, function);
    if (!extent->function) {
        struct ptrail_extent *owner = owner_of(&code->map, extent);
        model.address = owner->start + model.module->bias;
        model.symbol = owner->symbol;
        model.kind = owner->kind;
        if (!owner->symbol && owner->neighbour)
            model.possible_owner = owner->neighbour + model.module->bias;
        PTRAIL_TRY(provide(functions, &owner->function, model, function));
        extent->function = owner->function;
    }
    *function = extent->function;
    return NULL;
}

struct ptrail_error *ptrail_function_called(struct ptrail_functions *functions,
                                            const struct ptrail_space *space, uint64_t address,
                                            const struct ptrail_function **function) {
    const struct ptrail_function *holder;
    PTRAIL_TRY(ptrail_function_at(functions, space, address, &holder));
    if (!holder->module || holder->address == address ||
        (holder->kind != PTRAIL_FUNCTION_UNBOUNDED && holder->kind != PTRAIL_FUNCTION_STUB)) {
        *function = holder;
        return NULL;
    }
    struct module_code *code;
    PTRAIL_TRY(read_code(functions, holder->module, &code));
    struct ptrail_function *called = ptrail_map_get(&code->called, address), model = *holder;
    bool is_new = !called;
    model.address = address;
    PTRAIL_TRY(provide(functions, &called, model, function));
    return !is_new || ptrail_map_put(&code->called, address, called) ? NULL
                                                                     : ptrail_out_of_memory();
}

static uint64_t landing_pad(const struct ptrail_functions *functions,
                            const struct ptrail_space *space, uint64_t address, bool is_pad) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    const struct module_code *code = mapping ? known_code(functions, mapping->module) : NULL;
    if (!code)
        return 0;
    uint64_t bias = mapping->module->bias;
    const struct ptrail_extent *extent = ptrail_code_map_find(&code->map, address - bias);
    uint64_t pad =
        extent ? ptrail_code_map_landing_pad(&code->map, extent, address - bias, is_pad) : 0;
    return pad ? pad + bias : 0;
}

uint64_t ptrail_landing_pad_for(const struct ptrail_functions *functions,
                                const struct ptrail_space *space, uint64_t site) {
    return landing_pad(functions, space, site, false);
}

bool ptrail_is_landing_pad(const struct ptrail_functions *functions,
                           const struct ptrail_space *space, uint64_t address) {
    return landing_pad(functions, space, address, true);
}
