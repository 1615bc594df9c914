/* What the parts of the bundle loader and the saver share. docs/formats.md has the format. */
#ifndef PTRAIL_RECORDING_BUNDLE_BUNDLE_H
#define PTRAIL_RECORDING_BUNDLE_BUNDLE_H

#include "recording/bundle/field.h"
#include "recording/loader.h"

/* Raise it only for a change that an earlier release would misread. */
enum { PTRAIL_BUNDLE_VERSION = 1 };

#define PTRAIL_DESCRIPTION_NAME "trace.json"

/* The optional "tscPerfZeroConversion" of `root`, which a remote server's state has too. */
struct ptrail_error *ptrail_bundle_load_conversion(const struct ptrail_field *root,
                                                   struct ptrail_clock *clock);

/* The modules and the code over time of a process, which `owner` describes. */
struct ptrail_error *ptrail_bundle_load_code(struct ptrail_loader *loader,
                                             const struct ptrail_field *owner, size_t process);
struct ptrail_error *ptrail_bundle_load_kernel_code(struct ptrail_loader *loader,
                                                    const struct ptrail_field *kernel,
                                                    size_t process);

#endif
