/* Whether a run has failed, the sentence that says how, and the process whose story to tell. */
#include "commands/run/outcome.h"

#include "base/text/signal_name.h"
#include "base/text/writer.h"
#include "recording/blame.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_NAMED_CHILDREN = 5 };

static void write_ending(struct ptrail_writer *out, int signal, int exit_status) {
    if (signal)
        ptrail_write_format(out, " died of %s (%s)", ptrail_name_signal(signal).text,
                            strsignal(signal));
    else
        ptrail_write_format(out, " exited with status %d", exit_status);
}

static void write_child(struct ptrail_writer *out, const struct ptrail_process *child) {
    ptrail_write_name(out, child->name ? child->name : "");
    ptrail_write_format(out, " (pid %" PRIu64 ")", child->pid);
}

/* Gives the last of them, or null. */
static const struct ptrail_process *
write_running_children(struct ptrail_writer *out, const struct ptrail_recording *recording) {
    const struct ptrail_process *last = NULL;
    size_t count = 0;
    for (size_t i = 1; i < recording->processes.count; i++) {
        if (recording->processes.items[i].ending.kind != PTRAIL_ENDING_UNKNOWN)
            continue;
        last = &recording->processes.items[i];
        if (count++ < MOST_NAMED_CHILDREN) {
            ptrail_write_text(out, count > 1 ? ", " : ". Still running: ");
            write_child(out, last);
        }
    }
    if (count > MOST_NAMED_CHILDREN)
        ptrail_write_format(out, " and %zu more", count - MOST_NAMED_CHILDREN);
    return last;
}

/* Gives the process to show. */
static const struct ptrail_process *write_children(struct ptrail_writer *out,
                                                   const struct ptrail_recording *recording,
                                                   const struct ptrail_run_outcome *outcome) {
    const struct ptrail_process *program = recording->processes.items;
    const struct ptrail_process *shown = outcome->signal && outcome->signal != SIGPIPE
                                             ? program
                                             : program + ptrail_recording_blame(recording);
    const struct ptrail_process *named =
        shown != program || !outcome->exit_status ? shown : ptrail_last_child(recording, program);
    if (named && named != program &&
        (named->ending.exit_status || ptrail_process_has_crashed(named))) {
        ptrail_write_text(out, ", and its child ");
        write_child(out, named);
        write_ending(out, named->ending.signal, named->ending.exit_status);
    }
    const struct ptrail_process *running =
        outcome->has_timed_out ? write_running_children(out, recording) : NULL;
    return running && shown == program ? running : shown;
}

struct ptrail_error *ptrail_judge_run(const struct ptrail_recording *recording, const char *name,
                                      struct ptrail_run_outcome *outcome) {
    const struct ptrail_process *program = recording->processes.items;
    outcome->exit_status = program->ending.exit_status;
    outcome->signal = outcome->has_timed_out ? 0 : program->ending.signal;
    for (size_t i = 0; i < recording->threads.count && !outcome->has_timed_out; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        if (!thread->process_index && thread->ending.kind == PTRAIL_ENDING_SIGNAL)
            outcome->signal = thread->ending.signal;
    }

    struct ptrail_writer reason = {0};
    ptrail_write_name(&reason, name);
    if (outcome->has_timed_out)
        ptrail_write_text(&reason, " timed out");
    else
        write_ending(&reason, outcome->signal, outcome->exit_status);
    if (outcome->runs > 1)
        ptrail_write_format(&reason, " in run %" PRIu64, outcome->runs);
    const struct ptrail_process *shown = write_children(&reason, recording, outcome);
    outcome->shown_process = (size_t)(shown - program);
    outcome->has_failed = outcome->has_timed_out || outcome->exit_status ||
                          ptrail_process_has_crashed(shown) ||
                          (outcome->signal && outcome->signal != SIGPIPE);
    const char *text = ptrail_writer_text(&reason);
    if ((outcome->is_known = text)) {
        snprintf(outcome->reason, sizeof outcome->reason, "%s", text);
        snprintf(outcome->shown_name, sizeof outcome->shown_name, "%s",
                 shown->name ? shown->name : name);
    }
    ptrail_writer_deinit(&reason);
    return text ? NULL : ptrail_out_of_memory();
}
