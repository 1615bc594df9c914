#include "capture/hardware/perf_stream.h"

#include "base/text/writer.h"
#include "capture/hardware/perf_limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

void ptrail_perf_stream_close(struct ptrail_perf_stream *stream) {
    if (stream->aux)
        munmap(stream->aux, stream->aux_size);
    if (stream->page)
        munmap(stream->page, PTRAIL_PERF_PAGE_SIZE + stream->data_size);
    for (size_t i = 0; i < stream->events.count; i++)
        close(stream->events.items[i]);
    free(stream->events.items);
    *stream = (struct ptrail_perf_stream){0};
}

/* A large machine needs thousands of events, yet LLDB can select() only on low descriptors. So the
 * soft limit is lifted just for the call, and events that would crowd LLDB go above its range. */
static int open_event(struct perf_event_attr *attributes, int subject, int cpu,
                      unsigned long flags) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
        return -1;
    int event = (int)syscall(SYS_perf_event_open, attributes, subject, cpu, -1, flags);
    int code = errno;
    int moved = event >= 0 && (rlim_t)event >= PTRAIL_MIN(limit.rlim_cur, FD_SETSIZE) / 2
                    ? fcntl(event, F_DUPFD_CLOEXEC, FD_SETSIZE)
                    : -1;
    if (moved >= 0)
        close(event);
    setrlimit(RLIMIT_NOFILE, &limit);
    errno = code;
    return moved >= 0 ? moved : event;
}

