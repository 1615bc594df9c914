#include "base/progress.h"
#include "stack/checkpoint.h"
#include "trace/trace.h"

/* Whether the visitor can take the whole group from its digest. */
static bool takes_digest(const struct ptrail_feed *feed, const struct ptrail_walk_options *options,
                         const struct ptrail_checkpoint *group) {
    bool is_too_deep =
        !group->summary.loses_depth && group->summary.least_depth > feed->model.walk.deepest_wanted;
    return (options->skips_calls || is_too_deep) && !group->digest->is_abandoned &&
           group->first_id >= feed->first_id && group->end_id <= feed->end_id;
}

static struct ptrail_error *take_groups(struct ptrail_feed *feed,
                                        struct ptrail_thread_history *past,
                                        const struct ptrail_walk_options *options, size_t window) {
    struct ptrail_walk *walk = &feed->model.walk;
    const struct ptrail_progress *progress =
        ptrail_trace_progress(ptrail_thread_trace(past->thread));
    uint64_t items = ptrail_window_item_count(walk->window);
    while (walk->id < PTRAIL_MIN(items, feed->end_id) && !walk->stop) {
        struct ptrail_checkpoint *group = ptrail_checkpoint_of_group(past, walk->id);
        PTRAIL_TRY(ptrail_progress_report(progress, PTRAIL_FOLLOWING_CALLS, walk->id, items));
        PTRAIL_TRY(ptrail_feed_enter(feed, past, group));
        if (window == group->first_window && takes_digest(feed, options, group))
            PTRAIL_TRY(ptrail_feed_digest(feed, group->digest, window = group->end_window));
        else
            PTRAIL_TRY(ptrail_feed_window(feed, window++));
    }
    return ptrail_stack_model_dismiss(&feed->model, PTRAIL_EXIT_OPEN);
}

struct ptrail_error *ptrail_walk_prepare(struct ptrail_history *history,
                                         struct ptrail_thread *thread) {
    return ptrail_checkpoints_prepare(ptrail_thread_history(history, thread));
}

struct ptrail_error *ptrail_walk_thread(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_walk_options *options,
                                        const struct ptrail_visitor *visitor) {
    struct ptrail_thread_history *past = ptrail_thread_history(history, thread);
    const struct ptrail_checkpoint *from;
    /* Outer frames may show only in the last return. */
    if (visitor->enter || visitor->leave)
        PTRAIL_TRY(ptrail_checkpoint_at(past, PTRAIL_NO_ID, &from));
    PTRAIL_TRY(ptrail_checkpoint_at(past, options->first_id, &from));
    if (!from)
        return NULL;
    if (from->first_id < options->first_id)
        PTRAIL_TRY(ptrail_checkpoint_near(past, options->first_id, &from));
    struct ptrail_feed feed = {.first_id = options->first_id, .waiting_visitor = visitor};
    struct ptrail_error *error = ptrail_feed_init(&feed, past, from, options->timed);
    if (options->end_id)
        feed.end_id = options->end_id;
    if (!error)
        error = take_groups(&feed, past, options, from->first_window);
    ptrail_feed_deinit(&feed);
    return error;
}
