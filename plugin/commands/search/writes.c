#include "commands/search/writes.h"

#include "base/text/numbers.h"
#include "commands/search/condition.h"
#include "commands/values/change.h"
#include "trace/trace.h"

#include <inttypes.h>

/* Where a search stands. The trace keeps it for the next page. */
struct place {
    struct ptrail_address_range range;
    struct ptrail_write_query query;
};

struct searcher {
    struct ptrail_invocation *invocation;
    const struct ptrail_search_options *options;
    struct ptrail_values *values;
    struct ptrail_chosen_threads threads;
    struct ptrail_host_object object;
    struct ptrail_hit_filter filter;
    struct place *place;
    struct ptrail_write write;
    struct ptrail_timed_hit hit;
    uint64_t unplaced; /* writes by instructions that the trace does not have */
    bool has_ended;
};

static struct ptrail_error *find_object(struct searcher *searcher) {
    const struct ptrail_search_options *options = searcher->options;
    const struct ptrail_values_host *host = searcher->invocation->host->values;
    struct ptrail_host_object *object = &searcher->object;
    if (!ptrail_parse_number(options->write, &object->address))
        PTRAIL_TRY(host->find_object(searcher->invocation->context, options->write, object));
    if (options->has_size && options->size != object->size) {
        host->release_type(object->type);
        *object = (struct ptrail_host_object){object->address, options->size};
    } else if (!object->size && !options->has_size) {
        object->size = sizeof(uint64_t);
    }
    if (object->address + object->size <= object->address)
        return ptrail_fail("there are not %" PRIu64 " bytes to search at 0x%" PRIx64, object->size,
                           object->address);
    return NULL;
}

/* Begins with the writes of the item itself. */
static struct ptrail_error *begin_at_id(struct searcher *searcher,
                                        struct ptrail_write_query *query) {
    struct ptrail_chosen_thread thread;
    struct ptrail_statistics statistics;
    uint64_t id = searcher->options->id;
    if (searcher->invocation->arguments.count > 1 ||
        (searcher->invocation->arguments.count && searcher->threads.all))
        return ptrail_fail("an id belongs to one thread, so --id takes only one");
    PTRAIL_TRY(ptrail_choose_traced_thread(searcher->invocation, &thread));
    PTRAIL_TRY(ptrail_thread_statistics(thread.traced, &statistics));
    if (id >= statistics.items)
        return ptrail_fail("invalid instruction id");
    return ptrail_values_locate(searcher->values, thread.traced, id + !query->forwards,
                                query->forwards ? &query->oldest : &query->newest);
}

static struct ptrail_error *find_place(struct searcher *searcher) {
    static const struct ptrail_state_kind kind = {sizeof(struct place)};
    const struct ptrail_search_options *options = searcher->options;
    const struct ptrail_address_range range = {searcher->object.address,
                                               searcher->object.address + searcher->object.size};
    struct place *place = searcher->place =
        ptrail_states_get(searcher->invocation->trace_states, &kind);
    if (!place)
        return ptrail_out_of_memory();
    if (options->continued && !memcmp(&range, &place->range, sizeof range) &&
        place->query.forwards == options->forwards)
        return NULL;
    *place = (struct place){
        range, {&place->range, 1, {0}, ptrail_values_end(searcher->values), options->forwards}};
    return options->has_id ? begin_at_id(searcher, &place->query) : NULL;
}

static struct ptrail_error *find_time(struct ptrail_thread *thread, struct ptrail_timed_hit *hit) {
    struct ptrail_cursor *cursor;
    PTRAIL_TRY(ptrail_cursor_create(thread, &cursor));
    ptrail_cursor_seek(cursor, (int64_t)hit->hit.id, PTRAIL_FROM_START);
    struct ptrail_error *error = ptrail_cursor_time(cursor, &hit->has_time, &hit->time);
    ptrail_cursor_destroy(cursor);
    return error;
}

