/* Where a module's functions begin and end, from its symbol table and its unwind tables.
 *
 * Addresses are the file's own. What is absent or damaged in the file is left out of the map. */
#ifndef PTRAIL_SYMBOLS_CODE_MAP_H
#define PTRAIL_SYMBOLS_CODE_MAP_H

#include "symbols/function.h"

/* A function, or a part of one that the compiler moved away. */
struct ptrail_extent {
    uint64_t start, end;
    const char *symbol;
    uint64_t exception_table; /* the address of its call-site table, or 0 */
    /* Where the function starts whose unwind entry comes just before its own, if that is at a
     * higher address, as the owner of a cold part is; else 0. */
    uint64_t neighbour;
    bool starts_in_frame; /* its unwind entry starts otherwise than just after a call */
    uint8_t kind;         /* enum ptrail_function_kind */
    uint8_t rank; /* 0 if `end` is only a bound; among aliases, the highest gives the name */
    struct ptrail_function *function; /* for the map's user */
};

struct ptrail_section {
    uint64_t address, size;
    uint8_t *bytes; /* followed by a NUL */
    bool is_32_bit; /* its file is */
};

struct ptrail_code_map {
    PTRAIL_ARRAY(struct ptrail_extent) extents; /* sorted; they may overlap */
    struct ptrail_section names, exception_tables;
};

/* `map` starts zeroed, and needs its deinit even after a failure. `debug_file` may be null. */
struct ptrail_error *ptrail_code_map_read(struct ptrail_code_map *map, struct ptrail_data *file,
                                          struct ptrail_data *debug_file);
void ptrail_code_map_deinit(struct ptrail_code_map *map);

struct ptrail_extent *ptrail_code_map_find(const struct ptrail_code_map *map, uint64_t address);

enum ptrail_function_kind ptrail_function_kind_of(const char *symbol);

/* unwind_tables.c */

/* Appends an extent for each entry of .eh_frame. */
struct ptrail_error *ptrail_code_map_add_frames(struct ptrail_code_map *map,
                                                const struct ptrail_section *eh_frame);
/* With `is_pad`, `address` itself if it is one of the extent's landing pads; without, the landing
 * pad for an exception that passes the instruction at `address`. 0 if there is none. */
uint64_t ptrail_code_map_landing_pad(const struct ptrail_code_map *map,
                                     const struct ptrail_extent *extent, uint64_t address,
                                     bool is_pad);

#endif
