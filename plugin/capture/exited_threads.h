/* The threads of a live process that have exited, with their packets while there is room for them.
 * A zeroed list is empty. */
#ifndef PTRAIL_CAPTURE_EXITED_THREADS_H
#define PTRAIL_CAPTURE_EXITED_THREADS_H

#include "recording/builder.h"

struct ptrail_exited_thread {
    uint64_t tid;
    struct ptrail_buffer buffer;
};

struct ptrail_exited_threads {
    PTRAIL_ARRAY(struct ptrail_exited_thread) threads; /* oldest first */
    uint64_t bytes;                                    /* of their packets */
    size_t given_up;                                   /* so many of the oldest have none */
};

/* Takes over the thread's data, even on failure. */
struct ptrail_error *ptrail_exited_threads_add(struct ptrail_exited_threads *exited,
                                               struct ptrail_exited_thread thread);
/* Gives up the oldest packets until the rest fit in `room` bytes. */
void ptrail_exited_threads_trim(struct ptrail_exited_threads *exited, uint64_t room);
/* For a thread id that the kernel has given to a new thread. */
void ptrail_exited_threads_forget(struct ptrail_exited_threads *exited, uint64_t tid);
struct ptrail_error *ptrail_exited_threads_build(const struct ptrail_exited_threads *exited,
                                                 struct ptrail_builder *builder, size_t process);
void ptrail_exited_threads_deinit(struct ptrail_exited_threads *exited);

#endif
