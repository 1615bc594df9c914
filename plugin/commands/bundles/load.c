/* trace load */
#include "recording/load.h"
#include "base/map.h"
#include "commands/bundles/core_file.h"
#include "commands/framework/invocation.h"
#include "commands/host/load.h"

#include <inttypes.h>
#include <unistd.h>

/* The debugger's time grows with the square of their number, and it cannot be interrupted. */
enum { MOST_THREADS_IN_TARGET = 32768 };

static bool is_32_bit(const struct ptrail_process *process) {
    return process->triple && process->triple[0] == 'i'; /* i386 to i686 */
}

/* The core file is a Linux one, and the debugger refuses it for any other system. */
static const char *linux_triple(const struct ptrail_process *process) {
    if (process->triple && strstr(process->triple, "-linux"))
        return process->triple;
    return is_32_bit(process) ? "i386-unknown-linux" : "x86_64-unknown-linux";
}

static void add_modules(const struct ptrail_process *process, const struct ptrail_map *mapped_last,
                        bool wants_mapped, struct ptrail_host_process *described) {
    for (size_t index = 0; index < process->modules.count; index++) {
        const struct ptrail_module *module = process->modules.items[index];
        bool is_mapped =
            process->epochs.count == 1 || ptrail_map_get(mapped_last, (uintptr_t)module);
        if (is_mapped == wants_mapped && module->file && module->is_elf && !module->problem)
            described->modules[described->module_count++] = (struct ptrail_host_module){
                module->file, module->system_path, module->bias, is_mapped};
    }
}

static struct ptrail_error *describe_modules(struct ptrail_arena *arena,
                                             const struct ptrail_process *process,
                                             struct ptrail_host_process *described) {
    described->modules =
        ptrail_arena_allocate(arena, (process->modules.count + 1) * sizeof *described->modules);
    if (!described->modules)
        return ptrail_out_of_memory();
    const struct ptrail_space *last = process->epochs.items[process->epochs.count - 1].space;
    struct ptrail_map mapped = {0};
    bool fits = true;
    for (const struct ptrail_mapping *mapping = ptrail_space_next(last, 0); fits && mapping;
         mapping = ptrail_space_next(last, mapping->end))
        fits = ptrail_map_put(&mapped, (uintptr_t)mapping->module, &mapped);
    /* The debugger takes the first for the program, which must not be the one before an exec. */
    add_modules(process, &mapped, true, described);
    add_modules(process, &mapped, false, described);
    ptrail_map_deinit(&mapped);
    return fits ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *describe_threads(struct ptrail_arena *arena,
                                             const struct ptrail_recording *recording,
                                             struct ptrail_host_process *processes) {
    for (size_t index = 0; index < recording->threads.count; index++)
        processes[recording->threads.items[index].process_index].thread_count++;
    for (size_t index = 0; index < recording->processes.count; index++) {
        struct ptrail_host_process *process = &processes[index];
        if (process->thread_count > MOST_THREADS_IN_TARGET)
            return ptrail_fail("process %" PRIu64
                               " has %zu threads, but a target can have at most %d",
                               recording->processes.items[index].pid, process->thread_count,
                               MOST_THREADS_IN_TARGET);
        process->threads =
            ptrail_arena_allocate(arena, (process->thread_count + 1) * sizeof *process->threads);
        if (!process->threads)
            return ptrail_out_of_memory();
        process->thread_count = 0;
    }
    for (size_t index = 0; index < recording->threads.count; index++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[index];
        struct ptrail_host_process *process = &processes[thread->process_index];
        process->threads[process->thread_count++] =
            (struct ptrail_host_identity){thread->tid, thread->name};
    }
    return NULL;
}

static struct ptrail_error *describe_processes(struct ptrail_arena *arena,
                                               const struct ptrail_recording *recording,
                                               struct ptrail_host_process *processes) {
    PTRAIL_TRY(describe_threads(arena, recording, processes));
    for (size_t index = 0; index < recording->processes.count; index++) {
        const struct ptrail_process *process = &recording->processes.items[index];
        struct ptrail_host_process *described = &processes[index];
        described->triple = linux_triple(process);
        described->pid = process->pid;
        PTRAIL_TRY(describe_modules(arena, process, described));
        PTRAIL_TRY(ptrail_core_file_create(described->thread_count, is_32_bit(process), arena,
                                           &described->core_file));
    }
    return NULL;
}

static struct ptrail_error *create_targets(struct ptrail_invocation *invocation,
                                           struct ptrail_recording *recording) {
    size_t count = recording->processes.count;
    struct ptrail_host_process *processes =
        ptrail_arena_allocate(&invocation->arena, (count + 1) * sizeof *processes);
    if (!processes)
        return ptrail_out_of_memory();
    struct ptrail_error *error = describe_processes(&invocation->arena, recording, processes);
    if (!error)
        error = invocation->host->load->create_targets(invocation->context, processes, count,
                                                       &invocation->progress, recording);
    for (size_t index = 0; index < count && processes[index].core_file; index++)
        unlink(processes[index].core_file);
    return error;
}

struct ptrail_error *ptrail_run_trace_load(struct ptrail_invocation *invocation,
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
