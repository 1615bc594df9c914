#include "commands/places/points.h"

#include "base/text/numbers.h"
#include "base/text/text.h"
#include "commands/framework/history.h"
#include "commands/host/locations.h"
#include "commands/places/places.h"
#include "symbols/names.h"

#include <regex.h>
#include <stdlib.h>

struct searched_module {
    const struct ptrail_module *module;
    const char *path; /* by which the debugger knows it; may be null */
};

struct collector {
    struct ptrail_invocation *invocation;
    struct ptrail_points *points;
    struct searched_module *modules;
    size_t module_count;
    bool has_found;    /* a function or a line, be it in code that was never traced */
    const char *typed; /* if set, only functions that answer to this name count */
};

void ptrail_points_deinit(struct ptrail_points *points) {
    free(points->points.items);
}

static struct ptrail_error *begin_collecting(struct collector *collector,
                                             struct ptrail_invocation *invocation,
                                             struct ptrail_points *points) {
    const struct ptrail_process *process = ptrail_current_process(invocation);
    size_t count = process->modules.count;
    struct searched_module *modules =
        ptrail_arena_allocate(&invocation->arena, (count + 1) * sizeof *modules);
    *collector = (struct collector){invocation, points, modules, count};
    if (!modules)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_module *module = modules[i].module = process->modules.items[i];
        struct ptrail_code_address start =
            ptrail_locate_in(invocation, module, module->load_address);
        if (start.file)
            PTRAIL_TRY(invocation->host->locations->open_module(
                invocation->context, &start, &invocation->arena, &modules[i].path));
    }
    return NULL;
}

/* LLDB may take a function's cold part for its start. This moves `address` on to the entry. */
static struct ptrail_error *find_entry(struct ptrail_invocation *invocation,
                                       const struct ptrail_module *module, uint64_t *address) {
    const struct ptrail_space *space = ptrail_space_of(invocation, module, *address);
    struct ptrail_history *history;
    const struct ptrail_function *function;
    if (!space)
        return NULL;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(history), space, *address, &function));
    *address = PTRAIL_MAX(*address, function->address);
    return NULL;
}

