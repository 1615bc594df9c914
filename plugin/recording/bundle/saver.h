/* What the parts of saving share: a description that grows, and the files that it names.
 *
 * The first failure is kept in `error`, and what follows it does no harm, so callers need not check
 * each step.  */
#ifndef PTRAIL_RECORDING_BUNDLE_SAVER_H
#define PTRAIL_RECORDING_BUNDLE_SAVER_H

#include "base/map.h"
#include "base/text/json_writer.h"
#include "recording/bundle/save.h"
#include "recording/bundle/staging.h"

struct ptrail_saver {
    const struct ptrail_recording *recording;
    struct ptrail_save_options options;
    struct ptrail_error *error;
    struct ptrail_writer text;
    struct ptrail_json json; /* writes to `text` */
    unsigned version;        /* of the format, as far as what is written so far needs it */
    struct ptrail_arena arena;
    struct ptrail_staging staging;
    struct ptrail_map paths; /* from a path's hash to its data, or to the saver if a folder */
    unsigned clash_count;
    bool has_shared_kernel;
    struct ptrail_map module_files; /* by the module's data */

    /* These gather from all processes, and become one file each. */
    struct ptrail_writer names;
    struct ptrail_map name_tables; /* from a table to its index */
    PTRAIL_ARRAY(struct ptrail_data_part) generated;
    struct ptrail_map generated_offsets; /* from a module's data to its place among those */
    uint64_t generated_size;

    struct ptrail_map debug_data;            /* by the hash of the file's path; holds references */
    struct ptrail_writer system_debug_files; /* the modules whose debug files stay out */
    PTRAIL_ARRAY(const char *) warnings;
};

void ptrail_saver_deinit(struct ptrail_saver *saver);

/* Keeps `error` if it is the first. Tells whether all is still well. */
bool ptrail_saver_check(struct ptrail_saver *saver, struct ptrail_error *error);
/* The same for the result of an allocation. */
bool ptrail_saver_has(struct ptrail_saver *saver, bool allocated);
PTRAIL_PRINTF(2) void ptrail_saver_warn(struct ptrail_saver *saver, const char *format, ...);
/* Makes `map` give a pointer to `number`. */
void ptrail_saver_remember(struct ptrail_saver *saver, struct ptrail_map *map, uint64_t key,
                           uint64_t number);

void ptrail_saver_hex(struct ptrail_saver *saver, const char *key, uint64_t number);
/* These two leave out the key if its value is false or null. */
void ptrail_saver_flag(struct ptrail_saver *saver, const char *key, bool value);
void ptrail_saver_text(struct ptrail_saver *saver, const char *key, const char *text);
/* An entry of "modules" that ptrail itself ignores. */
void ptrail_saver_lldb_module(struct ptrail_saver *saver, const char *file, const char *system_path,
                              uint64_t load_address);

/* Stages `data`, or an empty file for null, in the folder `top` under a safe and unique name that
 * is much like `name`. Gives that path. */
const char *ptrail_saver_file(struct ptrail_saver *saver, const char *top, const char *name,
                              struct ptrail_data *data);
/* The same for what a writer holds, and for parts of data. */
const char *ptrail_saver_written(struct ptrail_saver *saver, const char *top, const char *name,
                                 struct ptrail_writer *writer);
const char *ptrail_saver_joined(struct ptrail_saver *saver, const char *top, const char *name,
                                const struct ptrail_data_part *parts, size_t count);
/* For a file that is found only by its name. Gives null if another has taken that. */
const char *ptrail_saver_file_at(struct ptrail_saver *saver, const char *top, const char *name,
                                 struct ptrail_data *data);

/* save_facts.c. The root's keys come last, as they name what the processes have gathered. */
void ptrail_saver_facts(struct ptrail_saver *saver);
void ptrail_saver_ending(struct ptrail_saver *saver, const struct ptrail_ending *ending);
/* Gives the table's index in the file of names. */
uint32_t ptrail_saver_names(struct ptrail_saver *saver, const struct ptrail_symbols *symbols);

/* save_code.c adds the keys for a process's modules and its code over time. */
void ptrail_saver_code(struct ptrail_saver *saver, size_t process);
/* Before the processes: the kernel's code, if that is too much to repeat in each of them. */
void ptrail_saver_shared_kernel(struct ptrail_saver *saver);
void ptrail_saver_kernel_code(struct ptrail_saver *saver, const struct ptrail_process *process);

/* save_history.c. The second adds modules from which LLDB can read a space's bare code. */
void ptrail_saver_history(struct ptrail_saver *saver, const struct ptrail_process *process);
void ptrail_saver_images(struct ptrail_saver *saver, const struct ptrail_space *space);

/* save_debug.c. Gives the path in the bundle of the module's debug file, or null. */
const char *ptrail_saver_debug_files(struct ptrail_saver *saver, const struct ptrail_module *module,
                                     const char *saved_module);

#endif
