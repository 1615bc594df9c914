#include "analysis/lines/line_path.h"

struct follower {
    struct ptrail_line_path_sink sink;
    struct ptrail_call_visitor tracker; /* sees the outermost call only */
    struct ptrail_walk *walk;
    bool is_in_gap;
};

static struct ptrail_error *give(struct follower *follower, struct ptrail_line_path_entry entry) {
    if (follower->walk->stop)
        return NULL;
    follower->is_in_gap = !entry.line && !entry.callee;
    return follower->sink.take(follower->sink.context, &entry, &follower->walk->stop);
}

static struct ptrail_error *give_line(void *context, const struct ptrail_tracked_line *line,
                                      uint64_t id) {
    return give(context, (struct ptrail_line_path_entry){id, line});
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct follower *follower = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    follower->walk = calls->walk;
    if (calls->open.count == 1)
        return NULL;
    if (!call->is_new && call->entered_id != PTRAIL_NO_ID)
        return NULL; /* it was named before it was suspended */
    uint64_t id =
        call->is_new && call->entered_id != PTRAIL_NO_ID ? call->entered_id : call->first_id;
    return give(follower, (struct ptrail_line_path_entry){id, NULL, call->function, call->entry});
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    const struct ptrail_call_visitor *tracker = &((struct follower *)context)->tracker;
    return calls->open.count == 1 ? tracker->leave(tracker->context, calls, exit) : NULL;
}

static struct ptrail_error *run(void *context, struct ptrail_calls *calls,
                                const struct ptrail_block *const *blocks, size_t count) {
    const struct ptrail_call_visitor *tracker = &((struct follower *)context)->tracker;
    return calls->open.count == 1 ? tracker->run(tracker->context, calls, blocks, count) : NULL;
}

static struct ptrail_error *note_gap(void *context, struct ptrail_calls *calls,
                                     const struct ptrail_mark *mark) {
    struct follower *follower = context;
    if (mark->kind != PTRAIL_MARK_ERROR || follower->is_in_gap)
        return NULL;
    PTRAIL_TRY(follower->tracker.pause(follower->tracker.context, calls, mark));
    return give(follower, (struct ptrail_line_path_entry){mark->id});
}

struct ptrail_error *ptrail_walk_line_path(struct ptrail_history *history,
                                           struct ptrail_thread *thread,
                                           const struct ptrail_call_span *call,
                                           struct ptrail_line_tracker *tracker,
                                           struct ptrail_line_path_sink sink) {
    struct follower follower = {sink, ptrail_line_tracker_visitor(tracker)};
    struct ptrail_selection selection = {.root = call, .most_levels = 2};
    struct ptrail_call_visitor visitor = {&follower, enter, leave, run, note_gap};
    tracker->report = give_line;
    tracker->context = &follower;
    struct ptrail_error *error = ptrail_walk_calls(history, thread, &selection, &visitor);
    tracker->report = NULL;
    tracker->context = NULL;
    return error;
}

struct numbering {
    const struct ptrail_call_span *call;
    uint64_t calls;
};

static struct ptrail_error *count_call(void *context, struct ptrail_walk *walk,
                                       const struct ptrail_frame *frame, bool is_new) {
    (void)walk;
    struct numbering *numbering = context;
    numbering->calls += is_new && frame->function == numbering->call->function &&
                        frame->entered_id <= numbering->call->entered_id;
    return NULL;
}

struct ptrail_error *ptrail_call_number(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_call_span *call, uint64_t *number) {
    struct numbering numbering = {call};
    struct ptrail_walk_options options = {.end_id = call->entered_id + 1};
    if (call->entered_id != PTRAIL_NO_ID)
        PTRAIL_TRY(ptrail_walk_thread(history, thread, &options,
                                      &(struct ptrail_visitor){&numbering, count_call}));
    *number = numbering.calls;
    return NULL;
}
