#include "recording/bundle/staging.h"

#include "base/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PART_BYTES = 256 << 10, FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC };

struct commit {
    struct ptrail_staging *staging;
    const char *folder_path;
    const struct ptrail_progress *progress;
    int folder, hidden;
    char hidden_path[PATH_MAX];
    char *bytes, *old_bytes; /* a part of a file, and that of the file which it would replace */
    uint64_t done_bytes, total_bytes;
};

struct ptrail_error *ptrail_staging_add(struct ptrail_staging *staging, const char *path,
                                        struct ptrail_data *data, bool is_private) {
    if (!PTRAIL_PUSH(&staging->files, (struct ptrail_staged_file){path, data, is_private}))
        return ptrail_out_of_memory();
    ptrail_data_retain(data);
    return NULL;
}

void ptrail_staging_deinit(struct ptrail_staging *staging) {
    for (size_t i = 0; i < staging->files.count; i++)
        ptrail_data_release(staging->files.items[i].data);
    free(staging->files.items);
    *staging = (struct ptrail_staging){0};
}

/* Opens the folder that is to hold `path`, without following links. Gives -1 and sets errno. */
static int open_parent(const struct commit *commit, const char *path, bool create) {
    int parent = openat(commit->folder, ".", FOLDER_FLAGS);
    for (const char *slash; parent >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)(slash - path), path);
        bool exists = !create || !mkdirat(parent, name, 0777) || errno == EEXIST;
        int child = exists ? openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW) : -1;
        int cause = child < 0 ? errno : 0;
        close(parent);
        errno = cause;
        parent = child;
    }
    return parent;
}

/* The names, in the hidden folder, of a file and of the one that it replaces. */
struct hidden_names {
    char fresh[32], old[32];
};

static struct hidden_names hidden_names(const struct commit *commit,
                                        const struct ptrail_staged_file *file) {
    struct hidden_names names;
    size_t index = (size_t)(file - commit->staging->files.items);
    snprintf(names.fresh, sizeof names.fresh, "new-%zu", index);
    snprintf(names.old, sizeof names.old, "old-%zu", index);
    return names;
}

static struct ptrail_error *fail_to_write(const struct commit *commit,
                                          const struct ptrail_staged_file *file) {
    return ptrail_fail_errno("couldn't write to the file %s/%s", commit->folder_path, file->path);
}

static struct ptrail_error *read_part(struct commit *commit, struct ptrail_data *data,
                                      uint64_t offset, size_t *size) {
    *size = PTRAIL_MIN(data->size - offset, PART_BYTES);
    PTRAIL_TRY(ptrail_progress_report(commit->progress, "Saving the trace",
                                      commit->done_bytes + offset, commit->total_bytes));
    return ptrail_data_read(data, offset, *size, commit->bytes);
}

static struct ptrail_error *
compare_with_existing(struct commit *commit, const struct ptrail_staged_file *file, bool *is_same) {
    *is_same = false;
    int parent = open_parent(commit, file->path, false);
    if (parent < 0)
        return NULL;
    struct stat status;
    const char *name = basename(file->path);
    *is_same =
        !fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode) &&
        (uint64_t)status.st_size == file->data->size &&
        !(file->is_private && (status.st_mode & (S_IRWXG | S_IRWXO) || status.st_uid != geteuid()));
    int existing = *is_same ? openat(parent, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    close(parent);
    if (!(*is_same = existing >= 0))
        return NULL;
    struct ptrail_error *error = NULL;
    size_t size = 0;
    for (uint64_t offset = 0; *is_same && offset < file->data->size; offset += size)
        *is_same = !(error = read_part(commit, file->data, offset, &size)) &&
                   read(existing, commit->old_bytes, size) == (ssize_t)size &&
                   !memcmp(commit->bytes, commit->old_bytes, size);
    close(existing);
    return error;
}

static struct ptrail_error *copy(struct commit *commit, const struct ptrail_staged_file *file,
                                 int descriptor) {
    for (uint64_t offset = 0; offset < file->data->size;) {
        size_t size;
        PTRAIL_TRY(read_part(commit, file->data, offset, &size));
        ssize_t written = write(descriptor, commit->bytes, size);
        if (written < 0 && errno != EINTR)
            return fail_to_write(commit, file);
        offset += (uint64_t)PTRAIL_MAX(written, 0);
    }
    return NULL;
}