static struct ptrail_error *add_point(const struct collector *collector,
                                      struct ptrail_point point) {
    const struct ptrail_module *module = point.module;
    if (point.is_entry && module && module->is_elf)
        PTRAIL_TRY(find_entry(collector->invocation, module, &point.address));
    return PTRAIL_PUSH(&collector->points->points, point) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *add_location(void *context,
                                         const struct ptrail_host_location *location) {
    struct collector *collector = context;
    if (collector->typed) {
        const char *name = ptrail_name_finish_rust(&collector->invocation->arena,
                                                   location->name ? location->name : "");
        if (!name || !ptrail_name_answers_to(name, collector->typed))
            return name ? NULL : ptrail_out_of_memory();
    }
    collector->has_found = true;
    size_t earlier_points = collector->points->points.count;
    for (size_t i = 0; location->file && i < collector->module_count; i++) {
        const struct searched_module *each = &collector->modules[i];
        if (each->path && !strcmp(each->path, location->file))
            PTRAIL_TRY(add_point(collector,
                                 (struct ptrail_point){location->file_address + each->module->bias,
                                                       each->module, location->is_function}));
    }
    if (collector->points->points.count > earlier_points ||
        location->load_address == PTRAIL_NOT_LOADED)
        return NULL;
    /* The debugger knows code that has no file, such as the vDSO, from the process's memory. */
    const struct ptrail_mapping *mapping =
        ptrail_space_find(ptrail_current_space(collector->invocation), location->load_address);
    return add_point(collector,
                     (struct ptrail_point){location->load_address, mapping ? mapping->module : NULL,
                                           location->is_function});
}

static struct ptrail_error *ask_for_function(struct collector *collector, const char *name,
                                             bool is_pattern) {
    const struct ptrail_invocation *invocation = collector->invocation;
    return invocation->host->locations->find_function(
        invocation->context, name, is_pattern,
        (struct ptrail_location_sink){add_location, collector});
}

static bool is_wanted(const char *symbol, const char *name, const regex_t *pattern) {
    return pattern ? !regexec(pattern, symbol, 0, NULL, 0)
                   : ptrail_listed_name_answers_to(symbol, name);
}

/* Adds the functions of a module whose names are in no ELF file. Modules may share their list, so
 * this takes only those that begin in this one. */
static struct ptrail_error *add_listed(struct collector *collector,
                                       const struct ptrail_module *module, const char *name,
                                       const regex_t *pattern) {
    const struct ptrail_symbol *symbols = module->symbols->items;
    size_t count = module->symbols->count, first = 0;
    if (!module->is_elf && module->data && module->load_address) {
        first = PTRAIL_COUNT_UP_TO(symbols, count, start, module->load_address - 1);
        count = PTRAIL_COUNT_UP_TO(symbols, count, start,
                                   module->load_address + module->data->size - 1);
    }
    for (size_t i = first; i < count; i++) {
        if (!is_wanted(symbols[i].name, name, pattern))
            continue;
        collector->has_found = true;
        PTRAIL_TRY(add_point(collector, (struct ptrail_point){symbols[i].start, module, true}));
    }
    return NULL;
}

/* `pattern` is `name` compiled, or null if that is no pattern. */
static struct ptrail_error *collect_functions(struct collector *collector, const char *name,
                                              const regex_t *pattern) {
    for (size_t i = 0; i < collector->module_count; i++)
        if (collector->modules[i].module->symbols)
            PTRAIL_TRY(add_listed(collector, collector->modules[i].module, name, pattern));
    /* To the debugger, a Rust name ends with its hash. */
    size_t length = strlen(name);
    if (pattern && length > 1 && name[length - 1] == '$' && name[length - 2] != '\\' &&
        !(name = ptrail_text_format(&collector->invocation->arena, "%.*s(::h[0-9a-f]{16})?$",
                                    (int)length - 1, name)))
        return ptrail_out_of_memory();
    return ask_for_function(collector, name, pattern);
}

/* The debugger does not know a name as we print it: with no Rust hash, or with "<...>". */
static struct ptrail_error *ask_for_printed_name(struct collector *collector, const char *name) {
    size_t length;
    const char *base = ptrail_name_base(name, &length);
    if (!length || length == strlen(name))
        return NULL;
    char *pattern = ptrail_arena_copy_string(&collector->invocation->arena, base);
    if (!pattern)
        return ptrail_out_of_memory();
    pattern[PTRAIL_MIN(length, strcspn(base, "(<>=-"))] = 0;
    collector->typed = name;
    return ask_for_function(collector, pattern, true);
}

struct ptrail_error *ptrail_find_function(struct ptrail_invocation *invocation, const char *name,
                                          struct ptrail_points *points) {
    struct collector collector;
    PTRAIL_TRY(begin_collecting(&collector, invocation, points));
    PTRAIL_TRY(collect_functions(&collector, name, NULL));
    if (!collector.has_found)
        PTRAIL_TRY(ask_for_printed_name(&collector, name));
    return collector.has_found ? NULL : ptrail_fail("no function named '%s'", name);
}

struct ptrail_error *ptrail_find_matching(struct ptrail_invocation *invocation, const char *pattern,
                                          struct ptrail_points *points) {
    regex_t compiled;
    int failure = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char reason[100];
        regerror(failure, &compiled, reason, sizeof reason);
        return ptrail_fail("'%s' is no regular expression: %s", pattern, reason);
    }
    struct collector collector;
    struct ptrail_error *error = begin_collecting(&collector, invocation, points);
    if (!error)
        error = collect_functions(&collector, pattern, &compiled);
    regfree(&compiled);
    return error || collector.has_found ? error : ptrail_fail("no function matches '%s'", pattern);
}

/* Takes ":<number>" off the end of `text`. */
static bool take_number(char *text, uint32_t *number) {
    char *colon = strrchr(text, ':');
    uint64_t value;
    if (!colon || !ptrail_parse_number(colon + 1, &value) || !value || value > UINT32_MAX)
        return false;
    *colon = 0;
    *number = (uint32_t)value;
    return true;
}

struct ptrail_error *ptrail_parse_source_line(struct ptrail_arena *arena, const char *text,
                                              struct ptrail_source_line *line) {
    char *file = ptrail_arena_copy_string(arena, text);
    uint32_t last, before_last;
    if (!file)
        return ptrail_out_of_memory();
    if (!take_number(file, &last) || !*file)
        return ptrail_fail("'%s' is not of the form <file>:<line>", text);
    *line = take_number(file, &before_last) ? (struct ptrail_source_line){file, before_last, last}
                                            : (struct ptrail_source_line){file, last};
    return NULL;
}

struct ptrail_error *ptrail_find_line(struct ptrail_invocation *invocation, const char *text,
                                      struct ptrail_points *points) {
    struct ptrail_source_line line = {0};
    PTRAIL_TRY(ptrail_parse_source_line(&invocation->arena, text, &line));
    struct collector collector;
    PTRAIL_TRY(begin_collecting(&collector, invocation, points));
    PTRAIL_TRY(invocation->host->locations->find_line(
        invocation->context, line.file, line.line, line.column,
        (struct ptrail_location_sink){add_location, &collector}));
    return collector.has_found ? NULL : ptrail_fail("no code at '%s'", text);
}
