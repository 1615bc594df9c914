/* The hot loop. It reads rows of outcomes, and takes cached runs for them.
 * It stops before anything else, and leaves the walk as the plain walker would have. */
#ifndef PTRAIL_DECODE_WALKER_FAST_PATH_H
#define PTRAIL_DECODE_WALKER_FAST_PATH_H

#include "decode/walker/state.h"

void ptrail_fast_path_run(struct ptrail_walker *walker);

#endif
