#include "commands/session.h"

#include "commands/call.h"
#include "commands/settings.h"
#include "trace/trace.h"

#include <limits.h>
#include <stdlib.h>

struct ptrail_source {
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
    struct ptrail_source *source = target->source;
    target->source = NULL;
    target->refresh = NULL;
    target->process_index = 0;
    if (!source || --source->references)
        return;
    ptrail_states_deinit(&source->states);
    ptrail_trace_release(source->trace);
    ptrail_recording_release(source->recording);
    free(source);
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
    struct ptrail_source *source = calloc(1, sizeof *source);
    if (!source)
        return ptrail_out_of_memory();
    source->recording = ptrail_recording_retain(recording);
    source->references = count;
    for (size_t index = 0; index < count; index++) {
        targets[index]->source = source;
        targets[index]->process_index = index;
    }
    return NULL;
}

static struct ptrail_error *refresh_recording(struct ptrail_call *call) {
    struct ptrail_target *target = call->target;
    struct ptrail_recording *fresh = NULL;
    PTRAIL_TRY(target->refresh(call, &fresh));
    if (!fresh)
        return NULL;
    if (!target->source) {
        if (!(target->source = calloc(1, sizeof *target->source))) {
            ptrail_recording_release(fresh);
            return ptrail_out_of_memory();
        }
        target->source->references = 1;
    }
    ptrail_recording_release(target->source->recording);
    target->source->recording = fresh;
    return NULL;
}

static struct ptrail_error *refresh_trace(struct ptrail_source *source,
                                          struct ptrail_thresholds thresholds) {
    bool same_thresholds = source->trace &&
                           source->thresholds.loop_check == thresholds.loop_check &&
                           source->thresholds.give_up == thresholds.give_up;
    if (same_thresholds && ptrail_trace_recording(source->trace) == source->recording)
        return NULL;
    struct ptrail_trace *trace;
    PTRAIL_TRY(ptrail_trace_create(source->recording, &thresholds,
                                   same_thresholds ? source->trace : NULL, &trace));
    ptrail_states_deinit(&source->states);
    ptrail_trace_release(source->trace);
    source->trace = trace;
    source->thresholds = thresholds;
    return NULL;
}

struct ptrail_error *ptrail_call_open_trace(struct ptrail_call *call) {
    if (call->trace)
        return NULL;
    if (call->target->refresh)
        PTRAIL_TRY(refresh_recording(call));
    struct ptrail_source *source = call->target->source;
    if (!source)
        return ptrail_fail("process is not being traced");
    ptrail_settings_import(call);
    const struct ptrail_settings *settings = &call->session->settings;
    PTRAIL_TRY(
        refresh_trace(source, (struct ptrail_thresholds){settings->loop_check, settings->give_up}));
    call->trace = ptrail_trace_retain(source->trace);
    call->trace_states = &source->states;
    ptrail_trace_set_workers(call->trace, (unsigned)PTRAIL_MIN(settings->decode_threads, UINT_MAX));
    ptrail_trace_set_progress(call->trace, call->progress);
    return NULL;
}
