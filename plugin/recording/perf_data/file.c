#include "recording/perf_data/file.h"

#include "base/progress.h"
#include "recording/limits.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    MAGIC_BYTES = 8,
    PIPE_HEADER_BYTES = 16,
    FILE_HEADER_BYTES = 104,
    SECTION_BYTES = 16,
    RECORD_HEADER_BYTES = sizeof(struct perf_event_header),
    INFLATE_STEP_BYTES = 128 << 10,
    PROGRESS_STEP_BYTES = 256 << 10,
};

static const char MAGIC[] = "PERFILE2", BIG_ENDIAN_MAGIC[] = "2ELIFREP", OLD_MAGIC[] = "PERFFILE";
static const char DAMAGED[] = "is damaged", CUT_SHORT[] = "is cut short";

struct section {
    uint64_t offset, size;
};

struct ptrail_error *ptrail_perf_file_recognise(struct ptrail_data *data, bool *is_perf_data) {
    char magic[MAGIC_BYTES + 1] = "";
    PTRAIL_TRY(ptrail_data_read(data, 0, PTRAIL_MIN(data->size, MAGIC_BYTES), magic));
    *is_perf_data =
        !strcmp(magic, MAGIC) || !strcmp(magic, BIG_ENDIAN_MAGIC) || !strcmp(magic, OLD_MAGIC);
    return NULL;
}

void ptrail_perf_file_deinit(struct ptrail_perf_file *file) {
    free(file->events.items);
    free(file->inflated.items);
    ZSTD_freeDCtx(file->decompressor);
    ptrail_scanner_deinit(&file->scanner);
    ptrail_map_deinit(&file->events_by_id);
    ptrail_arena_deinit(&file->arena);
}

struct ptrail_perf_record ptrail_perf_record_read(struct ptrail_reader *reader) {
    struct ptrail_perf_record record = {
        .pid = PTRAIL_PERF_NONE, .tid = PTRAIL_PERF_NONE, .cpu = PTRAIL_PERF_NONE};
    record.type = ptrail_read_u32(reader);
    record.misc = ptrail_read_u16(reader);
    record.body = ptrail_read_part(reader, (uint64_t)ptrail_read_u16(reader) - RECORD_HEADER_BYTES);
    return record;
}

size_t ptrail_perf_record_size(struct ptrail_reader reader) {
    ptrail_read_part(&reader, offsetof(struct perf_event_header, size));
    return ptrail_read_u16(&reader);
}

static struct ptrail_error *add_event(struct ptrail_perf_file *file, struct ptrail_reader attribute,
                                      struct ptrail_reader ids) {
    if (file->events.count >= PTRAIL_MAX_PERF_EVENTS ||
        file->events_by_id.count + ids.left / sizeof(uint64_t) > PTRAIL_MAX_PERF_RECORDS)
        return ptrail_fail("it has more than %d events, or %d ids for them", PTRAIL_MAX_PERF_EVENTS,
                           PTRAIL_MAX_PERF_RECORDS);
    struct perf_event_attr *event = ptrail_arena_allocate(&file->arena, sizeof *event);
    if (!event || !PTRAIL_PUSH(&file->events, event))
        return ptrail_out_of_memory();
    memcpy(event, attribute.next, PTRAIL_MIN(attribute.left, sizeof *event));
    while (ids.left >= sizeof(uint64_t))
        if (!ptrail_map_put(&file->events_by_id, ptrail_read_u64(&ids), event))
            return ptrail_out_of_memory();
    return NULL;
}

static struct ptrail_error *read_event_record(struct ptrail_perf_file *file,
                                              struct ptrail_reader *body) {
    struct ptrail_reader head = *body;
    ptrail_read_part(&head, offsetof(struct perf_event_attr, size));
    struct ptrail_reader attribute = ptrail_read_part(body, ptrail_read_u32(&head));
    return add_event(file, attribute, *body);
}

