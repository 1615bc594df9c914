#include "commands/places/describer.h"

#include "commands/framework/history.h"

/* The places at one address, one for each space that it was asked for in. */
struct known_place {
    struct ptrail_place place;
    const struct ptrail_space *space;
    struct known_place *next;
};

void ptrail_describer_deinit(struct ptrail_describer *describer) {
    ptrail_map_deinit(&describer->places);
}

/* With no debug information, a cold part has a symbol of its own, or none. It lies before the
 * function that it belongs to. */
static struct ptrail_error *name_cold_part(struct ptrail_describer *describer,
                                           const struct ptrail_space *space, uint64_t address,
                                           struct ptrail_place *place) {
    struct ptrail_history *history;
    const struct ptrail_function *function;
    const struct ptrail_place *entry;
    if (place->scopes[0].file)
        return NULL;
    PTRAIL_TRY(ptrail_invocation_history(describer->invocation, &history));
    PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(history), space, address, &function));
    if (function->address <= address)
        return NULL;
    PTRAIL_TRY(ptrail_describe(describer, space, function->address, &entry));
    place->scopes[0].name = entry->scopes[0].name;
    return NULL;
}

struct ptrail_error *ptrail_describe(struct ptrail_describer *describer,
                                     const struct ptrail_space *space, uint64_t address,
                                     const struct ptrail_place **place) {
    struct known_place *first = ptrail_map_get(&describer->places, address), *known = first;
    while (known && known->space != space)
        known = known->next;
    if (!known) {
        if (!(known = ptrail_arena_allocate(&describer->invocation->arena, sizeof *known)))
            return ptrail_out_of_memory();
        *known = (struct known_place){.space = space, .next = first};
        PTRAIL_TRY(ptrail_find_place(
            describer->invocation, space, address,
            describer->for_stepping ? PTRAIL_PLACE_FOR_STEPS : PTRAIL_PLACE_SCOPES, &known->place));
        PTRAIL_TRY(name_cold_part(describer, space, address, &known->place));
        if (!ptrail_map_put(&describer->places, address, known))
            return ptrail_out_of_memory();
    }
    *place = &known->place;
    return NULL;
}

static struct ptrail_error *describe(void *describer, const struct ptrail_space *space,
                                     uint64_t address, const struct ptrail_place **place) {
    return ptrail_describe(describer, space, address, place);
}

struct ptrail_source_reader ptrail_describer_reader(struct ptrail_describer *describer) {
    return (struct ptrail_source_reader){describe, describer};
}
