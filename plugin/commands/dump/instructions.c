/* thread trace dump instructions: which items to list. */
#include "base/progress.h"
#include "commands/dump/listing.h"
#include "trace/trace.h"
#include "trace/window.h"

enum { ITEMS_BETWEEN_REPORTS = 4096 };

/* Where the last dump stopped. As in LLDB, there is one for all threads. */
struct bookmark {
    bool is_set;
    int64_t id;
};
static const struct ptrail_state_kind BOOKMARK = {sizeof(struct bookmark), NULL};

struct dump {
    struct ptrail_invocation *invocation;
    const struct ptrail_dump_instructions_options *options;
    struct ptrail_cursor *cursor;
    struct ptrail_window *window; /* only for --only-events, or to find uncounted loops */
    struct bookmark *bookmark;
    struct ptrail_listing listing;
    uint64_t listed; /* instructions */
};

static bool is_inside(const struct ptrail_cursor *cursor) {
    return (uint64_t)cursor->id < ptrail_cursor_item_count(cursor);
}

static struct ptrail_error *go_to_start(struct dump *dump) {
    const struct ptrail_dump_instructions_options *options = dump->options;
    struct ptrail_cursor *cursor = dump->cursor;
    uint64_t count = ptrail_cursor_item_count(cursor), skip = PTRAIL_MIN(options->skip, count);
    ptrail_cursor_set_forwards(cursor, options->forwards);
    if (options->continued && dump->bookmark->is_set) {
        ptrail_cursor_seek(cursor, dump->bookmark->id, PTRAIL_FROM_START);
        if (!is_inside(cursor))
            return ptrail_fail("invalid instruction id");
        skip = 1;
    } else if (options->has_id) {
        if (options->id >= count)
            return ptrail_fail("invalid instruction id");
        ptrail_cursor_seek(cursor, (int64_t)options->id, PTRAIL_FROM_START);
    } else {
        ptrail_cursor_seek(cursor, 0, options->forwards ? PTRAIL_FROM_START : PTRAIL_FROM_END);
    }
    /* If the skip leaves the trace, a continued dump must find nothing either. */
    if (!ptrail_cursor_seek(cursor, (int64_t)skip * cursor->stride, PTRAIL_FROM_CURRENT))
        *dump->bookmark = (struct bookmark){count > 0, options->forwards ? (int64_t)count - 1 : 0};
    else if (!options->continued)
        dump->bookmark->is_set = false;
    return NULL;
}

/* How many decoded instructions lie ahead in a row, the current one included. */
static uint64_t ready_ahead(const struct ptrail_cursor *cursor) {
    uint64_t index = (uint64_t)(cursor->id - cursor->ready_id);
    if (index >= cursor->ready_count)
        return 0;
    return cursor->stride > 0 ? cursor->ready_count - index : index + 1;
}

static struct ptrail_error *load_window(struct ptrail_window *window, uint64_t id) {
    bool is_loaded = id >= window->first_id && id < window->end_id;
    return is_loaded ? NULL : ptrail_window_load(window, ptrail_window_index_of(window, id));
}

/* The mark comes after the loop's last instruction, and so has the id of the next item. */
static struct ptrail_error *ends_uncounted_loop(struct ptrail_window *window, uint64_t id,
                                                bool *ends) {
    PTRAIL_TRY(load_window(window, id));
    size_t index = PTRAIL_COUNT_UP_TO(window->marks, window->mark_count, id, id);
    for (; index < window->mark_count && window->marks[index].id == id + 1; index++)
        *ends |= window->marks[index].kind == PTRAIL_MARK_UNCOUNTED_LOOP;
    return NULL;
}

/* Sets `count` to the number of instructions up to the window's next event or error, or its end. */
static struct ptrail_error *count_unlisted(struct dump *dump, uint64_t *count) {
    struct ptrail_window *window = dump->window;
    uint64_t id = (uint64_t)dump->cursor->id;
    PTRAIL_TRY(load_window(window, id));
    bool forwards = dump->options->forwards;
    size_t index = PTRAIL_COUNT_UP_TO(window->marks, window->mark_count, id, id);
    if (index && window->marks[index - 1].id == id)
        *count = 0;
    else if (forwards)
        *count = (index < window->mark_count ? window->marks[index].id : window->end_id) - id;
    else
        *count = index ? id - window->marks[index - 1].id : id - window->first_id + 1;
    return NULL;
}

