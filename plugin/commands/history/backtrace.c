#include "navigate/backtrace.h"

#include "base/text/signal_name.h"
#include "commands/framework/history.h"
#include "commands/places/describer.h"

#include <inttypes.h>
#include <stdlib.h>

struct printer {
    struct ptrail_invocation *invocation;
    const struct ptrail_backtrace_options *options;
    struct ptrail_describer describer;
    struct ptrail_json json;
    uint64_t first, end; /* the numbers of the frames to print, inlined ones counted */
    uint64_t number;
    bool is_cut;
    const struct ptrail_ending *signalled; /* if the position is the end, and a signal came there */
};

/* One line of the result: a frame of the model, or a call that is inlined into it. */
struct row {
    const struct ptrail_backtrace_frame *frame;
    const struct ptrail_place *place;
    struct ptrail_scope scope;
    bool is_inlined, follows_unknown, strays;
};

/* "signal" or "interrupt" for a handler's own row, else null. */
static const char *handled_by(const struct row *row) {
    if (!row->frame->is_handler || row->is_inlined)
        return NULL;
    uint64_t address = row->frame->address | row->frame->function->address;
    return ptrail_is_in_kernel(address) ? "interrupt" : "signal";
}

static void write_text_row(struct printer *printer, const struct row *row) {
    struct ptrail_writer *out = &printer->invocation->out;
    const struct ptrail_backtrace_frame *frame = row->frame;
    if (row->follows_unknown)
        ptrail_write_text(out, "  (frames may be missing here)\n");
    ptrail_write_text(out, "  frame #");
    ptrail_write_decimal(out, printer->number);
    ptrail_write_text(out, ": ");
    ptrail_write_module(out, row->place);
    ptrail_write_scope(out, &row->scope,
                       frame->address ? frame->address : frame->function->address);
    if (row->is_inlined)
        ptrail_write_text(out, " [inlined]");
    if (frame->has_left)
        ptrail_write_text(out, " [tail call]");
    if (handled_by(row))
        ptrail_write_format(out, " [%s]", handled_by(row));
    if (frame->is_presumed)
        ptrail_write_text(out, " [presumed]");
    if (frame->entered_id != PTRAIL_NO_ID && !row->is_inlined) {
        ptrail_write_text(out, "  [entered ");
        ptrail_write_decimal(out, frame->entered_id);
        ptrail_write_char(out, ']');
    }
    ptrail_write_text(out, row->strays ? "  did not return to its caller\n" : "\n");
}

static const char *kind_of(const struct row *row) {
    if (row->frame->has_left)
        return "tail call";
    if (row->is_inlined)
        return "inlined";
    return row->frame->is_handler ? handled_by(row) : "call";
}

static void write_flag(struct ptrail_json *json, const char *key, bool is_set) {
    if (is_set)
        ptrail_json_bool(json, key, true);
}

/* Leaves the object open, for what the last frame says of those beyond it. */
static void begin_json_row(struct printer *printer, const struct row *row) {
    struct ptrail_json *json = &printer->json;
    const struct ptrail_backtrace_frame *frame = row->frame;
    if (printer->number > printer->first)
        ptrail_json_end_object(json);
    ptrail_json_begin_object(json, NULL);
    ptrail_json_scope(json, row->place, &row->scope, frame->address);
    ptrail_json_string(json, "kind", kind_of(row));
    if (frame->entered_id == PTRAIL_NO_ID || row->is_inlined)
        ptrail_json_null(json, "enteredId");
    else
        ptrail_json_number(json, "enteredId", frame->entered_id);
    write_flag(json, "inlined", row->is_inlined);
    write_flag(json, handled_by(row), handled_by(row));
    write_flag(json, "presumed", frame->is_presumed);
    write_flag(json, "followsUnknownFrames", row->follows_unknown);
    write_flag(json, "mismatchedReturn", row->strays);
    if (printer->signalled && printer->number == 0) {
        ptrail_json_begin_value(json, "stopSignal");
        ptrail_write_char(json->out, '"');
        ptrail_write_text(json->out, ptrail_name_signal(printer->signalled->signal).text);
        ptrail_write_char(json->out, '"');
        if (printer->signalled->has_fault_address)
            ptrail_json_address(json, "faultAddress", printer->signalled->fault_address);
    }
}

