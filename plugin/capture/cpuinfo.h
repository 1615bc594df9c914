/* What the text of /proc/cpuinfo, from this machine or another, says about the first CPU. */
#ifndef PTRAIL_CAPTURE_CPUINFO_H
#define PTRAIL_CAPTURE_CPUINFO_H

#include "recording/recording.h"

/* A CPU that is not fully described counts as unknown, so that no errata apply. */
struct ptrail_cpu_model ptrail_cpuinfo_model(const char *text);
bool ptrail_cpuinfo_has_flag(const char *text, const char *flag);

#endif
