#include "capture/emulator/value_channel.h"

#include "capture/emulator/channel.h"
#include "recording/recording.h"
#include "recording/value_log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_REGIONS = 1 << 22, MAX_THREADS = 1 << 20 };

/* Bytes of the channel or of the process, which hold only as long as the process stands still. */
struct view {
    struct ptrail_data data;
    int channel, file;
    uint64_t offset, generation;
};

static bool read_at(int file, uint64_t offset, size_t size, void *out) {
    return pread(file, out, size, (off_t)offset) == (ssize_t)size;
}

static bool read_header(int channel, struct ptrail_value_channel *header) {
    return read_at(channel, PTRAIL_CHANNEL_VALUES_OFFSET, sizeof *header, header);
}

static struct ptrail_error *read_view(struct ptrail_data *data, uint64_t offset, size_t size,
                                      void *out) {
    const struct view *view = (const struct view *)data;
    struct ptrail_value_channel header;
    if (!read_at(view->file, view->offset + offset, size, out))
        return ptrail_fail("cannot read the values from the emulator");
    if (!read_header(view->channel, &header) || header.generation != view->generation)
        return ptrail_fail("the values of this trace are gone, as the process has run on");
    return NULL;
}

static void destroy_view(struct ptrail_data *data) {
    struct view *view = (struct view *)data;
    if (view->file != view->channel && view->file >= 0)
        close(view->file);
    close(view->channel);
    free(view);
}

