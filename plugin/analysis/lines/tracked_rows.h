/* What the line tracker prepares before a walk and follows during it. */
#ifndef PTRAIL_ANALYSIS_LINES_TRACKED_ROWS_H
#define PTRAIL_ANALYSIS_LINES_TRACKED_ROWS_H

#include "analysis/lines/line_tracker.h"

struct ptrail_tracked_column {
    uint32_t number;
    struct ptrail_line_stamp seen;
    struct ptrail_tracked_column *next;
};

struct ptrail_tracked_row {
    uint64_t address;
    const struct ptrail_module *module;
    struct ptrail_tracked_line *line;
    /* Shared by the copies that an optimiser made of one statement; else the row's own. */
    struct ptrail_tracked_column *column;
    size_t order;
    uint32_t call_size; /* as in struct ptrail_line_row */
    uint8_t style;      /* enum ptrail_line_style */
    bool is_statement;
    bool is_first; /* of its line */
};

struct ptrail_block_rows {
    uint32_t first, count;
    bool is_known;
};

struct ptrail_error *ptrail_block_rows_find(struct ptrail_line_tracker *tracker,
                                            const struct ptrail_block *block);

/* The line, which is made if need be; null if memory runs out. */
struct ptrail_tracked_line *ptrail_tracked_line(struct ptrail_line_tracker *tracker,
                                                struct ptrail_tracked_function *function,
                                                uint32_t number);

#endif
