/* What a ring that came from a server tells about itself. One that is not full begins with zeros.
 */
#ifndef PTRAIL_CAPTURE_REMOTE_RING_CONTENTS_H
#define PTRAIL_CAPTURE_REMOTE_RING_CONTENTS_H

#include "base/data.h"

/* Where the packets begin, which is 0 once the ring has wrapped. */
struct ptrail_error *ptrail_ring_contents_start(struct ptrail_data *ring, uint64_t *start);
/* Raises `*tsc` to that of the ring's newest TSC packet. */
struct ptrail_error *ptrail_ring_contents_raise_tsc(struct ptrail_data *ring, uint64_t *tsc);

#endif
