/* Following a process's code by looking at it whenever it stops.
 *
 * A change is dated by the looks on either side of it. Where code that may have run was overwritten
 * between two of them, it counts as missing for that time. A zeroed scan has seen nothing. */
#ifndef PTRAIL_CAPTURE_CODE_CODE_SCAN_H
#define PTRAIL_CAPTURE_CODE_CODE_SCAN_H

#include "capture/code/live_code.h"
#include "capture/inferior.h"

struct ptrail_scanned_region {
    uint64_t start, end, offset;
    uint64_t identity; /* of its file */
};

struct ptrail_code_scan {
    uint64_t tsc;
    PTRAIL_ARRAY(struct ptrail_scanned_region) regions;
};

/* Adds to `code` what has changed since the last look. `tsc` is the time now, and is not 0. */
struct ptrail_error *ptrail_code_scan_update(struct ptrail_code_scan *scan,
                                             const struct ptrail_inferior *inferior, uint64_t tsc,
                                             struct ptrail_live_code *code);
void ptrail_code_scan_deinit(struct ptrail_code_scan *scan);

#endif
