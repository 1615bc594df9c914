/* The records of a perf.data file, whatever its layout: file or pipe, compressed or not.
 *
 * What a file's header holds is handed on as the records that a pipe would hold instead. */
#ifndef PTRAIL_RECORDING_PERF_DATA_FILE_H
#define PTRAIL_RECORDING_PERF_DATA_FILE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "base/reader.h"

#include <linux/perf_event.h>

/* The records that perf itself adds to the kernel's, as far as they concern us. */
enum ptrail_perf_record_type {
    PTRAIL_PERF_ATTR = 64,
    PTRAIL_PERF_TRACING_DATA = 66,
    PTRAIL_PERF_BUILD_ID = 67,
    PTRAIL_PERF_AUXTRACE_INFO = 70,
    PTRAIL_PERF_AUXTRACE = 71,
    PTRAIL_PERF_FEATURE = 80,
    PTRAIL_PERF_COMPRESSED = 81,
    PTRAIL_PERF_COMPRESSED_PADDED = 83,
};

enum ptrail_perf_feature {
    PTRAIL_PERF_FEATURE_BUILD_IDS = 2,
    PTRAIL_PERF_FEATURE_OS_RELEASE = 4,
    PTRAIL_PERF_FEATURE_CPUID = 9,
    PTRAIL_PERF_FEATURE_BPF_PROGRAMS = 25,
};

#define PTRAIL_PERF_NONE UINT32_MAX /* for a pid, tid or CPU */

struct ptrail_perf_record {
    uint32_t type;
    uint16_t misc;
    struct ptrail_reader body;
    /* A kernel record's sample id. What it lacks is PTRAIL_PERF_NONE, or 0 for the time. */
    uint32_t pid, tid, cpu;
    uint64_t ns;
    uint64_t feature;                      /* of a FEATURE record, whose body lacks it */
    uint64_t payload_offset, payload_size; /* of the bytes that follow an AUXTRACE record */
};

struct ptrail_perf_file {
    /* Set these in a zeroed one. If `visit` overruns a body, the file counts as damaged there. */
    struct ptrail_data *data;
    const struct ptrail_progress *progress;
    struct ptrail_error *(*visit)(void *context, struct ptrail_perf_record *record);
    void *context;

    PTRAIL_ARRAY(const struct perf_event_attr *) events;
    /* What was wrong with the file, if reading went on only as far as `offset`; else null. */
    const char *flaw;
    uint64_t offset;

    /* The rest is private. */
    struct ptrail_arena arena;
    struct ptrail_map events_by_id;
    struct ptrail_scanner scanner;
    struct ZSTD_DCtx_s *decompressor;
    PTRAIL_ARRAY(uint8_t) inflated;
    uint64_t inflated_total;
    bool lacks_features;
};

struct ptrail_error *ptrail_perf_file_recognise(struct ptrail_data *data, bool *is_perf_data);
struct ptrail_error *ptrail_perf_file_read(struct ptrail_perf_file *file);
void ptrail_perf_file_deinit(struct ptrail_perf_file *file);

/* The size that the record at the start of `reader` claims, or 0 if even its header is cut. */
size_t ptrail_perf_record_size(struct ptrail_reader reader);
/* Leaves a body that is cut short, or a size that is impossible, as an overrun of `reader`. */
struct ptrail_perf_record ptrail_perf_record_read(struct ptrail_reader *reader);

#endif