static struct ptrail_error *next_hit(void *context, const struct ptrail_timed_hit **found) {
    struct searcher *searcher = context;
    struct ptrail_write *write = &searcher->write;
    struct ptrail_timed_hit *hit = &searcher->hit;
    *found = NULL;
    for (bool is_found, keeps = false; !keeps;) {
        PTRAIL_TRY(
            ptrail_values_next_write(searcher->values, &searcher->place->query, &is_found, write));
        if ((searcher->has_ended = !is_found))
            return ptrail_hit_filter_check(&searcher->filter);
        *hit = (struct ptrail_timed_hit){{write->id}, .cpu = PTRAIL_NO_CPU};
        searcher->unplaced += !write->thread;
        while (hit->input < searcher->threads.count &&
               searcher->threads.items[hit->input].traced != write->thread)
            hit->input++;
        const struct ptrail_candidate candidate = {write->thread, write->id, false, &write->after};
        if (hit->input < searcher->threads.count)
            PTRAIL_TRY(ptrail_hit_filter_keeps(&searcher->filter, &candidate, &keeps));
    }
    *found = hit;
    return searcher->options->time ? find_time(write->thread, hit) : NULL;
}

static struct ptrail_error *write_details(void *context, struct ptrail_writer *out,
                                          struct ptrail_json *json) {
    struct searcher *searcher = context;
    return ptrail_show_change(searcher->invocation, searcher->values, &searcher->object,
                              &searcher->write, out, json);
}

/* So that nobody takes "not in the log" for "not written". */
static struct ptrail_error *warn_of_omissions(const struct searcher *searcher) {
    const struct ptrail_write_query *query = &searcher->place->query;
    struct ptrail_moment end = ptrail_values_end(searcher->values);
    size_t count;
    char byte;
    if (searcher->unplaced)
        ptrail_invocation_warn(searcher->invocation,
                               "%" PRIu64
                               " of the writes are left out, as the trace does not have the "
                               "instructions that made them",
                               searcher->unplaced);
    if ((query->forwards ? !searcher->options->continued : searcher->has_ended) &&
        !ptrail_values_are_whole(searcher->values))
        ptrail_invocation_warn(searcher->invocation,
                               "the values cover only the end of the run, so older writes are not "
                               "listed; a larger --values-size reaches further back");
    PTRAIL_TRY(
        ptrail_values_read(searcher->values, &end, searcher->object.address, 1, &byte, &count));
    if (!count)
        ptrail_invocation_warn(searcher->invocation,
                               "0x%" PRIx64 " is unavailable where the trace ends. If it is shared "
                               "with another process, that one's writes are not listed",
                               searcher->object.address);
    return NULL;
}

static struct ptrail_error *search(struct searcher *searcher, struct ptrail_describer *describer) {
    static const char *all[] = {"all"};
    struct ptrail_invocation *invocation = searcher->invocation;
    PTRAIL_TRY(ptrail_require_values(invocation, "--write", &searcher->values));
    PTRAIL_TRY(find_object(searcher));
    /* To evaluate an expression, the debugger may have written to a live process. */
    ptrail_invocation_close_trace(invocation);
    PTRAIL_TRY(ptrail_invocation_open_trace(invocation));
    PTRAIL_TRY(ptrail_require_values(invocation, "--write", &searcher->values));
    PTRAIL_TRY(ptrail_choose_traced_threads(
        invocation,
        invocation->arguments.count ? invocation->arguments : (struct ptrail_texts){all, 1},
        &searcher->threads));
    PTRAIL_TRY(find_place(searcher));
    PTRAIL_TRY(ptrail_hit_filter_init(&searcher->filter, invocation, searcher->options->condition));
    PTRAIL_TRY(ptrail_write_hits(
        describer, searcher->options, &searcher->threads,
        (struct ptrail_hit_stream){next_hit, write_details, searcher, &searcher->filter}));
    return warn_of_omissions(searcher);
}

struct ptrail_error *ptrail_search_writes(struct ptrail_describer *describer,
                                          const struct ptrail_search_options *options) {
    struct searcher searcher = {describer->invocation, options};
    struct ptrail_error *error = search(&searcher, describer);
    ptrail_hit_filter_deinit(&searcher.filter);
    describer->invocation->host->values->release_type(searcher.object.type);
    return error;
}
