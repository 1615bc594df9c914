#include "commands/dump/listing.h"

#include "base/text/text.h"
#include "trace/trace.h"

void ptrail_listing_begin(struct ptrail_listing *listing, struct ptrail_invocation *invocation,
                          const struct ptrail_dump_instructions_options *options,
                          const struct ptrail_chosen_thread *thread) {
    *listing = (struct ptrail_listing){
        .out = &invocation->out,
        .options = options,
        .json = {&invocation->out, options->pretty_json},
    };
    ptrail_sites_init(&listing->sites, invocation, options);
    if (options->json) {
        ptrail_json_begin_array(&listing->json, NULL);
    } else {
        ptrail_write_thread_heading(listing->out, thread);
        ptrail_write_char(listing->out, '\n');
    }
}

void ptrail_listing_end(struct ptrail_listing *listing, bool is_exhausted) {
    if (listing->options->json)
        ptrail_json_end_array(&listing->json);
    else if (is_exhausted)
        ptrail_write_text(listing->out, "    no more data\n");
    ptrail_sites_deinit(&listing->sites);
}

static void write_snippet(struct ptrail_writer *out, struct ptrail_snippet snippet) {
    ptrail_write(out, snippet.bytes, snippet.size);
}

static bool is_same_place(const struct ptrail_place *a, const struct ptrail_place *b) {
    if (a->symbol_key != b->symbol_key || a->scopes[0].key != b->scopes[0].key)
        return false;
    if (!a->scopes[0].key)
        return a->symbol_key || ptrail_text_equal(a->module, b->module);
    const struct ptrail_scope *one = ptrail_innermost_scope(a), *other = ptrail_innermost_scope(b);
    return one->key == other->key && one->line == other->line &&
           (!one->line ||
            (one->column == other->column && ptrail_text_equal(one->file, other->file)));
}

/* Makes `listing->context` a site whose place holds `site`, and in text announces a new place. */
static struct ptrail_error *enter_place(struct ptrail_listing *listing, struct ptrail_site *site) {
    const struct ptrail_site *previous = listing->context;
    if (previous && previous->may_have_changed != site->may_have_changed)
        previous = NULL;
    if (previous && previous->space == site->space && site->address >= previous->place->start &&
        site->address < previous->place->end)
        return NULL;
    PTRAIL_TRY(ptrail_site_find_place(&listing->sites, site));
    listing->context = site;
    if (!listing->options->json && previous && is_same_place(previous->place, site->place))
        return NULL;
    PTRAIL_TRY(ptrail_site_format_place(&listing->sites, site));
    if (!listing->options->json)
        write_snippet(listing->out, site->function);
    return NULL;
}

/* An item, with all that is to be shown of it. */
struct row {
    uint64_t id;
    const struct ptrail_item *item;
    struct ptrail_site *site; /* null unless it is an instruction with symbols */
    bool ends_uncounted_loop;
    bool has_time;
    struct ptrail_time time;
};

static void write_sync_offset(struct ptrail_writer *out, uint64_t offset) {
    /* Scripts parse LLDB's doubled prefix. */
    ptrail_write_text(out, "offset = 0x");
    ptrail_write_hex(out, offset, 0);
}

static void write_text_event(struct ptrail_writer *out, const struct ptrail_item *item) {
    ptrail_write_text(out, "(event) ");
    ptrail_write_text(out, ptrail_event_name(item->event));
    if (item->event == PTRAIL_EVENT_DISABLED_BY_SOFTWARE ||
        item->event == PTRAIL_EVENT_DISABLED_BY_HARDWARE)
        return;
    ptrail_write_text(out, item->event == PTRAIL_EVENT_CPU_CHANGED ? " [new CPU=" : " [");
    if (item->event == PTRAIL_EVENT_SYNC_POINT)
        write_sync_offset(out, item->value);
    else
        ptrail_write_decimal(out, item->value);
    ptrail_write_char(out, ']');
}

static void write_text_instruction(struct ptrail_writer *out, const struct row *row) {
    if (row->site)
        write_snippet(out, row->site->instruction);
    else
        ptrail_write_hex(out, row->item->value, 16);
    if (row->item->payload_size) {
        ptrail_write_text(out, "    [payload = ");
        ptrail_write_hex(out, row->item->payload, 2U * row->item->payload_size);
        ptrail_write_char(out, ']');
    }
    if (row->ends_uncounted_loop)
        ptrail_write_text(out, "    [uncounted loop: it may have gone round more often]");
}