/* A reader of the last `size` bytes. */
static struct ptrail_reader tail_of(struct ptrail_reader reader, size_t size) {
    ptrail_read_part(&reader, (uint64_t)reader.left - size);
    return reader;
}

/* Each event lays out its sample ids in its own way. Records that perf made up name no event. */
static void read_sample_id(const struct ptrail_perf_file *file, struct ptrail_perf_record *record) {
    const struct perf_event_attr *event = file->events.items[0];
    if (event->sample_type & PERF_SAMPLE_IDENTIFIER) {
        struct ptrail_reader id = tail_of(record->body, sizeof(uint64_t));
        const struct perf_event_attr *named =
            ptrail_map_get(&file->events_by_id, ptrail_read_u64(&id));
        event = named ? named : event;
    }
    uint64_t fields =
        event->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                              PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    struct ptrail_reader id =
        tail_of(record->body, sizeof(uint64_t) * (size_t)__builtin_popcountll(fields));
    if (!event->sample_id_all || id.overran)
        return;
    if (fields & PERF_SAMPLE_TID) {
        record->pid = ptrail_read_u32(&id);
        record->tid = ptrail_read_u32(&id);
    }
    if (fields & PERF_SAMPLE_TIME)
        record->ns = ptrail_read_u64(&id);
    if (fields & PERF_SAMPLE_ID)
        ptrail_read_u64(&id);
    if (fields & PERF_SAMPLE_STREAM_ID)
        ptrail_read_u64(&id);
    if (fields & PERF_SAMPLE_CPU)
        record->cpu = ptrail_read_u32(&id);
}

static struct ptrail_error *deliver(struct ptrail_perf_file *file,
                                    struct ptrail_perf_record *record) {
    if (record->type == PERF_RECORD_SAMPLE)
        return NULL;
    if (record->type < PTRAIL_PERF_ATTR && file->events.count)
        read_sample_id(file, record);
    PTRAIL_TRY(file->visit(file->context, record));
    if (record->body.overran)
        file->flaw = DAMAGED;
    return NULL;
}

/* Delivers the whole records among the inflated bytes, and keeps the rest for later. */
static struct ptrail_error *deliver_inflated(struct ptrail_perf_file *file) {
    struct ptrail_reader rest = {file->inflated.items, file->inflated.count};
    while (!file->flaw && rest.left >= RECORD_HEADER_BYTES &&
           ptrail_perf_record_size(rest) <= rest.left) {
        struct ptrail_perf_record record = ptrail_perf_record_read(&rest);
        if (rest.overran)
            file->flaw = DAMAGED;
        else if (record.type < PTRAIL_PERF_ATTR)
            PTRAIL_TRY(deliver(file, &record));
    }
    memmove(file->inflated.items, rest.next, rest.left);
    file->inflated.count = rest.left;
    return NULL;
}

/* All compressed records together are one zstd stream, cut anywhere. */
static struct ptrail_error *inflate(struct ptrail_perf_file *file, struct ptrail_reader packed) {
    if (!file->decompressor && !(file->decompressor = ZSTD_createDCtx()))
        return ptrail_out_of_memory();
    ZSTD_inBuffer in = {packed.next, packed.left, 0};
    for (bool has_more = true; has_more && !file->flaw;) {
        if (!PTRAIL_RESERVE(&file->inflated, INFLATE_STEP_BYTES))
            return ptrail_out_of_memory();
        ZSTD_outBuffer out = {file->inflated.items + file->inflated.count, INFLATE_STEP_BYTES, 0};
        if (packed.overran || ZSTD_isError(ZSTD_decompressStream(file->decompressor, &out, &in))) {
            file->flaw = DAMAGED;
            break;
        }
        file->inflated.count += out.pos;
        if ((file->inflated_total += out.pos) / PTRAIL_MAX_PERF_INFLATION > file->data->size)
            return ptrail_fail("its compressed records grow to more than %d times its size",
                               PTRAIL_MAX_PERF_INFLATION);
        PTRAIL_TRY(deliver_inflated(file));
        has_more = in.pos < in.size || out.pos == out.size;
    }
    return NULL;
}

