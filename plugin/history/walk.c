#include "base/progress.h"
#include "history/stretch.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { LEAST_STRETCH_ITEMS = 1 << 17, MOST_STRETCHES = 4096 };

struct walker {
    struct ptrail_machine machine;
    struct ptrail_thread_history *past;
    size_t stretch_index;
    struct ptrail_stretch *stretch;
    uint64_t first_id, end_id;
    const struct ptrail_visitor *waiting_visitor; /* until `first_id` is reached */
    uint64_t summary_id; /* stop when the stretch that holds this id has its summary */
};

static struct ptrail_error *tell_run(struct ptrail_machine *machine,
                                     const struct ptrail_block *const *blocks, size_t count,
                                     uint64_t end_id) {
    const struct ptrail_visitor *visitor = &machine->visitor;
    if (count && visitor->run)
        PTRAIL_TRY(visitor->run(visitor->context, ptrail_machine_walk(machine), blocks, count));
    machine->walk.instructions += end_id - machine->walk.id;
    machine->walk.id = end_id;
    return NULL;
}

static struct ptrail_error *arrive(struct walker *walker, const struct ptrail_block *block) {
    struct ptrail_machine *machine = &walker->machine;
    struct ptrail_machine_state *state = &machine->state;
    struct ptrail_arrival to = {block->address, block->space, block};
    PTRAIL_TRY(ptrail_block_facts(machine->functions, block, &to.facts));
    bool is_plain = !state->pause && state->facts.action <= PTRAIL_ACTION_RETURN && state->previous;
    PTRAIL_TRY(is_plain ? ptrail_machine_follow(machine, &to)
                        : ptrail_machine_resume(machine, &to));
    state->facts = to.facts;
    return NULL;
}

/* Adds blocks of one function, which ran in the top frame. */
static void summarise(struct ptrail_stretch *stretch, const struct ptrail_machine_state *state,
                      const struct ptrail_block *const *blocks, size_t count) {
    int64_t depth = state->stack.depth;
    stretch->greatest_depth = PTRAIL_MAX(stretch->greatest_depth, depth);
    if (depth > stretch->least_depth) {
        ptrail_stretch_add(stretch, state->facts.function);
        return;
    }
    bool is_first = depth < stretch->least_depth || !stretch->outer_function;
    if (stretch->outer_function && (is_first || state->facts.function != stretch->outer_function))
        ptrail_stretch_add(stretch, is_first ? stretch->outer_function : state->facts.function);
    if (is_first)
        stretch->outer_function = state->facts.function;
    uint64_t start = is_first ? UINT64_MAX : stretch->outer_start;
    uint64_t end = is_first ? 0 : stretch->outer_end;
    for (size_t i = 0; i < count; i++) {
        start = PTRAIL_MIN(start, blocks[i]->address);
        end = PTRAIL_MAX(end, ptrail_block_end(blocks[i]));
    }
    stretch->least_depth = depth;
    stretch->outer_start = start;
    stretch->outer_end = end;
}

/* Takes the steps up to `end`, among which is no mark. Most blocks stay in their function and end
 * in no call or return, and the inner loop only counts those. */
static struct ptrail_error *take_steps(struct walker *walker, size_t end) {
    struct ptrail_machine *machine = &walker->machine;
    struct ptrail_machine_state *state = &machine->state;
    const struct ptrail_block *const *steps = machine->place.window->steps;
    while (machine->place.step < end && !machine->walk.stop) {
        size_t first = machine->place.step, step = first;
        PTRAIL_TRY(arrive(walker, steps[step]));
        const struct ptrail_block_facts *table = machine->functions->blocks.items;
        size_t known = machine->functions->blocks.count;
        const struct ptrail_block_facts *facts = &table[steps[step]->index];
        const struct ptrail_function *function = facts->function;
        uint64_t id = machine->walk.id + steps[step]->count;
        while (++step < end && facts->action == PTRAIL_ACTION_NONE) {
            const struct ptrail_block *block = steps[step];
            if (block->index >= known || table[block->index].function != function)
                break;
            facts = &table[block->index];
            id += block->count;
        }
        state->previous = steps[step - 1];
        state->previous_id = id - 1;
        state->facts = *facts;
        machine->place.step = step;
        if (!walker->stretch->end_id)
            summarise(walker->stretch, state, steps + first, step - first);
        PTRAIL_TRY(tell_run(machine, steps + first, step - first, id));
    }
    return NULL;
}

