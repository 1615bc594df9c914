#include "capture/capture.h"

#include "base/text.h"
#include "capture/code_scan.h"
#include "capture/exited_threads.h"
#include "capture/size_limit.h"
#include "recording/symbol_files.h"

#include <inttypes.h>
#include <stdlib.h>

#define TRIPLE "x86_64-unknown-linux-gnu"

/* A later thread's default ring leaves room for this many more of its size. */
enum { EXPECTED_LATER_THREADS = 16 };

enum tracing { UNTRACED, ON_ITS_OWN, WITH_PROCESS };

/* Why threads are traced as they appear. */
enum following { NOT_FOLLOWING, FOR_PROCESS, FOR_ALL_THREADS };

struct known_thread {
    uint64_t tid;
    enum tracing tracing;
    uint64_t buffer_size;
    bool is_whole; /* traced from its start */
};

struct ptrail_capture {
    struct ptrail_recorder *recorder;
    const struct ptrail_recorder_methods *methods;
    PTRAIL_ARRAY(struct known_thread) threads; /* as of the last notice */
    struct ptrail_exited_threads exited;
    enum following following;
    struct ptrail_capture_options followed;
    bool follows_at_default_size;
    bool shows_time;               /* as any start has asked */
    struct ptrail_filters filters; /* the same for every start; they live in `arena` */
    struct ptrail_arena arena;
    struct ptrail_error *refusal; /* of a thread that appeared */
    time_t began_at;              /* of a local process; else 0 */
    struct ptrail_live_code code;
    struct ptrail_code_scan scan;
};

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

static struct known_thread *find_thread(const struct ptrail_capture *capture, uint64_t tid) {
    for (size_t i = 0; i < capture->threads.count; i++)
        if (capture->threads.items[i].tid == tid)
            return &capture->threads.items[i];
    return NULL;
}

static bool is_per_cpu(const struct ptrail_capture *capture) {
    return capture->following && capture->followed.per_cpu;
}

/* If not, the process is traced one thread at a time. */
static bool recorder_follows(const struct ptrail_capture *capture) {
    return capture->methods->follows_threads || capture->followed.per_cpu;
}

static uint64_t followed_bytes(const struct ptrail_capture *capture) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < capture->threads.count; i++)
        if (capture->threads.items[i].tracing == WITH_PROCESS)
            bytes += capture->threads.items[i].buffer_size;
    return bytes;
}

/* A short history is better than a program that halts, so a thread that appears later takes a
 * smaller ring if the system refuses the usual one. */
static struct ptrail_error *start_later_thread(struct ptrail_capture *capture, uint64_t tid,
                                               struct ptrail_capture_options *options) {
    const struct ptrail_recorder_methods *methods = capture->methods;
    if (capture->follows_at_default_size && methods->choose_buffer_size) {
        uint64_t fitting =
            methods->choose_buffer_size(capture->recorder, EXPECTED_LATER_THREADS, options);
        options->buffer_size = PTRAIL_MIN(options->buffer_size, fitting);
    }
    struct ptrail_error *error;
    while ((error = methods->start_thread(capture->recorder, tid, options)) &&
           error != ptrail_out_of_memory() && options->buffer_size > PTRAIL_MIN_BUFFER_SIZE) {
        ptrail_error_destroy(error);
        options->buffer_size /= 2;
    }
    return error ? ptrail_error_prefix(error, "Thread %" PRIu64 " can't be traced: ", tid) : NULL;
}

static struct ptrail_error *follow_thread(struct ptrail_capture *capture,
                                          struct known_thread *thread, bool is_later) {
    struct ptrail_capture_options options = capture->followed;
    if (!options.per_cpu && !capture->methods->manages_memory &&
        followed_bytes(capture) + options.buffer_size > options.total_size_limit)
        return ptrail_fail(PTRAIL_PAST_SIZE_LIMIT_FORMAT, thread->tid);
    if (!recorder_follows(capture))
        PTRAIL_TRY(is_later
                       ? start_later_thread(capture, thread->tid, &options)
                       : capture->methods->start_thread(capture->recorder, thread->tid, &options));
    thread->tracing = WITH_PROCESS;
    thread->buffer_size = options.buffer_size;
    thread->is_whole = is_later ? recorder_follows(capture) : options.is_at_launch;
    return NULL;
}