static struct ptrail_error *write_frame(struct printer *printer,
                                        const struct ptrail_backtrace *backtrace, size_t index,
                                        unsigned hidden_inlines) {
    struct row row = {.frame = &backtrace->frames.items[index]};
    uint64_t address = row.frame->address ? row.frame->address : row.frame->function->address;
    PTRAIL_TRY(ptrail_describe(&printer->describer, row.frame->space, address, &row.place));
    unsigned count = row.place->scope_count;
    count = row.frame->address ? count - PTRAIL_MIN(hidden_inlines, count - 1) : 1;
    for (unsigned level = count; level--; printer->number++) {
        if ((printer->is_cut = printer->number == printer->end))
            break;
        if (printer->number < printer->first)
            continue;
        row.scope = row.place->scopes[level];
        row.scope.file = row.frame->address ? row.scope.file : NULL;
        row.is_inlined = level;
        row.follows_unknown = row.frame->follows_unknown && level == count - 1;
        row.strays = backtrace->strays && index == 0 && level == 0;
        if (printer->options->json)
            begin_json_row(printer, &row);
        else
            write_text_row(printer, &row);
    }
    return NULL;
}

static void write_end(struct printer *printer, const struct ptrail_backtrace *backtrace) {
    struct ptrail_writer *out = &printer->invocation->out;
    bool has_rows = printer->number > printer->first;
    bool is_unknown = backtrace->end == PTRAIL_BACKTRACE_UNKNOWN && !printer->is_cut;
    if (printer->options->json) {
        if (!has_rows)
            return;
        write_flag(&printer->json, "moreFrames", printer->is_cut);
        write_flag(&printer->json, "callersUnknown", is_unknown);
        ptrail_json_end_object(&printer->json);
    } else if (printer->is_cut) {
        if (!printer->options->has_count)
            ptrail_write_text(out, "  (more frames: press Enter, or use --all)\n");
    } else if (!has_rows) {
        ptrail_write_text(out, "  no more frames\n");
    } else if (is_unknown) {
        ptrail_write_format(out,
                            "  (callers unknown: the trace first sees this stack at %" PRIu64 ")\n",
                            backtrace->unknown_before_id);
    }
}

static struct ptrail_error *write_frames(struct printer *printer, struct ptrail_thread *thread,
                                         struct ptrail_position position) {
    struct ptrail_history *history;
    struct ptrail_backtrace backtrace = {0};
    PTRAIL_TRY(ptrail_invocation_history(printer->invocation, &history));
    /* The instruction that a signal stops has not run, so it lies beyond the last item. */
    if (printer->signalled)
        position = (struct ptrail_position){PTRAIL_NO_ID};
    struct ptrail_error *error =
        ptrail_backtrace(history, thread, position.id, printer->end, &backtrace);
    printer->number = 0;
    printer->is_cut = false;
    for (size_t i = 0; !error && i < backtrace.frames.count && !printer->is_cut; i++) {
        error = write_frame(printer, &backtrace, i, i ? 0 : position.hidden_inlines);
        if (printer->invocation->out.error)
            break;
    }
    printer->is_cut |= backtrace.end == PTRAIL_BACKTRACE_CUT;
    if (!error)
        write_end(printer, &backtrace);
    free(backtrace.frames.items);
    return error;
}

/* Among several threads, one with nothing to show has the position PTRAIL_NO_ID. */
static struct ptrail_error *find_position(const struct printer *printer,
                                          const struct ptrail_chosen_thread *thread, bool is_one,
                                          struct ptrail_position *position) {
    const struct ptrail_backtrace_options *options = printer->options;
    struct ptrail_statistics statistics = {0};
    if (thread->traced) {
        struct ptrail_history *history;
        PTRAIL_TRY(ptrail_invocation_history(printer->invocation, &history));
        PTRAIL_TRY(ptrail_walk_prepare(history, thread->traced));
        PTRAIL_TRY(ptrail_thread_statistics(thread->traced, &statistics));
    } else if (is_one) {
        return ptrail_fail("thread not traced");
    }
    position->id = PTRAIL_NO_ID;
    if (!is_one && !statistics.instructions)
        return NULL;
    return ptrail_invocation_position(printer->invocation, thread->traced, options->has_id,
                                      options->id, position);
}

