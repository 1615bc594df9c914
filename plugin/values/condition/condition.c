#include "values/condition/condition.h"

#include "base/libdw_guard.h"
#include "base/map.h"
#include "symbols/lines/debug_info.h"
#include "trace/trace.h"
#include "values/condition/evaluate.h"
#include "values/condition/parser.h"

#include <stdlib.h>

/* In instructions, with those of a profiling hook or a stack probe that it may call. */
enum { LONGEST_PROLOGUE = 2000 };

struct compiled {
    const struct ptrail_node *root; /* null if the text means nothing here */
    uint64_t body;
};

struct module_files {
    struct ptrail_debug_info *debug, *own; /* either may be null */
    Dwarf_CFI *frames;
    struct ptrail_map compiled[2]; /* by `is_entry`, then by address */
};

struct ptrail_condition {
    struct ptrail_values *values;
    const char *text;
    struct ptrail_debug_finder finder;
    struct compiled anywhere; /* of a text that has no names */
    struct ptrail_map modules;
    struct ptrail_arena arena;
    struct ptrail_error *objection;
    struct ptrail_thread *thread;
    struct ptrail_cursor *cursor;
};

struct ptrail_error *ptrail_condition_create(struct ptrail_values *values, const char *text,
                                             struct ptrail_debug_finder finder,
                                             struct ptrail_condition **created) {
    struct ptrail_condition *condition = malloc(sizeof *condition);
    if (!condition)
        return ptrail_out_of_memory();
    *condition = (struct ptrail_condition){values, text, finder};
    struct ptrail_compiler compiler = {&condition->arena};
    condition->anywhere.root = ptrail_compile_condition(&compiler, text);
    if (compiler.error && !compiler.has_met_name) {
        ptrail_condition_destroy(condition);
        return ptrail_error_prefix(compiler.error, "invalid condition: ");
    }
    ptrail_error_destroy(compiler.error);
    *created = condition;
    return NULL;
}

void ptrail_condition_destroy(struct ptrail_condition *condition) {
    if (!condition)
        return;
    for (size_t i = 0; i < condition->modules.capacity; i++) {
        struct module_files *files = condition->modules.slots[i].value;
        if (!files)
            continue;
        dwarf_cfi_end(files->frames);
        ptrail_debug_info_close(files->debug);
        ptrail_debug_info_close(files->own);
        ptrail_map_deinit(&files->compiled[false]);
        ptrail_map_deinit(&files->compiled[true]);
    }
    ptrail_map_deinit(&condition->modules);
    ptrail_arena_deinit(&condition->arena);
    ptrail_error_destroy(condition->objection);
    ptrail_cursor_destroy(condition->cursor);
    free(condition);
}

const char *ptrail_condition_objection(const struct ptrail_condition *condition) {
    return condition->objection ? ptrail_error_message(condition->objection) : NULL;
}

static struct ptrail_error *open_module(struct ptrail_condition *condition,
                                        const struct ptrail_module *module, uint64_t address,
                                        struct module_files **found) {
    struct module_files *files = *found = ptrail_map_get(&condition->modules, (uintptr_t)module);
    const char *path;
    if (files)
        return NULL;
    if (!(files = *found = ptrail_arena_allocate(&condition->arena, sizeof *files)) ||
        !ptrail_map_put(&condition->modules, (uintptr_t)module, files))
        return ptrail_out_of_memory();
    if (!module || !module->is_elf || !module->file)
        return NULL;
    PTRAIL_TRY(condition->finder.find(condition->finder.context, module, address, &path));
    if (path)
        PTRAIL_TRY(ptrail_debug_info_open(module, path, NULL, &files->debug));
    /* A separate file of debug information lacks the unwind tables. */
    PTRAIL_TRY(ptrail_debug_info_open(module, module->file, NULL, &files->own));
    files->frames = dwarf_getcfi_elf(ptrail_debug_info_elf(files->own));
    return NULL;
}

struct compilation {
    struct ptrail_compiler compiler;
    const char *text;
    struct compiled *compiled;
};

static struct ptrail_error *run_compiler(void *context) {
    struct compilation *compilation = context;
    compilation->compiled->root =
        ptrail_compile_condition(&compilation->compiler, compilation->text);
    compilation->compiled->body = compilation->compiler.body;
    return NULL;
}