static enum ptrail_coverage coverage_from_start(const struct known_thread *thread) {
    return thread->is_whole ? PTRAIL_COVERAGE_WHOLE : PTRAIL_COVERAGE_LATE;
}

static bool is_listed(const struct ptrail_inferior *inferior, uint64_t tid) {
    for (size_t i = 0; i < inferior->tid_count; i++)
        if (inferior->tids[i] == tid)
            return true;
    return false;
}

static struct ptrail_error *keep_exited_thread(struct ptrail_capture *capture,
                                               const struct known_thread *thread) {
    const struct ptrail_recorder_methods *methods = capture->methods;
    struct ptrail_exited_thread exited = {thread->tid};
    if (thread->tracing)
        exited.buffer.coverage = coverage_from_start(thread);
    if (thread->tracing && !is_per_cpu(capture)) {
        /* Where this fails, the thread is listed as one whose trace was given up. */
        if (methods->collect_thread)
            ptrail_error_destroy(
                methods->collect_thread(capture->recorder, thread->tid, &exited.buffer));
        if (!exited.buffer.data)
            exited.buffer.coverage = PTRAIL_COVERAGE_GIVEN_UP;
    }
    if (thread->tracing == ON_ITS_OWN || (thread->tracing && !recorder_follows(capture)))
        ptrail_error_destroy(methods->stop_thread(capture->recorder, thread->tid));
    if (methods->manages_memory || !ptrail_capture_is_tracing(capture))
        return NULL;
    return ptrail_exited_threads_add(&capture->exited, exited);
}

static struct ptrail_error *notice_exits(struct ptrail_capture *capture,
                                         const struct ptrail_inferior *inferior) {
    for (size_t i = 0; i < capture->threads.count;) {
        struct known_thread *thread = &capture->threads.items[i];
        if (is_listed(inferior, thread->tid)) {
            i++;
            continue;
        }
        struct ptrail_error *error = keep_exited_thread(capture, thread);
        memmove(thread, thread + 1, (--capture->threads.count - i) * sizeof *thread);
        PTRAIL_TRY(error);
    }
    return NULL;
}

static void trim_exited_threads(struct ptrail_capture *capture) {
    uint64_t limit = capture->following == FOR_PROCESS ? capture->followed.total_size_limit
                                                       : PTRAIL_DEFAULT_TOTAL_SIZE_LIMIT;
    ptrail_exited_threads_trim(&capture->exited,
                               limit - PTRAIL_MIN(followed_bytes(capture), limit));
}

static struct ptrail_error *notice_threads(struct ptrail_capture *capture,
                                           const struct ptrail_inferior *inferior) {
    PTRAIL_TRY(notice_exits(capture, inferior));
    for (size_t i = 0; i < inferior->tid_count; i++) {
        if (find_thread(capture, inferior->tids[i]))
            continue;
        if (!PTRAIL_PUSH(&capture->threads, (struct known_thread){inferior->tids[i]}))
            return ptrail_out_of_memory();
        ptrail_exited_threads_forget(&capture->exited, inferior->tids[i]);
        if (!capture->following)
            continue;
        struct ptrail_error *refusal =
            follow_thread(capture, &capture->threads.items[capture->threads.count - 1], true);
        /* A recorder that follows threads reports its own refusals. */
        if (refusal && !capture->refusal && !recorder_follows(capture))
            capture->refusal = refusal;
        else
            ptrail_error_destroy(refusal);
    }
    struct known_thread *starting = find_thread(capture, inferior->starting_tid);
    if (starting)
        starting->is_whole = true;
    trim_exited_threads(capture);
    return NULL;
}