/* With --id, the question is about that item, even if it is the last. */
static struct ptrail_error *find_signal(struct printer *printer, struct ptrail_thread *thread,
                                        uint64_t id) {
    const struct ptrail_ending *ending = &ptrail_recorded_thread_of(thread)->ending;
    uint64_t last_id = PTRAIL_NO_ID;
    if (ending->kind == PTRAIL_ENDING_SIGNAL && !printer->options->has_id)
        PTRAIL_TRY(ptrail_instruction_near(thread, PTRAIL_NO_ID, &last_id));
    printer->signalled = id == last_id ? ending : NULL;
    return NULL;
}

static void write_position(const struct printer *printer, uint64_t id) {
    struct ptrail_writer *out = &printer->invocation->out;
    ptrail_write_format(out, ", id = %" PRIu64, id);
    if (printer->signalled) {
        ptrail_write_text(out, ", stop reason = signal ");
        ptrail_write_text(out, ptrail_name_signal(printer->signalled->signal).text);
        if (printer->signalled->has_fault_address)
            ptrail_write_format(out, " (fault address 0x%" PRIx64 ")",
                                printer->signalled->fault_address);
    }
    ptrail_write_char(out, '\n');
}

static struct ptrail_error *write_thread(struct printer *printer,
                                         const struct ptrail_chosen_thread *thread, bool is_one,
                                         struct ptrail_position position) {
    struct ptrail_writer *out = &printer->invocation->out;
    struct ptrail_json *json = &printer->json;
    bool has_frames = position.id != PTRAIL_NO_ID;
    if (has_frames)
        PTRAIL_TRY(find_signal(printer, thread->traced, position.id));
    if (!printer->options->json) {
        ptrail_write_thread_heading(out, thread);
        if (!has_frames) {
            ptrail_write_text(out, thread->traced ? ", no instructions\n" : ", not traced\n");
            return NULL;
        }
        write_position(printer, position.id);
        return write_frames(printer, thread->traced, position);
    }
    if (!is_one) {
        ptrail_json_begin_object(json, NULL);
        ptrail_json_number(json, "tid", thread->tid);
    }
    ptrail_json_begin_array(json, is_one ? NULL : "frames");
    if (has_frames)
        PTRAIL_TRY(write_frames(printer, thread->traced, position));
    ptrail_json_end_array(json);
    if (!is_one)
        ptrail_json_end_object(json);
    return NULL;
}

static struct ptrail_error *write_threads(struct printer *printer,
                                          const struct ptrail_chosen_threads *threads) {
    struct ptrail_invocation *invocation = printer->invocation;
    bool is_one = threads->count == 1 && !threads->all, is_json = printer->options->json;
    struct ptrail_position *positions =
        ptrail_arena_allocate(&invocation->arena, threads->count * sizeof *positions);
    if (!positions)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < threads->count; i++)
        PTRAIL_TRY(find_position(printer, &threads->items[i], is_one, &positions[i]));
    PTRAIL_TRY(ptrail_invocation_redirect(invocation, printer->options->file));
    if (is_json && !is_one)
        ptrail_json_begin_array(&printer->json, NULL);
    for (size_t i = 0; i < threads->count; i++)
        PTRAIL_TRY(write_thread(printer, &threads->items[i], is_one, positions[i]));
    if (is_json && !is_one)
        ptrail_json_end_array(&printer->json);
    if (is_json)
        ptrail_write_char(&invocation->out, '\n');
    return NULL;
}

struct ptrail_error *ptrail_invoke_backtrace(struct ptrail_invocation *invocation,
                                             const struct ptrail_backtrace_options *options) {
    static const struct ptrail_state_kind next_frame = {sizeof(uint64_t), NULL};
    uint64_t *next = ptrail_states_get(invocation->trace_states, &next_frame);
    if (!next)
        return ptrail_out_of_memory();
    struct ptrail_chosen_threads threads;
    PTRAIL_TRY(ptrail_choose_threads(invocation, invocation->arguments, &threads));
    if (options->has_id && threads.count > 1)
        return ptrail_fail("an id belongs to one thread, so --id takes only one");
    if (!options->count)
        return ptrail_fail("the count must be at least 1");
    struct printer printer = {invocation,
                              options,
                              {invocation},
                              {&invocation->out, options->pretty_json},
                              .first = options->continued ? *next : 0};
    printer.end = printer.first + PTRAIL_MIN(options->count, UINT64_MAX - printer.first);
    struct ptrail_error *error = write_threads(&printer, &threads);
    ptrail_describer_deinit(&printer.describer);
    *next = error ? *next : printer.end;
    return error;
}
