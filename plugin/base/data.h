/* An immutable run of bytes, wherever they live: in a file, in memory, or in parts of other data.
 *
 * Files are read, never mapped, so one that shrinks cannot raise SIGBUS, and one that has changed
 * since it was opened gives an error. Data is reference-counted; any thread may read it. */
#ifndef PTRAIL_BASE_DATA_H
#define PTRAIL_BASE_DATA_H

#include "base/error.h"

#include <stdatomic.h>

/* The first member of each kind of data. */
struct ptrail_data {
    uint64_t size;
    atomic_size_t references;
    /* Called only for ranges inside the data. */
    struct ptrail_error *(*read)(struct ptrail_data *data, uint64_t offset, size_t size, void *out);
    void (*destroy)(struct ptrail_data *data);
};

struct ptrail_data_part {
    struct ptrail_data *data;
    uint64_t offset, size;
};

/* With `hold`, a descriptor stays open and the bytes outlive the file's name. Without, each read
 * opens the file anew, which suits recordings with more files than a process has descriptors. */
struct ptrail_error *ptrail_data_open(const char *path, bool hold, struct ptrail_data **data);
/* A new descriptor for the very file that `data` is, even if its name is another's by now. Gives -1
 * if it is no file, or has changed. */
int ptrail_data_reopen(struct ptrail_data *data);
/* A path that names the file now, which lasts as long as the data. If its own name is another's by
 * now, that is one in /proc. Null if it is no file, or has changed. */
const char *ptrail_data_path(const struct ptrail_data *data);
/* Takes over `bytes`, which came from malloc(), even on failure. */
struct ptrail_error *ptrail_data_adopt(void *bytes, size_t size, struct ptrail_data **data);
struct ptrail_error *ptrail_data_copy(const void *bytes, size_t size, struct ptrail_data **data);
/* The parts in a row, without copying their bytes. */
struct ptrail_error *ptrail_data_join(const struct ptrail_data_part *parts, size_t count,
                                      struct ptrail_data **data);

/* Both accept null. */
struct ptrail_data *ptrail_data_retain(struct ptrail_data *data);
void ptrail_data_release(struct ptrail_data *data);

/* Fails unless it reads the whole range. */
struct ptrail_error *ptrail_data_read(struct ptrail_data *data, uint64_t offset, size_t size,
                                      void *out);

#endif
