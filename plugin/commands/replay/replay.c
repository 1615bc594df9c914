#include "commands/replay/replay.h"

#include "commands/framework/history.h"
#include "commands/host/replay.h"
#include "server/protocol/registers.h"
#include "trace/trace.h"

#include <inttypes.h>

static void release_replay(void *state) {
    ptrail_replay_release(*(struct ptrail_replay **)state);
}

static struct ptrail_replay **replay_of(struct ptrail_target *target) {
    static const struct ptrail_state_kind kind = {sizeof(struct ptrail_replay *), release_replay};
    return ptrail_states_get(&target->states, &kind);
}

void ptrail_withdraw_replay(struct ptrail_target *target) {
    struct ptrail_replay **kept = replay_of(target);
    if (kept) {
        ptrail_replay_release(*kept);
        *kept = NULL;
    }
}

static struct ptrail_error *create_replay(struct ptrail_target *target, bool is_live,
                                          struct ptrail_replay **replay) {
    struct ptrail_replay **kept = replay_of(target);
    if (!kept)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_replay_create(is_live, replay));
    ptrail_replay_release(*kept);
    *kept = *replay;
    return NULL;
}

struct ptrail_error *ptrail_offer_replay(struct ptrail_invocation *invocation,
                                         struct ptrail_replay **replay) {
    return create_replay(invocation->target, true, replay);
}

bool ptrail_target_is_in_past(struct ptrail_target *target) {
    struct ptrail_replay **kept = replay_of(target);
    return kept && *kept && ptrail_replay_is_live(*kept) && ptrail_replay_is_past(*kept);
}

static struct ptrail_error *show_trace(struct ptrail_invocation *invocation,
                                       struct ptrail_replay *replay) {
    struct ptrail_history *history;
    PTRAIL_TRY(ptrail_invocation_open_trace(invocation));
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    return ptrail_replay_show(replay, history, invocation->target->process_index);
}

struct ptrail_error *ptrail_connect_replay(struct ptrail_invocation *invocation) {
    struct ptrail_replay *replay;
    PTRAIL_TRY(create_replay(invocation->target, false, &replay));
    PTRAIL_TRY(show_trace(invocation, replay));
    PTRAIL_TRY(invocation->host->replay->connect(invocation->context, replay,
                                                 ptrail_replay_process(replay)->pid));
    invocation->target->wake = NULL;
    return NULL;
}

struct ptrail_error *ptrail_target_wake(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target) {
    struct ptrail_invocation invocation;
    ptrail_invocation_init(&invocation, session, context, target);
    return ptrail_invocation_finish(&invocation, target->wake ? target->wake(&invocation) : NULL);
}

/* The replay that can move the target's own process, or null. */
static struct ptrail_replay *find_usable(struct ptrail_invocation *invocation) {
    struct ptrail_replay **kept = replay_of(invocation->target);
    if (!kept || !*kept ||
        invocation->host->process_state(invocation->context) != PTRAIL_PROCESS_STOPPED)
        return NULL;
    return ptrail_replay_is_live(*kept) ||
                   invocation->host->replay->is_connected(invocation->context, *kept)
               ? *kept
               : NULL;
}

static struct ptrail_error *open_second_target(struct ptrail_invocation *invocation,
                                               struct ptrail_replay **replay) {
    const struct ptrail_replay_host *host = invocation->host->replay;
    const struct ptrail_process *process =
        &ptrail_trace_recording(invocation->trace)
             ->processes.items[invocation->target->process_index];
    struct ptrail_target *second;
    uint32_t index;
    PTRAIL_TRY(host->open_second_target(invocation->context, ptrail_linux_triple(process->triple),
                                        &second, &index));
    ptrail_target_share(second, invocation->target);
    invocation->target = second;
    struct ptrail_error *error = ptrail_connect_replay(invocation);
    if (error) {
        host->close_second_target(invocation->context, &index);
        return error;
    }
    *replay = *replay_of(second);
    ptrail_write_format(&invocation->out,
                        "The past of this process is now selected, as target #%" PRIu32
                        ". 'thread trace goto end' comes back.\n",
                        index);
    return NULL;
}

/* A second target may have moved them. */
static struct ptrail_error *rewind_positions(struct ptrail_invocation *invocation) {
    struct ptrail_history *history;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    for (size_t thread = 0; thread < ptrail_trace_thread_count(invocation->trace); thread++)
        *ptrail_history_position(history, ptrail_trace_thread(invocation->trace, thread)) =
            (struct ptrail_position){PTRAIL_NO_ID};
    return NULL;
}

static struct ptrail_error *resume(struct ptrail_invocation *invocation,
                                   struct ptrail_replay *replay, const struct ptrail_move *move,
                                   uint64_t count) {
    PTRAIL_TRY(show_trace(invocation, replay));
    PTRAIL_TRY(ptrail_writer_flush(&invocation->out));
    for (bool goes_on = true; goes_on;) {
        ptrail_replay_plan(replay, move);
        struct ptrail_error *error =
            invocation->host->replay->resume(invocation->context, replay, --count > 0, &goes_on);
        if (error) {
            ptrail_replay_plan(replay, NULL);
            return error;
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_travel(struct ptrail_invocation *invocation,
                                   const struct ptrail_move *move, uint64_t count) {
    struct ptrail_replay *replay = find_usable(invocation);
    bool jumps_to_end = move->kind == PTRAIL_MOVE_JUMP && move->destination.id == PTRAIL_NO_ID;
    uint32_t index;
    if (jumps_to_end &&
        invocation->host->replay->close_second_target(invocation->context, &index)) {
        ptrail_write_format(&invocation->out, "Back in the present, in target #%" PRIu32 ".\n",
                            index);
        return rewind_positions(invocation);
    }
    bool is_present = !replay || !ptrail_replay_is_past(replay);
    if (is_present && move->forwards) {
        ptrail_write_text(&invocation->out, "This is the end of the trace.\n");
        return rewind_positions(invocation);
    }
    if (!replay)
        PTRAIL_TRY(open_second_target(invocation, &replay));
    return resume(invocation, replay, move, count);
}
