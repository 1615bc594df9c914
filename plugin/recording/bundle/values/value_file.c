#include "recording/bundle/values/value_file.h"

#include "base/progress.h"
#include "recording/bundle/values/value_frames.h"

#include <stdlib.h>

enum section { FACTS, STREAMS, THREADS, REGIONS, LAYOUTS, MEMORY, CHUNKS, SECTION_COUNT };

enum { SMALL_FRAME = 64 << 10, SCAN_SIZE = 1 << 20, MAX_TABLE_SIZE = 256 << 20 };

/* Its last byte is the version. */
static const char magic[8] = {'p', 't', 'v', 'a', 'l', 'u', 'e', 1};

static size_t frame_size_of(size_t section) {
    return section == CHUNKS ? PTRAIL_VALUE_CHUNK_SIZE : SMALL_FRAME;
}

/* The log's memory without its holes and its pages of zeros. */
struct image {
    const struct ptrail_value_log *log;
    PTRAIL_ARRAY(struct ptrail_value_region) regions;
    PTRAIL_ARRAY(struct ptrail_data_part) parts;
    uint64_t size;
};

static bool add_page(struct image *image, const struct ptrail_value_region *from, uint64_t start,
                     const uint8_t *bytes, size_t size) {
    bool is_zero = !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
    uint64_t kind = is_zero ? PTRAIL_REGION_ZEROS : PTRAIL_REGION_BYTES;
    size_t count = image->regions.count;
    bool goes_on = start > from->start && count && image->regions.items[count - 1].end == start &&
                   image->regions.items[count - 1].kind == kind;
    if (!goes_on &&
        (!PTRAIL_PUSH(&image->regions,
                      (struct ptrail_value_region){start, start, kind, image->size}) ||
         (!is_zero && !PTRAIL_PUSH(&image->parts,
                                   (struct ptrail_data_part){
                                       image->log->memory, from->offset + (start - from->start)}))))
        return false;
    image->regions.items[image->regions.count - 1].end += size;
    if (!is_zero) {
        image->parts.items[image->parts.count - 1].size += size;
        image->size += size;
    }
    return true;
}

static struct ptrail_error *add_region(struct image *image,
                                       const struct ptrail_value_region *region, uint8_t *bytes,
                                       const struct ptrail_progress *progress) {
    if (region->kind != PTRAIL_REGION_BYTES)
        return PTRAIL_PUSH(&image->regions, *region) ? NULL : ptrail_out_of_memory();
    for (uint64_t at = region->start; at < region->end;) {
        size_t size = PTRAIL_MIN(region->end - at, SCAN_SIZE), count;
        PTRAIL_TRY(ptrail_progress_report(progress, "Reading memory", at - region->start,
                                          region->end - region->start));
        PTRAIL_TRY(ptrail_value_log_read(image->log, region, at, size, bytes, &count));
        for (size_t done = 0; done < count; done += PTRAIL_VALUE_PAGE_SIZE)
            if (!add_page(image, region, at + done, bytes + done,
                          PTRAIL_MIN(count - done, PTRAIL_VALUE_PAGE_SIZE)))
                return ptrail_out_of_memory();
        at += PTRAIL_MIN(count + PTRAIL_VALUE_PAGE_SIZE, size);
    }
    return NULL;
}

#define COPY_ARRAY(array, data)                                                                    \
    ptrail_data_copy((array).items, (array).count * sizeof *(array).items, data)

static struct ptrail_error *take_memory(const struct ptrail_value_log *log,
                                        const struct ptrail_progress *progress,
                                        struct ptrail_data **sections) {
    struct image image = {log};
    uint8_t *bytes = malloc(SCAN_SIZE);
    struct ptrail_error *error = bytes ? NULL : ptrail_out_of_memory();
    for (size_t i = 0; !error && i < log->regions.count; i++)
        error = add_region(&image, &log->regions.items[i], bytes, progress);
    if (!error && !(error = COPY_ARRAY(image.regions, &sections[REGIONS])))
        error = ptrail_data_join(image.parts.items, image.parts.count, &sections[MEMORY]);
    free(bytes);
    free(image.regions.items);
    free(image.parts.items);
    return error;
}

