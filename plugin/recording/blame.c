#include "recording/blame.h"

#include <signal.h>

bool ptrail_process_has_crashed(const struct ptrail_process *process) {
    return process->ending.kind == PTRAIL_ENDING_SIGNAL && process->ending.signal != SIGPIPE;
}

const struct ptrail_process *ptrail_last_child(const struct ptrail_recording *recording,
                                               const struct ptrail_process *parent) {
    const struct ptrail_process *child = recording->processes.items + recording->processes.count;
    while (parent->pid && --child > parent)
        if (child->parent_pid == parent->pid)
            return child;
    return NULL;
}

static bool has_parent(const struct ptrail_recording *recording,
                       const struct ptrail_process *process) {
    for (size_t index = 0; process->parent_pid && index < recording->processes.count; index++)
        if (recording->processes.items[index].pid == process->parent_pid)
            return true;
    return false;
}

/* In a script that works, a child may well exit with any status. */
static int interest_of(const struct ptrail_recording *recording,
                       const struct ptrail_process *process) {
    if (ptrail_process_has_crashed(process))
        return 3;
    if (has_parent(recording, process))
        return 0;
    if (process->ending.kind == PTRAIL_ENDING_UNKNOWN)
        return ptrail_last_child(recording, process) != NULL;
    return process->ending.exit_status ? 2 : 1;
}

size_t ptrail_recording_blame(const struct ptrail_recording *recording) {
    const struct ptrail_process *first = recording->processes.items;
    const struct ptrail_process *end = first + recording->processes.count, *blamed = end - 1;
    int most = 0;
    for (const struct ptrail_process *process = first; process < end; process++) {
        int interest = interest_of(recording, process);
        if (interest > most) {
            most = interest;
            blamed = process;
        }
    }
    for (const struct ptrail_process *child;
         blamed->ending.exit_status && (child = ptrail_last_child(recording, blamed)) &&
         child->ending.exit_status == blamed->ending.exit_status;)
        blamed = child;
    return (size_t)(blamed - first);
}
