#include "base/system_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ptrail_error *ptrail_system_file_read(const char *path, char **text) {
    *text = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? NULL : ptrail_fail_errno("cannot open %s", path);
    size_t capacity = 0;
    struct ptrail_error *error = NULL;
    if (getdelim(text, &capacity, '\0', file) < 0) {
        error = feof(file) ? NULL : ptrail_fail_errno("cannot read %s", path);
        free(*text);
        *text = NULL;
    }
    fclose(file);
    return error;
}

struct ptrail_error *ptrail_system_file_read_number(const char *path, int base, uint64_t *number) {
    char *text;
    PTRAIL_TRY(ptrail_system_file_read(path, &text));
    ptrail_system_number(text, base, number);
    free(text);
    return NULL;
}

const char *ptrail_system_field(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) != 0)
            continue;
        const char *colon = line + length + strspn(line + length, " \t");
        if (strncmp(colon, ":", 1) == 0)
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return NULL;
}

bool ptrail_system_number(const char *text, int base, uint64_t *number) {
    if (!text)
        return false;
    char *end;
    uint64_t value = strtoull(text, &end, base);
    if (end == text)
        return false;
    *number = value;
    return true;
}

/* Null if it cannot be read. */
static char *read_process_file(uint64_t pid, const char *name) {
    char path[64], *text;
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/%s", pid, name);
    ptrail_error_destroy(ptrail_system_file_read(path, &text));
    return text;
}

uint64_t ptrail_process_status(uint64_t pid, const char *key) {
    char *status = read_process_file(pid, "status");
    uint64_t value = 0;
    ptrail_system_number(ptrail_system_field(status, key), 10, &value);
    free(status);
    return value;
}

bool ptrail_process_start_ticks(uint64_t pid, uint64_t *ticks) {
    enum { FIELDS_AFTER_NAME = 20 };
    char *text = read_process_file(pid, "stat");
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    bool is_there = ptrail_system_number(field, 10, ticks);
    free(text);
    return is_there;
}