/* `*next` is the offset after the record, and steps over any bytes that follow it. */
static struct ptrail_error *handle(struct ptrail_perf_file *file, struct ptrail_perf_record *record,
                                   uint64_t *next, uint64_t end) {
    struct ptrail_reader *body = &record->body;
    switch (record->type) {
    case PTRAIL_PERF_ATTR:
        return read_event_record(file, body);
    case PTRAIL_PERF_COMPRESSED:
        return inflate(file, *body);
    case PTRAIL_PERF_COMPRESSED_PADDED:
        return inflate(file, ptrail_read_part(body, ptrail_read_u64(body)));
    case PTRAIL_PERF_TRACING_DATA:
        *next += ptrail_read_u32(body);
        return NULL;
    case PTRAIL_PERF_FEATURE:
        record->feature = ptrail_read_u64(body);
        return deliver(file, record);
    case PTRAIL_PERF_AUXTRACE: {
        uint64_t size = ptrail_read_u64(body);
        record->payload_offset = *next;
        record->payload_size = PTRAIL_MIN(size, end - *next);
        *next += record->payload_size;
        if (record->payload_size < size)
            file->flaw = CUT_SHORT;
        return deliver(file, record);
    }
    default:
        return deliver(file, record);
    }
}

static struct ptrail_error *read_records(struct ptrail_perf_file *file, uint64_t start,
                                         uint64_t end) {
    uint64_t reported = 0;
    for (file->offset = start; file->offset < end;) {
        if (file->offset - reported >= PROGRESS_STEP_BYTES)
            PTRAIL_TRY(ptrail_progress_report(file->progress, "Reading perf data",
                                              reported = file->offset, end));
        struct ptrail_reader bytes;
        PTRAIL_TRY(ptrail_scanner_view(&file->scanner, file->offset, RECORD_HEADER_BYTES, &bytes));
        size_t size = PTRAIL_MAX(ptrail_perf_record_size(bytes), RECORD_HEADER_BYTES);
        uint64_t next = file->offset + size;
        PTRAIL_TRY(ptrail_scanner_view(&file->scanner, file->offset, size, &bytes));
        struct ptrail_perf_record record = ptrail_perf_record_read(&bytes);
        if (next > end || bytes.overran)
            file->flaw = next > file->data->size ? CUT_SHORT : DAMAGED;
        else
            PTRAIL_TRY(handle(file, &record, &next, end));
        if (file->flaw)
            break;
        file->offset = next;
    }
    return NULL;
}

static struct section read_section(struct ptrail_reader *reader) {
    uint64_t offset = ptrail_read_u64(reader);
    return (struct section){offset, ptrail_read_u64(reader)};
}

static struct ptrail_error *view_section(struct ptrail_perf_file *file, struct section section,
                                         struct ptrail_reader *reader) {
    return ptrail_scanner_view(&file->scanner, section.offset,
                               PTRAIL_MIN(section.size, PTRAIL_MAX_PERF_SECTION_BYTES), reader);
}

/* Each entry is an attribute and then the section that holds its ids. */
static struct ptrail_error *read_events(struct ptrail_perf_file *file, struct section entries,
                                        uint64_t entry_size) {
    if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_BYTES || entries.size > file->data->size)
        return ptrail_fail("its header is damaged");
    for (uint64_t i = 0; i < entries.size / entry_size; i++) {
        struct ptrail_reader entry, ids;
        PTRAIL_TRY(view_section(file, (struct section){entries.offset + i * entry_size, entry_size},
                                &entry));
        struct ptrail_reader attribute = ptrail_read_part(&entry, entry_size - SECTION_BYTES);
        struct section id_section = read_section(&entry);
        if (entry.overran)
            return ptrail_fail("it is cut short in its header");
        uint8_t copy[sizeof(struct perf_event_attr)];
        attribute.left = PTRAIL_MIN(attribute.left, sizeof copy);
        attribute.next = memcpy(copy, attribute.next, attribute.left);
        PTRAIL_TRY(view_section(file, id_section, &ids));
        PTRAIL_TRY(add_event(file, attribute, ids));
    }
    return NULL;
}

