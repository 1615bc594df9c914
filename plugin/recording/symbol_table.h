/* Tables of names that are in no ELF file, and the two kinds of text that hold them. */
#ifndef PTRAIL_RECORDING_SYMBOL_TABLE_H
#define PTRAIL_RECORDING_SYMBOL_TABLE_H

#include "recording/recording.h"

/* What a parser made of a text. The table lives in the arena, and its names in the text. */
struct ptrail_parsed_symbols {
    const struct ptrail_symbols *table;
    size_t bad_line_count, first_bad_line; /* these were skipped; lines count from 1 */
};

/* Reads all of `data` into the arena, as a string. */
struct ptrail_error *ptrail_symbols_read_text(struct ptrail_data *data, struct ptrail_arena *arena,
                                              char **text);

/* Lines of "address size name", with both numbers in hex, as JIT compilers write them for perf.
 * They have no times, so an address that several functions held is named "one or other". */
struct ptrail_error *ptrail_symbols_parse_map(char *text, struct ptrail_arena *arena,
                                              struct ptrail_parsed_symbols *parsed);
/* Lines of "address type name [module]", as in /proc/kallsyms. Only functions are kept. */
struct ptrail_error *ptrail_symbols_parse_kallsyms(char *text, struct ptrail_arena *arena,
                                                   struct ptrail_parsed_symbols *parsed);

/* A table with a copy of one symbol. Gives null if memory runs out. */
const struct ptrail_symbols *ptrail_symbols_of_one(struct ptrail_symbol symbol,
                                                   struct ptrail_arena *arena);

#endif
