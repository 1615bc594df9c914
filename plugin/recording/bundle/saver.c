#include "recording/bundle/saver.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>

enum { LONGEST_NAME = 1024 };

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

void ptrail_saver_hex(struct ptrail_saver *saver, const char *key, uint64_t number) {
    ptrail_json_begin_value(&saver->json, key);
    ptrail_write_char(&saver->text, '"');
    ptrail_write_hex(&saver->text, number, 1);
    ptrail_write_char(&saver->text, '"');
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
            ptrail_saver_check(saver, ptrail_staging_add(&saver->staging, path, data));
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
