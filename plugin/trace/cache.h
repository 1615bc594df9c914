/* The few chunks that were decoded last, so that windows on one chunk share the work. */
#ifndef PTRAIL_TRACE_CACHE_H
#define PTRAIL_TRACE_CACHE_H

#include "decode/walker/decoder.h"

struct ptrail_cached_path {
    struct ptrail_path path;
    const struct ptrail_chunk *chunk; /* null if it holds nothing */
    uint64_t last_use;
    size_t users; /* who takes one gives it back by lowering this */
};

/* A zeroed cache is empty. */
struct ptrail_cache {
    PTRAIL_ARRAY(struct ptrail_cached_path *) paths;
    uint64_t uses;
};

struct ptrail_error *ptrail_cache_take(struct ptrail_cache *cache, struct ptrail_decoder *decoder,
                                       const struct ptrail_stream *stream,
                                       const struct ptrail_chunk *chunk, enum ptrail_detail detail,
                                       const struct ptrail_progress *progress,
                                       struct ptrail_cached_path **cached);
size_t ptrail_cache_bytes(const struct ptrail_cache *cache);
void ptrail_cache_deinit(struct ptrail_cache *cache);

#endif
