/* What the parts of the bundle loader and the saver share. docs/formats.md has the format. */
#ifndef PTRAIL_RECORDING_BUNDLE_BUNDLE_H
#define PTRAIL_RECORDING_BUNDLE_BUNDLE_H

#include "recording/bundle/field.h"
#include "recording/loader.h"

/* A bundle states the earliest version whose readers cannot misread it. */
enum ptrail_bundle_version {
    PTRAIL_BUNDLE_FIRST_VERSION = 1,
    PTRAIL_BUNDLE_VERSION = 2, /* has address filters and code histories */
};

#define PTRAIL_DESCRIPTION_NAME "trace.json"
/* Ends each table in the file of names. */
#define PTRAIL_END_OF_NAMES "# end of table\n"

/* The first byte of each record in a process's code history. */
enum ptrail_history_record {
    PTRAIL_HISTORY_EPOCH = 1,
    PTRAIL_HISTORY_MAP,
    PTRAIL_HISTORY_UNMAP,
    PTRAIL_HISTORY_MODULE,
};

enum { PTRAIL_HISTORY_NAME_BYTES = 4096 };

/* The description's words for the values of enumerations, each list ending with null. */
extern const char *const ptrail_coverage_words[], *const ptrail_ending_words[],
                                                      *const ptrail_kernel_code_words[];

/* A bundle that is being loaded. */
struct ptrail_bundle {
    struct ptrail_loader *loader;
    struct ptrail_builder *builder;
    struct ptrail_recording *recording;
    struct ptrail_map pids, tids, cpu_ids; /* those seen; tids of the current process only */
    struct ptrail_map modules_by_id;       /* of the current process */
    PTRAIL_ARRAY(const struct ptrail_symbols *) names;
    struct ptrail_data *generated_code; /* may be null */
    struct ptrail_map code_by_offset;   /* its parts, which the recording's modules own */
};

/* The optional "tscPerfZeroConversion" of `root`, which a remote server's state has too. */
struct ptrail_error *ptrail_bundle_load_conversion(const struct ptrail_field *root,
                                                   struct ptrail_clock *clock);

/* Opens the file that `field` names. `*path` lives in the recording. */
struct ptrail_error *ptrail_bundle_open(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *field, bool hold,
                                        const char **path, struct ptrail_data **data);

/* The keys of `root` that say how the recording was made, and those that all processes share. */
struct ptrail_error *ptrail_bundle_load_facts(struct ptrail_bundle *bundle,
                                              const struct ptrail_field *root);
/* The optional "ending" of a thread or a process. */
struct ptrail_error *ptrail_bundle_load_ending(struct ptrail_bundle *bundle,
                                               const struct ptrail_field *owner,
                                               struct ptrail_ending *ending);

/* The modules and the code over time of a process, which `owner` describes. */
struct ptrail_error *ptrail_bundle_load_code(struct ptrail_bundle *bundle,
                                             const struct ptrail_field *owner, size_t process);
struct ptrail_error *ptrail_bundle_load_kernel_code(struct ptrail_bundle *bundle,
                                                    const struct ptrail_field *kernel,
                                                    size_t process);
struct ptrail_error *ptrail_bundle_load_history(struct ptrail_bundle *bundle,
                                                struct ptrail_data *history, size_t process);

#endif
