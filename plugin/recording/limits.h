/* How much a recording may hold. docs/formats.md states these. */
#ifndef PTRAIL_RECORDING_LIMITS_H
#define PTRAIL_RECORDING_LIMITS_H

#include <stdint.h>

enum {
    PTRAIL_MAX_DESCRIPTION_BYTES = 64 << 20,
    PTRAIL_MAX_DESCRIPTION_DEPTH = 32,
    PTRAIL_MAX_DESCRIPTION_OBJECTS = 500000,
    PTRAIL_MAX_DESCRIPTION_VALUES = 4000000,
    PTRAIL_MAX_NAMES_BYTES = 256 << 20,
    PTRAIL_MAX_PROCESSES = 65536,
    PTRAIL_MAX_THREADS = 262144,
    PTRAIL_MAX_CPUS = 8192,
    PTRAIL_MAX_FILTERS = 256,
    PTRAIL_MAX_MODULES = 4000000,
    PTRAIL_MAX_MAPPINGS = 16000000, /* made, removed or inherited, in all processes together */
    PTRAIL_MAX_CPU_SWITCHES = 100000000,
    PTRAIL_MAX_PERF_EVENTS = 65536,
    PTRAIL_MAX_PERF_RECORDS = 8000000,        /* that map or patch code, fork or exec */
    PTRAIL_MAX_PERF_SECTION_BYTES = 64 << 20, /* of the header; what is beyond goes unread */
    PTRAIL_MAX_PERF_INFLATION = 1000,
};

#define PTRAIL_MAX_BUFFER_BYTES (UINT64_C(1) << 40)

#endif
