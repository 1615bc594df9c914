/* Serving the relay while the program stands still. */
#ifndef PTRAIL_VALGRIND_DEBUG_REQUESTS_H
#define PTRAIL_VALGRIND_DEBUG_REQUESTS_H

#include "valgrind/system.h"

/* Waits for one request. Gives false when the stop is over. */
bool requests_serve_next(void);

#endif
