#include "analysis/timeline.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NUDGE_PS = 400 };

struct slicer {
    struct ptrail_slice_sink sink;
    bool timed;
    PTRAIL_ARRAY(uint64_t) starts_ps; /* of the open calls */
    uint64_t edge_ps;                 /* the latest time given out, or UINT64_MAX */

    bool is_paused;
    struct ptrail_timeline_slice pause; /* its `cost` is the walk's when it began */
    char *error;
};

static uint64_t next_edge(struct slicer *slicer, const struct ptrail_calls *calls) {
    uint64_t ps =
        slicer->timed ? calls->origin_ps + calls->now.ps : calls->walk->id * PTRAIL_PS_PER_US;
    ps -= ps % PTRAIL_PS_PER_NS;
    if (slicer->edge_ps != UINT64_MAX && ps <= slicer->edge_ps)
        ps = slicer->edge_ps + (slicer->edge_ps % PTRAIL_PS_PER_NS < MOST_NUDGE_PS);
    return slicer->edge_ps = ps;
}

static struct ptrail_error *give(struct slicer *slicer, struct ptrail_calls *calls,
                                 const struct ptrail_timeline_slice *slice) {
    return slicer->sink.take(slicer->sink.context, slice, &calls->walk->stop);
}

static struct ptrail_error *end_pause(struct slicer *slicer, struct ptrail_calls *calls) {
    if (!slicer->is_paused)
        return NULL;
    slicer->is_paused = false;
    struct ptrail_timeline_slice slice = slicer->pause;
    slice.cost = ptrail_cost_less(calls->now, slice.cost);
    if (slice.kind == PTRAIL_SLICE_UNTRACED && slice.cost.ps < PTRAIL_PS_PER_NS)
        return NULL;
    slice.end_ps = next_edge(slicer, calls);
    slice.last_id = PTRAIL_MAX(calls->walk->id - 1, slice.first_id);
    return give(slicer, calls, &slice);
}

static struct ptrail_error *begin_pause(void *context, struct ptrail_calls *calls,
                                        const struct ptrail_mark *mark) {
    struct slicer *slicer = context;
    bool is_error = mark->kind == PTRAIL_MARK_ERROR;
    if (!slicer->is_paused && (is_error || slicer->timed)) {
        slicer->is_paused = true;
        slicer->pause =
            (struct ptrail_timeline_slice){PTRAIL_SLICE_UNTRACED, next_edge(slicer, calls),
                                           .first_id = mark->id, .cost = calls->now};
    }
    if (!is_error || slicer->pause.kind == PTRAIL_SLICE_GAP)
        return NULL;
    free(slicer->error);
    slicer->pause.kind = PTRAIL_SLICE_GAP;
    slicer->pause.error = slicer->error =
        strdup(ptrail_window_error_text(calls->walk->window, mark));
    return slicer->error ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *run(void *context, struct ptrail_calls *calls,
                                const struct ptrail_block *const *blocks, size_t count) {
    (void)blocks, (void)count;
    return end_pause(context, calls);
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct slicer *slicer = context;
    PTRAIL_TRY(end_pause(slicer, calls));
    uint64_t start_ps = next_edge(slicer, calls);
    return PTRAIL_PUSH(&slicer->starts_ps, start_ps) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    (void)exit;
    struct slicer *slicer = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    PTRAIL_TRY(end_pause(slicer, calls));
    struct ptrail_timeline_slice slice = {.kind = PTRAIL_SLICE_CALL,
                                          .start_ps =
                                              slicer->starts_ps.items[--slicer->starts_ps.count],
                                          .end_ps = next_edge(slicer, calls),
                                          .first_id = ptrail_call_id(call, calls),
                                          .last_id = PTRAIL_MAX(calls->last_id, call->first_id),
                                          .cost = ptrail_cost_less(calls->now, call->start),
                                          .function = call->function};
    return give(slicer, calls, &slice);
}

struct ptrail_error *ptrail_walk_slices(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_selection *selection,
                                        struct ptrail_slice_sink sink) {
    struct slicer slicer = {sink, selection->walk.timed, .edge_ps = UINT64_MAX};
    struct ptrail_call_visitor visitor = {&slicer, enter, leave, run, begin_pause};
    struct ptrail_error *error = ptrail_walk_calls(history, thread, selection, &visitor);
    if (!error && slicer.is_paused && slicer.pause.kind == PTRAIL_SLICE_GAP) {
        /* The thread has errors and no calls. */
        slicer.pause.end_ps = slicer.pause.start_ps + (slicer.timed ? 1 : PTRAIL_PS_PER_US);
        slicer.pause.last_id = slicer.pause.first_id;
        error = sink.take(sink.context, &slicer.pause, &(bool){false});
    }
    free(slicer.starts_ps.items);
    free(slicer.error);
    return error;
}
