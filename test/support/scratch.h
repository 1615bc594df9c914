/* Files for tests, in a temporary folder that is removed at exit. A failure fails the test. */
#ifndef PTRAIL_TEST_SCRATCH_H
#define PTRAIL_TEST_SCRATCH_H

#include "base/error.h"

/* The strings that these give live until exit. */
PTRAIL_PRINTF(1) const char *scratch_format(const char *format, ...);
const char *scratch_path(const char *name);
/* The file's bytes, and a NUL after them. `size` may be null. */
const char *read_file(const char *path, size_t *size);

/* Creates the folders that lead to `path`, and gives `path`. */
const char *write_file(const char *path, const void *bytes, size_t size);
const char *write_text(const char *path, const char *text);
/* Removes a file, or a folder with all that is in it, if it exists. */
void remove_tree(const char *path);

#endif
