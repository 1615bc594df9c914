#include "capture/capture.h"

#include "base/text/text.h"
#include "capture/state.h"

#include <inttypes.h>
#include <stdlib.h>

struct ptrail_error *ptrail_capture_create(struct ptrail_recorder *recorder,
                                           struct ptrail_capture **capture) {
    struct ptrail_capture *created = calloc(1, sizeof *created);
    if (!created) {
        recorder->methods->destroy(recorder);
        return ptrail_out_of_memory();
    }
    created->recorder = recorder;
    created->methods = recorder->methods;
    *capture = created;
    return NULL;
}

void ptrail_capture_destroy(struct ptrail_capture *capture) {
    if (!capture)
        return;
    capture->methods->destroy(capture->recorder);
    ptrail_error_destroy(capture->refusal);
    ptrail_code_scan_deinit(&capture->scan);
    ptrail_live_code_deinit(&capture->code);
    ptrail_exited_threads_deinit(&capture->exited);
    ptrail_arena_deinit(&capture->arena);
    free(capture->threads.items);
    free(capture);
}

struct ptrail_recorder *ptrail_capture_recorder(const struct ptrail_capture *capture) {
    return capture->recorder;
}

static size_t count_threads(const struct ptrail_capture *capture, enum tracing tracing) {
    size_t count = 0;
    for (size_t i = 0; i < capture->threads.count; i++)
        count += capture->threads.items[i].tracing == tracing;
    return count;
}

bool ptrail_capture_is_tracing(const struct ptrail_capture *capture) {
    return capture->following || count_threads(capture, ON_ITS_OWN);
}

struct ptrail_error *ptrail_capture_check_size(uint64_t size) {
    if (size < PTRAIL_MIN_BUFFER_SIZE || size & (size - 1))
        return ptrail_fail("The intel pt trace size must be a power of 2 greater than or equal to "
                           "4096 (2^12) bytes. It was %" PRIu64 ".",
                           size);
    if (size > PTRAIL_MAX_BUFFER_SIZE)
        return ptrail_fail("The intel pt trace size can be at most %" PRIu64 " GiB. It was %" PRIu64
                           " bytes.",
                           PTRAIL_MAX_BUFFER_SIZE >> 30, size);
    return NULL;
}

static bool has_filters(const struct ptrail_capture *capture,
                        const struct ptrail_capture_options *options) {
    bool is_same = capture->filters.count == options->filter_count;
    for (size_t i = 0; is_same && i < options->filter_count; i++) {
        const struct ptrail_filter *a = &capture->filters.items[i], *b = &options->filters[i];
        is_same = a->start == b->start && a->end == b->end &&
                  ptrail_text_equal(a->system_path, b->system_path);
    }
    return is_same;
}

/* Makes `options` point to a copy that lasts. */
static struct ptrail_error *keep_filters(struct ptrail_capture *capture,
                                         struct ptrail_capture_options *options) {
    if (!has_filters(capture, options)) {
        if (ptrail_capture_is_tracing(capture))
            return ptrail_fail(
                "all traced threads must have the same --filter; stop tracing first");
        struct ptrail_filter *copies =
            ptrail_arena_allocate(&capture->arena, (options->filter_count + 1) * sizeof *copies);
        for (size_t i = 0; copies && i < options->filter_count; i++) {
            copies[i] = options->filters[i];
            copies[i].system_path =
                ptrail_arena_copy_string(&capture->arena, copies[i].system_path);
            if (!copies[i].system_path)
                return ptrail_out_of_memory();
        }
        if (!copies)
            return ptrail_out_of_memory();
        capture->filters = (struct ptrail_filters){copies, options->filter_count};
    }
    options->filters = capture->filters.items;
    return NULL;
}

static struct ptrail_error *prepare_start(struct ptrail_capture *capture, size_t thread_count,
                                          struct ptrail_capture_options *options) {
    if (!options->buffer_size) {
        uint64_t size =
            capture->methods->choose_buffer_size
                ? capture->methods->choose_buffer_size(capture->recorder, thread_count, options)
                : PTRAIL_DEFAULT_BUFFER_SIZE;
        while (options->total_size_limit && !capture->methods->manages_memory &&
               size > PTRAIL_MIN_BUFFER_SIZE && size * thread_count > options->total_size_limit)
            size /= 2;
        options->buffer_size = size;
    }
    PTRAIL_TRY(ptrail_capture_check_size(options->buffer_size));
    PTRAIL_TRY(keep_filters(capture, options));
    /* A new trace owes nothing to the threads and the code of the one before. */
    if (!ptrail_capture_is_tracing(capture)) {
        capture->shows_time = false;
        ptrail_exited_threads_deinit(&capture->exited);
        ptrail_code_scan_deinit(&capture->scan);
        ptrail_live_code_deinit(&capture->code);
    }
    capture->shows_time |= options->tsc;
    return NULL;
}

static struct ptrail_error *stop_following(struct ptrail_capture *capture) {
    if (recorder_follows(capture))
        PTRAIL_TRY(capture->methods->stop_process(capture->recorder));
    for (size_t i = 0; i < capture->threads.count; i++) {
        struct known_thread *thread = &capture->threads.items[i];
        if (thread->tracing != WITH_PROCESS)
            continue;
        if (!recorder_follows(capture))
            PTRAIL_TRY(capture->methods->stop_thread(capture->recorder, thread->tid));
        thread->tracing = UNTRACED;
    }
    capture->following = NOT_FOLLOWING;
    ptrail_exited_threads_deinit(&capture->exited);
    return NULL;
}

