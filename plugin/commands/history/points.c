/* Turns the debugger's locations into instructions of the trace, in each module that they fit. */
#include "base/numbers.h"
#include "commands/history/history.h"
#include "trace/trace.h"

#include <stdlib.h>

struct collector {
    struct ptrail_invocation *invocation;
    struct ptrail_points *points;
};

void ptrail_points_deinit(struct ptrail_points *points) {
    free(points->points.items);
    free(points->locations.items);
}

static struct ptrail_error *add_point(const struct collector *collector, uint64_t address,
                                      const struct ptrail_module *module) {
    struct ptrail_points *points = collector->points;
    uint32_t tag = (uint32_t)points->locations.count - 1;
    struct ptrail_point point = {address, module, points->locations.items[tag].is_function, tag};
    return PTRAIL_PUSH(&points->points, point) ? NULL : ptrail_out_of_memory();
}

/* LLDB may take a function's cold part for its start. `shift` leads from there to the entry. */
static struct ptrail_error *find_entry(struct ptrail_invocation *invocation,
                                       const struct ptrail_space *space, uint64_t start,
                                       uint64_t *shift) {
    struct ptrail_history *history;
    const struct ptrail_function *function;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(history), space, start, &function));
    *shift = function->address > start ? function->address - start : 0;
    return NULL;
}

static struct ptrail_error *add_location(void *context,
                                         const struct ptrail_host_location *location) {
    const struct collector *collector = context;
    const struct ptrail_invocation *invocation = collector->invocation;
    const struct ptrail_process *process =
        &ptrail_trace_recording(invocation->trace)
             ->processes.items[invocation->target->process_index];
    struct ptrail_host_location kept = *location;
    kept.file = NULL;
    if (!PTRAIL_PUSH(&collector->points->locations, kept))
        return ptrail_out_of_memory();

    const struct ptrail_module *loaded = NULL;
    uint64_t shift = 0;
    if (location->load_address != PTRAIL_NOT_LOADED) {
        const struct ptrail_space *space = process->epochs.items[process->epochs.count - 1].space;
        const struct ptrail_mapping *mapping = ptrail_space_find(space, location->load_address);
        loaded = mapping ? mapping->module : NULL;
        if (location->is_function)
            PTRAIL_TRY(find_entry(collector->invocation, space, location->load_address, &shift));
        PTRAIL_TRY(add_point(collector, location->load_address + shift, loaded));
    }
    for (size_t i = 0; location->file && i < process->modules.count; i++) {
        const struct ptrail_module *module = process->modules.items[i];
        if (module != loaded && module->file && strcmp(module->file, location->file) == 0)
            PTRAIL_TRY(add_point(collector, location->file_address + shift + module->bias, module));
    }
    return NULL;
}

struct ptrail_error *ptrail_find_function(struct ptrail_invocation *invocation, const char *name,
                                          struct ptrail_points *points) {
    struct collector collector = {invocation, points};
    size_t before = points->locations.count;
    PTRAIL_TRY(invocation->host->history->find_function(
        invocation->context, name, (struct ptrail_location_sink){add_location, &collector}));
    return points->locations.count > before ? NULL : ptrail_fail("no function named '%s'", name);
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

struct ptrail_error *ptrail_find_line(struct ptrail_invocation *invocation, const char *text,
                                      struct ptrail_points *points) {
    char *file = ptrail_arena_copy_string(&invocation->arena, text);
    uint32_t last, line;
    if (!file)
        return ptrail_out_of_memory();
    if (!take_number(file, &last) || !*file)
        return ptrail_fail("'%s' is not of the form <file>:<line>", text);
    bool has_column = take_number(file, &line);
    struct collector collector = {invocation, points};
    size_t before = points->locations.count;
    PTRAIL_TRY(invocation->host->history->find_line(
        invocation->context, file, has_column ? line : last, has_column ? last : 0,
        (struct ptrail_location_sink){add_location, &collector}));
    return points->locations.count > before ? NULL : ptrail_fail("no code at '%s'", text);
}

struct ptrail_error *ptrail_find_breakpoints(struct ptrail_invocation *invocation,
                                             uint32_t thread_index, struct ptrail_points *points) {
    struct collector collector = {invocation, points};
    return invocation->host->history->find_breakpoints(
        invocation->context, thread_index, (struct ptrail_location_sink){add_location, &collector});
}
