/* What the bundle and perf.data loaders share: a builder, and the files that they open. */
#ifndef PTRAIL_RECORDING_LOADER_H
#define PTRAIL_RECORDING_LOADER_H

#include "recording/builder.h"
#include "recording/load.h"

#include <time.h>

struct ptrail_loader {
    struct ptrail_builder builder;
    struct ptrail_load_options options;
    const char *path;          /* of the description or the perf.data, for messages */
    const char *folder;        /* the absolute path of the folder that holds it */
    struct ptrail_arena arena; /* for what the recording does not keep */
    size_t spare_descriptors;
    struct ptrail_map found_by_hash;
    PTRAIL_ARRAY(struct ptrail_found *) found;
};

/* Whether one more file may keep its descriptor, and so outlive its name. */
bool ptrail_loader_may_hold(struct ptrail_loader *loader);

/* Its strings must last until the last look-up. */
struct ptrail_wanted {
    const char *system_path;
    const char *file;     /* where to look first; may be null */
    const char *build_id; /* in lower-case hex; may be null */
    /* With no build id, `file` must be this inode, unless that is 0, and be no newer than this. */
    uint64_t inode;
    time_t recorded_at;
    const char *os_release; /* of the kernel that it ran on; may be null */
};

struct ptrail_found {
    struct ptrail_wanted wanted;
    struct ptrail_elf *elf; /* null if the module is missing */
    const char *problem;    /* and why */
    bool is_reported;       /* for the caller, who names each missing module once */
};

/* Looks for a module's file, once for all who want the same. Missing it is no error. */
struct ptrail_error *ptrail_loader_find(struct ptrail_loader *loader,
                                        const struct ptrail_wanted *wanted,
                                        struct ptrail_found **found);
/* Tells how to supply modules, if any that is reported is missing. */
struct ptrail_error *ptrail_loader_advise(struct ptrail_loader *loader);

struct ptrail_error *ptrail_bundle_load(struct ptrail_loader *loader, struct ptrail_data *file);
struct ptrail_error *ptrail_perf_data_load(struct ptrail_loader *loader, struct ptrail_data *file);

/* The file that holds the records where perf has made a folder. */
#define PTRAIL_PERF_FOLDER_FILE "data"

#endif