static struct ptrail_error *open_events(struct ptrail_perf_stream *stream,
                                        struct perf_event_attr attributes,
                                        const struct ptrail_perf_scope *scope) {
    attributes.size = sizeof attributes;
    attributes.disabled = 1; /* the Intel PT driver cannot start before it has its ring */
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    attributes.inherit = scope->kind == PTRAIL_PERF_LINEAGE;
    unsigned long flags =
        PERF_FLAG_FD_CLOEXEC | (scope->kind == PTRAIL_PERF_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    if (!PTRAIL_RESERVE(&stream->events, scope->subject_count))
        return ptrail_out_of_memory();
    for (size_t i = 0; i < scope->subject_count; i++) {
        int event = open_event(&attributes, scope->subjects[i], scope->cpu, flags);
        if (event >= 0)
            stream->events.items[stream->events.count++] = event;
        else if (errno != ESRCH) /* a main thread stays listed after it has exited */
            return ptrail_perf_explain_open(scope->kind >= PTRAIL_PERF_CGROUP);
    }
    return stream->events.count ? NULL : ptrail_fail("there is no live thread to trace");
}

/* The kernel overwrites a ring only if it is mapped read-only. The first page and the data ring
 * are one mapping, and an AUX ring is requested by writing to that page, so no stream has both. */
static struct ptrail_error *map_rings(struct ptrail_perf_stream *stream) {
    int event = stream->events.items[0];
    uint64_t size = PTRAIL_PERF_PAGE_SIZE + stream->data_size;
    int protection = stream->aux_size ? PROT_READ | PROT_WRITE : PROT_READ;
    void *mapping = mmap(NULL, size, protection, MAP_SHARED, event, 0);
    if (mapping == MAP_FAILED)
        return ptrail_perf_explain_mmap("metadata and data buffer", size);
    stream->page = mapping;
    if (!stream->aux_size)
        return NULL;
    stream->page->aux_offset = size;
    stream->page->aux_size = stream->aux_size;
    mapping = mmap(NULL, stream->aux_size, PROT_READ, MAP_SHARED, event, (off_t)size);
    if (mapping == MAP_FAILED)
        return ptrail_perf_explain_mmap("aux buffer", stream->aux_size);
    stream->aux = mapping;
    return NULL;
}

/* A request also reaches the events that new threads have inherited. */
static struct ptrail_error *set_enabled(const struct ptrail_perf_stream *stream, bool enabled) {
    unsigned long request = enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    for (size_t i = 0; i < stream->events.count; i++)
        if (ioctl(stream->events.items[i], request, 0))
            return ptrail_fail_errno("cannot %s a perf event", enabled ? "enable" : "disable");
    return NULL;
}

struct ptrail_error *ptrail_perf_stream_set_paused(struct ptrail_perf_stream *stream, bool paused) {
    if (stream->is_paused != paused)
        PTRAIL_TRY(set_enabled(stream, !paused));
    stream->is_paused = paused;
    return NULL;
}

/* The kernel splits a filter at spaces and commas, so files are named by their descriptors. */
static struct ptrail_error *set_filters(const struct ptrail_perf_stream *stream,
                                        const struct ptrail_filter *filters, size_t count) {
    enum { MAX_FILTERS = 8 }; /* the width of the CPU's count */
    int files[MAX_FILTERS];
    size_t opened = 0;
    struct ptrail_writer text = {0};
    struct ptrail_error *error = NULL;
    for (; opened < PTRAIL_MIN(count, MAX_FILTERS); opened++) {
        const struct ptrail_filter *filter = &filters[opened];
        if ((files[opened] = open(filter->system_path, O_PATH | O_CLOEXEC)) < 0) {
            error = ptrail_fail_errno("cannot filter by %s", filter->system_path);
            break;
        }
        ptrail_write_format(&text, "%sfilter 0x%" PRIx64 "/0x%" PRIx64 "@/proc/self/fd/%d",
                            opened ? "," : "", filter->start, filter->end - filter->start,
                            files[opened]);
    }
    const char *request = ptrail_writer_text(&text);
    if (!error && !request)
        error = ptrail_out_of_memory();
    for (size_t i = 0; !error && i < stream->events.count; i++)
        if (ioctl(stream->events.items[i], PERF_EVENT_IOC_SET_FILTER, request))
            error = ptrail_fail_errno("the kernel refuses the address filter");
    while (opened)
        close(files[--opened]);
    ptrail_writer_deinit(&text);
    return error;
}

static struct ptrail_error *start(struct ptrail_perf_stream *stream,
                                  const struct ptrail_capture_options *options) {
    if (options && options->filter_count)
        PTRAIL_TRY(set_filters(stream, options->filters, options->filter_count));
    PTRAIL_TRY(map_rings(stream));
    for (size_t i = 1; i < stream->events.count; i++)
        if (ioctl(stream->events.items[i], PERF_EVENT_IOC_SET_OUTPUT, stream->events.items[0]))
            return ptrail_fail_errno("cannot make perf events share a buffer");
    return set_enabled(stream, true);
}

static struct ptrail_error *open_stream(struct ptrail_perf_stream *stream,
                                        struct perf_event_attr attributes,
                                        const struct ptrail_perf_scope *scope,
                                        const struct ptrail_capture_options *options) {
    struct ptrail_error *error = open_events(stream, attributes, scope);
    if (error || (error = start(stream, options)))
        ptrail_perf_stream_close(stream);
    return error;
}

struct ptrail_error *ptrail_perf_stream_open_packets(struct ptrail_perf_stream *stream,
                                                     struct perf_event_attr attributes,
                                                     const struct ptrail_perf_scope *scope,
                                                     const struct ptrail_capture_options *options) {
    *stream = (struct ptrail_perf_stream){.aux_size = options->buffer_size};
    return open_stream(stream, attributes, scope, options);
}

struct ptrail_error *ptrail_perf_stream_open_switches(struct ptrail_perf_stream *stream,
                                                      const struct ptrail_perf_scope *scope,
                                                      uint64_t size) {
    /* Written backwards, the ring has a whole record at its head, however often it has wrapped. */
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                         .sample_id_all = 1,
                                         .context_switch = 1,
                                         .write_backward = 1};
    *stream = (struct ptrail_perf_stream){.data_size = size};
    return open_stream(stream, attributes, scope, NULL);
}

/* Goes on recording, unless it was paused, even after `error`, which it passes on. */
static struct ptrail_error *resume(const struct ptrail_perf_stream *stream,
                                   struct ptrail_error *error) {
    struct ptrail_error *failure = set_enabled(stream, !stream->is_paused);
    if (!error)
        return failure;
    ptrail_error_destroy(failure);
    return error;
}

