#include "recording/saver.h"

#include "recording/text.h"

#include <inttypes.h>
#include <json.h>
#include <limits.h>
#include <stdio.h>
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

static struct json_object *attach(struct ptrail_saver *saver, struct json_object *parent,
                                  const char *key, struct json_object *value) {
    if (!saver->error && ptrail_saver_has(saver, !(key ? json_object_object_add(parent, key, value)
                                                       : json_object_array_add(parent, value))))
        return value;
    json_object_put(value);
    return NULL;
}

static struct json_object *attach_new(struct ptrail_saver *saver, struct json_object *parent,
                                      const char *key, struct json_object *value) {
    ptrail_saver_has(saver, value);
    return attach(saver, parent, key, value);
}

struct json_object *ptrail_saver_object(struct ptrail_saver *saver, struct json_object *parent,
                                        const char *key) {
    return attach_new(saver, parent, key, json_object_new_object());
}

struct json_object *ptrail_saver_array(struct ptrail_saver *saver, struct json_object *parent,
                                       const char *key) {
    return attach_new(saver, parent, key, json_object_new_array());
}

void ptrail_saver_number(struct ptrail_saver *saver, struct json_object *parent, const char *key,
                         uint64_t number) {
    if (number == UINT64_MAX) /* which the loader takes only as a string */
        ptrail_saver_hex(saver, parent, key, number);
    else
        attach_new(saver, parent, key, json_object_new_uint64(number));
}

void ptrail_saver_hex(struct ptrail_saver *saver, struct json_object *parent, const char *key,
                      uint64_t number) {
    char text[sizeof "0x" + 16];
    snprintf(text, sizeof text, "0x%" PRIx64, number);
    attach_new(saver, parent, key, json_object_new_string(text));
}

/* LLDB refuses a description that is not UTF-8, and the kernel cuts names in mid-character. */
static char *copy_as_utf8(struct ptrail_saver *saver, const char *text) {
    char *copy = ptrail_arena_copy_string(&saver->arena, text);
    if (!ptrail_saver_has(saver, copy))
        return NULL;
    for (char *next = copy; *next;) {
        size_t length = ptrail_utf8_length(next);
        if (!length)
            *next = '?';
        next += PTRAIL_MAX(length, 1);
    }
    return copy;
}

void ptrail_saver_string(struct ptrail_saver *saver, struct json_object *parent, const char *key,
                         const char *text) {
    if (!text)
        attach(saver, parent, key, NULL);
    else if ((text = copy_as_utf8(saver, text)))
        attach_new(saver, parent, key, json_object_new_string(text));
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