/* Writing past the limit would raise SIGXFSZ, which ends the debugger. */
static bool fits_file_size_limit(uint64_t size) {
    struct rlimit limit;
    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

static struct ptrail_error *write_hidden(struct commit *commit, struct ptrail_staged_file *file) {
    bool is_same;
    PTRAIL_TRY(compare_with_existing(commit, file, &is_same));
    if (is_same)
        return NULL;
    if (!fits_file_size_limit(file->data->size))
        return fail_to_write(commit, file);
    struct hidden_names names = hidden_names(commit, file);
    int descriptor = openat(commit->hidden, names.fresh, O_WRONLY | O_CREAT | O_CLOEXEC,
                            file->is_private ? 0600 : 0666);
    if (descriptor < 0)
        return fail_to_write(commit, file);
    file->is_written = true;
    struct ptrail_error *error = copy(commit, file, descriptor);
    return close(descriptor) && !error ? fail_to_write(commit, file) : error;
}

static bool move_in(const struct commit *commit, struct ptrail_staged_file *file, int parent) {
    struct hidden_names names = hidden_names(commit, file);
    const char *name = basename(file->path);
    struct stat status;
    /* A folder stays where it is, and makes the second rename fail. */
    if (!fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) && !S_ISDIR(status.st_mode) &&
        !(file->is_old_moved = !renameat(parent, name, commit->hidden, names.old)))
        return false;
    return !file->data || (file->is_placed = !renameat(commit->hidden, names.fresh, parent, name));
}

static struct ptrail_error *place(struct commit *commit, struct ptrail_staged_file *file) {
    if (file->data && !file->is_written)
        return NULL;
    int parent = open_parent(commit, file->path, true);
    if (parent < 0 && errno == ENOTDIR)
        return ptrail_fail("couldn't write to the file %s/%s: a file or a symbolic link stands in "
                           "place of one of its folders",
                           commit->folder_path, file->path);
    if (parent < 0)
        return fail_to_write(commit, file);
    struct ptrail_error *error = move_in(commit, file, parent) ? NULL : fail_to_write(commit, file);
    close(parent);
    return error;
}

/* An old file that cannot be put back stays in the hidden folder, so that it is not lost. */
static void undo(const struct commit *commit, const struct ptrail_staged_file *file) {
    struct hidden_names names = hidden_names(commit, file);
    if (file->is_written)
        unlinkat(commit->hidden, names.fresh, 0);
    int parent =
        file->is_old_moved || file->is_placed ? open_parent(commit, file->path, false) : -1;
    if (parent < 0)
        return;
    if (file->is_old_moved)
        renameat(commit->hidden, names.old, parent, basename(file->path));
    else
        unlinkat(parent, basename(file->path), 0);
    close(parent);
}

static struct ptrail_error *write_and_place(struct commit *commit) {
    struct ptrail_staged_file *files = commit->staging->files.items;
    size_t count = commit->staging->files.count;
    for (size_t i = 0; i < count; i++)
        commit->total_bytes += files[i].data ? files[i].data->size : 0;
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        if (!files[i].data)
            continue;
        error = write_hidden(commit, &files[i]);
        commit->done_bytes += files[i].data->size;
    }
    for (size_t i = 0; !error && i < count; i++)
        error = place(commit, &files[i]);
    for (size_t i = count; i--;) {
        struct hidden_names names = hidden_names(commit, &files[i]);
        if (error)
            undo(commit, &files[i]);
        else if (files[i].is_old_moved)
            unlinkat(commit->hidden, names.old, 0);
    }
    return error;
}

/* `path` is absolute. */
static bool create_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool exists = !mkdir(path, 0777) || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

static struct ptrail_error *open_and_write(struct commit *commit) {
    const struct ptrail_staged_file *last =
        &commit->staging->files.items[commit->staging->files.count - 1];
    char *hidden_path = commit->hidden_path;
    errno = ENAMETOOLONG;
    if (snprintf(hidden_path, PATH_MAX, "%s/.ptrail-XXXXXX", commit->folder_path) >= PATH_MAX ||
        !create_folders(hidden_path) ||
        (commit->folder = open(commit->folder_path, FOLDER_FLAGS)) < 0 || !mkdtemp(hidden_path))
        return fail_to_write(commit, last);
    commit->hidden = open(hidden_path, FOLDER_FLAGS | O_NOFOLLOW);
    struct ptrail_error *error = commit->hidden < 0
                                     ? ptrail_fail_errno("cannot open %s", hidden_path)
                                     : write_and_place(commit);
    rmdir(hidden_path);
    return error;
}

struct ptrail_error *ptrail_staging_commit(struct ptrail_staging *staging, const char *folder,
                                           const struct ptrail_progress *progress) {
    struct commit commit = {staging, folder, progress, -1, -1};
    if (!(commit.bytes = malloc(2 * (size_t)PART_BYTES)))
        return ptrail_out_of_memory();
    commit.old_bytes = commit.bytes + PART_BYTES;
    struct ptrail_error *error = open_and_write(&commit);
    if (commit.hidden >= 0)
        close(commit.hidden);
    if (commit.folder >= 0)
        close(commit.folder);
    free(commit.bytes);
    return error;
}
