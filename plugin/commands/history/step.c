#include "navigate/step.h"

#include "base/numbers.h"
#include "commands/dump/disassembler.h"
#include "commands/history/history.h"
#include "commands/places/describer.h"
#include "commands/places/points.h"
#include "trace/trace.h"

#include <inttypes.h>

struct mover {
    struct ptrail_invocation *invocation;
    struct ptrail_chosen_thread thread;
    struct ptrail_describer describer;
    struct ptrail_points breakpoints;
};

static struct ptrail_error *find_instruction(struct ptrail_thread *thread, uint64_t id,
                                             const struct ptrail_space **space, uint64_t *address) {
    struct ptrail_cursor *cursor;
    struct ptrail_item item;
    PTRAIL_TRY(ptrail_cursor_create(thread, &cursor));
    ptrail_cursor_seek(cursor, (int64_t)id, PTRAIL_FROM_START);
    struct ptrail_error *error = ptrail_cursor_read(cursor, &item);
    if (!error) {
        *space = ptrail_cursor_space(cursor);
        *address = item.value;
    }
    ptrail_cursor_destroy(cursor);
    return error;
}

static struct ptrail_error *write_instruction(struct ptrail_invocation *invocation,
                                              const struct ptrail_space *space, uint64_t address) {
    struct ptrail_disassembly disassembly;
    struct ptrail_disassembler disassembler = {invocation};
    struct ptrail_error *error = ptrail_disassemble(&disassembler, space, address, &disassembly);
    ptrail_disassembler_deinit(&disassembler);
    if (error || !disassembly.mnemonic)
        return error;
    ptrail_write_text(&invocation->out, "->  ");
    ptrail_write_hex(&invocation->out, address, 1);
    ptrail_write_text(&invocation->out, ": ");
    ptrail_write_disassembly(&invocation->out, &disassembly);
    ptrail_write_char(&invocation->out, '\n');
    return NULL;
}

/* Makes `position` the thread's, and shows it as LLDB shows a stop. */
static struct ptrail_error *stop_at(struct mover *mover, struct ptrail_position position,
                                    const char *reason, bool shows_instruction) {
    struct ptrail_invocation *invocation = mover->invocation;
    struct ptrail_writer *out = &invocation->out;
    struct ptrail_history *history;
    const struct ptrail_space *space;
    const struct ptrail_place *place;
    uint64_t address;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    PTRAIL_TRY(find_instruction(mover->thread.traced, position.id, &space, &address));
    PTRAIL_TRY(ptrail_describe(&mover->describer, space, address, &place));
    *ptrail_history_position(history, mover->thread.traced) = position;

    unsigned level = place->scope_count - 1 - position.hidden_inlines;
    const struct ptrail_scope *scope = &place->scopes[level];
    ptrail_write_format(out, "* thread #%" PRIu32 ", id = %" PRIu64 ", stop reason = %s\n",
                        mover->thread.index, position.id, reason);
    ptrail_write_format(out, "    frame #0: 0x%016" PRIx64 " ", address);
    ptrail_write_module(out, place);
    ptrail_write_scope(out, scope, address);
    if (scope->line && scope->column)
        ptrail_write_format(out, ":%" PRIu32, scope->column);
    ptrail_write_text(out, level ? " [inlined]\n" : "\n");
    const char *source = "";
    if (scope->file && scope->line)
        PTRAIL_TRY(invocation->host->history->show_source(invocation->context, scope,
                                                          &invocation->arena, &source));
    ptrail_write_text(out, source);
    return shows_instruction || !*source ? write_instruction(invocation, space, address) : NULL;
}

static void explain(struct ptrail_writer *text, const struct mover *mover,
                    const struct ptrail_step *step, const struct ptrail_stop *stop) {
    static const char *const steps[] = {
        [PTRAIL_STEP_IN] = "step in",        [PTRAIL_STEP_OVER] = "step over",
        [PTRAIL_STEP_OUT] = "step out",      [PTRAIL_STEP_INSTRUCTION] = "instruction step",
        [PTRAIL_STEP_CONTINUE] = "continue",
    };
    switch (stop->reason) {
    case PTRAIL_STOP_DONE:
        ptrail_write_format(text, "%s%s", step->forwards ? "" : "reverse ", steps[step->kind]);
        break;
    case PTRAIL_STOP_BREAKPOINT: {
        const struct ptrail_host_location *location =
            &mover->breakpoints.locations.items[stop->breakpoint->tag];
        ptrail_write_format(text, "breakpoint %" PRIu32 ".%" PRIu32, location->breakpoint,
                            location->number);
        if (location->has_condition)
            ptrail_write_text(text, " (its condition cannot be evaluated in a trace)");
        break;
    }
    case PTRAIL_STOP_BEFORE_GAP:
        ptrail_write_text(text, "gap in the trace (go on to cross it)");
        break;
    case PTRAIL_STOP_BEYOND_GAP:
        ptrail_write_text(text, "crossed a gap in the trace");
        break;
    case PTRAIL_STOP_EDGE:
        ptrail_write_text(text, step->forwards ? "end of the trace" : "start of the trace");
        break;
    }
}

