#include "commands/live/live.h"

#include <inttypes.h>

static void deinit_live(void *state) {
    struct ptrail_live *live = state;
    ptrail_capture_destroy(live->capture);
    *live = (struct ptrail_live){0};
}

static const struct ptrail_state_kind live_kind = {sizeof(struct ptrail_live), deinit_live};

static void forget(struct ptrail_invocation *invocation, struct ptrail_live *live) {
    if (!live->capture)
        return;
    deinit_live(live);
    ptrail_live_publish(invocation, live);
}

struct ptrail_error *ptrail_live_get(struct ptrail_invocation *invocation,
                                     struct ptrail_live **live) {
    struct ptrail_live *state = ptrail_states_get(&invocation->target->states, &live_kind);
    if (!state)
        return ptrail_out_of_memory();
    uint32_t process = invocation->host->live->current_stop(invocation->context).process;
    /* Breakpoint commands and stop hooks can run before the launch returns. */
    if (state->is_launching && process != state->process)
        state->is_launching = false;
    else if (process != state->process)
        forget(invocation, state);
    state->process = process;
    *live = state;
    return NULL;
}

static bool is_alive(const struct ptrail_invocation *invocation) {
    return invocation->host->process_state(invocation->context) >= PTRAIL_PROCESS_RUNNING;
}

struct ptrail_error *ptrail_live_look(struct ptrail_invocation *invocation,
                                      struct ptrail_live *live, struct ptrail_inferior *inferior) {
    size_t count = is_alive(invocation) ? invocation->host->thread_count(invocation->context) : 0;
    uint64_t *tids = ptrail_arena_allocate(&invocation->arena, (count + 1) * sizeof *tids);
    if (!tids)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < count; i++)
        tids[i] = invocation->host->thread_at(invocation->context, i).tid;
    *inferior = (struct ptrail_inferior){
        .is_alive = count, .is_local = live->is_local, .tids = tids, .tid_count = count};
    PTRAIL_TRY(invocation->host->live->describe(invocation->context, &invocation->arena,
                                                !inferior->is_local, inferior));
    return ptrail_capture_notice(live->capture, inferior);
}

static struct ptrail_error *refresh(struct ptrail_invocation *invocation,
                                    struct ptrail_recording **fresh) {
    struct ptrail_live *live;
    PTRAIL_TRY(ptrail_live_get(invocation, &live));
    uint32_t stop = invocation->host->live->current_stop(invocation->context).stop;
    if (!live->capture || (live->is_current && live->stop == stop))
        return NULL;
    struct ptrail_inferior inferior;
    PTRAIL_TRY(ptrail_live_look(invocation, live, &inferior));
    PTRAIL_TRY(ptrail_capture_snapshot(live->capture, &inferior, fresh));
    live->is_current = true;
    live->stop = stop;
    for (size_t i = 0; i < (*fresh)->warnings.count; i++)
        ptrail_invocation_warn(invocation, "%s", (*fresh)->warnings.items[i]);
    return NULL;
}

void ptrail_live_publish(struct ptrail_invocation *invocation, struct ptrail_live *live) {
    bool is_tracing = live->capture && ptrail_capture_is_tracing(live->capture);
    live->is_current = false;
    if (is_tracing)
        invocation->target->refresh = refresh;
    else if (invocation->target->refresh)
        ptrail_target_drop_trace(invocation->target);
    invocation->host->live->set_watching(
        invocation->context,
        is_tracing && !ptrail_capture_recorder(live->capture)->methods->report_code);
}

void ptrail_live_announce(struct ptrail_invocation *invocation,
                          const struct ptrail_capture *capture, const char *subject,
                          const struct ptrail_capture_options *options) {
    static const char *const units[] = {"KiB", "MiB", "GiB"};
    size_t unit = PTRAIL_MIN((size_t)__builtin_ctzll(options->buffer_size) / 10, 3) - 1;
    ptrail_write_format(
        &invocation->out,
        "Tracing %s with the %s recorder, keeping the newest %" PRIu64 " %s per %s.\n", subject,
        ptrail_capture_recorder(capture)->methods->name, options->buffer_size >> 10 * (unit + 1),
        units[unit], options->per_cpu ? "CPU" : "thread");
}

/* An error here comes up again, and is shown, at the next command that needs the trace. */
struct ptrail_error *ptrail_live_notice(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target) {
    struct ptrail_invocation invocation;
    struct ptrail_live *live = NULL;
    struct ptrail_inferior inferior;
    ptrail_invocation_init(&invocation, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&invocation, &live);
    if (!error && live->capture)
        error = ptrail_live_look(&invocation, live, &inferior);
    ptrail_error_destroy(ptrail_invocation_finish(&invocation, error));
    return live && live->capture ? ptrail_capture_take_refusal(live->capture) : NULL;
}

void ptrail_live_tidy(struct ptrail_session *session, struct ptrail_context *context,
                      struct ptrail_target *target, bool has_ended) {
    struct ptrail_invocation invocation;
    struct ptrail_live *live = NULL;
    ptrail_invocation_init(&invocation, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&invocation, &live);
    if (!error && has_ended)
        forget(&invocation, live);
    ptrail_error_destroy(ptrail_invocation_finish(&invocation, error));
}
