/* The text files of /proc and /sys, which have no size until they are read. */
#ifndef PTRAIL_BASE_SYSTEM_FILE_H
#define PTRAIL_BASE_SYSTEM_FILE_H

#include "base/error.h"

/* The caller frees `text`. A file that is not there gives null text, and no error. */
struct ptrail_error *ptrail_system_file_read(const char *path, char **text);
/* Reads the number that the file begins with. If there is none, `number` stays as it is. */
struct ptrail_error *ptrail_system_file_read_number(const char *path, int base, uint64_t *number);

/* Where the value begins on the first line of the form "key : value", or null. Accepts null. */
const char *ptrail_system_field(const char *text, const char *key);
/* Whether `text`, which may be null, begins with a number. A negative one wraps around. */
bool ptrail_system_number(const char *text, int base, uint64_t *number);

/* A number from /proc/<pid>/status. Gives 0 if there is no such process. */
uint64_t ptrail_process_status(uint64_t pid, const char *key);
/* When the process began, in clock ticks since boot. Gives false if there is no such process. */
bool ptrail_process_start_ticks(uint64_t pid, uint64_t *ticks);

#endif
