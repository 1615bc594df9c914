#include "recording/symbol_files.h"

#include "base/system_file.h"
#include "recording/symbol_table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

time_t ptrail_process_start_time(uint64_t pid) {
    uint64_t ticks;
    struct timespec uptime;
    if (!ptrail_process_start_ticks(pid, &ticks) || clock_gettime(CLOCK_BOOTTIME, &uptime))
        return 0;
    /* Each of the three terms is rounded, and the sum must not come out late. */
    return time(NULL) - uptime.tv_sec + (time_t)ticks / sysconf(_SC_CLK_TCK) - 1;
}

static struct ptrail_error *warn_instead(struct ptrail_builder *builder, const char *path,
                                         struct ptrail_error *cause) {
    if (!cause)
        return NULL;
    return ptrail_builder_warn_instead(builder,
                                       ptrail_error_prefix(cause, "no names from %s: ", path));
}

static struct ptrail_error *warn_of_bad_lines(struct ptrail_builder *builder, const char *path,
                                              const char *form,
                                              const struct ptrail_parsed_symbols *parsed) {
    if (!parsed->bad_line_count)
        return NULL;
    return ptrail_builder_warn(builder,
                               "line %zu of %s is not \"%s\" with numbers in hex; skipped %zu such",
                               parsed->first_bad_line, path, form, parsed->bad_line_count);
}

static struct ptrail_error *check_map(const struct statx *status, struct ptrail_lifetime lifetime) {
    if (!S_ISREG(status->stx_mode))
        return ptrail_fail("it is not a regular file");
    if (status->stx_uid && status->stx_uid != geteuid())
        return ptrail_fail("it belongs to user %" PRIu32 ", not to you or root", status->stx_uid);
    time_t changed_at = status->stx_mtime.tv_sec;
    time_t made_at = status->stx_mask & STATX_BTIME ? status->stx_btime.tv_sec : changed_at;
    bool is_too_new =
        lifetime.seen_at &&
        (lifetime.has_ended ? changed_at : PTRAIL_MIN(made_at, changed_at)) > lifetime.seen_at;
    if (changed_at >= lifetime.began_at && !is_too_new)
        return NULL;
    return ptrail_fail("it was written %s the traced process ran, so by another with the same id",
                       is_too_new ? "after" : "before");
}

struct growing_file {
    struct ptrail_data data;
    int descriptor;
};

/* A JIT compiler appends to its map at any time, which ordinary file data takes for an error. */
static struct ptrail_error *read_growing_file(struct ptrail_data *data, uint64_t offset,
                                              size_t size, void *out) {
    ssize_t length = pread(((struct growing_file *)data)->descriptor, out, size, (off_t)offset);
    if (length < 0)
        return ptrail_fail_errno("cannot read it");
    return (size_t)length < size ? ptrail_fail("it shrank while it was being read") : NULL;
}

static struct ptrail_error *parse_map(struct ptrail_arena *arena, int descriptor,
                                      struct ptrail_lifetime lifetime,
                                      struct ptrail_parsed_symbols *parsed) {
    struct statx status;
    if (statx(descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status))
        return ptrail_fail_errno("cannot examine it");
    PTRAIL_TRY(check_map(&status, lifetime));
    struct growing_file file = {{status.stx_size, 1, read_growing_file}, descriptor};
    char *text;
    PTRAIL_TRY(ptrail_symbols_read_text(&file.data, arena, &text));
    return ptrail_symbols_parse_map(text, arena, parsed);
}

struct ptrail_error *ptrail_perf_map_read(struct ptrail_builder *builder, const char *folder,
                                          uint64_t pid, struct ptrail_lifetime lifetime,
                                          const struct ptrail_symbols **symbols) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/perf-%" PRIu64 ".map", folder, pid);
    *symbols = NULL;
    /* Anyone can put a link in /tmp, and lead it to a file of ours. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR))
        return NULL;
    if (descriptor < 0)
        return warn_instead(builder, path,
                            errno == ELOOP ? ptrail_fail("it is a symbolic link")
                                           : ptrail_fail_errno("cannot open it"));
    struct ptrail_parsed_symbols parsed = {0};
    struct ptrail_error *error =
        parse_map(&builder->recording->arena, descriptor, lifetime, &parsed);
    close(descriptor);
    PTRAIL_TRY(warn_instead(builder, path, error));
    *symbols = parsed.table;
    return warn_of_bad_lines(builder, path, "address size name", &parsed);
}

struct ptrail_error *ptrail_perf_map_apply(struct ptrail_builder *builder, size_t process,
                                           time_t began_at) {
    const struct ptrail_process *owner = ptrail_builder_process(builder, process);
    const struct ptrail_symbols *symbols = NULL;
    bool is_read = false;
    for (size_t i = 0; i < owner->modules.count; i++) {
        struct ptrail_module *module =
            builder->recording->modules.items[owner->modules.items[i]->index];
        if (!ptrail_module_is_bare(module) || module->symbols)
            continue;
        if (!is_read)
            PTRAIL_TRY(ptrail_perf_map_read(builder, PTRAIL_PERF_MAP_FOLDER, owner->pid,
                                            (struct ptrail_lifetime){began_at}, &symbols));
        is_read = true;
        module->symbols = symbols;
    }
    return NULL;
}

static struct ptrail_error *parse_kallsyms(struct ptrail_arena *arena, const char *path,
                                           struct ptrail_parsed_symbols *parsed) {
    struct ptrail_data *file;
    char *text;
    PTRAIL_TRY(ptrail_data_open(path, true, &file));
    struct ptrail_error *error = ptrail_symbols_read_text(file, arena, &text);
    ptrail_data_release(file);
    PTRAIL_TRY(error);
    PTRAIL_TRY(ptrail_symbols_parse_kallsyms(text, arena, parsed));
    if (parsed->table->count || parsed->bad_line_count)
        return NULL;
    return ptrail_fail("it has no function with an address; kernel.kptr_restrict hides those");
}

struct ptrail_error *ptrail_kallsyms_read(struct ptrail_builder *builder, const char *path,
                                          const struct ptrail_symbols **symbols) {
    struct ptrail_parsed_symbols parsed = {0};
    PTRAIL_TRY(
        warn_instead(builder, path, parse_kallsyms(&builder->recording->arena, path, &parsed)));
    *symbols = parsed.table;
    return warn_of_bad_lines(builder, path, "address type name", &parsed);
}
