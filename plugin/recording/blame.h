/* Which of a recording's processes to look at first. */
#ifndef PTRAIL_RECORDING_BLAME_H
#define PTRAIL_RECORDING_BLAME_H

#include "recording/recording.h"

/* A process that a signal other than SIGPIPE has killed, which is how pipelines end. */
bool ptrail_process_has_crashed(const struct ptrail_process *process);
/* The last one that it started; null if none was recorded. */
const struct ptrail_process *ptrail_last_child(const struct ptrail_recording *recording,
                                               const struct ptrail_process *parent);

/* The index of the first process that crashed. Else that of the one that started the others or, if
 * it only passed on the exit status of its last child, that child's. Else that of the last. */
size_t ptrail_recording_blame(const struct ptrail_recording *recording);

#endif
