#include "support/scratch.h"

#include "base/text/text.h"
#include "support/check.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static struct ptrail_arena arena;
static const char *folder;

static void require(bool holds, const char *path) {
    if (!holds)
        check_abandon(path, strerror(errno), __FILE__, __LINE__);
}

const char *scratch_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = ptrail_text_format_list(&arena, format, arguments);
    va_end(arguments);
    require(text, format);
    return text;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void remove_tree(const char *path) {
    require(!nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) || errno == ENOENT, path);
}

static void remove_folder(void) {
    remove_tree(folder);
}

const char *scratch_path(const char *name) {
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder =
            mkdtemp((char *)scratch_format("%s/ptrail-test-XXXXXX", parent ? parent : P_tmpdir));
        require(folder && !atexit(remove_folder), "a temporary folder");
    }
    return scratch_format("%s/%s", folder, name);
}

const char *read_file(const char *path, size_t *size) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    require(file && !fstat(fileno(file), &status), path);
    size_t length = (size_t)status.st_size;
    char *bytes = ptrail_arena_allocate(&arena, length + 1);
    require(bytes && fread(bytes, 1, length, file) == length, path);
    fclose(file);
    if (size)
        *size = length;
    return bytes;
}

const char *write_file(const char *path, const void *bytes, size_t size) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char parent[PATH_MAX];
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0777);
    }
    remove(path); /* truncating instead makes some file systems wait for the disk */
    FILE *file = fopen(path, "wb");
    require(file && (!size || fwrite(bytes, 1, size, file) == size) && !fclose(file), path);
    return path;
}

const char *write_text(const char *path, const char *text) {
    return write_file(path, text, strlen(text));
}
