#include "commands/run/alarm.h"

#include "base/array.h"
#include "base/thread.h"

#include <errno.h>
#include <signal.h>

enum { RINGS_BEFORE_KILL = 5 };

/* It rings again each second, since a process that is still being launched cannot be stopped. */
static void *wait_and_ring(void *argument) {
    struct ptrail_alarm *alarm = argument;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (time_t)PTRAIL_MIN(alarm->seconds, INT32_MAX);
    for (unsigned rings = 0; sem_timedwait(&alarm->cancelled, &deadline);) {
        if (errno != ETIMEDOUT)
            continue;
        alarm->has_rung = true;
        pid_t pid = *alarm->pid;
        if (pid && rings++ >= RINGS_BEFORE_KILL)
            alarm->has_killed |= !kill(pid, SIGKILL);
        else
            alarm->invocation->host->interrupt_process(alarm->invocation->context);
        deadline.tv_sec++;
    }
    return NULL;
}

struct ptrail_error *ptrail_alarm_set(struct ptrail_alarm *alarm,
                                      const struct ptrail_invocation *invocation, uint64_t seconds,
                                      const atomic_int *pid) {
    *alarm = (struct ptrail_alarm){invocation, seconds, pid};
    sem_init(&alarm->cancelled, false, 0);
    if (seconds && (errno = ptrail_start_thread(&alarm->thread, NULL, wait_and_ring, alarm)))
        return ptrail_fail_errno("cannot start a thread for the timeout");
    return NULL;
}

bool ptrail_alarm_cancel(struct ptrail_alarm *alarm) {
    sem_post(&alarm->cancelled);
    if (alarm->seconds)
        pthread_join(alarm->thread, NULL);
    sem_destroy(&alarm->cancelled);
    return alarm->has_rung;
}
