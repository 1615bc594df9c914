#include "capture/emulator/state.h"
#include "capture/emulator/value_channel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PSB_PERIOD = 15, SHORTEST_PSB_INTERVAL = 2048, LEAST_PSBS_IN_RING = 4 };
enum { CLOCK_SHIFT = 30, CLOCK_TRIES = 8 };

static uint64_t choose_buffer_size(struct ptrail_recorder *recorder, size_t thread_count,
                                   const struct ptrail_capture_options *options) {
    (void)recorder, (void)thread_count, (void)options;
    return PTRAIL_EMULATOR_BUFFER_SIZE;
}

static struct ptrail_error *set_filters(struct ptrail_channel *channel,
                                        const struct ptrail_capture_options *options) {
    if (options->filter_count > PTRAIL_CHANNEL_FILTERS)
        return ptrail_fail("the emulator can filter at most %d ranges of code, and there are %zu",
                           PTRAIL_CHANNEL_FILTERS, options->filter_count);
    if (!options->filter_count && !channel->filter_count)
        return NULL;
    for (size_t i = 0; i < options->filter_count; i++) {
        struct ptrail_channel_filter *filter = &channel->filters[i];
        filter->start = options->filters[i].start;
        filter->end = options->filters[i].end;
        snprintf(filter->path, sizeof filter->path, "%s", options->filters[i].system_path);
    }
    channel->filter_count = (uint32_t)options->filter_count;
    channel->filter_serial++;
    return NULL;
}

static struct ptrail_error *make_request(struct ptrail_channel *channel,
                                         const struct ptrail_capture_options *options,
                                         struct ptrail_channel_request *request) {
    uint64_t period = options->has_psb_period ? options->psb_period : 0;
    if (period > MAX_PSB_PERIOD)
        return ptrail_fail("Invalid psb_period. Valid values are: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, "
                           "10, 11, 12, 13, 14, 15.");
    *request = (struct ptrail_channel_request){
        .max_size = options->buffer_size,
        .psb_interval = PTRAIL_MIN((uint64_t)SHORTEST_PSB_INTERVAL << period,
                                   options->buffer_size / LEAST_PSBS_IN_RING),
        .tsc = options->tsc};
    return set_filters(channel, options);
}

/* The thread answers when it next runs, which may be never, so its old memory is freed now. */
static void set_request(const struct ptrail_emulator *emulator, struct ptrail_channel_thread *slot,
                        struct ptrail_channel_request request) {
    uint64_t offset = slot->ring.offset, size = slot->ring.size;
    slot->request = request;
    slot->serial++;
    if (size && offset >= PTRAIL_CHANNEL_AREAS_OFFSET)
        fallocate(emulator->memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                  (off_t)size);
}

static struct ptrail_channel_thread *find_thread(const struct ptrail_emulator *emulator,
                                                 uint64_t tid) {
    for (uint32_t i = ptrail_emulator_last_thread(emulator); i; i--)
        if (emulator->channel->threads[i].tid == tid)
            return &emulator->channel->threads[i];
    return NULL;
}

static struct ptrail_error *start_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                         const struct ptrail_capture_options *options) {
    const struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    struct ptrail_channel_thread *slot = find_thread(emulator, tid);
    struct ptrail_channel_request request;
    if (!slot)
        return ptrail_fail("the emulator does not know thread %" PRIu64, tid);
    PTRAIL_TRY(make_request(emulator->channel, options, &request));
    set_request(emulator, slot, request);
    return NULL;
}

static struct ptrail_error *stop_thread(struct ptrail_recorder *recorder, uint64_t tid) {
    const struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    struct ptrail_channel_thread *slot = find_thread(emulator, tid);
    /* A thread that has exited keeps its trace. */
    if (slot && !slot->ending.has_ended)
        set_request(emulator, slot, (struct ptrail_channel_request){0});
    return NULL;
}

static struct ptrail_error *start_process(struct ptrail_recorder *recorder,
                                          const struct ptrail_capture_options *options) {
    const struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    struct ptrail_channel *channel = emulator->channel;
    struct ptrail_channel_request request;
    if (options->per_cpu)
        return ptrail_fail("the emulator has no CPUs to trace; leave out --per-cpu-tracing");
    PTRAIL_TRY(make_request(channel, options, &request));
    request.for_process = true;
    channel->total_size_limit = options->total_size_limit;
    channel->new_threads = request;
    for (uint32_t i = ptrail_emulator_last_thread(emulator); i; i--) {
        struct ptrail_channel_thread *slot = &channel->threads[i];
        if (slot->tid && !slot->ending.has_ended && !slot->request.max_size)
            set_request(emulator, slot, request);
    }
    return NULL;
}

static void withdraw_requests(const struct ptrail_emulator *emulator, bool of_all) {
    emulator->channel->new_threads = (struct ptrail_channel_request){0};
    for (uint32_t i = ptrail_emulator_last_thread(emulator); i; i--) {
        struct ptrail_channel_thread *slot = &emulator->channel->threads[i];
        if (of_all || slot->request.for_process || slot->ending.has_ended)
            set_request(emulator, slot, (struct ptrail_channel_request){0});
    }
}

static struct ptrail_error *stop_process(struct ptrail_recorder *recorder) {
    withdraw_requests((struct ptrail_emulator *)recorder, false);
    return NULL;
}

/* The two clocks at one moment. The quickest of a few tries was not interrupted. */
static void read_clocks(uint64_t *tsc, uint64_t *ns) {
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < CLOCK_TRIES; i++) {
        struct timespec now;
        uint64_t before = __builtin_ia32_rdtsc();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t taken = __builtin_ia32_rdtsc() - before;
        if (taken <= least) {
            least = taken;
            *tsc = before + taken / 2;
            *ns = (uint64_t)now.tv_sec * PTRAIL_CHANNEL_NS_PER_SECOND + (uint64_t)now.tv_nsec;
        }
    }
}

