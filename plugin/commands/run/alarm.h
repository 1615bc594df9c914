/* Interrupts the process if a command has waited for it too long, and kills one that does not stop.
 */
#ifndef PTRAIL_COMMANDS_RUN_ALARM_H
#define PTRAIL_COMMANDS_RUN_ALARM_H

#include "commands/framework/invocation.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

struct ptrail_alarm {
    const struct ptrail_invocation *invocation;
    uint64_t seconds;
    const atomic_int *pid;
    pthread_t thread;
    sem_t cancelled;
    bool has_rung, has_killed;
};

/* With 0 seconds it never rings. An alarm must not move. */
struct ptrail_error *ptrail_alarm_set(struct ptrail_alarm *alarm,
                                      const struct ptrail_invocation *invocation, uint64_t seconds,
                                      const atomic_int *pid);
/* Follows each set that succeeded. Tells whether it has rung. */
bool ptrail_alarm_cancel(struct ptrail_alarm *alarm);

#endif