static struct ptrail_error *create_view(int channel, const struct ptrail_value_channel *header,
                                        uint64_t offset, uint64_t size, struct ptrail_data **data) {
    struct view *view = malloc(sizeof *view);
    if (!view)
        return ptrail_out_of_memory();
    if ((channel = fcntl(channel, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(view);
        return ptrail_fail_errno("cannot keep the emulator's values open");
    }
    *view = (struct view){{size, 1, read_view, destroy_view},
                          channel,
                          channel,
                          PTRAIL_CHANNEL_VALUES_OFFSET + offset,
                          header->generation};
    *data = &view->data;
    return NULL;
}

static struct ptrail_error *view_chunks(int channel, const struct ptrail_value_channel *header,
                                        struct ptrail_data **chunks) {
    uint64_t ring_size = header->ring_chunks * PTRAIL_VALUE_CHUNK_SIZE;
    uint64_t start = header->first_chunk % header->ring_chunks * PTRAIL_VALUE_CHUNK_SIZE;
    uint64_t size = (header->end_chunk - header->first_chunk) * PTRAIL_VALUE_CHUNK_SIZE;
    uint64_t older = PTRAIL_MIN(size, ring_size - start);
    struct ptrail_data *ring;
    PTRAIL_TRY(create_view(channel, header, PTRAIL_VALUE_CHANNEL_RING, ring_size, &ring));
    const struct ptrail_data_part parts[] = {{ring, start, older}, {ring, 0, size - older}};
    struct ptrail_error *error = ptrail_data_join(parts, older < size ? 2 : 1, chunks);
    ptrail_data_release(ring);
    return error;
}

static struct ptrail_error *view_memory(int channel, const struct ptrail_value_channel *header,
                                        struct ptrail_value_log *log) {
    if (header->phase == PTRAIL_PHASE_ENDED)
        return create_view(channel, header, PTRAIL_VALUE_CHANNEL_MEMORY, header->memory_size,
                           &log->memory);
    PTRAIL_TRY(create_view(channel, header, 0, INT64_MAX, &log->memory));
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/mem", header->pid);
    struct view *view = (struct view *)log->memory;
    view->file = open(path, O_RDONLY | O_CLOEXEC);
    view->offset = 0;
    log->memory_has_holes = true;
    return NULL;
}

static const char overwritten[] = "the program has overwritten them";

static const char *find_problem(const struct ptrail_value_channel *header) {
    switch (header->phase) {
    case PTRAIL_PHASE_RUNNING:
        return "the process was killed as it ran";
    case PTRAIL_PHASE_NO_ROOM:
        return "the emulator found no memory for them; choose a smaller --values-size";
    case PTRAIL_PHASE_TOO_MUCH_CODE:
        return "the program ran more code than their log can describe";
    case PTRAIL_PHASE_ASYNCHRONOUS_IO:
        return "the program uses io_uring or AIO, which let the kernel write to it unseen";
    case PTRAIL_PHASE_FILTERED:
        return "they cannot be recorded together with a filter";
    case PTRAIL_PHASE_STOPPED:
    case PTRAIL_PHASE_ENDED:
        if (header->ring_chunks <= PTRAIL_MAX_VALUES_SIZE / PTRAIL_VALUE_CHUNK_SIZE &&
            header->end_chunk - header->first_chunk <= header->ring_chunks &&
            header->region_count <= MAX_REGIONS && header->thread_count <= MAX_THREADS)
            return NULL;
        return overwritten;
    default:
        return overwritten;
    }
}

static struct ptrail_error *read_tables(int channel, const struct ptrail_value_channel *header,
                                        struct ptrail_value_log *log) {
    if (!PTRAIL_RESERVE(&log->regions, header->region_count) ||
        !PTRAIL_RESERVE(&log->threads, header->thread_count))
        return ptrail_out_of_memory();
    log->regions.count = header->region_count;
    log->threads.count = header->thread_count;
    if (!read_at(channel, PTRAIL_CHANNEL_VALUES_OFFSET + PTRAIL_VALUE_CHANNEL_REGIONS,
                 log->regions.count * sizeof *log->regions.items, log->regions.items) ||
        !read_at(channel, PTRAIL_CHANNEL_VALUES_OFFSET + PTRAIL_VALUE_CHANNEL_THREADS,
                 log->threads.count * sizeof *log->threads.items, log->threads.items))
        return ptrail_fail_errno("cannot read the values from the emulator");
    return NULL;
}

static struct ptrail_error *list_streams(const struct ptrail_recording *recording,
                                         struct ptrail_value_log *log) {
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        if (recording->processes.items[thread->process_index].pid == log->facts.pid &&
            !PTRAIL_PUSH(&log->streams,
                         (struct ptrail_value_stream){thread->tid, thread->buffer.origin}))
            return ptrail_out_of_memory();
    }
    return NULL;
}

struct ptrail_error *ptrail_value_channel_collect(int channel,
                                                  const struct ptrail_recording *recording,
                                                  struct ptrail_value_log **values) {
    struct ptrail_value_channel header;
    if (!read_header(channel, &header) || !header.ring_chunks || !header.generation)
        return NULL;
    PTRAIL_TRY(ptrail_value_log_create(values));
    struct ptrail_value_log *log = *values;
    log->facts.pid = header.pid;
    log->facts.is_whole = !header.has_wrapped;
    if ((log->problem = find_problem(&header)))
        return NULL;
    PTRAIL_TRY(view_chunks(channel, &header, &log->chunks));
    PTRAIL_TRY(create_view(channel, &header, PTRAIL_VALUE_CHANNEL_LAYOUTS, header.layouts_size,
                           &log->layouts));
    PTRAIL_TRY(view_memory(channel, &header, log));
    PTRAIL_TRY(read_tables(channel, &header, log));
    if (!ptrail_value_log_is_sound(log))
        log->problem = overwritten;
    return list_streams(recording, log);
}

struct ptrail_error *ptrail_value_channel_set_size(int channel, uint64_t size) {
    if (size && (size < PTRAIL_MIN_VALUES_SIZE || size > PTRAIL_MAX_VALUES_SIZE))
        return ptrail_fail("the size of the values must be between %" PRIu64 " MiB and %" PRIu64
                           " GiB",
                           PTRAIL_MIN_VALUES_SIZE >> 20, PTRAIL_MAX_VALUES_SIZE >> 30);
    const struct ptrail_value_channel header = {.ring_chunks = size / PTRAIL_VALUE_CHUNK_SIZE};
    if (pwrite(channel, &header, sizeof header, PTRAIL_CHANNEL_VALUES_OFFSET) != sizeof header)
        return ptrail_fail_errno("cannot ask the emulator for values");
    return NULL;
}
