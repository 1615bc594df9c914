#include "history/machine.h"

static struct ptrail_error *seek_instruction(struct ptrail_cursor *cursor, uint64_t id,
                                             bool forwards, bool *found) {
    ptrail_cursor_set_forwards(cursor, forwards);
    for (bool more = ptrail_cursor_seek(cursor, (int64_t)id, PTRAIL_FROM_START); more;
         more = ptrail_cursor_next(cursor)) {
        struct ptrail_item item;
        PTRAIL_TRY(ptrail_cursor_item(cursor, &item));
        if ((*found = item.kind == PTRAIL_ITEM_INSTRUCTION))
            break;
    }
    return NULL;
}

struct ptrail_error *ptrail_instruction_near(struct ptrail_thread *thread, uint64_t id,
                                             uint64_t *instruction_id) {
    struct ptrail_cursor *cursor;
    PTRAIL_TRY(ptrail_cursor_create(thread, &cursor));
    uint64_t count = ptrail_cursor_item_count(cursor);
    struct ptrail_error *error = NULL;
    bool found = false;
    if (id >= count && id != PTRAIL_NO_ID)
        error = ptrail_fail("invalid instruction id");
    id = PTRAIL_MIN(id, count - 1);
    if (!error)
        error = seek_instruction(cursor, id, false, &found);
    if (!error && !found)
        error = seek_instruction(cursor, id, true, &found);
    if (!error && !found)
        error = ptrail_fail("the thread's trace has no instructions");
    if (!error)
        *instruction_id = (uint64_t)cursor->id;
    ptrail_cursor_destroy(cursor);
    return error;
}

struct span_search {
    struct ptrail_call_span span;
    uint64_t stack;
    size_t level;
    size_t call_level; /* 0 until the call is found, and while it is suspended */
};

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    struct span_search *search = context;
    search->level++;
    if (!search->call_level && !is_new && frame->function == search->span.function &&
        frame->entered_id == search->span.entered_id && walk->stack == search->stack)
        search->call_level = search->level;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_walk *walk, enum ptrail_exit exit) {
    struct span_search *search = context;
    if (search->level-- == search->call_level) {
        search->span.end_id = walk->id;
        search->call_level = 0;
        walk->stop |= exit != PTRAIL_EXIT_SUSPENDED;
    }
    return NULL;
}

static struct ptrail_error *run(void *context, struct ptrail_walk *walk,
                                const struct ptrail_block *const *blocks, size_t count) {
    (void)blocks, (void)count;
    struct span_search *search = context;
    if (search->span.function)
        return NULL;
    const struct ptrail_frame *top = ptrail_walk_stack(walk)->top;
    const struct ptrail_boundary *boundary = ptrail_as_boundary(top->caller);
    uint64_t first_id = PTRAIL_MIN(top->entered_id, walk->id);
    if (top->entered_id == PTRAIL_NO_ID && boundary)
        first_id = boundary->since_id;
    search->span = (struct ptrail_call_span){top->function, top->entered_id, first_id};
    search->stack = walk->stack;
    search->call_level = search->level;
    return NULL;
}

struct ptrail_error *ptrail_call_span(struct ptrail_history *history, struct ptrail_thread *thread,
                                      uint64_t id, struct ptrail_call_span *span) {
    struct span_search search = {0};
    struct ptrail_walk_options options = {.hindsight = true};
    struct ptrail_visitor visitor = {&search, .enter = enter, .leave = leave, .run = run};
    PTRAIL_TRY(ptrail_instruction_near(thread, id, &options.first_id));
    PTRAIL_TRY(ptrail_walk_thread(history, thread, &options, &visitor));
    *span = search.span;
    return NULL;
}
