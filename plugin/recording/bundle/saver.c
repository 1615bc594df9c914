#include "recording/bundle/saver.h"

#include "base/text/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 1024 };

void ptrail_saver_deinit(struct ptrail_saver *saver) {
    ptrail_writer_deinit(&saver->text);
    ptrail_writer_deinit(&saver->names);
    ptrail_writer_deinit(&saver->system_debug_files);
    for (size_t i = 0; i < saver->debug_data.capacity; i++)
        ptrail_data_release(saver->debug_data.slots[i].value);
    ptrail_map_deinit(&saver->debug_data);
    ptrail_map_deinit(&saver->paths);
    ptrail_map_deinit(&saver->module_files);
    ptrail_map_deinit(&saver->name_tables);
    ptrail_map_deinit(&saver->generated_offsets);
    free(saver->generated.items);
    free(saver->warnings.items);
    ptrail_staging_deinit(&saver->staging);
    ptrail_arena_deinit(&saver->arena);
}

bool ptrail_saver_check(struct ptrail_saver *saver, struct ptrail_error *error) {
    if (saver->error)
        ptrail_error_destroy(error);
    else
        saver->error = error;
    return !saver->error;
}

bool ptrail_saver_has(struct ptrail_saver *saver, bool allocated) {
    return ptrail_saver_check(saver, allocated ? NULL : ptrail_out_of_memory()) && allocated;
}

void ptrail_saver_warn(struct ptrail_saver *saver, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = ptrail_text_format_list(&saver->arena, format, arguments);
    va_end(arguments);
    ptrail_saver_has(saver, text && PTRAIL_PUSH(&saver->warnings, text));
}

void ptrail_saver_remember(struct ptrail_saver *saver, struct ptrail_map *map, uint64_t key,
                           uint64_t number) {
    uint64_t *kept = ptrail_arena_allocate(&saver->arena, sizeof *kept);
    if (kept)
        *kept = number;
    ptrail_saver_has(saver, kept && ptrail_map_put(map, key, kept));
}

void ptrail_saver_flag(struct ptrail_saver *saver, const char *key, bool value) {
    if (value)
        ptrail_json_bool(&saver->json, key, true);
}

void ptrail_saver_text(struct ptrail_saver *saver, const char *key, const char *text) {
    if (text)
        ptrail_json_string(&saver->json, key, text);
}

void ptrail_saver_hex(struct ptrail_saver *saver, const char *key, uint64_t number) {
    ptrail_json_begin_value(&saver->json, key);
    ptrail_write_char(&saver->text, '"');
    ptrail_write_hex(&saver->text, number, 1);
    ptrail_write_char(&saver->text, '"');
}

void ptrail_saver_lldb_module(struct ptrail_saver *saver, const char *file, const char *system_path,
                              uint64_t load_address) {
    ptrail_json_begin_object(&saver->json, NULL);
    ptrail_json_string(&saver->json, "file", file);
    ptrail_saver_flag(saver, "isOnlyForLldb", true);
    ptrail_saver_hex(saver, "loadAddress", load_address);
    ptrail_json_string(&saver->json, "systemPath", system_path);
    ptrail_json_end_object(&saver->json);
}

/* A file's name must read the same in the description, which can hold only UTF-8. */
static char *copy_as_utf8(struct ptrail_saver *saver, const char *text) {
    char *copy = ptrail_arena_copy_string(&saver->arena, text);
    if (!ptrail_saver_has(saver, copy))
        return NULL;
    for (char *next = copy; *next;) {
        size_t length = ptrail_utf8_length((unsigned char *)next);
        if (!length)
            *next = '_';
        next += PTRAIL_MAX(length, 1);
    }
    return copy;
}

/* Keeps the parts of a path that lead only downwards, and that any file system can hold. */
static char *confine(struct ptrail_saver *saver, const char *name) {
    char *parts = copy_as_utf8(saver, strlen(name) > LONGEST_NAME ? basename(name) : name);
    char *confined = ptrail_arena_allocate(&saver->arena, LONGEST_NAME + sizeof "/unnamed");
    if (!parts || !ptrail_saver_has(saver, confined))
        return NULL;
    char *end = confined, *rest;
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        if (part[strspn(part, ".")] && strlen(part) <= NAME_MAX)
            end = stpcpy(stpcpy(end, "/"), part);
    if (end == confined)
        stpcpy(end, "/unnamed");
    return confined;
}

/* Claims `path` for `data`, and its folders as folders, unless one of them is taken otherwise. */
static bool claim(struct ptrail_saver *saver, char *path, struct ptrail_data *data) {
    for (char *end = path; end && !saver->error;) {
        if ((end = strchr(end + 1, '/')))
            *end = '\0';
        uint64_t key = ptrail_text_hash(0, path);
        void *wanted = end ? (void *)saver : data, *holder = ptrail_map_get(&saver->paths, key);
        if (end)
            *end = '/';
        if (holder && holder != wanted)
            return false;
        if (!holder && ptrail_saver_has(saver, ptrail_map_put(&saver->paths, key, wanted)) && !end)
            ptrail_saver_check(saver, ptrail_staging_add(&saver->staging, path, data, false));
    }
    return true;
}

const char *ptrail_saver_file(struct ptrail_saver *saver, const char *top, const char *name,
                              struct ptrail_data *data) {
    struct ptrail_data *empty = NULL;
    const char *confined = confine(saver, name);
    if (!confined || (!data && !ptrail_saver_check(saver, ptrail_data_copy("", 0, &empty))))
        return NULL;
    char *path = ptrail_text_format(&saver->arena, "%s%s", top, confined);
    while (ptrail_saver_has(saver, path) && !claim(saver, path, data ? data : empty))
        path = ptrail_text_format(&saver->arena, "%s/%u%s", top, ++saver->clash_count, confined);
    ptrail_data_release(empty);
    return path;
}

const char *ptrail_saver_file_at(struct ptrail_saver *saver, const char *top, const char *name,
                                 struct ptrail_data *data) {
    const char *confined = confine(saver, name);
    char *path = confined ? ptrail_text_format(&saver->arena, "%s%s", top, confined) : NULL;
    return ptrail_saver_has(saver, path) && claim(saver, path, data) ? path : NULL;
}

/* Takes over `data`, unless there was an `error` in making it. */
static const char *save_made(struct ptrail_saver *saver, const char *top, const char *name,
                             struct ptrail_error *error, struct ptrail_data *data) {
    const char *path =
        ptrail_saver_check(saver, error) ? ptrail_saver_file(saver, top, name, data) : NULL;
    ptrail_data_release(data);
    return path;
}

const char *ptrail_saver_written(struct ptrail_saver *saver, const char *top, const char *name,
                                 struct ptrail_writer *writer) {
    const char *bytes = ptrail_writer_text(writer);
    struct ptrail_data *data = NULL;
    struct ptrail_error *error =
        bytes ? ptrail_data_copy(bytes, writer->size, &data) : ptrail_out_of_memory();
    return save_made(saver, top, name, error, data);
}

const char *ptrail_saver_joined(struct ptrail_saver *saver, const char *top, const char *name,
                                const struct ptrail_data_part *parts, size_t count) {
    struct ptrail_data *data = NULL;
    struct ptrail_error *error = ptrail_data_join(parts, count, &data);
    return save_made(saver, top, name, error, data);
}