static struct ptrail_error *begin_visit(struct walker *walker) {
    walker->machine.visitor = *walker->waiting_visitor;
    walker->waiting_visitor = NULL;
    return ptrail_machine_announce(&walker->machine, NULL);
}

/* The first step up to `end` that holds `id` or comes after it. */
static size_t step_holding(const struct ptrail_machine *machine, size_t end, uint64_t id) {
    const struct ptrail_window *window = machine->place.window;
    if (window->end_id <= id)
        return end;
    size_t step = machine->place.step;
    for (uint64_t next_id = machine->walk.id; step < end; step++)
        if ((next_id += window->steps[step]->count) > id)
            break;
    return step;
}

static struct ptrail_error *take_steps_in_range(struct walker *walker, size_t end) {
    struct ptrail_machine *machine = &walker->machine;
    if (walker->waiting_visitor) {
        PTRAIL_TRY(take_steps(walker, step_holding(machine, end, walker->first_id)));
        if (machine->walk.id < walker->first_id && machine->place.step == end)
            return NULL;
        if (machine->walk.id < machine->place.window->end_id)
            PTRAIL_TRY(begin_visit(walker));
    }
    if (machine->walk.id < walker->end_id) {
        size_t last = step_holding(machine, end, walker->end_id - 1);
        PTRAIL_TRY(take_steps(walker, PTRAIL_MIN(last + 1, end)));
    }
    machine->walk.stop |= machine->walk.id >= walker->end_id;
    return NULL;
}

static struct ptrail_error *take_window(struct walker *walker) {
    struct ptrail_machine *machine = &walker->machine;
    const struct ptrail_window *window = machine->walk.window;
    const struct ptrail_visitor *visitor = &machine->visitor;
    machine->place = (struct ptrail_window_place){.window = window};
    for (; machine->place.mark < window->mark_count; machine->place.mark++) {
        const struct ptrail_mark *mark = &window->marks[machine->place.mark];
        PTRAIL_TRY(take_steps_in_range(walker, mark->step));
        if (machine->walk.stop)
            return NULL;
        PTRAIL_TRY(ptrail_machine_mark(machine, mark));
        if (visitor->mark)
            PTRAIL_TRY(visitor->mark(visitor->context, ptrail_machine_walk(machine), mark));
        machine->walk.id += ptrail_mark_is_item(mark);
    }
    return take_steps_in_range(walker, window->step_count);
}

static struct ptrail_error *add_stretch(struct walker *walker, size_t window_index) {
    struct ptrail_machine *machine = &walker->machine;
    struct ptrail_stretch *stretch = ptrail_arena_allocate(&machine->pool->arena, sizeof *stretch);
    if (!stretch || !PTRAIL_RESERVE(&walker->past->stretches, 1) ||
        !ptrail_machine_state_copy(&machine->state, &stretch->state))
        return ptrail_out_of_memory();
    stretch->first_id = machine->walk.id;
    stretch->instructions = machine->walk.instructions;
    stretch->window_index = window_index;
    stretch->least_depth = stretch->greatest_depth = machine->state.stack.depth;
    walker->past->stretches.items[walker->past->stretches.count++] = stretch;
    return NULL;
}

static void open_stretch(struct walker *walker, size_t index) {
    walker->stretch_index = index;
    walker->stretch = walker->past->stretches.items[index];
    walker->machine.was_surprised = walker->machine.lost_depth = false;
}

static void close_stretch(struct walker *walker) {
    struct ptrail_stretch *stretch = walker->stretch;
    stretch->end_id = walker->machine.walk.id;
    stretch->has_instructions = walker->machine.walk.instructions > stretch->instructions;
    stretch->has_surprise = walker->machine.was_surprised;
    stretch->loses_depth = walker->machine.lost_depth;
    walker->machine.walk.stop |= stretch->end_id > walker->summary_id;
}

/* Begins the next stretch, if one is due before this window. */
static struct ptrail_error *pass_checkpoint(struct walker *walker, size_t window_index) {
    const struct ptrail_machine *machine = &walker->machine;
    uint64_t items = ptrail_window_item_count(machine->walk.window);
    /* Each checkpoint has its own list of suspended stacks, so many of those call for fewer. */
    uint64_t length = PTRAIL_MAX(items / MOST_STRETCHES * (1 + machine->state.suspended.count / 32),
                                 LEAST_STRETCH_ITEMS);
    if (machine->walk.id - walker->stretch->first_id < length)
        return NULL;
    if (walker->stretch_index + 1 == walker->past->stretches.count)
        PTRAIL_TRY(add_stretch(walker, window_index));
    close_stretch(walker);
    open_stretch(walker, walker->stretch_index + 1);
    return NULL;
}

