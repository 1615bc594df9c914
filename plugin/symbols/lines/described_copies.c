#include "base/map.h"
#include "symbols/lines/copies.h"
#include "symbols/names.h"

#include <stdlib.h>

struct asker {
    struct ptrail_unit *unit;
    const struct ptrail_wanted_functions *wanted;
    struct ptrail_arena *arena;
    struct ptrail_map copies; /* the index of each, by its scope's key */
};

static uint64_t key_of(const struct ptrail_place *place, unsigned level) {
    return place->scopes[level].key ? place->scopes[level].key : place->symbol_key;
}

static struct ptrail_error *describe(const struct asker *asker, uint64_t address,
                                     const struct ptrail_place **place) {
    const struct ptrail_wanted_functions *wanted = asker->wanted;
    return wanted->source.describe(wanted->source.context, wanted->space, address, place);
}

static const char *find_file(const struct ptrail_unit *unit, const char *path) {
    const char *best = NULL;
    for (size_t i = 0; i < unit->files.count; i++) {
        const char *file = unit->files.items[i];
        if (!strcmp(basename(file), basename(path)) &&
            (!best || ptrail_common_ending(file, path) > ptrail_common_ending(best, path)))
            best = file;
    }
    return best;
}

/* Gives null if memory runs out. */
static const uint32_t *find_copy(struct asker *asker, const struct ptrail_place *place,
                                 unsigned level, uint32_t caller, uint64_t address) {
    uint32_t *index = ptrail_map_get(&asker->copies, key_of(place, level));
    if (index)
        return index;
    size_t length;
    const char *base =
        ptrail_name_base(place->scopes[level].name ? place->scopes[level].name : "", &length);
    char *name = ptrail_arena_allocate(asker->arena, length + 1);
    if (!name || !(index = ptrail_arena_allocate(asker->arena, sizeof *index)))
        return NULL;
    struct ptrail_function_copy copy = {memcpy(name, base, length), asker->unit->folder,
                                        .caller = caller, .call.address = address,
                                        .entry_end = address};
    const struct ptrail_scope *site = level ? &place->scopes[level - 1] : NULL;
    if (site && ptrail_scope_has_line(site) && site->line <= PTRAIL_LAST_LINE)
        copy.call = (struct ptrail_unit_row){address, find_file(asker->unit, site->file),
                                             site->line, site->column};
    *index = (uint32_t)asker->unit->copies.count;
    bool is_added = PTRAIL_PUSH(&asker->unit->copies, copy) &&
                    ptrail_map_put(&asker->copies, key_of(place, level), index);
    return is_added ? index : NULL;
}

static bool add_place(struct asker *asker, const struct ptrail_place *place, uint64_t start,
                      uint64_t end) {
    uint32_t caller = PTRAIL_NO_COPY;
    asker->unit->may_be_optimised |= place->scope_count > 1;
    for (unsigned level = 0; level < place->scope_count; level++) {
        const uint32_t *index = find_copy(asker, place, level, caller, start);
        if (!index ||
            !PTRAIL_PUSH(&asker->unit->ranges, (struct ptrail_copy_range){start, end, *index}))
            return false;
        struct ptrail_function_copy *copy = &asker->unit->copies.items[caller = *index];
        copy->entry_end = copy->entry_end == start ? end : copy->entry_end;
    }
    return true;
}

/* Goes from the first row of the function that holds `address` to its last. */
static struct ptrail_error *add_function(struct asker *asker, uint64_t address) {
    const struct ptrail_unit_row *rows = asker->unit->rows.items;
    size_t count = asker->unit->rows.count;
    size_t first = PTRAIL_COUNT_UP_TO(rows, count, address, address);
    const struct ptrail_place *place;
    PTRAIL_TRY(describe(asker, address, &place));
    uint64_t function = key_of(place, 0);
    if (!function || ptrail_map_get(&asker->copies, function))
        return NULL;
    for (; first; first--) {
        PTRAIL_TRY(describe(asker, rows[first - 1].address, &place));
        if (key_of(place, 0) != function)
            break;
    }
    for (size_t i = first; i < count; i++) {
        if (!rows[i].has_code)
            continue;
        PTRAIL_TRY(describe(asker, rows[i].address, &place));
        if (key_of(place, 0) != function)
            break;
        uint64_t end = i + 1 < count ? rows[i + 1].address : place->end;
        if (!add_place(asker, place, rows[i].address, end))
            return ptrail_out_of_memory();
    }
    return NULL;
}

struct ptrail_error *ptrail_ask_for_copies(struct ptrail_unit *unit,
                                           const struct ptrail_wanted_functions *wanted,
                                           struct ptrail_arena *arena) {
    struct asker asker = {unit, wanted, arena};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < wanted->count; i++)
        error = add_function(&asker, wanted->addresses[i]);
    ptrail_map_deinit(&asker.copies);
    return error;
}
