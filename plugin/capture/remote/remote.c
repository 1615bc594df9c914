/* lldb-server does not keep the two kinds of tracing apart: a process start tries to trace threads
 * that are traced already, and a process stop ends all tracing. So around both, we stop the threads
 * that were started singly, keep their packets, and start them again. */
#include "capture/remote/remote.h"

#include "capture/remote/requests.h"

#include <stdlib.h>
#include <string.h>

struct single_thread {
    uint64_t tid;
    struct ptrail_capture_options options;
    struct ptrail_data *earlier; /* packets from before it was last started again; may be null */
};

struct remote {
    struct ptrail_recorder recorder;
    struct ptrail_remote_link link;
    PTRAIL_ARRAY(struct single_thread) singles;
    bool traces_process;
};

/* Puts a thread's earlier packets before its ring's, unless the ring has wrapped since and the two
 * no longer meet. Zeros are padding, of which a CPU never writes this many in a row. */
static struct ptrail_error *prepend_earlier(const struct single_thread *thread,
                                            struct ptrail_data **packets) {
    static const char unused[64];
    char start[sizeof unused];
    if (!thread->earlier || (*packets)->size < sizeof start)
        return NULL;
    PTRAIL_TRY(ptrail_data_read(*packets, 0, sizeof start, start));
    if (memcmp(start, unused, sizeof start) != 0)
        return NULL;
    struct ptrail_data_part parts[] = {{thread->earlier, 0, thread->earlier->size},
                                       {*packets, 0, (*packets)->size}};
    PTRAIL_TRY(ptrail_data_join(parts, PTRAIL_COUNT_OF(parts), packets));
    ptrail_data_release(parts[1].data);
    return NULL;
}

static struct ptrail_error *suspend(const struct remote *remote, struct single_thread *thread) {
    struct ptrail_data *packets;
    PTRAIL_TRY(ptrail_remote_fetch_packets(&remote->link, thread->tid, &packets));
    struct ptrail_error *error = prepend_earlier(thread, &packets);
    if (error || (error = ptrail_remote_stop(&remote->link, &thread->tid))) {
        ptrail_data_release(packets);
        return error;
    }
    ptrail_data_release(thread->earlier);
    thread->earlier = packets;
    return NULL;
}

static struct ptrail_error *restart(const struct remote *remote,
                                    const struct single_thread *thread) {
    if (remote->traces_process)
        PTRAIL_TRY(ptrail_remote_stop(&remote->link, &thread->tid));
    return ptrail_remote_start(&remote->link, &thread->tid, &thread->options);
}

/* Starts process tracing with `options`, or stops it if they are null. */
static struct ptrail_error *switch_process(struct remote *remote,
                                           const struct ptrail_capture_options *options) {
    struct ptrail_error *error = NULL;
    size_t suspended = 0;
    while (suspended < remote->singles.count &&
           !(error = suspend(remote, &remote->singles.items[suspended])))
        suspended++;
    if (!error)
        error = options ? ptrail_remote_start(&remote->link, NULL, options)
                        : ptrail_remote_stop(&remote->link, NULL);
    if (!error)
        remote->traces_process = options;
    for (size_t i = 0; i < suspended; i++) {
        struct ptrail_error *failure = restart(remote, &remote->singles.items[i]);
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
    if (thread) {
        ptrail_data_release(thread->earlier);
        *thread = remote->singles.items[--remote->singles.count];
    }
    return ptrail_remote_stop(&remote->link, &tid);
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording) {
    const struct remote *remote = (struct remote *)recorder;
    PTRAIL_TRY(ptrail_remote_fetch_recording(&remote->link, recording));
    for (size_t i = 0; i < recording->threads.count; i++) {
        struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        const struct single_thread *single = find_single(remote, thread->tid);
        if (single && thread->buffer.data)
            PTRAIL_TRY(prepend_earlier(single, &thread->buffer.data));
    }
    return NULL;
}

static void destroy(struct ptrail_recorder *recorder) {
    struct remote *remote = (struct remote *)recorder;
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
    .collect = collect,
    .destroy = destroy,
};

struct ptrail_error *ptrail_remote_create(struct ptrail_remote_link link,
                                          struct ptrail_recorder **recorder) {
    struct ptrail_error *error = ptrail_remote_check_support(&link);
    struct remote *remote = error ? NULL : malloc(sizeof *remote);
    if (!remote) {
        link.release(link.context);
        return error ? error : ptrail_out_of_memory();
    }
    *remote = (struct remote){{&methods}, link};
    *recorder = &remote->recorder;
    return NULL;
}
