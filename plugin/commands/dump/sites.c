#include "commands/dump/sites.h"

#include "base/text/json_writer.h"
#include "base/text/text.h"
#include "decode/path.h"
#include "trace/trace.h"

enum { KIND_COLUMNS = 12, ITEM_DEPTH = 2 };

void ptrail_sites_init(struct ptrail_sites *sites, struct ptrail_invocation *invocation,
                       const struct ptrail_dump_instructions_options *options) {
    *sites =
        (struct ptrail_sites){invocation, options, .disassembler = {invocation, options->json}};
}

void ptrail_sites_deinit(struct ptrail_sites *sites) {
    for (size_t index = 0; index < sites->spaces.capacity; index++)
        if (sites->spaces.slots[index].value)
            ptrail_map_deinit(sites->spaces.slots[index].value);
    ptrail_map_deinit(&sites->spaces);
    ptrail_disassembler_deinit(&sites->disassembler);
    ptrail_writer_deinit(&sites->scratch);
}

/* Moves the scratch text into `snippet`. */
static struct ptrail_error *keep(struct ptrail_sites *sites, struct ptrail_snippet *snippet) {
    const char *text = ptrail_writer_text(&sites->scratch);
    if (!text || !(snippet->bytes = ptrail_arena_copy_string(&sites->invocation->arena, text)))
        return ptrail_out_of_memory();
    snippet->size = sites->scratch.size;
    sites->scratch.size = 0;
    return NULL;
}

/* Writes members as they would stand in the middle of an item's object. */
static struct ptrail_json scratch_json(struct ptrail_sites *sites) {
    return (struct ptrail_json){&sites->scratch, sites->options->pretty_json, true, ITEM_DEPTH};
}

static void write_json_instruction(struct ptrail_sites *sites,
                                   const struct ptrail_disassembly *disassembly) {
    struct ptrail_json json = scratch_json(sites);
    ptrail_json_string(&json, "mnemonic", disassembly->mnemonic);
    if (sites->options->kind)
        ptrail_json_string(&json, "controlFlowKind", disassembly->kind);
}

static void write_text_instruction(struct ptrail_sites *sites,
                                   const struct ptrail_disassembly *disassembly) {
    ptrail_write_spaces(&sites->scratch, 4);
    if (sites->options->kind) {
        ptrail_write_text(&sites->scratch, disassembly->kind);
        ptrail_write_spaces(&sites->scratch, KIND_COLUMNS - strlen(disassembly->kind));
    }
    ptrail_write_disassembly(&sites->scratch, disassembly);
}

static struct ptrail_error *format_instruction(struct ptrail_sites *sites,
                                               struct ptrail_site *site) {
    struct ptrail_disassembly disassembly;
    PTRAIL_TRY(ptrail_disassemble(&sites->disassembler, site->space, site->address, &disassembly));
    if (!sites->options->json)
        ptrail_write_hex(&sites->scratch, site->address, 16);
    if (disassembly.mnemonic)
        (sites->options->json ? write_json_instruction : write_text_instruction)(sites,
                                                                                 &disassembly);
    return keep(sites, &site->instruction);
}

/* The value under `key`, which starts out as `size` zeroed bytes; null if memory runs out. */
static void *entry(struct ptrail_sites *sites, struct ptrail_map *map, uint64_t key, size_t size) {
    void *value = ptrail_map_get(map, key);
    if (value)
        return value;
    value = ptrail_arena_allocate(&sites->invocation->arena, size);
    return value && ptrail_map_put(map, key, value) ? value : NULL;
}

struct ptrail_error *ptrail_sites_get(struct ptrail_sites *sites,
                                      const struct ptrail_cursor *cursor, uint64_t address,
                                      struct ptrail_site **site) {
    const struct ptrail_space *space = ptrail_cursor_space(cursor);
    const struct ptrail_block *block = ptrail_cursor_block(cursor);
    if (space != sites->last_space || !sites->last_map) {
        sites->last_space = space;
        sites->last_map = entry(sites, &sites->spaces, (uintptr_t)space, sizeof(struct ptrail_map));
    }
    if (!sites->last_map || !(*site = entry(sites, sites->last_map, address, sizeof **site)))
        return ptrail_out_of_memory();
    if ((*site)->instruction.bytes && (*site)->mode == block->mode)
        return NULL;
    (*site)->space = space;
    (*site)->address = address;
    (*site)->mode = sites->disassembler.mode = block->mode;
    (*site)->may_have_changed = block->may_have_changed;
    return format_instruction(sites, *site);
}

struct ptrail_error *ptrail_site_find_place(struct ptrail_sites *sites, struct ptrail_site *site) {
    if (site->place)
        return NULL;
    struct ptrail_place *place = ptrail_arena_allocate(&sites->invocation->arena, sizeof *place);
    if (!place)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_find_place(sites->invocation, site->space, site->address, PTRAIL_PLACE_SCOPES,
                                 place));
    site->place = place;
    return NULL;
}

static struct ptrail_error *format_json_place(struct ptrail_sites *sites,
                                              struct ptrail_site *site) {
    struct ptrail_json json = scratch_json(sites);
    const struct ptrail_scope *scope = ptrail_innermost_scope(site->place);
    if (ptrail_scope_has_line(scope)) {
        ptrail_json_string(&json, "source", scope->file);
        ptrail_json_number(&json, "line", scope->line);
        ptrail_json_number(&json, "column", scope->column);
    }
    PTRAIL_TRY(keep(sites, &site->line));
    ptrail_json_string(&json, "module", site->place->module);
    const char *name = scope->name;
    if (site->place->is_rooted &&
        !(name = ptrail_text_format(&sites->invocation->arena, "::%s", name)))
        return ptrail_out_of_memory();
    ptrail_json_string(&json, "symbol", name);
    if (site->may_have_changed)
        ptrail_json_bool(&json, "codeMayHaveChanged", true);
    return keep(sites, &site->function);
}

struct ptrail_error *ptrail_site_format_place(struct ptrail_sites *sites,
                                              struct ptrail_site *site) {
    if (site->function.bytes)
        return NULL;
    if (sites->options->json)
        return format_json_place(sites, site);
    ptrail_write_spaces(&sites->scratch, 2);
    PTRAIL_TRY(ptrail_write_stop_context(sites->invocation, &sites->scratch, site->space,
                                         site->address, site->place));
    ptrail_write_text(&sites->scratch,
                      site->may_have_changed ? "  [code may have changed]\n" : "\n");
    return keep(sites, &site->function);
}
