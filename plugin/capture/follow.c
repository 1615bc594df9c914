/* Following a process's threads and code as they come and go. */
#include "capture/size_limit.h"
#include "capture/state.h"
#include "recording/symbol_files.h"

#include <inttypes.h>

/* A later thread's default ring leaves room for this many more of its size. */
enum { EXPECTED_LATER_THREADS = 16 };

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

struct ptrail_error *ptrail_capture_follow_thread(struct ptrail_capture *capture,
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
        struct ptrail_error *refusal = ptrail_capture_follow_thread(
            capture, &capture->threads.items[capture->threads.count - 1], true);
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

struct ptrail_error *ptrail_capture_scan_code(struct ptrail_capture *capture,
                                              const struct ptrail_inferior *inferior) {
    if (!capture->methods->read_tsc || !ptrail_capture_is_tracing(capture))
        return NULL;
    uint64_t tsc = 0;
    PTRAIL_TRY(capture->methods->read_tsc(capture->recorder, &tsc));
    return ptrail_code_scan_update(&capture->scan, inferior, PTRAIL_MAX(tsc, capture->scan.tsc + 1),
                                   &capture->code);
}

struct ptrail_error *ptrail_capture_follow(struct ptrail_capture *capture,
                                           const struct ptrail_inferior *inferior) {
    if (capture->methods->follow)
        PTRAIL_TRY(capture->methods->follow(capture->recorder));
    if (!inferior->is_alive)
        return NULL;
    if (inferior->is_local && !capture->began_at)
        capture->began_at = ptrail_process_start_time(inferior->pid);
    PTRAIL_TRY(notice_threads(capture, inferior));
    /* A remote look costs a copy of every ring, which is too much for each new thread. */
    return inferior->starting_tid && !inferior->is_local
               ? NULL
               : ptrail_capture_scan_code(capture, inferior);
}

struct ptrail_error *ptrail_capture_take_refusal(struct ptrail_capture *capture) {
    struct ptrail_error *refusal = capture->refusal;
    capture->refusal = NULL;
    return refusal;
}
