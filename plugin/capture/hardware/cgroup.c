#include "capture/hardware/cgroup.h"

#include "base/system_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct membership {
    bool is_version_1;
    char path[PATH_MAX]; /* with a slash at its end; empty if unknown */
};

/* Lines read "<number>:<controllers>:<path>". perf_event belongs to version 2, whose line names no
 * controllers, unless a hierarchy of version 1 has taken it. */
static struct ptrail_error *read_membership(const char *file, struct membership *membership) {
    *membership = (struct membership){0};
    char *text;
    PTRAIL_TRY(ptrail_system_file_read(file, &text));
    for (char *rest = text, *line; !membership->is_version_1 && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !strstr(controllers, "perf_event")))
            continue;
        membership->is_version_1 = *controllers;
        snprintf(membership->path, sizeof membership->path, "%s/", strcmp(line, "/") ? line : "");
    }
    free(text);
    return NULL;
}

static int open_folder(const struct membership *membership) {
    FILE *mounts = fopen("/proc/self/mounts", "re");
    if (!mounts)
        return -1;
    int folder = -1;
    struct mntent mount;
    char line[PATH_MAX], path[2 * PATH_MAX];
    while (folder < 0 && getmntent_r(mounts, &mount, line, sizeof line)) {
        if (membership->is_version_1
                ? !strcmp(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event")
                : !strcmp(mount.mnt_type, "cgroup2")) {
            snprintf(path, sizeof path, "%s%s", mount.mnt_dir, membership->path);
            folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        }
    }
    fclose(mounts);
    return folder;
}

struct ptrail_error *ptrail_cgroup_open(uint64_t pid, int *folder) {
    char file[64];
    snprintf(file, sizeof file, "/proc/%" PRIu64 "/cgroup", pid);
    struct membership process, debugger;
    PTRAIL_TRY(read_membership(file, &process));
    PTRAIL_TRY(read_membership("/proc/self/cgroup", &debugger));
    /* A cgroup's events cover the cgroups below it. */
    bool holds_debugger = !strncmp(debugger.path, process.path, strlen(process.path));
    *folder = holds_debugger ? -1 : open_folder(&process);
    return NULL;
}
