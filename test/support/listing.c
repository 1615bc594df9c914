#include "support/listing.h"

#include "support/check.h"
#include "trace/internals.h"

#include <stdlib.h>

static void mix(struct listing *listing, uint64_t value) {
    listing->hash = ptrail_hash(listing->hash ^ value ^ listing->hash >> 32);
}

static void add_item(void *context, struct ptrail_cursor *cursor, const struct ptrail_item *item) {
    (void)cursor;
    struct listing *listing = context;
    listing->items++;
    mix(listing, item->kind);
    if (item->kind == PTRAIL_ITEM_ERROR) {
        listing->errors++;
        for (const char *letter = item->error; *letter; letter++)
            mix(listing, (uint8_t)*letter);
        return;
    }
    mix(listing, item->value);
    if (item->kind == PTRAIL_ITEM_EVENT)
        mix(listing, item->event);
    else
        address_list_add(&listing->instructions, item->value);
}

void for_each_item(struct ptrail_thread *thread,
                   void (*visit)(void *context, struct ptrail_cursor *cursor,
                                 const struct ptrail_item *item),
                   void *context) {
    struct ptrail_cursor *cursor;
    assert_ok(ptrail_cursor_create(thread, &cursor));
    ptrail_cursor_set_forwards(cursor, true);
    for (bool more = ptrail_cursor_seek(cursor, 0, PTRAIL_FROM_START); more;
         more = ptrail_cursor_next(cursor)) {
        struct ptrail_item item;
        assert_ok(ptrail_cursor_item(cursor, &item));
        visit(context, cursor, &item);
    }
    ptrail_cursor_destroy(cursor);
}

struct listing list_thread(struct ptrail_thread *thread) {
    struct listing listing = {0};
    uint64_t last_address;
    assert_ok(ptrail_thread_last_address(thread, &last_address));
    for_each_item(thread, add_item, &listing);
    size_t count = listing.instructions.addresses.count;
    assert_int_equal(last_address, count ? listing.instructions.addresses.items[count - 1] : 0);

    struct ptrail_statistics statistics;
    assert_ok(ptrail_thread_statistics(thread, &statistics));
    uint64_t errors = statistics.fatal_errors + statistics.other_errors;
    for (size_t kind = 0; kind < PTRAIL_LIBIPT_KINDS; kind++)
        errors += statistics.libipt_errors[kind];
    assert_int_equal(statistics.items, listing.items);
    assert_int_equal(statistics.instructions, listing.instructions.addresses.count);
    assert_int_equal(errors, listing.errors);
    return listing;
}

struct listing list_with_ptrail(struct ptrail_recording *recording, bool uses_fast_path,
                                unsigned workers) {
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    trace->workers.first.skips_fast_path = !uses_fast_path;
    ptrail_trace_set_workers(trace, workers);
    struct listing listing = list_thread(ptrail_trace_thread(trace, 0));
    ptrail_trace_release(trace);
    return listing;
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t address,
                     void *space) {
    (void)asid;
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    if (!mapping)
        return -pte_nomap;
    size = PTRAIL_MIN(size, mapping->end - address);
    assert_ok(ptrail_data_read(mapping->module->data, mapping->offset + address - mapping->start,
                               size, buffer));
    return (int)size;
}

static void follow_libipt(struct pt_insn_decoder *decoder, struct listing *listing) {
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn instruction = {0};
        if (status & pts_event_pending) {
            status = pt_insn_event(decoder, &event, sizeof event);
            listing->errors += status >= 0 && event.type == ptev_overflow;
        } else if (status & pts_eos) {
            return;
        } else if ((status = pt_insn_next(decoder, &instruction, sizeof instruction)) >= 0) {
            address_list_add(&listing->instructions, instruction.ip);
        }
    }
    listing->errors += status != -pte_eos;
}

struct pt_errata libipt_errata(const struct ptrail_recording *recording) {
    const struct ptrail_cpu_model *model = &recording->cpu_model;
    const struct pt_cpu cpu = {model->is_intel ? pcv_intel : pcv_unknown, model->family,
                               model->model, model->stepping};
    struct pt_errata errata;
    return pt_cpu_errata(&errata, &cpu) < 0 ? (struct pt_errata){0} : errata;
}

struct listing list_with_libipt(const struct ptrail_recording *recording) {
    const struct ptrail_buffer *buffer = &recording->threads.items[0].buffer;
    const struct ptrail_process *process = &recording->processes.items[0];
    uint8_t *packets = malloc(buffer->data->size + 1);
    assert_ok(ptrail_data_read(buffer->data, 0, buffer->data->size, packets));
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(
        &(struct pt_config){sizeof(struct pt_config), packets, packets + buffer->data->size,
                            .errata = libipt_errata(recording)});
    pt_image_set_callback(pt_insn_get_image(decoder), read_code,
                          (void *)process->epochs.items[0].space);
    struct listing listing = {0};
    follow_libipt(decoder, &listing);
    pt_insn_free_decoder(decoder);
    free(packets);
    return listing;
}

void listing_deinit(struct listing *listing) {
    free(listing->instructions.addresses.items);
}

void assert_same_addresses(const struct address_list *found, const struct address_list *expected) {
    for (size_t i = 0; i < PTRAIL_MIN(found->addresses.count, expected->addresses.count); i++)
        if (found->addresses.items[i] != expected->addresses.items[i])
            fail_msg("instruction %zu is at %#lx, not %#lx", i, found->addresses.items[i],
                     expected->addresses.items[i]);
    assert_int_equal(found->addresses.count, expected->addresses.count);
}
