#include "trace/cache.h"

#include "decode/pass/chunks.h"

#include <stdlib.h>

/* One path keeps a walk inside the processor's cache. A thread that migrates needs more. */
enum { LEAST_PATHS = 1, MOST_BYTES = 32 << 20 };

size_t ptrail_cache_bytes(const struct ptrail_cache *cache) {
    size_t bytes = 0;
    for (size_t i = 0; i < cache->paths.count; i++)
        bytes += ptrail_path_bytes(&cache->paths.items[i]->path);
    return bytes;
}

void ptrail_cache_deinit(struct ptrail_cache *cache) {
    for (size_t i = 0; i < cache->paths.count; i++) {
        ptrail_path_deinit(&cache->paths.items[i]->path);
        free(cache->paths.items[i]);
    }
    free(cache->paths.items);
    *cache = (struct ptrail_cache){0};
}

static struct ptrail_cached_path *find(const struct ptrail_cache *cache,
                                       const struct ptrail_chunk *chunk,
                                       enum ptrail_detail detail) {
    for (size_t i = 0; i < cache->paths.count; i++) {
        struct ptrail_cached_path *cached = cache->paths.items[i];
        if (cached->chunk == chunk && cached->path.detail >= detail)
            return cached;
    }
    return NULL;
}

static struct ptrail_cached_path *vacate(struct ptrail_cache *cache, size_t cpu_count) {
    struct ptrail_cached_path *oldest = NULL;
    for (size_t i = 0; i < cache->paths.count; i++) {
        struct ptrail_cached_path *cached = cache->paths.items[i];
        if (!cached->users && (!oldest || cached->last_use < oldest->last_use))
            oldest = cached;
    }
    if (oldest && ptrail_path_bytes(&oldest->path) > MOST_BYTES) {
        ptrail_path_deinit(&oldest->path);
        return oldest;
    }
    if (oldest && (cache->paths.count >= LEAST_PATHS + 2 * cpu_count ||
                   ptrail_cache_bytes(cache) > MOST_BYTES))
        return oldest;
    struct ptrail_cached_path *fresh = calloc(1, sizeof *fresh);
    if (fresh && PTRAIL_PUSH(&cache->paths, fresh))
        return fresh;
    free(fresh);
    return NULL;
}

struct ptrail_error *ptrail_cache_take(struct ptrail_cache *cache, struct ptrail_decoder *decoder,
                                       const struct ptrail_stream *stream,
                                       const struct ptrail_chunk *chunk, enum ptrail_detail detail,
                                       const struct ptrail_progress *progress,
                                       struct ptrail_cached_path **cached) {
    struct ptrail_cached_path *found = find(cache, chunk, detail);
    if (!found) {
        found = vacate(cache, stream->recording->cpus.count);
        if (!found)
            return ptrail_out_of_memory();
        found->chunk = NULL;
        found->path.detail = detail;
        PTRAIL_TRY(ptrail_chunk_decode_again(decoder, stream, chunk, progress, &found->path));
        found->chunk = chunk;
    }
    found->last_use = ++cache->uses;
    found->users++;
    *cached = found;
    return NULL;
}
