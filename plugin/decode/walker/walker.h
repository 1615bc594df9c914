/* The plain walk: one block or one token at a time. */
#ifndef PTRAIL_DECODE_WALKER_WALKER_H
#define PTRAIL_DECODE_WALKER_WALKER_H

#include "decode/walker/state.h"

/* Walks the whole chunk. */
void ptrail_walker_run(struct ptrail_walker *walker);

#endif
