/* Data that lives in a file. */
#include "base/data.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    struct ptrail_data data;
    char *path;     /* absolute, so that the working directory may change */
    int descriptor; /* -1 unless held */
    struct stat opened;
    char link[sizeof "/proc/4294967295/fd/4294967295"]; /* to the descriptor, if it is held */
};

/* O_NONBLOCK keeps a FIFO from hanging the caller. */
static int open_for_reading(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool is_as_opened(const struct file *file, const struct stat *now) {
    const struct stat *then = &file->opened;
    return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           now->st_size == then->st_size && now->st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static bool is_unchanged(const struct file *file, int descriptor) {
    struct stat now;
    return !fstat(descriptor, &now) && is_as_opened(file, &now);
}

static struct ptrail_error *read_range(const struct file *file, int descriptor, uint64_t offset,
                                       size_t size, char *out) {
    size_t done = 0;
    while (done < size) {
        ssize_t length = pread(descriptor, out + done, size - done, (off_t)(offset + done));
        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0)
            return ptrail_fail_errno("cannot read %s", file->path);
        if (!length)
            break;
        done += (size_t)length;
    }
    /* Checked after reading, so that a write which raced with the read is seen. */
    if (done < size || !is_unchanged(file, descriptor))
        return ptrail_fail("%s has changed since it was opened; load the trace again", file->path);
    return NULL;
}

static struct ptrail_error *read_file(struct ptrail_data *data, uint64_t offset, size_t size,
                                      void *out) {
    const struct file *file = (struct file *)data;
    if (file->descriptor >= 0)
        return read_range(file, file->descriptor, offset, size, out);
    int descriptor = open_for_reading(file->path);
    if (descriptor < 0)
        return ptrail_fail_errno("cannot open %s", file->path);
    struct ptrail_error *error = read_range(file, descriptor, offset, size, out);
    close(descriptor);
    return error;
}

static void destroy_file(struct ptrail_data *data) {
    struct file *file = (struct file *)data;
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->path);
    free(file);
}

static struct ptrail_error *identify(struct file *file, const char *path, bool hold) {
    file->descriptor = open_for_reading(path);
    if (file->descriptor < 0 || fstat(file->descriptor, &file->opened))
        return ptrail_fail_errno("cannot open %s", path);
    if (!S_ISREG(file->opened.st_mode))
        return ptrail_fail("cannot open %s: it is not a regular file", path);
    file->data.size = (uint64_t)file->opened.st_size;
    file->path = realpath(path, NULL);
    if (!file->path && errno == ENOENT && hold) /* a link in /proc to a file that has no name */
        file->path = strdup(path);
    return file->path ? NULL : ptrail_fail_errno("cannot open %s", path);
}

struct ptrail_error *ptrail_data_open(const char *path, bool hold, struct ptrail_data **data) {
    struct file *file = malloc(sizeof *file);
    if (!file)
        return ptrail_out_of_memory();
    *file = (struct file){.data = {0, 1, read_file, destroy_file}, .descriptor = -1};
    struct ptrail_error *error = identify(file, path, hold);
    if (error) {
        destroy_file(&file->data);
        return error;
    }
    if (hold) {
        snprintf(file->link, sizeof file->link, "/proc/%d/fd/%d", getpid(), file->descriptor);
    } else {
        close(file->descriptor);
        file->descriptor = -1;
    }
    *data = &file->data;
    return NULL;
}

int ptrail_data_reopen(struct ptrail_data *data) {
    if (data->read != read_file)
        return -1;
    const struct file *file = (struct file *)data;
    int descriptor = file->descriptor >= 0 ? fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0)
                                           : open_for_reading(file->path);
    if (descriptor < 0 || is_unchanged(file, descriptor))
        return descriptor;
    close(descriptor);
    return -1;
}

const char *ptrail_data_path(const struct ptrail_data *data) {
    if (data->read != read_file)
        return NULL;
    const struct file *file = (const struct file *)data;
    struct stat now;
    if (!stat(file->path, &now) && is_as_opened(file, &now))
        return file->path;
    return file->descriptor >= 0 && is_unchanged(file, file->descriptor) ? file->link : NULL;
}
