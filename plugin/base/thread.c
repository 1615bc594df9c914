#include "base/thread.h"

#include <signal.h>

int ptrail_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*run)(void *argument), void *argument) {
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int failure = pthread_create(thread, attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return failure;
}
