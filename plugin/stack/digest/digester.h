/* Makes digests, one after the other. Each worker has a digester of its own. */
#ifndef PTRAIL_STACK_DIGEST_DIGESTER_H
#define PTRAIL_STACK_DIGEST_DIGESTER_H

#include "stack/digest/digest.h"
#include "stack/digest/run_legs.h"

struct ptrail_digester;

/* Null if memory runs out. It borrows the worker's table. */
struct ptrail_digester *ptrail_digester_create(struct ptrail_run_legs *table);
void ptrail_digester_destroy(struct ptrail_digester *digester);

/* The window holds runs, and follows the one that was added before. */
struct ptrail_error *ptrail_digester_add(struct ptrail_digester *digester,
                                         const struct ptrail_window *window);

/* The digest of the windows since the last one. The caller frees it. */
struct ptrail_error *ptrail_digester_finish(struct ptrail_digester *digester,
                                            struct ptrail_digest **made);

#endif
