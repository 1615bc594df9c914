/* The program's memory, as the debugger sees it. Valgrind's own reads as unmapped. */
#ifndef PTRAIL_VALGRIND_DEBUG_MEMORY_H
#define PTRAIL_VALGRIND_DEBUG_MEMORY_H

#include "server/relay/stub_protocol.h"
#include "valgrind/system.h"

/* Due at the start of each process, before the program can give up its right to do it. */
void memory_open(void);
void memory_close(void);

/* Both ignore permissions, as a debugger expects. The first gives the number of bytes read. */
SizeT memory_read(Addr address, SizeT size, void *bytes);
bool memory_write(Addr address, SizeT size, const void *bytes);
/* Gives the number of bytes of `region` that it has used. */
SizeT memory_find_region(Addr address, struct ptrail_stub_region *region);

#endif
