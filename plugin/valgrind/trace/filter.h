/* Which code the address filters let into the trace. */
#ifndef PTRAIL_VALGRIND_TRACE_FILTER_H
#define PTRAIL_VALGRIND_TRACE_FILTER_H

#include "valgrind/system.h"

/* Due before each run, as the mappings may have changed. Gives whether the filters have. */
bool filter_refresh(void);
bool filter_is_on(void);
/* Not 0 if the address is traced, as all are when there is no filter. Generated code calls it. */
UWord filter_includes(Addr address);

#endif
