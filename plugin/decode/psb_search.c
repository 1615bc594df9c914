#include "decode/psb_search.h"

enum { LEAST_READ_BYTES = 8 << 10, MOST_UNTIMED_HEADERS = 256 };

/* Reads as much again as lies past `since`, so that a long block takes few reads. */
static struct ptrail_error *read_more(struct ptrail_psb_search *search, uint64_t since) {
    uint64_t loaded = ptrail_packets_end(search->packets);
    uint64_t more = PTRAIL_MAX(loaded - PTRAIL_MIN(since, loaded), LEAST_READ_BYTES);
    return ptrail_packets_extend(search->packets, search->stream->buffer,
                                 PTRAIL_MIN(loaded + more, search->data_end));
}

/* Gives false if the bytes in memory end inside the header. */
static bool read_header(struct ptrail_psb_search *search) {
    struct ptrail_timer timer = search->stream->fresh_timer;
    struct ptrail_header header = ptrail_packets_read_header(
        search->packets, search->psb, ptrail_packets_end(search->packets), &timer);
    search->header = (struct ptrail_next_block){header.address, timer.now.coarse_tsc,
                                                header.has_address, timer.now.stamps};
    return header.form != PTRAIL_HEADER_CUT;
}

/* Finds the first PSB from `from` up to `until`. Without one, `psb` is where the data ends, or
 * where a last header begins that it cuts short. */
static struct ptrail_error *find_psb(struct ptrail_psb_search *search, uint64_t from,
                                     uint64_t until) {
    for (uint64_t start = from;;) {
        uint64_t loaded = ptrail_packets_end(search->packets);
        bool is_found = ptrail_packets_find_psb(search->packets, from, &search->psb);
        search->has_block = is_found && read_header(search);
        if (search->has_block)
            return NULL;
        search->header = (struct ptrail_next_block){.is_gap = search->ends_in_gap};
        if (!is_found) {
            search->psb = loaded;
            from = PTRAIL_MAX(from, loaded - PTRAIL_MIN(loaded, PTRAIL_PSB_BYTES));
        }
        search->met_data_end = loaded == search->data_end;
        if (search->met_data_end || from >= until)
            return NULL;
        PTRAIL_TRY(read_more(search, PTRAIL_MAX(start, PTRAIL_MIN(search->end, loaded))));
    }
}

struct ptrail_error *ptrail_psb_search_start(struct ptrail_psb_search *search) {
    PTRAIL_TRY(ptrail_packets_load(search->packets, search->stream->buffer, search->begin,
                                   PTRAIL_MIN(search->end + LEAST_READ_BYTES, search->data_end)));
    PTRAIL_TRY(find_psb(search, search->begin, search->end));
    search->has_block &= search->psb < search->end;
    return NULL;
}

struct ptrail_error *ptrail_psb_search_take(struct ptrail_psb_search *search,
                                            struct ptrail_chunk *block) {
    uint64_t begin = search->psb;
    PTRAIL_TRY(find_psb(search, begin + PTRAIL_PSB_BYTES, UINT64_MAX));
    *block = (struct ptrail_chunk){begin, search->psb, begin, search->psb, search->header};
    search->has_block &= search->psb < search->end;
    return NULL;
}

struct ptrail_error *ptrail_stream_first_tsc(const struct ptrail_stream *stream,
                                             struct ptrail_packets *packets, uint64_t *tsc) {
    uint64_t end = stream->buffer->origin + stream->buffer->data->size;
    struct ptrail_psb_search search = {stream, packets, stream->buffer->origin, .data_end = end};
    unsigned untimed = 0;
    while (search.begin < end && !search.header.has_tsc && untimed < MOST_UNTIMED_HEADERS) {
        search.end = search.begin + LEAST_READ_BYTES;
        PTRAIL_TRY(ptrail_psb_search_start(&search));
        untimed += search.has_block;
        search.begin = search.has_block ? search.psb + PTRAIL_PSB_BYTES : search.end;
    }
    *tsc = search.header.has_tsc ? search.header.tsc : UINT64_MAX;
    return NULL;
}
