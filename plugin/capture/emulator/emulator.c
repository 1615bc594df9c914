#include "capture/emulator/emulator.h"

#include "capture/live_code.h"
#include "capture/qemu/channel.h"
#include "capture/ring.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PSB_PERIOD = 15, SHORTEST_PSB_INTERVAL = 2048, LEAST_PSBS_IN_RING = 4 };

struct slot_copy {
    uint64_t offset; /* of the ring that it is a copy of */
    struct ptrail_ring ring;
};

struct emulator {
    struct ptrail_recorder recorder;
    int memory, process;
    struct ptrail_channel *channel;
    char *plugin_option;
    PTRAIL_ARRAY(struct slot_copy) copies; /* by slot */
    uint64_t log_position;
};

static struct ptrail_error *fail_overwritten(void) {
    return ptrail_fail("the program has overwritten the emulator's trace buffers");
}

static size_t count_slots(const struct emulator *emulator) {
    return PTRAIL_MIN(emulator->channel->slot_count, PTRAIL_CHANNEL_SLOTS);
}

static bool is_sound(const struct ptrail_channel_ring *ring) {
    return ring->size && !(ring->size & (ring->size - 1)) && ring->size <= PTRAIL_MAX_BUFFER_SIZE &&
           ring->offset >= PTRAIL_CHANNEL_RINGS_OFFSET &&
           ring->offset <= PTRAIL_CHANNEL_SIZE - ring->size;
}

static struct ptrail_error *map_part(const struct emulator *emulator, uint64_t offset,
                                     uint64_t size, char **part) {
    if (!(*part = ptrail_channel_map(emulator->memory, offset, size)))
        return ptrail_fail_errno("cannot map %" PRIu64 " KiB of the emulator's trace; raise the "
                                 "limit of 'ulimit -v', or choose a smaller buffer",
                                 size >> 10);
    return NULL;
}

static struct ptrail_error *describe_ring(const struct emulator *emulator,
                                          const struct ptrail_capture_options *options,
                                          struct ptrail_channel_ring *ring) {
    uint64_t period = options->has_psb_period ? options->psb_period : 0;
    if (period > MAX_PSB_PERIOD)
        return ptrail_fail("Invalid psb_period. Valid values are: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, "
                           "10, 11, 12, 13, 14, 15.");
    /* A ring that cannot be mapped is better refused now than after the program has run. */
    char *trial;
    PTRAIL_TRY(map_part(emulator, PTRAIL_CHANNEL_RINGS_OFFSET, options->buffer_size, &trial));
    munmap(trial, options->buffer_size);
    *ring = (struct ptrail_channel_ring){.size = options->buffer_size,
                                         .psb_interval =
                                             PTRAIL_MIN((uint64_t)SHORTEST_PSB_INTERVAL << period,
                                                        options->buffer_size / LEAST_PSBS_IN_RING),
                                         .tsc = options->tsc};
    return NULL;
}

static struct ptrail_error *add_ring(struct emulator *emulator, struct ptrail_channel_slot *slot,
                                     const struct ptrail_channel_ring *model) {
    if (!ptrail_channel_add_ring(emulator->channel, slot, model))
        return ptrail_fail("the emulator has no room left for trace buffers; launch again");
    return NULL;
}

static void remove_ring(struct emulator *emulator, struct ptrail_channel_slot *slot) {
    size_t index = (size_t)(slot - emulator->channel->slots);
    if (is_sound(&slot->ring))
        ptrail_channel_free_ring(emulator->memory, &slot->ring);
    if (index < emulator->copies.count)
        ptrail_ring_deinit(&emulator->copies.items[index].ring);
    *slot = (struct ptrail_channel_slot){.tid = slot->has_exited ? 0 : slot->tid};
}

static struct ptrail_channel_slot *find_slot(struct emulator *emulator, uint64_t tid) {
    for (size_t i = 0; i < count_slots(emulator); i++)
        if (emulator->channel->slots[i].tid == tid)
            return &emulator->channel->slots[i];
    return NULL;
}

static struct ptrail_error *start_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                         const struct ptrail_capture_options *options) {
    struct emulator *emulator = (struct emulator *)recorder;
    struct ptrail_channel_slot *slot = find_slot(emulator, tid);
    struct ptrail_channel_ring model;
    if (!slot)
        return ptrail_fail("the emulator does not know thread %" PRIu64, tid);
    PTRAIL_TRY(describe_ring(emulator, options, &model));
    remove_ring(emulator, slot);
    return add_ring(emulator, slot, &model);
}

static struct ptrail_error *stop_thread(struct ptrail_recorder *recorder, uint64_t tid) {
    struct emulator *emulator = (struct emulator *)recorder;
    struct ptrail_channel_slot *slot = find_slot(emulator, tid);
    if (slot)
        remove_ring(emulator, slot);
    return NULL;
}

static struct ptrail_error *stop_process(struct ptrail_recorder *recorder) {
    struct emulator *emulator = (struct emulator *)recorder;
    emulator->channel->new_threads = (struct ptrail_channel_ring){0};
    for (size_t i = 0; i < count_slots(emulator); i++)
        if (emulator->channel->slots[i].ring.for_process)
            remove_ring(emulator, &emulator->channel->slots[i]);
    return NULL;
}

