/* The text files of /proc and /sys, which have no size until they are read. */
#ifndef PTRAIL_CAPTURE_SYSTEM_FILE_H
#define PTRAIL_CAPTURE_SYSTEM_FILE_H

#include "base/error.h"

/* The caller frees `text`. A file that is not there gives null text, and no error. */
struct ptrail_error *ptrail_system_file_read(const char *path, char **text);
/* Reads the number that the file begins with. If there is none, `number` stays as it is. */
struct ptrail_error *ptrail_system_file_read_number(const char *path, int base, uint64_t *number);

/* Where the value begins on the first line of the form "key : value", or null. Accepts null. */
const char *ptrail_system_field(const char *text, const char *key);
/* Whether `text`, which may be null, begins with a number. A negative one wraps around. */
bool ptrail_system_number(const char *text, int base, uint64_t *number);

#endif
