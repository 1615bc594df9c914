/* What the parts of the builder share about making epochs. */
#ifndef PTRAIL_RECORDING_LAYOUT_LAYOUT_H
#define PTRAIL_RECORDING_LAYOUT_LAYOUT_H

#include "recording/builder.h"

/* Ends the last epoch of each process. */
struct ptrail_error *ptrail_layout_finish(struct ptrail_builder *builder);

/* Makes the layout as it stands the next epoch of `owner`. */
struct ptrail_error *ptrail_layout_end_epoch(struct ptrail_builder *builder,
                                             struct ptrail_layout *layout,
                                             struct ptrail_process *owner);
/* Fails once there have been too many. */
struct ptrail_error *ptrail_layout_count_changes(struct ptrail_builder *builder, size_t count);

/* The kernel and each process have all their own epochs by now. */
struct ptrail_error *ptrail_layout_add_kernel(struct ptrail_builder *builder);

#endif