static struct ptrail_error *start_process(struct ptrail_recorder *recorder,
                                          const struct ptrail_capture_options *options) {
    struct emulator *emulator = (struct emulator *)recorder;
    struct ptrail_channel *channel = emulator->channel;
    struct ptrail_channel_ring model;
    if (options->per_cpu)
        return ptrail_fail("the emulator has no CPUs to trace; leave out --per-cpu-tracing");
    PTRAIL_TRY(describe_ring(emulator, options, &model));
    model.for_process = true;
    channel->new_threads = model;
    channel->total_size_limit = options->total_size_limit;
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < count_slots(emulator); i++)
        if (channel->slots[i].tid && !channel->slots[i].ring.size)
            error = add_ring(emulator, &channel->slots[i], &model);
    if (error)
        ptrail_error_destroy(stop_process(recorder));
    return error;
}

static struct ptrail_error *report_page(const struct ptrail_channel_page *page,
                                        struct ptrail_live_code *code) {
    struct ptrail_code_region region = {page->start, page->end, page->offset, page->path};
    bool has_file = false;
    if (page->path_size)
        PTRAIL_TRY(ptrail_live_code_add_file(code, &region, page->replaced_at_tsc, &has_file));
    uint8_t known[PTRAIL_CODE_PAGE_SIZE];
    uint64_t replaced_at_tsc = has_file ? 0 : page->replaced_at_tsc;
    if (!replaced_at_tsc && ptrail_live_code_read_page(code, page->address, known) &&
        !memcmp(known, page->bytes, sizeof known))
        return NULL;
    return ptrail_live_code_add_page(code, page->address, page->bytes, replaced_at_tsc);
}

/* `log` holds the log's bytes from `start` up to `end`. */
static struct ptrail_error *report_pages(struct emulator *emulator, const char *log, uint64_t start,
                                         uint64_t end, struct ptrail_live_code *code) {
    while (emulator->log_position < end) {
        const struct ptrail_channel_page *page =
            (const void *)(log + (emulator->log_position - start));
        uint64_t left = end - emulator->log_position;
        if (left < sizeof *page || !page->address ||
            page->path_size > PTRAIL_MIN(PATH_MAX, left - sizeof *page) || page->path_size % 8 ||
            (page->path_size && page->path[page->path_size - 1]))
            return fail_overwritten();
        PTRAIL_TRY(report_page(page, code));
        emulator->log_position += sizeof *page + page->path_size;
    }
    return NULL;
}

static struct ptrail_error *report_code(struct ptrail_recorder *recorder,
                                        struct ptrail_live_code *code) {
    struct emulator *emulator = (struct emulator *)recorder;
    uint64_t start = emulator->log_position - emulator->log_position % PTRAIL_CODE_PAGE_SIZE;
    uint64_t end = emulator->channel->log_size;
    char *log;
    if (end > PTRAIL_CHANNEL_RINGS_OFFSET - PTRAIL_CHANNEL_LOG_OFFSET)
        return fail_overwritten();
    if (end <= emulator->log_position)
        return NULL;
    PTRAIL_TRY(map_part(emulator, PTRAIL_CHANNEL_LOG_OFFSET + start, end - start, &log));
    struct ptrail_error *error = report_pages(emulator, log, start, end, code);
    munmap(log, end - start);
    return error;
}

static struct ptrail_error *copy_ring(const struct emulator *emulator,
                                      const struct ptrail_channel_slot *slot,
                                      struct ptrail_ring *copy) {
    char *area;
    if (!is_sound(&slot->ring))
        return fail_overwritten();
    PTRAIL_TRY(map_part(emulator, slot->ring.offset, slot->ring.size, &area));
    struct ptrail_error *error = ptrail_ring_update(copy, area, slot->ring.size, slot->head);
    munmap(area, slot->ring.size);
    return error;
}

static struct ptrail_error *collect_slot(struct emulator *emulator, size_t index,
                                         const struct ptrail_map *listed,
                                         struct ptrail_recording *recording) {
    struct ptrail_channel_slot slot = emulator->channel->slots[index];
    struct slot_copy *copy = &emulator->copies.items[index];
    if (copy->offset != slot.ring.offset)
        ptrail_ring_deinit(&copy->ring);
    copy->offset = slot.ring.offset;
    if (!slot.ring.size)
        return NULL;
    PTRAIL_TRY(copy_ring(emulator, &slot, &copy->ring));
    struct ptrail_recorded_thread *thread = ptrail_map_get(listed, slot.tid);
    if (!thread) {
        thread = &recording->threads.items[recording->threads.count++];
        *thread = (struct ptrail_recorded_thread){.tid = slot.tid};
    }
    return thread->buffer.data ? fail_overwritten()
                               : ptrail_ring_share(&copy->ring, &thread->buffer);
}