static struct ptrail_error *describe(void *describer, const struct ptrail_space *space,
                                     uint64_t address, const struct ptrail_place **place) {
    return ptrail_describe(describer, space, address, place);
}

static struct ptrail_error *take_steps(struct mover *mover, struct ptrail_step step,
                                       uint64_t count) {
    struct ptrail_invocation *invocation = mover->invocation;
    struct ptrail_history *history;
    struct ptrail_stop stop = {0};
    if (!count)
        return ptrail_fail("the count must be at least 1");
    PTRAIL_TRY(ptrail_choose_traced_thread(invocation, &mover->thread));
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    PTRAIL_TRY(
        ptrail_invocation_position(invocation, mover->thread.traced, false, 0, &stop.position));
    PTRAIL_TRY(ptrail_find_breakpoints(invocation, mover->thread.index, &mover->breakpoints));
    ptrail_sort_points(mover->breakpoints.points.items, mover->breakpoints.points.count);
    step.source = (struct ptrail_source_reader){describe, &mover->describer};
    step.breakpoints = mover->breakpoints.points.items;
    step.breakpoint_count = mover->breakpoints.points.count;
    enum ptrail_stop_reason usual =
        step.kind == PTRAIL_STEP_CONTINUE ? PTRAIL_STOP_BREAKPOINT : PTRAIL_STOP_DONE;
    do
        PTRAIL_TRY(ptrail_step(history, mover->thread.traced, &step, stop.position, &stop));
    while (--count && stop.reason == usual);

    struct ptrail_writer text = {0};
    explain(&text, mover, &step, &stop);
    const char *reason = ptrail_writer_text(&text);
    struct ptrail_error *error =
        reason ? stop_at(mover, stop.position, reason, step.kind == PTRAIL_STEP_INSTRUCTION)
               : ptrail_out_of_memory();
    ptrail_writer_deinit(&text);
    return error;
}

static struct ptrail_error *run_step(struct ptrail_invocation *invocation,
                                     enum ptrail_step_kind kind, bool reverse, uint64_t count) {
    struct mover mover = {invocation, .describer = {invocation, .for_stepping = true}};
    struct ptrail_error *error = take_steps(&mover, (struct ptrail_step){kind, !reverse}, count);
    ptrail_points_deinit(&mover.breakpoints);
    ptrail_describer_deinit(&mover.describer);
    return error;
}

struct ptrail_error *ptrail_run_step_in(struct ptrail_invocation *invocation,
                                        const struct ptrail_step_in_options *options) {
    return run_step(invocation, PTRAIL_STEP_IN, options->reverse, options->count);
}

struct ptrail_error *ptrail_run_step_over(struct ptrail_invocation *invocation,
                                          const struct ptrail_step_over_options *options) {
    return run_step(invocation, PTRAIL_STEP_OVER, options->reverse, options->count);
}

struct ptrail_error *ptrail_run_step_out(struct ptrail_invocation *invocation,
                                         const struct ptrail_step_out_options *options) {
    return run_step(invocation, PTRAIL_STEP_OUT, options->reverse, options->count);
}

struct ptrail_error *ptrail_run_step_inst(struct ptrail_invocation *invocation,
                                          const struct ptrail_step_inst_options *options) {
    return run_step(invocation, PTRAIL_STEP_INSTRUCTION, options->reverse, options->count);
}

struct ptrail_error *ptrail_run_continue(struct ptrail_invocation *invocation,
                                         const struct ptrail_continue_options *options) {
    return run_step(invocation, PTRAIL_STEP_CONTINUE, options->reverse, options->count);
}

struct ptrail_error *ptrail_run_goto(struct ptrail_invocation *invocation,
                                     const struct ptrail_goto_options *options) {
    (void)options;
    const char *word = invocation->arguments.count ? invocation->arguments.items[0] : "";
    bool is_start = strcmp(word, "start") == 0, is_end = strcmp(word, "end") == 0;
    struct ptrail_position position = {0};
    if (!is_start && !is_end && !ptrail_parse_number(word, &position.id))
        return ptrail_fail("say where to go: an id, 'start' or 'end'");
    struct mover mover = {invocation, .describer = {invocation}};
    invocation->arguments.count = 0; /* the word names no thread */
    PTRAIL_TRY(ptrail_choose_traced_thread(invocation, &mover.thread));
    if (is_end)
        PTRAIL_TRY(ptrail_instruction_near(mover.thread.traced, PTRAIL_NO_ID, &position.id));
    PTRAIL_TRY(
        ptrail_invocation_position(invocation, mover.thread.traced, true, position.id, &position));
    const char *reason = is_start ? "start of the trace" : is_end ? "end of the trace" : "goto";
    struct ptrail_error *error = stop_at(&mover, position, reason, false);
    ptrail_describer_deinit(&mover.describer);
    return error;
}
