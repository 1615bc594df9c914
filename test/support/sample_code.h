#ifndef PTRAIL_TEST_SAMPLE_CODE_H
#define PTRAIL_TEST_SAMPLE_CODE_H

#include "recording/builder.h"

/* Adds `data` as a module with no file, and maps it from `tsc` on. */
struct ptrail_error *add_sample_code(struct ptrail_builder *builder, size_t process,
                                     const char *name, struct ptrail_data *data, uint64_t address,
                                     uint64_t tsc);

#endif
