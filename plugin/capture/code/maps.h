/* Reading /proc/<pid>/maps. */
#ifndef PTRAIL_CAPTURE_CODE_MAPS_H
#define PTRAIL_CAPTURE_CODE_MAPS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { PTRAIL_CODE_PAGE_SIZE = 4096 };

struct ptrail_maps_entry {
    uint64_t start, end, offset, inode;
    bool is_writable, is_executable, is_shared;
    char path[PATH_MAX]; /* or a name such as [vdso], or empty */
};

/* Gives false at the end of the file. */
bool ptrail_maps_read(FILE *maps, struct ptrail_maps_entry *entry);

#endif
