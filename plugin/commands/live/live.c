#include "commands/live/live.h"

#include "base/text/text.h"
#include "commands/replay/replay.h"

#include <inttypes.h>
#include <signal.h>

static void deinit_live(void *state) {
    struct ptrail_live *live = state;
    ptrail_relay_destroy(live->relay);
    ptrail_capture_destroy(live->capture);
    ptrail_arena_deinit(&live->last_look_arena);
    *live = (struct ptrail_live){0};
}

static const struct ptrail_state_kind live_kind = {sizeof(struct ptrail_live), deinit_live};

void ptrail_live_forget(struct ptrail_invocation *invocation, struct ptrail_live *live) {
    if (!live->capture)
        return;
    if (live->relay)
        ptrail_withdraw_replay(invocation->target);
    deinit_live(live);
    ptrail_live_publish(invocation, live);
}

struct ptrail_error *ptrail_live_get(struct ptrail_invocation *invocation,
                                     struct ptrail_live **live) {
    struct ptrail_live *state = ptrail_states_get(&invocation->target->states, &live_kind);
    if (!state)
        return ptrail_out_of_memory();
    uint32_t process = invocation->host->live->current_stop(invocation->context).process;
    if (process != state->process)
        ptrail_live_forget(invocation, state);
    state->process = process;
    *live = state;
    return NULL;
}

/* The debugger's word on a kill changes only when someone reads the event. */
static bool is_alive(const struct ptrail_invocation *invocation, const struct ptrail_live *live) {
    return !live->is_killed &&
           invocation->host->process_state(invocation->context) >= PTRAIL_PROCESS_RUNNING;
}

static struct ptrail_error *describe(struct ptrail_invocation *invocation,
                                     const struct ptrail_live *live, struct ptrail_arena *arena,
                                     struct ptrail_inferior *inferior) {
    size_t count =
        is_alive(invocation, live) ? invocation->host->thread_count(invocation->context) : 0;
    uint64_t *tids = ptrail_arena_allocate(arena, (count + 1) * sizeof *tids);
    if (!tids)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < count; i++)
        tids[i] = invocation->host->thread_at(invocation->context, i).tid;
    *inferior = (struct ptrail_inferior){
        .is_alive = count, .is_local = live->is_local, .tids = tids, .tid_count = count};
    return invocation->host->live->describe(invocation->context, arena, !inferior->is_local,
                                            inferior);
}

struct ptrail_error *ptrail_live_look(struct ptrail_invocation *invocation,
                                      struct ptrail_live *live, struct ptrail_inferior *inferior) {
    PTRAIL_TRY(describe(invocation, live, &invocation->arena, inferior));
    return ptrail_capture_follow(live->capture, inferior);
}

static struct ptrail_ending ending_at(const struct ptrail_thread_stop *stop) {
    bool is_access = stop->signal == SIGSEGV || stop->signal == SIGBUS;
    /* A signal that a process has sent has no positive code. */
    bool is_fault =
        stop->signal_code > 0 && (is_access || stop->signal == SIGILL || stop->signal == SIGFPE);
    bool has_address = is_fault && is_access && stop->signal_code != SI_KERNEL;
    return (struct ptrail_ending){.kind =
                                      stop->signal ? PTRAIL_ENDING_SIGNAL : PTRAIL_ENDING_STOPPED,
                                  .signal = stop->signal,
                                  .is_fault = is_fault,
                                  .has_fault_address = has_address,
                                  .fault_address = has_address ? stop->signal_address : 0,
                                  .address = stop->address,
                                  .description = stop->description,
                                  .return_addresses = stop->return_addresses,
                                  .return_address_count = stop->return_address_count};
}

/* This unwinds every stack, so it is left until a command needs the trace. */
static struct ptrail_error *add_endings(struct ptrail_invocation *invocation,
                                        struct ptrail_arena *arena,
                                        struct ptrail_inferior *inferior) {
    struct ptrail_ending *endings =
        ptrail_arena_allocate(arena, (inferior->tid_count + 1) * sizeof *endings);
    if (!endings)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < inferior->tid_count; i++) {
        struct ptrail_thread_stop stop;
        PTRAIL_TRY(invocation->host->live->describe_stop(invocation->context, i, arena, &stop));
        endings[i] = ending_at(&stop);
    }
    inferior->endings = endings;
    return NULL;
}

/* A process that was killed is described as it stood before. */
static struct ptrail_error *look_closely(struct ptrail_invocation *invocation,
                                         struct ptrail_live *live,
                                         struct ptrail_inferior *inferior) {
    if (!is_alive(invocation, live)) {
        PTRAIL_TRY(ptrail_live_look(invocation, live, inferior));
        if (live->is_killed) {
            inferior->tids = live->last_look.tids;
            inferior->endings = live->last_look.endings;
            inferior->tid_count = live->last_look.tid_count;
        }
        return NULL;
    }
    live->last_look = (struct ptrail_inferior){0};
    ptrail_arena_deinit(&live->last_look_arena);
    PTRAIL_TRY(describe(invocation, live, &live->last_look_arena, inferior));
    PTRAIL_TRY(ptrail_capture_follow(live->capture, inferior));
    PTRAIL_TRY(add_endings(invocation, &live->last_look_arena, inferior));
    live->last_look = *inferior;
    return NULL;
}

