/* A digest for each group of a thread's windows, made on all cores. */
#ifndef PTRAIL_STACK_DIGEST_GROUPS_H
#define PTRAIL_STACK_DIGEST_GROUPS_H

#include "stack/digest/digester.h"
#include "stack/thread_history.h"

/* Fills in the bounds and the digests of `past->groups`, and nothing else of them. */
struct ptrail_error *ptrail_digest_groups(struct ptrail_thread_history *past);

#endif
