#include "stack/model/model.h"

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

static struct ptrail_error *enter(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new) {
    (void)walk, (void)frame, (void)is_new;
    ((struct ptrail_call_span *)context)->level++;
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_walk *walk, enum ptrail_exit exit) {
    (void)walk;
    ((struct ptrail_call_span *)context)->level -= exit != PTRAIL_EXIT_OPEN;
    return NULL;
}

static struct ptrail_error *run(void *context, struct ptrail_walk *walk,
                                const struct ptrail_block *const *blocks, size_t count) {
    (void)blocks, (void)count;
    struct ptrail_call_span *span = context;
    const struct ptrail_frame *top = ptrail_walk_stack(walk)->top;
    const struct ptrail_boundary *boundary = ptrail_as_boundary(top->caller);
    span->function = top->function;
    span->entered_id = top->entered_id;
    span->first_id = top->entered_id == PTRAIL_NO_ID && boundary
                         ? boundary->since_id
                         : PTRAIL_MIN(top->entered_id, walk->id);
    walk->stop = true;
    return NULL;
}

struct ptrail_error *ptrail_call_span(struct ptrail_history *history, struct ptrail_thread *thread,
                                      uint64_t id, struct ptrail_call_span *span) {
    struct ptrail_call_span found = {0};
    struct ptrail_walk_options options = {0};
    struct ptrail_visitor visitor = {&found, .enter = enter, .leave = leave, .run = run};
    PTRAIL_TRY(ptrail_instruction_near(thread, id, &options.first_id));
    PTRAIL_TRY(ptrail_walk_thread(history, thread, &options, &visitor));
    *span = found;
    return NULL;
}
