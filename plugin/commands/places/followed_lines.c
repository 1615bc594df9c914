#include "commands/places/followed_lines.h"

#include "base/text/text.h"
#include "symbols/lines/debug_info.h"

struct ptrail_file_lines {
    const struct ptrail_module *module; /* the load of the file whose addresses its tables have */
    struct ptrail_debug_info *info;     /* null if it has none */
    struct ptrail_file_lines *next;
};

struct follower {
    struct ptrail_followed_lines *lines;
    struct ptrail_describer *describer;
    const struct ptrail_point *points;
    size_t count;
    struct ptrail_map followed; /* by function and module */
};

void ptrail_followed_lines_deinit(struct ptrail_followed_lines *lines) {
    ptrail_line_tracker_deinit(&lines->tracker);
    for (struct ptrail_file_lines *file = lines->files; file; file = file->next)
        ptrail_debug_info_close(file->info);
    ptrail_arena_deinit(&lines->arena);
    *lines = (struct ptrail_followed_lines){0};
}

static uint64_t address_in(const struct ptrail_module *load, const struct ptrail_point *point) {
    return point->address - point->module->bias + load->bias;
}

static struct ptrail_error *open_file(const struct follower *follower,
                                      const struct ptrail_point *point,
                                      struct ptrail_file_lines *file) {
    struct ptrail_invocation *invocation = follower->describer->invocation;
    const struct ptrail_module *module = point->module;
    const char *path;
    PTRAIL_TRY(ptrail_find_debug_path(invocation, module, point->address, &path));
    uint64_t *addresses =
        ptrail_arena_allocate(&follower->lines->arena, follower->count * sizeof *addresses);
    if (!addresses)
        return ptrail_out_of_memory();
    struct ptrail_wanted_functions wanted = {addresses, 0,
                                             ptrail_space_of(invocation, module, point->address),
                                             ptrail_describer_reader(follower->describer)};
    for (size_t i = 0; i < follower->count; i++)
        if (ptrail_is_same_file(follower->points[i].module, module))
            addresses[wanted.count++] = address_in(module, &follower->points[i]);
    return path && wanted.space ? ptrail_debug_info_open(module, path, &wanted, &file->info) : NULL;
}

static struct ptrail_error *find_table(const struct follower *follower,
                                       const struct ptrail_point *point,
                                       const struct ptrail_line_table **table) {
    struct ptrail_followed_lines *lines = follower->lines;
    struct ptrail_file_lines *file = lines->files;
    while (file && !ptrail_is_same_file(file->module, point->module))
        file = file->next;
    if (!file) {
        if (!(file = ptrail_arena_allocate(&lines->arena, sizeof *file)))
            return ptrail_out_of_memory();
        *file = (struct ptrail_file_lines){point->module, .next = lines->files};
        lines->files = file;
        PTRAIL_TRY(open_file(follower, point, file));
    }
    return file->info ? ptrail_line_table_at(file->info, address_in(file->module, point), table)
                      : NULL;
}

static struct ptrail_error *follow(struct follower *follower, const struct ptrail_point *point,
                                   struct ptrail_function_chooser chooser) {
    const struct ptrail_line_table *table = NULL;
    if (point->module)
        PTRAIL_TRY(find_table(follower, point, &table));
    const struct ptrail_source_function *function =
        table ? chooser.choose(chooser.context, table, point, address_in(table->module, point))
              : NULL;
    if (!function)
        return NULL;
    uint64_t key = (uintptr_t)function ^ ptrail_hash(point->module->index);
    if (ptrail_map_get(&follower->followed, key))
        return NULL;
    if (!ptrail_map_put(&follower->followed, key, follower))
        return ptrail_out_of_memory();
    return ptrail_line_tracker_add(&follower->lines->tracker, table,
                                   chooser.takes_whole_unit ? NULL : function, point->module);
}

struct ptrail_error *ptrail_follow_lines(struct ptrail_followed_lines *lines,
                                         struct ptrail_describer *describer,
                                         const struct ptrail_point *points, size_t count,
                                         struct ptrail_function_chooser chooser) {
    struct follower follower = {lines, describer, points, count};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = follow(&follower, &points[i], chooser);
    ptrail_map_deinit(&follower.followed);
    return error;
}

static const struct ptrail_source_function *choose_by_line(void *context,
                                                           const struct ptrail_line_table *table,
                                                           const struct ptrail_point *point,
                                                           uint64_t address) {
    (void)point, (void)address;
    const struct ptrail_source_line *line = context;
    return ptrail_line_table_function_at(table, line->file, line->line);
}

struct ptrail_function_chooser ptrail_choose_by_line(struct ptrail_source_line *line) {
    return (struct ptrail_function_chooser){choose_by_line, line};
}

const char *ptrail_source_path(struct ptrail_arena *arena,
                               const struct ptrail_source_function *function) {
    if (*function->file == '/' || !*function->folder)
        return function->file;
    return ptrail_text_format(arena, "%s/%s", function->folder, function->file);
}
