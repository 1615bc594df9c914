/* trace schema, trace dump and trace save */
#include "commands/framework/invocation.h"
#include "recording/bundle/save.h"
#include "recording/load.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

static void write_block(struct ptrail_writer *out, const char *text) {
    ptrail_write_lines(out, text);
    if (*text && text[strlen(text) - 1] != '\n')
        ptrail_write_char(out, '\n');
}

struct ptrail_error *ptrail_run_trace_schema(struct ptrail_invocation *invocation,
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

static void write_thread(struct ptrail_writer *out, const struct ptrail_recording *recording,
                         const struct ptrail_recorded_thread *thread) {
    ptrail_write_format(out, "pid = %" PRIu64 ", tid = %" PRIu64,
                        recording->processes.items[thread->process_index].pid, thread->tid);
    if (thread->name) {
        ptrail_write_text(out, ", name = '");
        ptrail_write_name(out, thread->name);
        ptrail_write_char(out, '\'');
    }
    if (recording->kind == PTRAIL_PER_CPU)
        ptrail_write_text(out, ": in the CPUs' buffers\n");
    else
        write_buffer(out, &thread->buffer);
}

struct ptrail_error *ptrail_run_trace_dump(struct ptrail_invocation *invocation,
                                           const struct ptrail_trace_dump_options *options) {
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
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

struct ptrail_error *ptrail_run_trace_save(struct ptrail_invocation *invocation,
                                           const struct ptrail_trace_save_options *options) {
    if (invocation->arguments.count != 1 || !*invocation->arguments.items[0])
        return ptrail_fail(
            "a single path to a directory where the trace bundle will be created is required");
    char *description_path;
    PTRAIL_TRY(ptrail_recording_save(
        ptrail_trace_recording(invocation->trace), invocation->arguments.items[0],
        &(struct ptrail_save_options){.compact = options->compact,
                                      .progress = invocation->progress},
        &description_path));
    ptrail_write_text(&invocation->out, "Trace bundle description file written to: ");
    ptrail_write_name(&invocation->out, description_path);
    ptrail_write_char(&invocation->out, '\n');
    free(description_path);
    return NULL;
}