static struct ptrail_error *start_following(struct ptrail_capture *capture, enum following reason,
                                            const struct ptrail_capture_options *options) {
    capture->followed = *options;
    if (recorder_follows(capture))
        PTRAIL_TRY(capture->methods->start_process(capture->recorder, options));
    capture->following = reason;
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < capture->threads.count; i++)
        if (!capture->threads.items[i].tracing)
            error = ptrail_capture_follow_thread(capture, &capture->threads.items[i], false);
    if (error)
        ptrail_error_destroy(stop_following(capture));
    return error;
}

static struct ptrail_error *check_untraced(const struct ptrail_capture *capture, uint64_t tid) {
    const struct known_thread *thread = find_thread(capture, tid);
    if (!thread)
        return ptrail_fail("Thread %" PRIu64 " does not exist", tid);
    if (thread->tracing == ON_ITS_OWN)
        return ptrail_fail("Thread %" PRIu64 " already traced", tid);
    if (thread->tracing)
        return ptrail_fail(
            "Thread with tid %" PRIu64 " is currently traced. Stop tracing it first.", tid);
    return NULL;
}

struct ptrail_error *ptrail_capture_start_threads(struct ptrail_capture *capture,
                                                  const struct ptrail_inferior *inferior,
                                                  const uint64_t *tids, size_t count,
                                                  bool and_later_ones,
                                                  struct ptrail_capture_options *options) {
    bool is_default_size = !options->buffer_size;
    PTRAIL_TRY(prepare_start(capture, count, options));
    for (size_t i = 0; i < count; i++)
        PTRAIL_TRY(check_untraced(capture, tids[i]));
    struct ptrail_error *error = NULL;
    size_t started = 0;
    while (started < count &&
           !(error = capture->methods->start_thread(capture->recorder, tids[started], options))) {
        *find_thread(capture, tids[started]) = (struct known_thread){
            tids[started], ON_ITS_OWN, options->buffer_size, options->is_at_launch};
        started++;
    }
    if (!error)
        error = ptrail_capture_scan_code(capture, inferior);
    if (!error && and_later_ones && inferior->is_local && !capture->following) {
        options->total_size_limit = PTRAIL_MAX_BUFFER_SIZE;
        capture->follows_at_default_size = is_default_size;
        error = start_following(capture, FOR_ALL_THREADS, options);
    }
    while (error && started)
        ptrail_error_destroy(ptrail_capture_stop_thread(capture, tids[--started]));
    return error;
}

struct ptrail_error *ptrail_capture_start_process(struct ptrail_capture *capture,
                                                  const struct ptrail_inferior *inferior,
                                                  struct ptrail_capture_options *options) {
    if (capture->following == FOR_PROCESS)
        return ptrail_fail("Process currently traced. Stop process tracing first");
    if (count_threads(capture, WITH_PROCESS) ||
        (options->per_cpu && count_threads(capture, ON_ITS_OWN)))
        return ptrail_fail("Threads currently traced. Stop tracing them first.");
    options->tsc |= options->per_cpu;
    size_t count = PTRAIL_MAX(count_threads(capture, UNTRACED), 1);
    bool is_default_size = !options->buffer_size;
    PTRAIL_TRY(prepare_start(capture, count, options));
    if (!options->total_size_limit)
        options->total_size_limit =
            PTRAIL_MAX(PTRAIL_DEFAULT_TOTAL_SIZE_LIMIT,
                       options->buffer_size * (capture->methods->manages_memory ? 1 : count));
    if (!capture->threads.count && !capture->methods->manages_memory &&
        options->buffer_size > options->total_size_limit)
        return ptrail_fail("The process can't be traced because the process trace size limit has "
                           "been reached. Consider retracing with a higher limit.");
    if (capture->following)
        PTRAIL_TRY(stop_following(capture));
    capture->follows_at_default_size = is_default_size;
    PTRAIL_TRY(start_following(capture, FOR_PROCESS, options));
    struct ptrail_error *error = ptrail_capture_scan_code(capture, inferior);
    if (error)
        ptrail_error_destroy(stop_following(capture));
    return error;
}

struct ptrail_error *ptrail_capture_stop_thread(struct ptrail_capture *capture, uint64_t tid) {
    struct known_thread *thread = find_thread(capture, tid);
    if (is_per_cpu(capture))
        return ptrail_fail(
            "Can't stop tracing an individual thread when per-cpu process tracing is enabled.");
    if (!thread || !thread->tracing)
        return ptrail_fail("Thread %" PRIu64 " not currently traced", tid);
    PTRAIL_TRY(capture->methods->stop_thread(capture->recorder, tid));
    thread->tracing = UNTRACED;
    return NULL;
}

struct ptrail_error *ptrail_capture_stop_all_threads(struct ptrail_capture *capture) {
    if (capture->following == FOR_ALL_THREADS)
        PTRAIL_TRY(stop_following(capture));
    for (size_t i = 0; i < capture->threads.count; i++)
        if (capture->threads.items[i].tracing)
            PTRAIL_TRY(ptrail_capture_stop_thread(capture, capture->threads.items[i].tid));
    return NULL;
}

struct ptrail_error *ptrail_capture_stop_process(struct ptrail_capture *capture) {
    if (capture->following != FOR_PROCESS)
        return ptrail_fail("Process not currently traced%s",
                           ptrail_capture_is_tracing(capture)
                               ? "; threads traced on their own end with 'thread trace stop'"
                               : "");
    return stop_following(capture);
}