static struct ptrail_error *scan_code(struct ptrail_capture *capture,
                                      const struct ptrail_inferior *inferior) {
    if (!capture->methods->read_tsc || !ptrail_capture_is_tracing(capture))
        return NULL;
    uint64_t tsc = 0;
    PTRAIL_TRY(capture->methods->read_tsc(capture->recorder, &tsc));
    return ptrail_code_scan_update(&capture->scan, inferior, PTRAIL_MAX(tsc, capture->scan.tsc + 1),
                                   &capture->code);
}

struct ptrail_error *ptrail_capture_notice(struct ptrail_capture *capture,
                                           const struct ptrail_inferior *inferior) {
    if (capture->methods->notice)
        PTRAIL_TRY(capture->methods->notice(capture->recorder));
    if (!inferior->is_alive)
        return NULL;
    if (inferior->is_local && !capture->began_at)
        capture->began_at = ptrail_process_start_time(inferior->pid);
    PTRAIL_TRY(notice_threads(capture, inferior));
    /* A remote look costs a copy of every ring, which is too much for each new thread. */
    return inferior->starting_tid && !inferior->is_local ? NULL : scan_code(capture, inferior);
}

struct ptrail_error *ptrail_capture_take_refusal(struct ptrail_capture *capture) {
    struct ptrail_error *refusal = capture->refusal;
    capture->refusal = NULL;
    return refusal;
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
            error = follow_thread(capture, &capture->threads.items[i], false);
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
        error = scan_code(capture, inferior);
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
    struct ptrail_error *error = scan_code(capture, inferior);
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

static struct ptrail_error *build_threads(const struct ptrail_capture *capture,
                                          const struct ptrail_inferior *inferior,
                                          struct ptrail_builder *builder, size_t process) {
    for (size_t i = 0; i < capture->threads.count; i++) {
        const struct known_thread *known = &capture->threads.items[i];
        struct ptrail_recorded_thread *thread;
        PTRAIL_TRY(ptrail_builder_add_thread(builder, process, known->tid, NULL, NULL, &thread));
        if (known->tracing)
            thread->buffer.coverage = coverage_from_start(known);
        if (!inferior->is_alive)
            thread->ending.kind = PTRAIL_ENDING_EXITED;
        for (size_t k = 0; inferior->endings && k < inferior->tid_count; k++)
            if (inferior->tids[k] == known->tid)
                PTRAIL_TRY(
                    ptrail_builder_set_ending(builder, &thread->ending, inferior->endings[k]));
    }
    return ptrail_exited_threads_build(&capture->exited, builder, process);
}

static struct ptrail_error *build(struct ptrail_capture *capture,
                                  const struct ptrail_inferior *inferior,
                                  struct ptrail_builder *builder) {
    const struct ptrail_recorder_methods *methods = capture->methods;
    size_t process;
    builder->recording->hides_time = !capture->shows_time;
    for (size_t i = 0; i < capture->filters.count; i++)
        PTRAIL_TRY(ptrail_builder_add_filter(builder, capture->filters.items[i]));
    PTRAIL_TRY(ptrail_builder_add_process(builder, inferior->pid, TRIPLE, &process));
    PTRAIL_TRY(build_threads(capture, inferior, builder, process));
    PTRAIL_TRY(methods->add_code ? methods->add_code(capture->recorder, builder)
                                 : ptrail_live_code_build(&capture->code, process, builder));
    for (size_t i = 0; capture->began_at && i < builder->recording->processes.count; i++)
        PTRAIL_TRY(ptrail_perf_map_apply(builder, i, capture->began_at));
    if (capture->refusal)
        PTRAIL_TRY(ptrail_builder_warn(builder, "%s", ptrail_error_message(capture->refusal)));
    ptrail_error_destroy(ptrail_capture_take_refusal(capture));
    return methods->collect(capture->recorder, builder->recording);
}

struct ptrail_error *ptrail_capture_snapshot(struct ptrail_capture *capture,
                                             const struct ptrail_inferior *inferior,
                                             struct ptrail_recording **recording) {
    struct ptrail_builder builder;
    struct ptrail_error *error = ptrail_builder_init(&builder);
    if (!error)
        error = build(capture, inferior, &builder);
    if (!error)
        error = ptrail_builder_finish(&builder, recording);
    ptrail_builder_deinit(&builder);
    return error;
}