static struct ptrail_error *compile(struct ptrail_condition *condition, uint64_t address,
                                    bool is_entry, const struct compiled **found) {
    const struct ptrail_mapping *mapping =
        ptrail_space_find(ptrail_cursor_space(condition->cursor), address);
    const struct ptrail_module *module = mapping ? mapping->module : NULL;
    struct module_files *files;
    PTRAIL_TRY(open_module(condition, module, address, &files));
    if ((*found = ptrail_map_get(&files->compiled[is_entry], address)))
        return NULL;
    Dwarf *dwarf = files->debug ? ptrail_debug_info_dwarf(files->debug) : NULL;
    struct compilation compilation = {{&condition->arena, NULL, dwarf, files->frames, address,
                                       module ? module->bias : 0, is_entry},
                                      condition->text,
                                      ptrail_arena_allocate(&condition->arena, sizeof **found)};
    if (!(*found = compilation.compiled) ||
        !ptrail_map_put(&files->compiled[is_entry], address, compilation.compiled))
        return ptrail_out_of_memory();
    struct ptrail_error *error =
        dwarf ? ptrail_libdw_guard(dwarf, run_compiler, &compilation) : run_compiler(&compilation);
    struct ptrail_error *objection = compilation.compiler.error;
    if (objection == ptrail_out_of_memory() && !error)
        return objection;
    if (condition->objection)
        ptrail_error_destroy(objection);
    else
        condition->objection = objection;
    return error;
}

/* Moves the cursor on to the first instruction at `address`, or at any if that is 0. */
static struct ptrail_error *find_instruction(struct ptrail_cursor *cursor, uint64_t *address,
                                             bool *is_found) {
    struct ptrail_item item = {PTRAIL_ITEM_EVENT};
    *is_found = false;
    for (int i = 0; i < LONGEST_PROLOGUE && item.kind != PTRAIL_ITEM_ERROR &&
                    (uint64_t)cursor->id < cursor->item_count;
         i++, ptrail_cursor_next(cursor)) {
        PTRAIL_TRY(ptrail_cursor_read(cursor, &item));
        if ((*is_found =
                 item.kind == PTRAIL_ITEM_INSTRUCTION && (!*address || item.value == *address))) {
            *address = item.value;
            break;
        }
    }
    return NULL;
}

static struct ptrail_error *compile_for(struct ptrail_condition *condition,
                                        const struct ptrail_candidate *candidate,
                                        const struct compiled **compiled) {
    uint64_t address = 0;
    bool is_found;
    if (condition->thread != candidate->thread) {
        struct ptrail_cursor *cursor;
        PTRAIL_TRY(ptrail_cursor_create(candidate->thread, &cursor));
        ptrail_cursor_set_forwards(cursor, true);
        ptrail_cursor_destroy(condition->cursor);
        condition->cursor = cursor;
        condition->thread = candidate->thread;
    }
    ptrail_cursor_seek(condition->cursor, (int64_t)candidate->id, PTRAIL_FROM_START);
    PTRAIL_TRY(find_instruction(condition->cursor, &address, &is_found));
    return is_found ? compile(condition, address, candidate->is_entry, compiled) : NULL;
}

/* The cursor stands on the candidate. */
static struct ptrail_error *look_past_prologue(struct ptrail_condition *condition, uint64_t body,
                                               struct ptrail_machine *machine) {
    bool is_found;
    PTRAIL_TRY(find_instruction(condition->cursor, &body, &is_found));
    if (!is_found)
        return NULL;
    PTRAIL_TRY(ptrail_values_locate(condition->values, condition->thread,
                                    (uint64_t)condition->cursor->id, &machine->memory));
    return ptrail_values_registers(condition->values, &machine->memory, &machine->body_registers);
}

struct ptrail_error *ptrail_condition_test(struct ptrail_condition *condition,
                                           const struct ptrail_candidate *candidate,
                                           enum ptrail_verdict *verdict) {
    struct ptrail_machine machine = {condition->values};
    const struct compiled *compiled = &condition->anywhere;
    PTRAIL_TRY(
        ptrail_values_locate(condition->values, candidate->thread, candidate->id, &machine.memory));
    *verdict = PTRAIL_VERDICT_NO_VALUES;
    if (!machine.memory.has_memory)
        return NULL;
    *verdict = PTRAIL_VERDICT_MEANINGLESS;
    if (!compiled->root)
        PTRAIL_TRY(compile_for(condition, candidate, &compiled));
    if (!compiled->root)
        return NULL;
    PTRAIL_TRY(ptrail_values_registers(condition->values, &machine.memory, &machine.registers));
    if (compiled->body)
        PTRAIL_TRY(look_past_prologue(condition, compiled->body, &machine));
    else if (candidate->memory)
        machine.memory = *candidate->memory;
    union ptrail_number number;
    *verdict = !ptrail_evaluate(&machine, compiled->root, &number) ? PTRAIL_VERDICT_UNKNOWN
               : number.bits                                       ? PTRAIL_VERDICT_TRUE
                                                                   : PTRAIL_VERDICT_FALSE;
    return machine.error;
}
