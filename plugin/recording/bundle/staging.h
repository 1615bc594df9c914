/* Writing a set of files into a folder, all of them or none.
 *
 * Files gather in a hidden folder and then move into place in order. Symbolic links below the
 * folder are never followed, and files that are not named here are left alone. */
#ifndef PTRAIL_RECORDING_BUNDLE_STAGING_H
#define PTRAIL_RECORDING_BUNDLE_STAGING_H

#include "base/array.h"
#include "base/data.h"

struct ptrail_staged_file {
    const char *path;
    struct ptrail_data *data;
    bool is_private; /* only its owner may read it */
    bool is_written, is_old_moved, is_placed;
};

/* A zeroed one is empty. */
struct ptrail_staging {
    PTRAIL_ARRAY(struct ptrail_staged_file) files;
};

/* `path` is relative, has no empty, `.` or `..` part, and is borrowed. `data` is retained; if it
 * is null, a file that has this path is removed. */
struct ptrail_error *ptrail_staging_add(struct ptrail_staging *staging, const char *path,
                                        struct ptrail_data *data, bool is_private);
/* Creates `folder`, an absolute path, if need be. A file with the right bytes is not touched, so a
 * recording that was loaded from there stays readable. There must be at least one file. */
struct ptrail_error *ptrail_staging_commit(struct ptrail_staging *staging, const char *folder,
                                           const struct ptrail_progress *progress);
void ptrail_staging_deinit(struct ptrail_staging *staging);

#endif
