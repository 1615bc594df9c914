/* trace load */
#include "recording/load.h"
#include "commands/host/load.h"
#include "commands/replay/replay.h"
#include "recording/blame.h"
#include "server/protocol/registers.h"

#include <inttypes.h>

/* The debugger's time grows with the square of their number, and it cannot be interrupted. */
enum { MOST_THREADS_IN_TARGET = 32768 };
enum { MOST_AWAKE_PROCESSES = 16 };

struct ptrail_error *ptrail_targets_load(struct ptrail_target *const *targets,
                                         struct ptrail_recording *recording) {
    PTRAIL_TRY(ptrail_targets_attach(targets, recording));
    for (size_t index = 0; index < recording->processes.count; index++)
        targets[index]->wake = ptrail_connect_replay;
    return NULL;
}

static struct ptrail_error *check_thread_counts(struct ptrail_arena *arena,
                                                const struct ptrail_recording *recording) {
    size_t *counts =
        ptrail_arena_allocate(arena, (recording->processes.count + 1) * sizeof *counts);
    if (!counts)
        return ptrail_out_of_memory();
    for (size_t index = 0; index < recording->threads.count; index++)
        counts[recording->threads.items[index].process_index]++;
    for (size_t index = 0; index < recording->processes.count; index++)
        if (counts[index] > MOST_THREADS_IN_TARGET)
            return ptrail_fail(
                "process %" PRIu64 " has %zu threads, but a target can have at most %d",
                recording->processes.items[index].pid, counts[index], MOST_THREADS_IN_TARGET);
    return NULL;
}

static struct ptrail_error *create_targets(struct ptrail_invocation *invocation,
                                           struct ptrail_recording *recording) {
    PTRAIL_TRY(check_thread_counts(&invocation->arena, recording));
    size_t count = recording->processes.count, selected = ptrail_recording_blame(recording);
    struct ptrail_host_process *processes =
        ptrail_arena_allocate(&invocation->arena, (count + 1) * sizeof *processes);
    if (!processes)
        return ptrail_out_of_memory();
    for (size_t index = 0; index < count; index++) {
        const struct ptrail_process *process = &recording->processes.items[index];
        processes[index] =
            (struct ptrail_host_process){process->pid, ptrail_linux_triple(process->triple),
                                         count <= MOST_AWAKE_PROCESSES || index == selected};
    }
    return invocation->host->load->create_targets(invocation->context, processes, count, selected,
                                                  &invocation->progress, recording);
}

struct ptrail_error *ptrail_invoke_trace_load(struct ptrail_invocation *invocation,
                                              const struct ptrail_trace_load_options *options) {
    if (invocation->arguments.count != 1)
        return ptrail_fail("a single path to a JSON file containing the description of the trace "
                           "bundle is required");
    struct ptrail_texts folders;
    PTRAIL_TRY(
        invocation->host->load->search_paths(invocation->context, &invocation->arena, &folders));
    struct ptrail_recording *recording;
    PTRAIL_TRY(ptrail_recording_load(
        invocation->arguments.items[0],
        &(struct ptrail_load_options){folders.items, folders.count, invocation->progress},
        &recording));

    struct ptrail_error *error = create_targets(invocation, recording);
    for (size_t index = 0; !error && index < recording->warnings.count; index++)
        ptrail_invocation_warn(invocation, "%s", recording->warnings.items[index]);
    if (!error && options->verbose)
        ptrail_write_text(&invocation->out, "loading trace with plugin intel-pt\n");
    ptrail_recording_release(recording);
    return error;
}
