#include "capture/exited_threads.h"

#include "recording/limits.h"

#include <stdlib.h>

/* The rest of a recording's threads is left for those that live. */
enum { MAX_EXITED_THREADS = PTRAIL_MAX_THREADS / 4 };

static void give_up(struct ptrail_exited_threads *exited, struct ptrail_buffer *buffer) {
    if (!buffer->data)
        return;
    exited->bytes -= buffer->data->size;
    ptrail_data_release(buffer->data);
    *buffer = (struct ptrail_buffer){.coverage = PTRAIL_COVERAGE_GIVEN_UP};
}

static void remove_at(struct ptrail_exited_threads *exited, size_t index) {
    struct ptrail_exited_thread *thread = &exited->threads.items[index];
    give_up(exited, &thread->buffer);
    memmove(thread, thread + 1, (--exited->threads.count - index) * sizeof *thread);
    exited->given_up -= index < exited->given_up;
}

struct ptrail_error *ptrail_exited_threads_add(struct ptrail_exited_threads *exited,
                                               struct ptrail_exited_thread thread) {
    if (exited->threads.count == MAX_EXITED_THREADS) {
        remove_at(exited, 0);
        /* The oldest that is still listed stands for those that are not. */
        give_up(exited, &exited->threads.items[0].buffer);
    }
    if (!PTRAIL_PUSH(&exited->threads, thread)) {
        ptrail_data_release(thread.buffer.data);
        return ptrail_out_of_memory();
    }
    exited->bytes += thread.buffer.data ? thread.buffer.data->size : 0;
    return NULL;
}

void ptrail_exited_threads_trim(struct ptrail_exited_threads *exited, uint64_t room) {
    while (exited->bytes > room)
        give_up(exited, &exited->threads.items[exited->given_up++].buffer);
}

void ptrail_exited_threads_forget(struct ptrail_exited_threads *exited, uint64_t tid) {
    for (size_t i = exited->threads.count; i--;)
        if (exited->threads.items[i].tid == tid)
            remove_at(exited, i);
}

struct ptrail_error *ptrail_exited_threads_build(const struct ptrail_exited_threads *exited,
                                                 struct ptrail_builder *builder, size_t process) {
    for (size_t i = 0; i < exited->threads.count; i++) {
        const struct ptrail_exited_thread *from = &exited->threads.items[i];
        struct ptrail_recorded_thread *thread;
        PTRAIL_TRY(ptrail_builder_add_thread(builder, process, from->tid, NULL, from->buffer.data,
                                             &thread));
        thread->buffer = from->buffer;
        thread->ending.kind = PTRAIL_ENDING_EXITED;
    }
    return NULL;
}

void ptrail_exited_threads_deinit(struct ptrail_exited_threads *exited) {
    for (size_t i = 0; i < exited->threads.count; i++)
        ptrail_data_release(exited->threads.items[i].buffer.data);
    free(exited->threads.items);
    *exited = (struct ptrail_exited_threads){0};
}