/* The driver flushes the CPU's packets and publishes the head only when the event stops. For a
 * ring that is overwritten, the head is an offset in it, and does not count laps. */
struct ptrail_error *ptrail_perf_stream_read_packets(const struct ptrail_perf_stream *stream,
                                                     struct ptrail_ring *ring) {
    struct ptrail_error *error = set_enabled(stream, false);
    if (!error) {
        uint64_t head = __atomic_load_n(&stream->page->aux_head, __ATOMIC_ACQUIRE);
        error = ptrail_ring_update_at_offset(ring, stream->aux, stream->aux_size,
                                             head & (stream->aux_size - 1));
    }
    return resume(stream, error);
}

/* Records are aligned to 8 bytes, so such a word never straddles the ring's end. */
static void read_word(const struct ptrail_perf_stream *stream, uint64_t position, void *word) {
    const char *ring = (const char *)stream->page + PTRAIL_PERF_PAGE_SIZE;
    memcpy(word, ring + (position & (stream->data_size - 1)), sizeof(uint64_t));
}

/* Both kinds of switch record end in the task's ids and the time. */
static struct ptrail_switch read_switch(const struct ptrail_perf_stream *stream,
                                        const struct ptrail_clock *clock, uint64_t position,
                                        struct perf_event_header header) {
    uint32_t ids[2];
    uint64_t ns;
    read_word(stream, position + header.size - sizeof ns - sizeof ids, ids);
    read_word(stream, position + header.size - sizeof ns, &ns);
    bool is_out = header.misc & PERF_RECORD_MISC_SWITCH_OUT;
    return (struct ptrail_switch){ptrail_clock_to_tsc(clock, ns), ids[0], ids[1],
                                  is_out ? PTRAIL_SWITCH_OUT : PTRAIL_SWITCH_IN};
}

static struct ptrail_error *read_newest_first(const struct ptrail_perf_stream *stream,
                                              const struct ptrail_clock *clock,
                                              struct ptrail_cpu *cpu) {
    uint64_t position = __atomic_load_n(&stream->page->data_head, __ATOMIC_ACQUIRE);
    /* The head has counted down from 0. */
    for (uint64_t left = PTRAIL_MIN(-position, stream->data_size); left;) {
        struct perf_event_header header;
        read_word(stream, position, &header);
        if (header.size < sizeof header || header.size > left)
            break; /* the newest record has overwritten this one's end */
        if ((header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) &&
            !PTRAIL_PUSH(&cpu->switches, read_switch(stream, clock, position, header)))
            return ptrail_out_of_memory();
        position += header.size;
        left -= header.size;
    }
    return NULL;
}

struct ptrail_error *ptrail_perf_stream_read_switches(const struct ptrail_perf_stream *stream,
                                                      const struct ptrail_clock *clock,
                                                      struct ptrail_cpu *cpu) {
    cpu->switches.count = 0;
    struct ptrail_error *error = set_enabled(stream, false);
    PTRAIL_TRY(resume(stream, error ? error : read_newest_first(stream, clock, cpu)));
    struct ptrail_switch *switches = cpu->switches.items;
    size_t count = cpu->switches.count;
    for (size_t i = 0; i < count / 2; i++) {
        struct ptrail_switch newer = switches[i];
        switches[i] = switches[count - 1 - i];
        switches[count - 1 - i] = newer;
    }
    for (size_t i = 1; i < count; i++)
        switches[i].tsc = PTRAIL_MAX(switches[i].tsc, switches[i - 1].tsc);
    return NULL;
}

void ptrail_perf_stream_read_clock(const struct ptrail_perf_stream *stream,
                                   struct ptrail_clock *clock) {
    const volatile struct perf_event_mmap_page *page = stream->page;
    uint32_t version;
    do { /* the kernel changes `lock` whenever it writes to the page */
        version = page->lock;
        clock->has_conversion = page->cap_user_time_zero && page->time_mult;
        clock->time_mult = page->time_mult;
        clock->time_shift = page->time_shift;
        clock->time_zero = page->time_zero;
    } while (version != page->lock);
}