/* Once only, so that an item has the same time at every stop. */
static void measure_clock(struct ptrail_emulator *emulator) {
    struct ptrail_clock *clock = &emulator->clock;
    uint64_t tsc = 0, ns = 0;
    read_clocks(&tsc, &ns);
    double tick_ns = (double)(ns - clock->time_zero) / (double)(tsc - emulator->channel->start_tsc);
    double multiplier = tick_ns * (1 << CLOCK_SHIFT);
    clock->has_conversion = multiplier >= 1 && multiplier <= UINT32_MAX;
    clock->time_mult = clock->has_conversion ? (uint32_t)multiplier : 0;
    clock->time_shift = CLOCK_SHIFT;
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording) {
    struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    if (!emulator->clock.has_conversion)
        measure_clock(emulator);
    recording->kind = PTRAIL_PER_THREAD;
    /* LLDB's own decoder needs a CPU that it knows. This one's errata concern only overflows. */
    recording->cpu_model = (struct ptrail_cpu_model){true, 6, 0x9c, 0};
    recording->clock = emulator->clock;
    recording->has_exact_order = true;
    return ptrail_value_channel_collect(emulator->memory, recording, &recording->values);
}

/* A file is opened while its name is still likely to be that of the file which ran. */
static struct ptrail_error *follow(struct ptrail_recorder *recorder) {
    struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    struct ptrail_error *error = NULL;
    pthread_mutex_lock(&emulator->lock);
    for (uint32_t i = 1; !error && i <= ptrail_emulator_last_process(emulator); i++)
        if (ptrail_channel_follows(emulator->channel, i))
            error = ptrail_emulator_read_log(emulator, i, false);
    pthread_mutex_unlock(&emulator->lock);
    return error;
}

static void destroy(struct ptrail_recorder *recorder) {
    struct ptrail_emulator *emulator = (struct ptrail_emulator *)recorder;
    if (emulator->channel) {
        withdraw_requests(emulator, true);
        munmap(emulator->channel, sizeof *emulator->channel);
    }
    if (emulator->memory >= 0)
        close(emulator->memory);
    for (size_t i = 0; i < emulator->threads.count; i++)
        ptrail_ring_deinit(&emulator->threads.items[i].ring);
    for (size_t i = 0; i < emulator->processes.count; i++)
        ptrail_process_copy_deinit(&emulator->processes.items[i]);
    ptrail_live_code_deinit(&emulator->files);
    free(emulator->threads.items);
    free(emulator->processes.items);
    free(emulator->tool);
    free(emulator);
}

static const struct ptrail_recorder_methods methods = {
    .name = "emulator",
    .follows_threads = true,
    .manages_memory = true,
    .choose_buffer_size = choose_buffer_size,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .start_process = start_process,
    .stop_process = stop_process,
    .follow = follow,
    .add_code = ptrail_emulator_add_processes,
    .collect = collect,
    .destroy = destroy,
};

/* It has no name, so only those who inherit it can reach it, and nothing is left behind. */
static struct ptrail_error *open_channel(struct ptrail_emulator *emulator) {
    /* Passing this limit would kill the debugger with SIGXFSZ. */
    struct rlimit file_size;
    if (!getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur < PTRAIL_CHANNEL_SIZE)
        return ptrail_fail("the emulator keeps its traces in a huge, sparse file in memory, which "
                           "the limit on file sizes forbids; lift that with 'ulimit -f unlimited'");
    struct ptrail_channel *channel;
    if ((emulator->memory = memfd_create("ptrail", MFD_CLOEXEC)) < 0 ||
        fchmod(emulator->memory, S_IRUSR | S_IWUSR) ||
        ftruncate(emulator->memory, (off_t)PTRAIL_CHANNEL_SIZE) ||
        (channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, emulator->memory,
                        0)) == MAP_FAILED)
        return ptrail_fail_errno("cannot create the memory that is shared with the emulator");
    madvise(channel, sizeof *channel, MADV_DONTFORK);
    madvise(channel, sizeof *channel, MADV_DONTDUMP);
    channel->version = PTRAIL_CHANNEL_VERSION;
    read_clocks(&channel->start_tsc, &emulator->clock.time_zero);
    emulator->channel = channel;
    return NULL;
}

struct ptrail_error *ptrail_emulator_create(const char *tool, struct ptrail_recorder **recorder) {
    struct ptrail_emulator *emulator = malloc(sizeof *emulator);
    if (!emulator)
        return ptrail_out_of_memory();
    *emulator = (struct ptrail_emulator){{&methods}, strdup(tool), -1};
    struct ptrail_error *error = emulator->tool ? open_channel(emulator) : ptrail_out_of_memory();
    if (error)
        destroy(&emulator->recorder);
    else
        *recorder = &emulator->recorder;
    return error;
}

int ptrail_emulator_descriptor(const struct ptrail_recorder *recorder) {
    return ((const struct ptrail_emulator *)recorder)->memory;
}

void ptrail_emulator_limit_instructions(struct ptrail_recorder *recorder, uint64_t count) {
    ((struct ptrail_emulator *)recorder)->channel->instruction_limit = count;
}

struct ptrail_error *ptrail_emulator_record_values(struct ptrail_recorder *recorder,
                                                   uint64_t size) {
    return ptrail_value_channel_set_size(((struct ptrail_emulator *)recorder)->memory, size);
}

void ptrail_emulator_follow(struct ptrail_recorder *recorder, uint64_t pid) {
    ((struct ptrail_emulator *)recorder)->channel->followed_pid = (uint32_t)pid;
}
