#ifndef PTRAIL_BASE_THREAD_H
#define PTRAIL_BASE_THREAD_H

#include <pthread.h>

/* As pthread_create(), but the thread has all signals blocked: those are the host program's. */
int ptrail_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*run)(void *argument), void *argument);

#endif
