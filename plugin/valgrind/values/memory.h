/* Copies of the program's memory: before it is unmapped, and where the log ends. */
#ifndef PTRAIL_VALGRIND_VALUES_MEMORY_H
#define PTRAIL_VALGRIND_VALUES_MEMORY_H

#include "valgrind/values/log.h"

#include <pub_tool_xarray.h>

struct value_range {
    Addr start, end;
};

/* Due in each process that logs, before the rest. */
void value_memory_open(void);

/* Never faults, whatever is or is not mapped there. */
bool value_memory_read(Addr address, SizeT size, void *out);
/* Logs what a range holds now, in notes that are otherwise like `model`. */
void value_memory_preserve(struct ptrail_value_note model, Addr start, SizeT size);

/* Takes note of a new mapping. `file` is the descriptor that was mapped, or -1. */
void value_memory_note_mapping(Addr start, SizeT size, bool is_shared, Int file);
/* The mapping at `from` now covers this range. */
void value_memory_note_move(Addr from, Addr start, SizeT size);
/* Whether something outside the process can have changed the mapping at `address`. */
bool value_memory_is_shared(Addr address);

/* Both write the channel's regions. The first leaves out the ranges in `unsettled`, which it sorts.
 * The second copies their bytes too, for use when the process is gone. */
void value_memory_list(XArray *unsettled);
void value_memory_save(XArray *unsettled);

#endif
