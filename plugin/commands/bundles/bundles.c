/* trace schema, trace dump and trace save */
#include "base/text/signal_name.h"
#include "commands/framework/invocation.h"
#include "commands/places/places.h"
#include "recording/bundle/save.h"
#include "recording/load.h"
#include "trace/trace.h"
#include "values/values.h"

#include <inttypes.h>
#include <stdlib.h>

static void write_block(struct ptrail_writer *out, const char *text) {
    ptrail_write_lines(out, text);
    if (*text && text[strlen(text) - 1] != '\n')
        ptrail_write_char(out, '\n');
}

struct ptrail_error *ptrail_invoke_trace_schema(struct ptrail_invocation *invocation,
                                                const struct ptrail_trace_schema_options *options) {
    (void)options;
    if (!invocation->arguments.count)
        return ptrail_fail("trace schema cannot be invoked without a plug-in as argument");
    const char *name = invocation->arguments.items[0];
    if (strcmp(name, "intel-pt") != 0 && strcmp(name, "all") != 0)
        return ptrail_fail("no trace plug-in matches the specified type: \"%s\"", name);
    write_block(&invocation->out, ptrail_bundle_schema());
    return NULL;
}

static void write_buffer(struct ptrail_writer *out, const struct ptrail_buffer *buffer) {
    if (!buffer->data) {
        ptrail_write_text(out, ": not traced\n");
        return;
    }
    ptrail_write_text(out, ": ");
    ptrail_write_name(out, buffer->path ? buffer->path : "in memory");
    ptrail_write_format(out, " (%" PRIu64 " bytes)\n", buffer->data->size);
}

static void write_name(struct ptrail_writer *out, const char *name) {
    if (!name)
        return;
    ptrail_write_text(out, ", name = '");
    ptrail_write_name(out, name);
    ptrail_write_char(out, '\'');
}

static void write_process(struct ptrail_writer *out, const struct ptrail_process *process) {
    ptrail_write_format(out, "process %" PRIu64, process->pid);
    write_name(out, process->name);
    if (process->parent_pid)
        ptrail_write_format(out, ", parent = %" PRIu64, process->parent_pid);
    if (process->ending.kind == PTRAIL_ENDING_EXITED)
        ptrail_write_format(out, ": exited with status %d", process->ending.exit_status);
    else if (process->ending.kind == PTRAIL_ENDING_SIGNAL)
        ptrail_write_format(out, ": signal %s", ptrail_name_signal(process->ending.signal).text);
    ptrail_write_char(out, '\n');
}

static void write_thread(struct ptrail_writer *out, const struct ptrail_recording *recording,
                         const struct ptrail_recorded_thread *thread) {
    ptrail_write_format(out, "pid = %" PRIu64 ", tid = %" PRIu64,
                        recording->processes.items[thread->process_index].pid, thread->tid);
    write_name(out, thread->name);
    if (recording->kind == PTRAIL_PER_CPU)
        ptrail_write_text(out, ": in the CPUs' buffers\n");
    else
        write_buffer(out, &thread->buffer);
}

struct ptrail_error *ptrail_invoke_trace_dump(struct ptrail_invocation *invocation,
                                              const struct ptrail_trace_dump_options *options) {
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    for (size_t index = 0; recording->processes.count > 1 && index < recording->processes.count;
         index++)
        write_process(&invocation->out, &recording->processes.items[index]);
    for (size_t index = 0; index < recording->threads.count; index++)
        write_thread(&invocation->out, recording, &recording->threads.items[index]);
    for (size_t index = 0; index < recording->cpus.count; index++) {
        ptrail_write_format(&invocation->out, "cpu = %" PRIu32, recording->cpus.items[index].id);
        write_buffer(&invocation->out, &recording->cpus.items[index].buffer);
    }
    if (options->verbose && recording->description) {
        ptrail_write_text(&invocation->out, "\nDescription:\n");
        write_block(&invocation->out, recording->description);
    }
    return NULL;
}

static void warn(void *invocation, const char *text) {
    ptrail_invocation_warn(invocation, "%s", text);
}

static struct ptrail_error *find_debug_file(void *invocation, const struct ptrail_module *module,
                                            struct ptrail_arena *arena, const char **path) {
    (void)arena; /* the invocation's lasts longer */
    return ptrail_find_debug_path(invocation, module, module->load_address, path);
}

struct ptrail_error *ptrail_invoke_trace_save(struct ptrail_invocation *invocation,
                                              const struct ptrail_trace_save_options *options) {
    if (invocation->arguments.count != 1 || !*invocation->arguments.items[0])
        return ptrail_fail(
            "a single path to a directory where the trace bundle will be created is required");
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    char *description_path;
    PTRAIL_TRY(
        ptrail_recording_save(recording, invocation->arguments.items[0],
                              &(struct ptrail_save_options){.compact = options->compact,
                                                            .with_values = options->values,
                                                            .progress = invocation->progress,
                                                            .context = invocation,
                                                            .warn = warn,
                                                            .find_debug_file = find_debug_file},
                              &description_path));
    ptrail_write_text(&invocation->out, "Trace bundle description file written to: ");
    ptrail_write_name(&invocation->out, description_path);
    ptrail_write_char(&invocation->out, '\n');
    free(description_path);
    const char *absence = ptrail_values_absence(recording);
    if (options->values && absence)
        ptrail_invocation_warn(invocation, "no values were saved, as %s", absence);
    else if (!options->values && !absence)
        ptrail_write_text(&invocation->out, "Registers and memory were left out, as they may hold "
                                            "secrets; --values keeps them.\n");
    return NULL;
}
