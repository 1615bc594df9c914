#include "decode/pass/psb_search.h"

#include "decode/packets/token_reader.h"

#include <intel-pt.h>

enum { LEAST_READ_BYTES = 8 << 10, MOST_UNTIMED_HEADERS = 256 };

static uint64_t buffer_end(const struct ptrail_buffer *buffer) {
    return buffer->origin + buffer->data->size;
}

static bool has_gap_ahead(const struct ptrail_psb_search *search) {
    return search->next_gap < search->stream->buffer->gaps.count;
}

/* The bytes run on without a gap until here. */
static uint64_t data_end(const struct ptrail_psb_search *search) {
    const struct ptrail_buffer *buffer = search->stream->buffer;
    uint64_t size = has_gap_ahead(search) ? buffer->gaps.items[search->next_gap] : UINT64_MAX;
    return buffer->origin + PTRAIL_MIN(size, buffer->data->size);
}

/* Reads as much again as lies past `since`, so that a long block takes few reads. */
static struct ptrail_error *read_more(struct ptrail_psb_search *search, uint64_t since) {
    uint64_t loaded = ptrail_bytes_end(search->bytes);
    uint64_t more = PTRAIL_MAX(loaded - PTRAIL_MIN(since, loaded), LEAST_READ_BYTES);
    return ptrail_bytes_extend(search->bytes, search->stream->buffer,
                               PTRAIL_MIN(loaded + more, data_end(search)));
}

/* Gives false if the header does not end by `end`. */
static bool read_header(struct ptrail_psb_search *search, uint64_t end) {
    struct ptrail_token_reader reader = {search->bytes, end};
    struct ptrail_header header = ptrail_token_reader_start(&reader, search->stream, search->psb);
    const struct ptrail_clock_reading *now = &reader.position.timer.now;
    search->header = (struct ptrail_next_block){header.address, now->coarse_tsc, header.has_address,
                                                now->stamps};
    return header.failure != pte_eos;
}

/* Finds the first PSB from `from` up to `until` and before the next gap. Without one, `psb` is
 * where the data ends, or where a last header begins that it cuts short. */
static struct ptrail_error *find_psb(struct ptrail_psb_search *search, uint64_t from,
                                     uint64_t until) {
    for (uint64_t start = from;;) {
        uint64_t loaded = PTRAIL_MIN(ptrail_bytes_end(search->bytes), data_end(search));
        bool is_found = ptrail_bytes_find_psb(search->bytes, from, loaded, &search->psb);
        search->has_block = is_found && read_header(search, loaded);
        if (search->has_block)
            return NULL;
        search->header = (struct ptrail_next_block){.is_gap = has_gap_ahead(search)};
        if (!is_found) {
            search->psb = loaded;
            from = PTRAIL_MAX(from, loaded - PTRAIL_MIN(loaded, PTRAIL_PSB_BYTES));
        }
        search->met_buffer_end = loaded == buffer_end(search->stream->buffer);
        if (loaded == data_end(search) || from >= until)
            return NULL;
        PTRAIL_TRY(read_more(search, PTRAIL_MAX(start, PTRAIL_MIN(search->end, loaded))));
    }
}

static struct ptrail_error *pass_gaps(struct ptrail_psb_search *search) {
    while (!search->has_block && has_gap_ahead(search) && data_end(search) < search->end) {
        uint64_t from = data_end(search);
        search->next_gap++;
        PTRAIL_TRY(find_psb(search, from, search->end));
    }
    search->has_block &= search->psb < search->end;
    return NULL;
}

struct ptrail_error *ptrail_psb_search_start(struct ptrail_psb_search *search) {
    const struct ptrail_buffer *buffer = search->stream->buffer;
    search->next_gap = ptrail_count_up_to(buffer->gaps.items, buffer->gaps.count, sizeof(uint64_t),
                                          search->begin - buffer->origin);
    PTRAIL_TRY(ptrail_bytes_load(search->bytes, buffer, search->begin,
                                 PTRAIL_MIN(search->end + LEAST_READ_BYTES, buffer_end(buffer))));
    PTRAIL_TRY(find_psb(search, search->begin, search->end));
    return pass_gaps(search);
}

struct ptrail_error *ptrail_psb_search_take(struct ptrail_psb_search *search,
                                            struct ptrail_chunk *block) {
    uint64_t begin = search->psb;
    PTRAIL_TRY(find_psb(search, begin + PTRAIL_PSB_BYTES, UINT64_MAX));
    *block = (struct ptrail_chunk){begin, search->psb, begin, search->psb, search->header};
    return pass_gaps(search);
}

struct ptrail_error *ptrail_stream_first_tsc(const struct ptrail_stream *stream,
                                             struct ptrail_bytes *bytes, uint64_t *tsc) {
    uint64_t end = buffer_end(stream->buffer);
    struct ptrail_psb_search search = {stream, bytes, stream->buffer->origin};
    unsigned untimed = 0;
    while (search.begin < end && !search.header.has_tsc && untimed < MOST_UNTIMED_HEADERS) {
        search.end = PTRAIL_MIN(search.begin + LEAST_READ_BYTES, end);
        PTRAIL_TRY(ptrail_psb_search_start(&search));
        untimed += search.has_block;
        search.begin = search.has_block ? search.psb + PTRAIL_PSB_BYTES : search.end;
    }
    *tsc = search.header.has_tsc ? search.header.tsc : UINT64_MAX;
    return NULL;
}