static struct ptrail_error *write_sections(const struct ptrail_value_log *log,
                                           const struct ptrail_progress *progress,
                                           struct ptrail_data **sections,
                                           struct ptrail_data_part *parts) {
    sections[LAYOUTS] = ptrail_data_retain(log->layouts);
    sections[CHUNKS] = ptrail_data_retain(log->chunks);
    PTRAIL_TRY(ptrail_data_copy(&log->facts, sizeof log->facts, &sections[FACTS]));
    PTRAIL_TRY(COPY_ARRAY(log->streams, &sections[STREAMS]));
    PTRAIL_TRY(COPY_ARRAY(log->threads, &sections[THREADS]));
    PTRAIL_TRY(take_memory(log, progress, sections));
    PTRAIL_TRY(ptrail_data_copy(magic, sizeof magic, &parts[0].data));
    for (size_t i = 0; i < SECTION_COUNT; i++)
        PTRAIL_TRY(ptrail_frames_pack(sections[i], frame_size_of(i), progress, &parts[1 + i].data));
    for (size_t i = 0; i <= SECTION_COUNT; i++)
        parts[i].size = parts[i].data->size;
    return NULL;
}

struct ptrail_error *ptrail_value_file_write(const struct ptrail_value_log *log,
                                             const struct ptrail_progress *progress,
                                             struct ptrail_data **file) {
    struct ptrail_data *sections[SECTION_COUNT] = {0};
    struct ptrail_data_part parts[1 + SECTION_COUNT] = {0};
    struct ptrail_error *error = write_sections(log, progress, sections, parts);
    if (!error)
        error = ptrail_data_join(parts, PTRAIL_COUNT_OF(parts), file);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        ptrail_data_release(sections[i]);
    for (size_t i = 0; i < PTRAIL_COUNT_OF(parts); i++)
        ptrail_data_release(parts[i].data);
    return error;
}

static struct ptrail_error *fail_damaged(void) {
    return ptrail_fail("the file of values is damaged");
}

#define READ_ARRAY(array, data)                                                                    \
    ((data)->size > MAX_TABLE_SIZE || (data)->size % sizeof *(array)->items ? fail_damaged()       \
     : !PTRAIL_RESERVE(array, (data)->size / sizeof *(array)->items)                               \
         ? ptrail_out_of_memory()                                                                  \
         : ((array)->count = (data)->size / sizeof *(array)->items,                                \
            ptrail_data_read(data, 0, (data)->size, (array)->items)))

static struct ptrail_error *read_sections(struct ptrail_data *file, struct ptrail_data **sections,
                                          struct ptrail_value_log *log) {
    char start[sizeof magic] = {0};
    uint64_t offset = sizeof magic;
    PTRAIL_TRY(ptrail_data_read(file, 0, PTRAIL_MIN(file->size, sizeof start), start));
    if (memcmp(start, magic, sizeof magic - 1) != 0 || !start[sizeof magic - 1])
        return fail_damaged();
    if (start[sizeof magic - 1] != magic[sizeof magic - 1])
        return ptrail_fail("the values were saved by a later version of ptrail");
    for (size_t i = 0; i < SECTION_COUNT; i++)
        PTRAIL_TRY(ptrail_frames_open(file, &offset, frame_size_of(i), &sections[i]));
    if (sections[FACTS]->size != sizeof log->facts)
        return fail_damaged();
    PTRAIL_TRY(ptrail_data_read(sections[FACTS], 0, sizeof log->facts, &log->facts));
    PTRAIL_TRY(READ_ARRAY(&log->streams, sections[STREAMS]));
    PTRAIL_TRY(READ_ARRAY(&log->threads, sections[THREADS]));
    PTRAIL_TRY(READ_ARRAY(&log->regions, sections[REGIONS]));
    log->layouts = ptrail_data_retain(sections[LAYOUTS]);
    log->memory = ptrail_data_retain(sections[MEMORY]);
    log->chunks = ptrail_data_retain(sections[CHUNKS]);
    return ptrail_value_log_is_sound(log) ? NULL : fail_damaged();
}

struct ptrail_error *ptrail_value_file_read(struct ptrail_data *file,
                                            struct ptrail_value_log **created) {
    struct ptrail_data *sections[SECTION_COUNT] = {0};
    struct ptrail_value_log *log;
    PTRAIL_TRY(ptrail_value_log_create(&log));
    struct ptrail_error *error = read_sections(file, sections, log);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        ptrail_data_release(sections[i]);
    if (error)
        ptrail_value_log_destroy(log);
    else
        *created = log;
    return error;
}