static bool is_shown(const struct ptrail_dump_instructions_options *options,
                     enum ptrail_item_kind kind) {
    if (kind == PTRAIL_ITEM_EVENT)
        return options->events;
    return kind == PTRAIL_ITEM_ERROR || !options->only_events;
}

/* Deals with the current item and perhaps more, and sets `count` to their number. */
static struct ptrail_error *visit(struct dump *dump, uint64_t *count) {
    struct ptrail_cursor *cursor = dump->cursor;
    if (dump->options->only_events) {
        PTRAIL_TRY(count_unlisted(dump, count));
        if (*count)
            return NULL;
    } else if (!dump->window && ptrail_listing_is_bare(&dump->listing) &&
               (*count = ready_ahead(cursor))) {
        *count = PTRAIL_MIN(*count, dump->options->count - dump->listed);
        ptrail_listing_add_addresses(&dump->listing, (uint64_t)cursor->id,
                                     cursor->ready_addresses + (cursor->id - cursor->ready_id),
                                     cursor->stride, *count);
        dump->listed += *count;
        return NULL;
    }
    struct ptrail_item item;
    PTRAIL_TRY(ptrail_cursor_item(cursor, &item));
    *count = 1;
    if (!is_shown(dump->options, item.kind))
        return NULL;
    dump->listed += item.kind == PTRAIL_ITEM_INSTRUCTION;
    bool ends_loop = false;
    if (dump->window && item.kind == PTRAIL_ITEM_INSTRUCTION)
        PTRAIL_TRY(ends_uncounted_loop(dump->window, (uint64_t)cursor->id, &ends_loop));
    return ptrail_listing_add(&dump->listing, cursor, &item, ends_loop);
}

static struct ptrail_error *list_items(struct dump *dump) {
    struct ptrail_cursor *cursor = dump->cursor;
    uint64_t total = dump->options->forwards ? ptrail_cursor_item_count(cursor) - cursor->id
                                             : (uint64_t)cursor->id + 1;
    if (!dump->options->only_events)
        total = PTRAIL_MIN(total, dump->options->count);
    uint64_t visited = 0, next_report = 0;
    for (bool inside = is_inside(cursor);
         inside && dump->listed < dump->options->count && !dump->invocation->out.error;) {
        if (visited >= next_report) {
            PTRAIL_TRY(ptrail_progress_report(&dump->invocation->progress, "Listing instructions",
                                              visited, total));
            next_report = visited + ITEMS_BETWEEN_REPORTS;
        }
        uint64_t count;
        PTRAIL_TRY(visit(dump, &count));
        visited += count;
        if (count > 1)
            ptrail_cursor_seek(cursor, (int64_t)(count - 1) * cursor->stride, PTRAIL_FROM_CURRENT);
        *dump->bookmark = (struct bookmark){true, cursor->id};
        inside = ptrail_cursor_next(cursor);
    }
    return NULL;
}

static struct ptrail_error *dump_thread(struct dump *dump,
                                        const struct ptrail_chosen_thread *thread) {
    PTRAIL_TRY(ptrail_cursor_create(thread->traced, &dump->cursor));
    struct ptrail_caveats caveats;
    PTRAIL_TRY(ptrail_thread_caveats(thread->traced, &caveats));
    if (dump->options->only_events || caveats.uncounted_loops)
        PTRAIL_TRY(ptrail_window_create(thread->traced, false, &dump->window));
    PTRAIL_TRY(go_to_start(dump));
    PTRAIL_TRY(ptrail_invocation_redirect(dump->invocation, dump->options->file));
    ptrail_listing_begin(&dump->listing, dump->invocation, dump->options, thread);
    struct ptrail_error *error = list_items(dump);
    ptrail_listing_end(&dump->listing, !is_inside(dump->cursor));
    return error;
}

struct ptrail_error *
ptrail_invoke_dump_instructions(struct ptrail_invocation *invocation,
                                const struct ptrail_dump_instructions_options *options) {
    struct ptrail_chosen_thread thread;
    PTRAIL_TRY(ptrail_choose_traced_thread(invocation, &thread));
    struct dump dump = {invocation, options,
                        .bookmark = ptrail_states_get(invocation->trace_states, &BOOKMARK)};
    if (!dump.bookmark)
        return ptrail_out_of_memory();
    struct ptrail_error *error = dump_thread(&dump, &thread);
    ptrail_window_destroy(dump.window);
    ptrail_cursor_destroy(dump.cursor);
    return error;
}
