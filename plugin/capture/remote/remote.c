/* lldb-server does not keep the two kinds of tracing apart: a process start tries to trace threads
 * that are traced already, and a process stop ends all tracing. So around both, we stop the threads
 * that were started singly, keep their packets, and start them again. It cannot pause a thread's
 * tracing either, so the same is done around a call that the debugger makes. */
#include "capture/remote/remote.h"

#include "capture/remote/requests.h"
#include "capture/remote/ring_contents.h"

#include <stdlib.h>
#include <string.h>

struct single_thread {
    uint64_t tid;
    struct ptrail_capture_options options;
    struct ptrail_data *earlier; /* packets from before it was last started again; may be null */
    bool has_wrapped;
    bool is_with_process; /* as far as the user knows */
    bool is_suspended;
};

struct remote {
    struct ptrail_recorder recorder;
    struct ptrail_remote_link link;
    PTRAIL_ARRAY(struct single_thread) singles;
    bool traces_process;
    struct ptrail_capture_options process_options;
    struct ptrail_error *failure; /* in a hook; the next `collect` reports it */
};

/* Replaces `*packets`, a thread's ring, by a buffer's worth of its newest packets: the earlier ones
 * and then the ring's, unless the ring has wrapped since and the two no longer meet. What
 * `is_kept` as the next earlier packets loses its unused part too. */
static struct ptrail_error *join_earlier(struct single_thread *thread, bool is_kept,
                                         struct ptrail_data **packets) {
    struct ptrail_data *ring = *packets;
    uint64_t start;
    PTRAIL_TRY(ptrail_ring_contents_start(ring, &start));
    uint64_t earlier = start && thread->earlier ? thread->earlier->size : 0;
    uint64_t kept = PTRAIL_MIN(earlier, start);
    thread->has_wrapped |= !start || kept < earlier;
    if (!start || !(thread->earlier || is_kept))
        return NULL;
    /* A copy, so that no chain of rings stays alive. */
    size_t size = kept + ring->size - start;
    char *bytes = malloc(size + 1);
    struct ptrail_error *error = bytes ? NULL : ptrail_out_of_memory();
    if (!error && kept)
        error = ptrail_data_read(thread->earlier, earlier - kept, kept, bytes);
    if (error || (error = ptrail_data_read(ring, start, size - kept, bytes + kept))) {
        free(bytes);
        return error;
    }
    PTRAIL_TRY(ptrail_data_adopt(bytes, size, packets));
    ptrail_data_release(ring);
    return NULL;
}

static struct ptrail_error *suspend(const struct remote *remote, struct single_thread *thread) {
    if (thread->is_suspended)
        return NULL;
    struct ptrail_data *packets;
    PTRAIL_TRY(ptrail_remote_fetch_packets(&remote->link, thread->tid, &packets));
    struct ptrail_error *error = join_earlier(thread, true, &packets);
    if (error || (error = ptrail_remote_stop(&remote->link, &thread->tid))) {
        ptrail_data_release(packets);
        return error;
    }
    ptrail_data_release(thread->earlier);
    thread->earlier = packets;
    thread->is_suspended = true;
    return NULL;
}

static struct ptrail_error *restart(const struct remote *remote, struct single_thread *thread) {
    PTRAIL_TRY(ptrail_remote_start(&remote->link, &thread->tid, &thread->options));
    thread->is_suspended = false;
    return NULL;
}

static void forget(struct remote *remote, struct single_thread *thread) {
    ptrail_data_release(thread->earlier);
    *thread = remote->singles.items[--remote->singles.count];
}

/* Starts process tracing with `options`, or stops it if they are null. */
static struct ptrail_error *switch_process(struct remote *remote,
                                           const struct ptrail_capture_options *options) {
    struct ptrail_error *error = NULL;
    for (size_t i = remote->singles.count; i--;)
        if (remote->singles.items[i].is_with_process)
            forget(remote, &remote->singles.items[i]);
    size_t suspended = 0;
    while (suspended < remote->singles.count &&
           !(error = suspend(remote, &remote->singles.items[suspended])))
        suspended++;
    if (!error)
        error = options ? ptrail_remote_start(&remote->link, NULL, options)
                        : ptrail_remote_stop(&remote->link, NULL);
    bool has_taken_all = !error && options;
    if (!error)
        remote->traces_process = options;
    if (has_taken_all)
        remote->process_options = *options;
    for (size_t i = 0; i < suspended; i++) {
        struct single_thread *thread = &remote->singles.items[i];
        struct ptrail_error *failure =
            has_taken_all ? ptrail_remote_stop(&remote->link, &thread->tid) : NULL;
        if (!failure)
            failure = restart(remote, thread);
        if (error)
            ptrail_error_destroy(failure);
        else
            error = failure;
    }
    return error;
}

static struct ptrail_error *start_process(struct ptrail_recorder *recorder,
                                          const struct ptrail_capture_options *options) {
    return switch_process((struct remote *)recorder, options);
}

static struct ptrail_error *stop_process(struct ptrail_recorder *recorder) {
    return switch_process((struct remote *)recorder, NULL);
}

static struct single_thread *find_single(const struct remote *remote, uint64_t tid) {
    for (size_t i = 0; i < remote->singles.count; i++)
        if (remote->singles.items[i].tid == tid)
            return &remote->singles.items[i];
    return NULL;
}