/* An expression adds nothing to the trace, so the recording and all that commands keep about it can
 * stay. Values are the exception, as they are worked out from the memory of the present. */
static bool is_up_to_date(const struct ptrail_live *live, uint32_t stop, uint64_t changes) {
    if (!live->is_recorded)
        return false;
    return (live->relay && live->changes == changes) || (live->stop == stop && !live->has_values);
}

/* The debugger opens files by their paths, and would take another build for the one that ran. */
static bool has_moved_file(const struct ptrail_target *target) {
    const struct ptrail_process *process = ptrail_target_process(target);
    for (size_t i = 0; process && i < process->modules.count; i++) {
        const struct ptrail_module *module = process->modules.items[i];
        if (module->file && !ptrail_text_equal(module->file, ptrail_data_path(module->data)))
            return true;
    }
    return false;
}

static struct ptrail_error *refresh(struct ptrail_invocation *invocation,
                                    struct ptrail_recording **fresh) {
    struct ptrail_live *live;
    PTRAIL_TRY(ptrail_live_get(invocation, &live));
    uint32_t stop = invocation->host->live->current_stop(invocation->context).stop;
    uint64_t changes = live->relay ? ptrail_relay_count_changes(live->relay) : 0;
    if (!live->capture ||
        (is_up_to_date(live, stop, changes) && !has_moved_file(invocation->target)) ||
        (is_alive(invocation, live) && ptrail_target_is_in_past(invocation->target)))
        return NULL;
    struct ptrail_inferior inferior;
    PTRAIL_TRY(look_closely(invocation, live, &inferior));
    PTRAIL_TRY(ptrail_capture_snapshot(live->capture, &inferior, fresh));
    live->is_recorded = true;
    live->stop = stop;
    live->changes = changes;
    for (size_t i = 0; i < (*fresh)->warnings.count; i++)
        ptrail_invocation_warn(invocation, "%s", (*fresh)->warnings.items[i]);
    return NULL;
}

void ptrail_live_publish(struct ptrail_invocation *invocation, struct ptrail_live *live) {
    bool is_tracing = live->capture && ptrail_capture_is_tracing(live->capture);
    live->is_recorded = false;
    if (is_tracing)
        invocation->target->refresh = refresh;
    else if (invocation->target->refresh)
        ptrail_target_drop_trace(invocation->target);
    invocation->host->live->set_watching(
        invocation->context,
        is_tracing && ptrail_capture_recorder(live->capture)->methods->read_tsc);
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
struct ptrail_error *ptrail_live_follow(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target, uint64_t starting_tid) {
    struct ptrail_invocation invocation;
    struct ptrail_live *live = NULL;
    struct ptrail_inferior inferior;
    ptrail_invocation_init(&invocation, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&invocation, &live);
    if (!error && live->capture)
        error = describe(&invocation, live, &invocation.arena, &inferior);
    inferior.starting_tid = starting_tid;
    if (!error && live->capture)
        error = ptrail_capture_follow(live->capture, &inferior);
    ptrail_error_destroy(ptrail_invocation_finish(&invocation, error));
    return live && live->capture ? ptrail_capture_take_refusal(live->capture) : NULL;
}

void ptrail_live_tidy(struct ptrail_session *session, struct ptrail_context *context,
                      struct ptrail_target *target, bool is_lost) {
    struct ptrail_invocation invocation;
    struct ptrail_live *live = NULL;
    ptrail_invocation_init(&invocation, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&invocation, &live);
    if (!error && is_lost)
        ptrail_live_forget(&invocation, live);
    ptrail_error_destroy(ptrail_invocation_finish(&invocation, error));
}

static struct ptrail_error *look_for_last_time(struct ptrail_invocation *invocation,
                                               struct ptrail_live *live) {
    if (live->relay)
        ptrail_relay_expect_kill(live->relay);
    /* In the past, the look that led there still holds. */
    struct ptrail_inferior inferior;
    struct ptrail_error *error = ptrail_target_is_in_past(invocation->target)
                                     ? NULL
                                     : look_closely(invocation, live, &inferior);
    live->is_killed = true;
    return error;
}

void ptrail_live_take_last_look(struct ptrail_session *session, struct ptrail_context *context,
                                struct ptrail_target *target) {
    if (!target->refresh || session->host->process_state(context) != PTRAIL_PROCESS_STOPPED)
        return;
    struct ptrail_invocation invocation;
    struct ptrail_live *live = NULL;
    ptrail_invocation_init(&invocation, session, context, target);
    struct ptrail_error *error = ptrail_live_get(&invocation, &live);
    if (!error && live->capture)
        error = look_for_last_time(&invocation, live);
    ptrail_error_destroy(ptrail_invocation_finish(&invocation, error));
}
