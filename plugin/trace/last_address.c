/* Where a thread stands at its end. A debugger asks this long before it needs any item. */
#include "decode/pass/chunks.h"
#include "trace/internals.h"

#include <stdlib.h>

static uint64_t last_of(struct ptrail_run run) {
    return ptrail_block_last(run.blocks[run.count - 1]);
}

static struct ptrail_error *search_chunks(struct ptrail_chunker *chunker, struct ptrail_path *path,
                                          uint64_t *address) {
    PTRAIL_TRY(ptrail_psb_search_start(&chunker->search));
    while (ptrail_chunker_has_more(chunker)) {
        struct ptrail_chunk chunk;
        PTRAIL_TRY(ptrail_chunker_take(chunker, &chunk, path));
        free(chunk.resume_point);
        if (path->runs.count)
            *address = last_of(
                chunker->decoder->runs.listed.items[path->runs.items[path->runs.count - 1]]);
    }
    return NULL;
}

static struct ptrail_error *search_buffer(struct ptrail_thread *thread, uint64_t *address) {
    enum { STRIDE_BYTES = 4 << 10 };
    struct ptrail_decoder *decoder = &thread->trace->workers.first;
    const struct ptrail_buffer *buffer = thread->stream.buffer;
    struct ptrail_path path = {PTRAIL_DETAIL_RUNS};
    struct ptrail_error *error = NULL;
    for (uint64_t end = buffer->data->size, begin; end && !*address && !error; end = begin) {
        begin = end - PTRAIL_MIN(end, STRIDE_BYTES);
        struct ptrail_chunker chunker = {
            decoder,
            &thread->trace->progress,
            {&thread->stream, &decoder->bytes, buffer->origin + begin, buffer->origin + end}};
        error = search_chunks(&chunker, &path, address);
        ptrail_chunker_deinit(&chunker);
    }
    ptrail_path_deinit(&path);
    return error;
}

static struct ptrail_error *search_windows(struct ptrail_thread *thread, uint64_t *address) {
    struct ptrail_window *window;
    PTRAIL_TRY(ptrail_window_create_for_runs(thread, false, &window));
    struct ptrail_error *error = NULL;
    for (size_t index = ptrail_window_count(window); index && !*address && !error;) {
        error = ptrail_window_load(window, --index);
        if (window->run_count)
            *address = last_of(ptrail_window_run(window, window->runs[window->run_count - 1]));
    }
    ptrail_window_destroy(window);
    return error;
}

struct ptrail_error *ptrail_thread_last_address(struct ptrail_thread *thread, uint64_t *address) {
    uint64_t found = 0;
    PTRAIL_TRY(thread->stream.buffer->data ? search_buffer(thread, &found)
                                           : search_windows(thread, &found));
    *address = found;
    return NULL;
}
