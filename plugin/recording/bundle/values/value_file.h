/* The file in which a bundle keeps its values. docs/values.md has the format. */
#ifndef PTRAIL_RECORDING_BUNDLE_VALUES_VALUE_FILE_H
#define PTRAIL_RECORDING_BUNDLE_VALUES_VALUE_FILE_H

#include "recording/value_log.h"

#define PTRAIL_VALUE_FILE_NAME "values.ptrail"

/* Gives the file's bytes. The log has no `problem`. */
struct ptrail_error *ptrail_value_file_write(const struct ptrail_value_log *log,
                                             const struct ptrail_progress *progress,
                                             struct ptrail_data **file);
/* The log retains `file`. Its large parts are unpacked, and damage in them is found, only as they
 * are read. */
struct ptrail_error *ptrail_value_file_read(struct ptrail_data *file,
                                            struct ptrail_value_log **created);

#endif