static struct ptrail_error *start_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                         const struct ptrail_capture_options *options) {
    struct remote *remote = (struct remote *)recorder;
    if (!PTRAIL_RESERVE(&remote->singles, 1))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_remote_start(&remote->link, &tid, options));
    remote->singles.items[remote->singles.count++] = (struct single_thread){tid, *options};
    return NULL;
}

static struct ptrail_error *stop_thread(struct ptrail_recorder *recorder, uint64_t tid) {
    struct remote *remote = (struct remote *)recorder;
    struct single_thread *thread = find_single(remote, tid);
    bool is_stopped = thread && thread->is_suspended;
    if (thread)
        forget(remote, thread);
    return is_stopped ? NULL : ptrail_remote_stop(&remote->link, &tid);
}

/* A failure leaves the thread as it is, as when the server does not trace it. */
static void suspend_for_expression(struct remote *remote, uint64_t tid) {
    struct single_thread *single = find_single(remote, tid);
    if (single) {
        ptrail_error_destroy(suspend(remote, single));
    } else if (remote->traces_process && !remote->process_options.per_cpu &&
               PTRAIL_RESERVE(&remote->singles, 1)) {
        struct single_thread thread = {tid, remote->process_options, .is_with_process = true};
        ptrail_error_destroy(suspend(remote, &thread));
        if (thread.is_suspended)
            remote->singles.items[remote->singles.count++] = thread;
    }
}

static void on_resume(void *context, struct ptrail_resumption resumption) {
    struct remote *remote = context;
    if (resumption.expression_tid)
        suspend_for_expression(remote, resumption.expression_tid);
    for (size_t i = 0; i < remote->singles.count && resumption.others_run && !remote->failure;
         i++) {
        struct single_thread *thread = &remote->singles.items[i];
        if (thread->is_suspended && thread->tid != resumption.expression_tid)
            remote->failure = restart(remote, thread);
    }
}

static struct ptrail_error *read_tsc(struct ptrail_recorder *recorder, uint64_t *tsc) {
    const struct remote *remote = (struct remote *)recorder;
    uint64_t newest = 0;
    PTRAIL_TRY(ptrail_remote_raise_tsc(&remote->link, &newest));
    for (size_t i = 0; i < remote->singles.count; i++)
        if (remote->singles.items[i].earlier)
            PTRAIL_TRY(ptrail_ring_contents_raise_tsc(remote->singles.items[i].earlier, &newest));
    *tsc = newest + 1;
    return NULL;
}

/* `single` may be null. */
static struct ptrail_error *complete(struct ptrail_buffer *buffer,
                                     const struct single_thread *single) {
    struct single_thread thread = single ? *single : (struct single_thread){0};
    if (thread.is_suspended && !buffer->data)
        buffer->data = ptrail_data_retain(thread.earlier);
    else if (buffer->data)
        PTRAIL_TRY(join_earlier(&thread, false, &buffer->data));
    if (thread.has_wrapped)
        buffer->coverage = PTRAIL_COVERAGE_OVERWRITTEN;
    return NULL;
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording) {
    struct remote *remote = (struct remote *)recorder;
    struct ptrail_error *failure = remote->failure;
    remote->failure = NULL;
    if (failure)
        return ptrail_error_prefix(failure, "part of the run was not recorded: ");
    PTRAIL_TRY(ptrail_remote_fetch_recording(&remote->link, recording));
    for (size_t i = 0; i < recording->threads.count; i++) {
        struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        PTRAIL_TRY(complete(&thread->buffer, find_single(remote, thread->tid)));
    }
    for (size_t i = 0; i < recording->cpus.count; i++)
        PTRAIL_TRY(complete(&recording->cpus.items[i].buffer, NULL));
    return NULL;
}

static void destroy(struct ptrail_recorder *recorder) {
    struct remote *remote = (struct remote *)recorder;
    ptrail_stop_hooks_release(remote->link.hooks);
    ptrail_error_destroy(remote->failure);
    if (remote->traces_process || remote->singles.count)
        ptrail_error_destroy(ptrail_remote_stop(&remote->link, NULL));
    for (size_t i = 0; i < remote->singles.count; i++)
        ptrail_data_release(remote->singles.items[i].earlier);
    free(remote->singles.items);
    remote->link.release(remote->link.context);
    free(remote);
}

static const struct ptrail_recorder_methods methods = {
    .name = "remote",
    .follows_threads = true,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .start_process = start_process,
    .stop_process = stop_process,
    .read_tsc = read_tsc,
    .collect = collect,
    .destroy = destroy,
};

struct ptrail_error *ptrail_remote_create(struct ptrail_remote_link link,
                                          struct ptrail_recorder **recorder) {
    struct ptrail_error *error = ptrail_remote_check_support(&link);
    struct remote *remote = error ? NULL : malloc(sizeof *remote);
    if (!remote) {
        ptrail_stop_hooks_release(link.hooks);
        link.release(link.context);
        return error ? error : ptrail_out_of_memory();
    }
    *remote = (struct remote){{&methods}, link};
    if (link.hooks.subscribe)
        link.hooks.subscribe(link.hooks.context, (struct ptrail_stop_listener){
                                                     .on_resume = on_resume, .context = remote});
    *recorder = &remote->recorder;
    return NULL;
}
