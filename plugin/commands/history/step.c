/* thread trace goto, step-in, step-over, step-out, step-inst and continue */
#include "navigate/step.h"

#include "base/text/numbers.h"
#include "commands/framework/history.h"
#include "commands/host/replay.h"
#include "commands/places/describer.h"
#include "commands/replay/replay.h"
#include "trace/trace.h"
#include "values/values.h"

static const char *reason_for(const struct ptrail_step *step, enum ptrail_stop_reason reason) {
    static const char *const steps[][2] = {
        [PTRAIL_STEP_IN] = {"reverse step in", "step in"},
        [PTRAIL_STEP_OVER] = {"reverse step over", "step over"},
        [PTRAIL_STEP_OUT] = {"reverse step out", "step out"},
        [PTRAIL_STEP_INSTRUCTION] = {"reverse instruction step", "instruction step"},
    };
    if (reason == PTRAIL_STOP_BEYOND_GAP)
        return PTRAIL_CROSSED_GAP;
    if (reason == PTRAIL_STOP_BEFORE_GAP)
        return PTRAIL_AT_GAP;
    if (reason == PTRAIL_STOP_EDGE)
        return step->forwards ? PTRAIL_AT_END : PTRAIL_AT_START;
    return steps[step->kind][step->forwards];
}

/* The step's end is worked out here, and the replay looks for breakpoints on the way there. */
static struct ptrail_error *plan_step(struct ptrail_invocation *invocation, struct ptrail_step step,
                                      struct ptrail_move *move) {
    struct ptrail_chosen_thread thread;
    struct ptrail_history *history;
    PTRAIL_TRY(ptrail_choose_traced_thread(invocation, &thread));
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    uint64_t id = ptrail_replay_thread_id(thread.tid);
    struct ptrail_host_view view = invocation->host->replay->view_of(invocation->context, id);
    struct ptrail_position from = {ptrail_history_position(history, thread.traced)->id,
                                   view.hidden_inlines};
    /* As `finish` does, it leaves the selected frame. */
    if (step.kind == PTRAIL_STEP_OUT)
        step.count += PTRAIL_MIN(view.selected_frame, UINT64_MAX - step.count);
    /* A live thread may have jumped to where there is no code. The first step back is to the jump.
     */
    if (step.kind == PTRAIL_STEP_INSTRUCTION && !step.forwards && from.id == PTRAIL_NO_ID &&
        invocation->target->refresh && !ptrail_end_address(thread.traced)) {
        PTRAIL_TRY(ptrail_instruction_near(thread.traced, PTRAIL_NO_ID, &from.id));
        step.count--;
    }
    struct ptrail_stop stop = {from, PTRAIL_STOP_DONE};
    if (step.count)
        PTRAIL_TRY(ptrail_step(history, thread.traced, &step, from, &stop));
    *move = (struct ptrail_move){PTRAIL_MOVE_STEP, step.forwards, id, stop.position,
                                 reason_for(&step, stop.reason)};
    if (step.forwards && stop.reason == PTRAIL_STOP_EDGE)
        move->destination.id = PTRAIL_NO_ID;
    return NULL;
}

static struct ptrail_error *check_count(uint64_t count) {
    return count ? NULL : ptrail_fail("the count must be at least 1");
}

static struct ptrail_error *run_step(struct ptrail_invocation *invocation,
                                     enum ptrail_step_kind kind, bool reverse, uint64_t count) {
    PTRAIL_TRY(check_count(count));
    struct ptrail_describer describer = {invocation, .for_stepping = true};
    struct ptrail_move move;
    struct ptrail_error *error =
        plan_step(invocation,
                  (struct ptrail_step){.kind = kind,
                                       .forwards = !reverse,
                                       .count = count,
                                       .source = ptrail_describer_reader(&describer)},
                  &move);
    ptrail_describer_deinit(&describer);
    return error ? error : ptrail_travel(invocation, &move, 1);
}

struct ptrail_error *ptrail_invoke_step_in(struct ptrail_invocation *invocation,
                                           const struct ptrail_step_in_options *options) {
    return run_step(invocation, PTRAIL_STEP_IN, options->reverse, options->count);
}

struct ptrail_error *ptrail_invoke_step_over(struct ptrail_invocation *invocation,
                                             const struct ptrail_step_over_options *options) {
    return run_step(invocation, PTRAIL_STEP_OVER, options->reverse, options->count);
}

struct ptrail_error *ptrail_invoke_step_out(struct ptrail_invocation *invocation,
                                            const struct ptrail_step_out_options *options) {
    return run_step(invocation, PTRAIL_STEP_OUT, options->reverse, options->count);
}

struct ptrail_error *ptrail_invoke_step_inst(struct ptrail_invocation *invocation,
                                             const struct ptrail_step_inst_options *options) {
    return run_step(invocation, PTRAIL_STEP_INSTRUCTION, options->reverse, options->count);
}

struct ptrail_error *ptrail_invoke_continue(struct ptrail_invocation *invocation,
                                            const struct ptrail_continue_options *options) {
    struct ptrail_chosen_thread thread;
    PTRAIL_TRY(check_count(options->count));
    PTRAIL_TRY(ptrail_choose_traced_thread(invocation, &thread));
    struct ptrail_move move = {PTRAIL_MOVE_CONTINUE, !options->reverse,
                               ptrail_replay_thread_id(thread.tid)};
    return ptrail_travel(invocation, &move, options->count);
}

struct ptrail_error *ptrail_invoke_goto(struct ptrail_invocation *invocation,
                                        const struct ptrail_goto_options *options) {
    (void)options;
    const char *word = invocation->arguments.count ? invocation->arguments.items[0] : "";
    bool is_start = strcmp(word, "start") == 0, is_end = strcmp(word, "end") == 0;
    uint64_t id = 0;
    if (!is_start && !is_end && !ptrail_parse_number(word, &id))
        return ptrail_fail("say where to go: an id, 'start' or 'end'");
    invocation->arguments.count = 0; /* the word names no thread */
    struct ptrail_chosen_threads threads;
    struct ptrail_chosen_thread thread;
    struct ptrail_move move = {PTRAIL_MOVE_JUMP, is_end, .destination = {PTRAIL_NO_ID},
                               .reason = is_start ? PTRAIL_AT_START
                                         : is_end ? PTRAIL_AT_END
                                                  : "goto"};
    if (is_end) {
        PTRAIL_TRY(ptrail_choose_threads(invocation, invocation->arguments, &threads));
        thread = threads.items[0];
    } else {
        PTRAIL_TRY(ptrail_choose_traced_thread(invocation, &thread));
        struct ptrail_history *history;
        PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
        /* With no values to unwind, the stop will ask the stack model for frames. */
        if (ptrail_values_absence(ptrail_trace_recording(invocation->trace)))
            PTRAIL_TRY(ptrail_walk_prepare(history, thread.traced));
        /* No trace is that long, and PTRAIL_NO_ID would stand for the newest item. */
        PTRAIL_TRY(ptrail_instruction_near(thread.traced, PTRAIL_MIN(id, PTRAIL_NO_ID - 1),
                                           &move.destination.id));
    }
    move.thread = ptrail_replay_thread_id(thread.tid);
    return ptrail_travel(invocation, &move, 1);
}