static struct ptrail_error *collect_slots(struct emulator *emulator,
                                          struct ptrail_recording *recording) {
    size_t count = count_slots(emulator);
    if (!PTRAIL_RESERVE(&recording->threads, count))
        return ptrail_out_of_memory();
    while (emulator->copies.count < count)
        if (!PTRAIL_PUSH(&emulator->copies, (struct slot_copy){0}))
            return ptrail_out_of_memory();
    struct ptrail_map listed = {0};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < recording->threads.count; i++)
        if (!ptrail_map_put(&listed, recording->threads.items[i].tid, &recording->threads.items[i]))
            error = ptrail_out_of_memory();
    for (size_t i = 0; !error && i < count; i++)
        error = collect_slot(emulator, i, &listed, recording);
    ptrail_map_deinit(&listed);
    return error;
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording) {
    struct emulator *emulator = (struct emulator *)recorder;
    recording->kind = PTRAIL_PER_THREAD;
    /* LLDB's own decoder needs a CPU that it knows. This one's errata concern only overflows. */
    recording->cpu_model = (struct ptrail_cpu_model){true, 6, 0x9c, 0};
    recording->clock = (struct ptrail_clock){.has_conversion = true,
                                             .time_mult = 1,
                                             .time_shift = PTRAIL_CHANNEL_TSC_SHIFT,
                                             .time_zero = emulator->channel->start_ns};
    return collect_slots(emulator, recording);
}

static void destroy(struct ptrail_recorder *recorder) {
    struct emulator *emulator = (struct emulator *)recorder;
    if (emulator->process >= 0) {
        if (!emulator->channel->is_detached)
            syscall(SYS_pidfd_send_signal, emulator->process, SIGKILL, NULL, 0);
        close(emulator->process);
    }
    if (emulator->channel)
        munmap(emulator->channel, sizeof *emulator->channel);
    if (emulator->memory >= 0)
        close(emulator->memory);
    for (size_t i = 0; i < emulator->copies.count; i++)
        ptrail_ring_deinit(&emulator->copies.items[i].ring);
    free(emulator->copies.items);
    free(emulator->plugin_option);
    free(emulator);
}

static const struct ptrail_recorder_methods methods = {
    .name = "emulator",
    .follows_threads = true,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .start_process = start_process,
    .stop_process = stop_process,
    .report_code = report_code,
    .collect = collect,
    .destroy = destroy,
};

/* QEMU reaches the memory through our descriptor, so there is no file to leave behind. */
static char *format_plugin_option(const char *plugin, int memory) {
    size_t size = 2 * strlen(plugin) + 128;
    char *option = malloc(size);
    if (!option)
        return NULL;
    char *end = stpcpy(option, "file=");
    for (; *plugin; plugin++)
        if ((*end++ = *plugin) == ',')
            *end++ = ',';
    snprintf(end, size - (size_t)(end - option), ",channel=/proc/%d/fd/%d", getpid(), memory);
    return option;
}

static struct ptrail_error *open_channel(struct emulator *emulator, const char *plugin) {
    /* Passing this limit would kill the debugger with SIGXFSZ. */
    struct rlimit file_size;
    if (!getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur < PTRAIL_CHANNEL_SIZE)
        return ptrail_fail("the emulator keeps its traces in a huge, sparse file in memory, which "
                           "the limit on file sizes forbids; lift that with 'ulimit -f unlimited'");
    if ((emulator->memory = memfd_create("ptrail", MFD_CLOEXEC)) < 0 ||
        ftruncate(emulator->memory, (off_t)PTRAIL_CHANNEL_SIZE) ||
        !(emulator->channel = ptrail_channel_map(emulator->memory, 0, sizeof *emulator->channel)))
        return ptrail_fail_errno("cannot create the memory that is shared with the emulator");
    emulator->channel->version = PTRAIL_CHANNEL_VERSION;
    emulator->plugin_option = format_plugin_option(plugin, emulator->memory);
    return emulator->plugin_option ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_emulator_create(const char *plugin, struct ptrail_recorder **recorder) {
    struct emulator *emulator = malloc(sizeof *emulator);
    if (!emulator)
        return ptrail_out_of_memory();
    *emulator = (struct emulator){{&methods}, -1, -1};
    struct ptrail_error *error = open_channel(emulator, plugin);
    if (error)
        destroy(&emulator->recorder);
    else
        *recorder = &emulator->recorder;
    return error;
}

const char *ptrail_emulator_plugin_option(const struct ptrail_recorder *recorder) {
    return ((const struct emulator *)recorder)->plugin_option;
}

void ptrail_emulator_limit_instructions(struct ptrail_recorder *recorder, uint64_t count) {
    ((struct emulator *)recorder)->channel->instruction_limit = count;
}

void ptrail_emulator_adopt_process(struct ptrail_recorder *recorder) {
    struct emulator *emulator = (struct emulator *)recorder;
    pid_t pid = (pid_t)emulator->channel->pid;
    siginfo_t unused;
    if (pid > 0 && !waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT))
        emulator->process = (int)syscall(SYS_pidfd_open, pid, 0);
}