static struct ptrail_error *read_feature(struct ptrail_perf_file *file, uint64_t table_offset,
                                         uint64_t present, enum ptrail_perf_feature feature) {
    if (!(present >> feature & 1))
        return NULL;
    uint64_t rank = (uint64_t)__builtin_popcountll(present & ((UINT64_C(1) << feature) - 1));
    struct ptrail_reader bytes;
    PTRAIL_TRY(view_section(
        file, (struct section){table_offset + rank * SECTION_BYTES, SECTION_BYTES}, &bytes));
    struct section section = read_section(&bytes);
    if (bytes.overran || section.offset > file->data->size ||
        section.size > file->data->size - section.offset)
        file->lacks_features = true;
    PTRAIL_TRY(view_section(file, section, &bytes));
    if (feature != PTRAIL_PERF_FEATURE_BUILD_IDS)
        return file->visit(file->context, &(struct ptrail_perf_record){.type = PTRAIL_PERF_FEATURE,
                                                                       .body = bytes,
                                                                       .feature = feature});
    while (bytes.left) {
        struct ptrail_perf_record record = ptrail_perf_record_read(&bytes);
        record.type = PTRAIL_PERF_BUILD_ID;
        PTRAIL_TRY(file->visit(file->context, &record));
    }
    return NULL;
}

static struct ptrail_error *read_file_layout(struct ptrail_perf_file *file,
                                             struct ptrail_reader header) {
    uint64_t entry_size = ptrail_read_u64(&header);
    struct section entries = read_section(&header), records = read_section(&header);
    read_section(&header); /* event types, which perf no longer writes */
    uint64_t features = ptrail_read_u64(&header), size = file->data->size;
    if (header.overran || records.offset > size)
        return ptrail_fail("it is cut short in its header");
    PTRAIL_TRY(read_events(file, entries, entry_size));
    /* perf fills in the size, and appends the features, only when it ends in good order. */
    if (!records.size || records.size > size - records.offset) {
        PTRAIL_TRY(read_records(file, records.offset, size));
        file->flaw = records.size ? CUT_SHORT : "was left unfinished by perf, and ends";
        return NULL;
    }
    uint64_t end = records.offset + records.size;
    PTRAIL_TRY(read_feature(file, end, features, PTRAIL_PERF_FEATURE_BUILD_IDS));
    PTRAIL_TRY(read_feature(file, end, features, PTRAIL_PERF_FEATURE_OS_RELEASE));
    PTRAIL_TRY(read_feature(file, end, features, PTRAIL_PERF_FEATURE_CPUID));
    PTRAIL_TRY(read_feature(file, end, features, PTRAIL_PERF_FEATURE_BPF_PROGRAMS));
    PTRAIL_TRY(read_records(file, records.offset, end));
    if (!file->flaw && file->lacks_features)
        file->flaw = CUT_SHORT;
    return NULL;
}

struct ptrail_error *ptrail_perf_file_read(struct ptrail_perf_file *file) {
    file->scanner.data = file->data;
    struct ptrail_reader header;
    PTRAIL_TRY(ptrail_scanner_view(&file->scanner, 0, FILE_HEADER_BYTES, &header));
    struct ptrail_reader magic = ptrail_read_part(&header, MAGIC_BYTES);
    if (magic.overran || memcmp(magic.next, MAGIC, MAGIC_BYTES) != 0)
        return ptrail_fail("it comes from a big-endian machine or from a perf older than Intel PT");
    if (ptrail_read_u64(&header) == PIPE_HEADER_BYTES)
        return read_records(file, PIPE_HEADER_BYTES, file->data->size);
    return read_file_layout(file, header);
}
