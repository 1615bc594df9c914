#include "commands/framework/session.h"

#include "commands/framework/command.h"
#include "commands/framework/invocation.h"
#include "commands/framework/settings.h"
#include "trace/trace.h"

#include <limits.h>
#include <stdlib.h>

struct ptrail_shared_trace {
    size_t references;
    struct ptrail_recording *recording;
    /* Made when first needed, and again when the recording or the thresholds change. */
    struct ptrail_trace *trace;
    struct ptrail_thresholds thresholds;
    struct ptrail_states states;
};

void ptrail_session_init(struct ptrail_session *session, const struct ptrail_host *host) {
    *session = (struct ptrail_session){.host = host};
    ptrail_options_reset(&ptrail_setting_table, &session->settings);
}

void ptrail_session_deinit(struct ptrail_session *session) {
    ptrail_states_deinit(&session->states);
}

void ptrail_target_drop_trace(struct ptrail_target *target) {
    struct ptrail_shared_trace *shared = target->shared;
    target->shared = NULL;
    target->refresh = NULL;
    target->process_index = 0;
    if (!shared || --shared->references)
        return;
    ptrail_states_deinit(&shared->states);
    ptrail_trace_release(shared->trace);
    ptrail_recording_release(shared->recording);
    free(shared);
}

void ptrail_target_deinit(struct ptrail_target *target) {
    ptrail_target_drop_trace(target);
    ptrail_states_deinit(&target->states);
}

struct ptrail_error *ptrail_targets_attach(struct ptrail_target *const *targets,
                                           struct ptrail_recording *recording) {
    size_t count = recording->processes.count;
    if (!count)
        return NULL;
    struct ptrail_shared_trace *shared = calloc(1, sizeof *shared);
    if (!shared)
        return ptrail_out_of_memory();
    shared->recording = ptrail_recording_retain(recording);
    shared->references = count;
    for (size_t index = 0; index < count; index++) {
        targets[index]->shared = shared;
        targets[index]->process_index = index;
    }
    return NULL;
}

void ptrail_target_share(struct ptrail_target *to, const struct ptrail_target *from) {
    from->shared->references++;
    ptrail_target_drop_trace(to);
    to->shared = from->shared;
    to->process_index = from->process_index;
}

/* Gives the target a trace that no other target shows, so that its recording can be replaced. */
static bool stop_sharing(struct ptrail_target *target) {
    struct ptrail_shared_trace *old = target->shared;
    if (old && old->references == 1)
        return true;
    struct ptrail_shared_trace *own = calloc(1, sizeof *own);
    if (!own)
        return false;
    own->references = 1;
    if (old) {
        old->references--;
        own->trace = old->trace ? ptrail_trace_retain(old->trace) : NULL;
        own->thresholds = old->thresholds;
    }
    target->shared = own;
    return true;
}

static struct ptrail_error *refresh_recording(struct ptrail_invocation *invocation) {
    struct ptrail_target *target = invocation->target;
    struct ptrail_recording *fresh = NULL;
    PTRAIL_TRY(target->refresh(invocation, &fresh));
    if (!fresh)
        return NULL;
    if (!stop_sharing(target)) {
        ptrail_recording_release(fresh);
        return ptrail_out_of_memory();
    }
    ptrail_recording_release(target->shared->recording);
    target->shared->recording = fresh;
    return NULL;
}

static struct ptrail_error *refresh_trace(struct ptrail_shared_trace *shared,
                                          struct ptrail_thresholds thresholds) {
    bool same_thresholds = shared->trace &&
                           shared->thresholds.loop_check == thresholds.loop_check &&
                           shared->thresholds.give_up == thresholds.give_up;
    if (same_thresholds && ptrail_trace_recording(shared->trace) == shared->recording)
        return NULL;
    struct ptrail_trace *trace;
    PTRAIL_TRY(ptrail_trace_create(shared->recording, &thresholds,
                                   same_thresholds ? shared->trace : NULL, &trace));
    ptrail_states_deinit(&shared->states);
    ptrail_trace_release(shared->trace);
    shared->trace = trace;
    shared->thresholds = thresholds;
    return NULL;
}

const struct ptrail_process *ptrail_target_process(const struct ptrail_target *target) {
    const struct ptrail_recording *recording = target->shared ? target->shared->recording : NULL;
    return recording ? &recording->processes.items[target->process_index] : NULL;
}

/* The debugger maps these files, and reads their symbols only when asked. If one has been cut short
 * since, that would raise SIGBUS; if overwritten, it would give another program's names. */
static struct ptrail_error *check_module_files(const struct ptrail_process *process) {
    for (size_t index = 0; index < process->modules.count; index++) {
        const struct ptrail_module *module = process->modules.items[index];
        char byte;
        if (module->file && module->data)
            PTRAIL_TRY(ptrail_data_read(module->data, 0, sizeof byte, &byte));
    }
    return NULL;
}

struct ptrail_error *ptrail_invocation_open_trace(struct ptrail_invocation *invocation) {
    if (invocation->trace)
        return NULL;
    if (invocation->target->refresh)
        PTRAIL_TRY(refresh_recording(invocation));
    struct ptrail_shared_trace *shared = invocation->target->shared;
    if (!shared)
        return ptrail_fail("process is not being traced");
    if (!invocation->target->refresh)
        PTRAIL_TRY(check_module_files(ptrail_target_process(invocation->target)));
    ptrail_settings_import(invocation);
    const struct ptrail_settings *settings = &invocation->session->settings;
    PTRAIL_TRY(
        refresh_trace(shared, (struct ptrail_thresholds){settings->loop_check, settings->give_up}));
    invocation->trace = ptrail_trace_retain(shared->trace);
    invocation->trace_states = &shared->states;
    ptrail_trace_set_workers(invocation->trace,
                             (unsigned)PTRAIL_MIN(settings->decode_threads, UINT_MAX));
    ptrail_trace_set_progress(invocation->trace, invocation->progress);
    return NULL;
}
