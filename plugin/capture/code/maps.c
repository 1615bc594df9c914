#include "capture/code/maps.h"

#include <inttypes.h>
#include <string.h>

bool ptrail_maps_read(FILE *maps, struct ptrail_maps_entry *entry) {
    char line[PATH_MAX + 128], permissions[5];
    int path_start = 0;
    if (!fgets(line, sizeof line, maps) ||
        /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote it */
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &entry->start,
               &entry->end, permissions, &entry->offset, &entry->inode, &path_start) < 5)
        return false;
    entry->is_writable = permissions[1] == 'w';
    entry->is_executable = permissions[2] == 'x';
    entry->is_shared = permissions[3] == 's';
    const char *path = line + path_start;
    snprintf(entry->path, sizeof entry->path, "%.*s", (int)strcspn(path, "\n"), path);
    return true;
}
