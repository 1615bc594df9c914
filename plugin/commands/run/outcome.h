#ifndef PTRAIL_COMMANDS_RUN_OUTCOME_H
#define PTRAIL_COMMANDS_RUN_OUTCOME_H

#include "commands/run/exchange.h"
#include "recording/recording.h"

/* Fills in all of `outcome` but `runs` and `has_timed_out`, which it reads, and the bundle.
 * `name` is the command's. */
struct ptrail_error *ptrail_judge_run(const struct ptrail_recording *recording, const char *name,
                                      struct ptrail_run_outcome *outcome);

#endif