static void write_text_row(struct ptrail_listing *listing, const struct row *row) {
    struct ptrail_writer *out = listing->out;
    bool is_error = row->item->kind == PTRAIL_ITEM_ERROR;
    if (is_error && !listing->after_error)
        ptrail_write_text(out, "    ...missing instructions\n");
    listing->after_error = is_error;
    ptrail_write_text(out, "    ");
    ptrail_write_decimal(out, row->id);
    ptrail_write_text(out, ": ");
    if (row->has_time) {
        ptrail_write_char(out, '[');
        ptrail_write_fixed(out, row->time.ns, 3);
        ptrail_write_text(out, " ns] ");
    } else if (listing->options->time) {
        ptrail_write_text(out, "[unavailable] ");
    }
    if (is_error) {
        ptrail_write_text(out, "(error) ");
        ptrail_write_name(out, row->item->error);
    } else if (row->item->kind == PTRAIL_ITEM_EVENT) {
        write_text_event(out, row->item);
    } else {
        write_text_instruction(out, row);
    }
    ptrail_write_char(out, '\n');
}

static void begin_json_string(struct ptrail_json *json, const char *key) {
    ptrail_json_begin_value(json, key);
    ptrail_write_char(json->out, '"');
}

static void write_json_hex(struct ptrail_json *json, const char *key, uint64_t value,
                           unsigned width) {
    begin_json_string(json, key);
    ptrail_write_hex(json->out, value, width);
    ptrail_write_char(json->out, '"');
}

static void write_json_event(struct ptrail_json *json, const struct ptrail_item *item) {
    ptrail_json_string(json, "event", ptrail_event_name(item->event));
    if (item->event == PTRAIL_EVENT_CPU_CHANGED) {
        ptrail_json_number(json, "cpuId", item->value);
    } else if (item->event == PTRAIL_EVENT_CLOCK_TICK) {
        ptrail_json_number(json, "hwClock", item->value);
    } else if (item->event == PTRAIL_EVENT_SYNC_POINT) {
        begin_json_string(json, "syncPointMetadata");
        write_sync_offset(json->out, item->value);
        ptrail_write_char(json->out, '"');
    }
}

static void write_json_instruction(struct ptrail_listing *listing, const struct row *row) {
    write_json_hex(&listing->json, "loadAddress", row->item->value, 0);
    if (row->site) {
        write_snippet(listing->out, listing->context->function);
        write_snippet(listing->out, row->site->instruction);
        write_snippet(listing->out, listing->context->line);
    }
    if (row->item->payload_size)
        write_json_hex(&listing->json, "payload", row->item->payload, 2U * row->item->payload_size);
    if (row->ends_uncounted_loop)
        ptrail_json_bool(&listing->json, "endsUncountedLoop", true);
}

static void write_json_row(struct ptrail_listing *listing, const struct row *row) {
    struct ptrail_json *json = &listing->json;
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "id", row->id);
    if (row->has_time) {
        begin_json_string(json, "timestamp_ns");
        ptrail_write_fixed(json->out, row->time.ns, 6);
        ptrail_write_char(json->out, '"');
    } else if (listing->options->time) {
        ptrail_json_null(json, "timestamp_ns");
    }
    if (row->item->kind == PTRAIL_ITEM_ERROR)
        ptrail_json_string(json, "error", row->item->error);
    else if (row->item->kind == PTRAIL_ITEM_EVENT)
        write_json_event(json, row->item);
    else
        write_json_instruction(listing, row);
    ptrail_json_end_object(json);
}

struct ptrail_error *ptrail_listing_add(struct ptrail_listing *listing,
                                        struct ptrail_cursor *cursor,
                                        const struct ptrail_item *item, bool ends_uncounted_loop) {
    struct row row = {
        .id = (uint64_t)cursor->id, .item = item, .ends_uncounted_loop = ends_uncounted_loop};
    if (item->kind == PTRAIL_ITEM_INSTRUCTION && !listing->options->raw) {
        PTRAIL_TRY(ptrail_sites_get(&listing->sites, cursor, item->value, &row.site));
        PTRAIL_TRY(enter_place(listing, row.site));
    }
    if (listing->options->time)
        PTRAIL_TRY(ptrail_cursor_time(cursor, &row.has_time, &row.time));
    (listing->options->json ? write_json_row : write_text_row)(listing, &row);
    return NULL;
}

void ptrail_listing_add_addresses(struct ptrail_listing *listing, uint64_t id,
                                  const uint64_t *address, int64_t stride, uint64_t count) {
    /* Of ten lines in a row, all but the last digit of the id is the same. */
    char prefix[32] = "    ";
    size_t prefix_size = 0;
    uint64_t tens = UINT64_MAX;
    for (int64_t offset = 0; count--; offset += stride, id += (uint64_t)stride) {
        if (id / 10 != tens) {
            tens = id / 10;
            prefix_size =
                (size_t)((tens ? ptrail_put_decimal(prefix + 4, tens) : prefix + 4) - prefix);
        }
        char *text = ptrail_writer_reserve(listing->out, 64);
        memcpy(text, prefix, sizeof prefix);
        text += prefix_size;
        *text++ = (char)('0' + (id - tens * 10));
        *text++ = ':';
        *text++ = ' ';
        text = ptrail_put_hex(text, address[offset], 16);
        *text++ = '\n';
        ptrail_writer_commit(listing->out, text);
    }
    listing->after_error = false;
}