static struct ptrail_error *take_windows(struct walker *walker) {
    struct ptrail_machine *machine = &walker->machine;
    struct ptrail_window *window = machine->walk.window;
    const struct ptrail_progress *progress =
        ptrail_trace_progress(ptrail_thread_trace(machine->thread));
    uint64_t items = ptrail_window_item_count(window);
    for (size_t index = walker->stretch->window_index;
         index < ptrail_window_count(window) && !machine->walk.stop; index++) {
        PTRAIL_TRY(pass_checkpoint(walker, index));
        if (machine->walk.stop)
            break;
        PTRAIL_TRY(ptrail_progress_report(progress, "Following calls", machine->walk.id, items));
        PTRAIL_TRY(ptrail_window_load(window, index));
        PTRAIL_TRY(take_window(walker));
    }
    if (machine->walk.id == items) {
        close_stretch(walker);
        walker->past->is_complete = true;
    }
    return ptrail_machine_dismiss(machine, PTRAIL_EXIT_OPEN);
}

static struct ptrail_error *walk_from_checkpoint(struct walker *walker) {
    struct ptrail_machine *machine = &walker->machine;
    if (!ptrail_window_item_count(machine->walk.window)) {
        walker->past->is_complete = true;
        return NULL;
    }
    if (!walker->past->stretches.count)
        PTRAIL_TRY(add_stretch(walker, 0));
    open_stretch(walker, ptrail_stretch_index(walker->past, walker->first_id));
    if (!ptrail_machine_state_copy(&walker->stretch->state, &machine->state))
        return ptrail_out_of_memory();
    machine->walk.id = walker->stretch->first_id;
    machine->walk.instructions = walker->stretch->instructions;
    return take_windows(walker);
}

static struct ptrail_error *walk(struct ptrail_history *history, struct ptrail_thread *thread,
                                 const struct ptrail_walk_options *options,
                                 const struct ptrail_visitor *visitor, uint64_t summary_id) {
    struct ptrail_thread_history *past = ptrail_thread_history(history, thread);
    struct walker walker = {
        .machine = {.hindsight = options->hindsight,
                    .functions = ptrail_history_functions(history),
                    .pool = &past->pool,
                    .origins = &past->origins,
                    .thread = thread},
        .past = past,
        .first_id = options->first_id,
        .end_id = options->end_id ? options->end_id : PTRAIL_NO_ID,
        .waiting_visitor = visitor,
        .summary_id = summary_id,
    };
    struct ptrail_machine *machine = &walker.machine;
    PTRAIL_TRY(ptrail_window_create(thread, options->timed, &machine->walk.window));
    struct ptrail_error *error = walk_from_checkpoint(&walker);
    ptrail_machine_state_deinit(&machine->state, machine->pool);
    free(machine->scratch.items);
    ptrail_window_destroy(machine->spare);
    ptrail_window_destroy(machine->walk.window);
    return error;
}

static const struct ptrail_stretch *summarised(const struct ptrail_thread_history *past,
                                               uint64_t id) {
    if (!past->stretches.count)
        return NULL;
    const struct ptrail_stretch *stretch = past->stretches.items[ptrail_stretch_index(past, id)];
    return stretch->end_id ? stretch : NULL;
}

struct ptrail_error *ptrail_stretch_at(struct ptrail_history *history, struct ptrail_thread *thread,
                                       uint64_t id, const struct ptrail_stretch **stretch) {
    const struct ptrail_thread_history *past = ptrail_thread_history(history, thread);
    if (!summarised(past, id))
        PTRAIL_TRY(walk(history, thread, &(struct ptrail_walk_options){.first_id = PTRAIL_NO_ID},
                        &(struct ptrail_visitor){0}, id));
    *stretch = summarised(past, id);
    return NULL;
}

struct ptrail_error *ptrail_walk_thread(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_walk_options *options,
                                        const struct ptrail_visitor *visitor) {
    const struct ptrail_stretch *last;
    if (options->hindsight)
        PTRAIL_TRY(ptrail_stretch_at(history, thread, PTRAIL_NO_ID, &last));
    return walk(history, thread, options, visitor, PTRAIL_NO_ID);
}
