#include "commands/live.h"

#include <inttypes.h>

static void deinit_live(void *state) {
    struct ptrail_live *live = state;
    ptrail_capture_destroy(live->capture);
    *live = (struct ptrail_live){0};
}

static const struct ptrail_state_kind live_kind = {sizeof(struct ptrail_live), deinit_live};

static void forget(struct ptrail_call *call, struct ptrail_live *live) {
    if (!live->capture)
        return;
    deinit_live(live);
    ptrail_live_publish(call, live);
}

struct ptrail_error *ptrail_live_get(struct ptrail_call *call, struct ptrail_live **live) {
    struct ptrail_live *state = ptrail_states_get(&call->target->states, &live_kind);
    if (!state)
        return ptrail_out_of_memory();
    uint32_t process = call->host->live->current_stop(call->context).process;
    /* Breakpoint commands and stop hooks can run before the launch returns. */
    if (state->is_launching && process != state->process)
        state->is_launching = false;
    else if (process != state->process)
        forget(call, state);
    state->process = process;
    *live = state;
    return NULL;
}

static bool is_alive(const struct ptrail_call *call) {
    return call->host->process_state(call->context) >= PTRAIL_PROCESS_RUNNING;
}

struct ptrail_error *ptrail_live_look(struct ptrail_call *call, struct ptrail_live *live,
                                      struct ptrail_inferior *inferior) {
    size_t count = is_alive(call) ? call->host->thread_count(call->context) : 0;
    uint64_t *tids = ptrail_arena_allocate(&call->arena, (count + 1) * sizeof *tids);
    if (!tids)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < count; i++)
        tids[i] = call->host->thread_at(call->context, i).tid;
    *inferior = (struct ptrail_inferior){.is_alive = count,
                                         .is_local = live->place == PTRAIL_PROCESS_LOCAL,
                                         .tids = tids,
                                         .tid_count = count};
    PTRAIL_TRY(
        call->host->live->describe(call->context, &call->arena, !inferior->is_local, inferior));
    return ptrail_capture_notice(live->capture, inferior);
}

static struct ptrail_error *refresh(struct ptrail_call *call, struct ptrail_recording **fresh) {
    struct ptrail_live *live;
    PTRAIL_TRY(ptrail_live_get(call, &live));
    uint32_t stop = call->host->live->current_stop(call->context).stop;
    if (!live->capture || (live->is_current && live->stop == stop))
        return NULL;
    struct ptrail_inferior inferior;
    PTRAIL_TRY(ptrail_live_look(call, live, &inferior));
    PTRAIL_TRY(ptrail_capture_snapshot(live->capture, &inferior, fresh));
    live->is_current = true;
    live->stop = stop;
    for (size_t i = 0; i < (*fresh)->warnings.count; i++)
        ptrail_call_warn(call, "%s", (*fresh)->warnings.items[i]);
    return NULL;
}

void ptrail_live_publish(struct ptrail_call *call, struct ptrail_live *live) {
    bool is_tracing = live->capture && ptrail_capture_is_tracing(live->capture);
    live->is_current = false;
    if (is_tracing)
        call->target->refresh = refresh;
    else if (call->target->refresh)
        ptrail_target_drop_trace(call->target);
    call->host->live->set_watching(
        call->context, is_tracing && !ptrail_capture_recorder(live->capture)->methods->report_code);
}

void ptrail_live_announce(struct ptrail_call *call, const struct ptrail_capture *capture,
                          const char *subject, const struct ptrail_capture_options *options) {
    static const char *const units[] = {"KiB", "MiB", "GiB"};
    size_t unit = PTRAIL_MIN((size_t)__builtin_ctzll(options->buffer_size) / 10, 3) - 1;
    ptrail_write_format(
        &call->out, "Tracing %s with the %s recorder, keeping the newest %" PRIu64 " %s per %s.\n",
        subject, ptrail_capture_recorder(capture)->methods->name,
        options->buffer_size >> 10 * (unit + 1), units[unit], options->per_cpu ? "CPU" : "thread");
}

/* An error here comes up again, and is shown, at the next command that needs the trace. */
struct ptrail_error *ptrail_live_notice(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target) {
    struct ptrail_call call;
    struct ptrail_live *live = NULL;
    struct ptrail_inferior inferior;
    ptrail_call_init(&call, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&call, &live);
    if (!error && live->capture)
        error = ptrail_live_look(&call, live, &inferior);
    ptrail_error_destroy(ptrail_call_finish(&call, error));
    return live && live->capture ? ptrail_capture_take_refusal(live->capture) : NULL;
}

void ptrail_live_tidy(struct ptrail_session *session, struct ptrail_context *context,
                      struct ptrail_target *target, bool has_ended) {
    struct ptrail_call call;
    struct ptrail_live *live = NULL;
    ptrail_call_init(&call, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&call, &live);
    if (!error && has_ended)
        forget(&call, live);
    ptrail_error_destroy(ptrail_call_finish(&call, error));
}
