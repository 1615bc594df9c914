/* The log of the code that runs in this process, from which the recorder knows each version. */
#ifndef PTRAIL_VALGRIND_TRACE_CODE_H
#define PTRAIL_VALGRIND_TRACE_CODE_H

#include "valgrind/system.h"

/* It rises whenever code takes the place of other code that has run. */
extern uint32_t code_epoch;

void code_start(bool follows_exec);
/* In a new child: begins its own log, with the code that it has from its parent. */
void code_inherit(void);
/* These bytes have been translated, and are about to run. */
void code_note(Addr start, size_t size);
/* A file has been mapped. It may be a new one that has the inode and the address of an old one. */
void code_note_mapping(Addr start, size_t size, int descriptor);
/* The debugger has kept the process stopped from this time until now. */
void code_note_stop(uint64_t from_tsc);

#endif
