#include "stack/checkpoint.h"

#include "base/progress.h"
#include "stack/digest/groups.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { LEAST_PART_ITEMS = 1 << 16 };

/* Another thread of the process may have suspended coroutines that this one resumes. */
static bool has_sibling(const struct ptrail_thread *thread) {
    const struct ptrail_recording *recording = ptrail_trace_recording(ptrail_thread_trace(thread));
    const struct ptrail_recorded_thread *own = ptrail_recorded_thread_of(thread);
    for (size_t i = 0; i < recording->threads.count; i++)
        if (&recording->threads.items[i] != own &&
            recording->threads.items[i].process_index == own->process_index)
            return true;
    return false;
}

struct ptrail_error *ptrail_checkpoints_prepare(struct ptrail_thread_history *past) {
    if (past->is_prepared)
        return NULL;
    PTRAIL_TRY(ptrail_digest_groups(past));
    if (past->groups.count)
        past->groups.items[0].state.may_lack_stacks = has_sibling(past->thread);
    past->is_prepared = true;
    return NULL;
}

static struct ptrail_checkpoint *holding(struct ptrail_checkpoint *checkpoints, size_t count,
                                         uint64_t id) {
    return &checkpoints[PTRAIL_COUNT_UP_TO(checkpoints, count, first_id, id) - 1];
}

struct ptrail_checkpoint *ptrail_checkpoint_of_group(const struct ptrail_thread_history *past,
                                                     uint64_t id) {
    return holding(past->groups.items, past->groups.count, id);
}

static bool find_digest(const void *context, size_t window, struct ptrail_walk_place *place) {
    const struct ptrail_thread_history *past = context;
    const struct ptrail_checkpoint *group =
        &past->groups.items[ptrail_group_of_window(past, window)];
    if (group->first_window != window || group->digest->is_abandoned)
        return false;
    *place =
        (struct ptrail_walk_place){.digest = group->digest, group->first_id, group->end_window};
    return true;
}

struct ptrail_error *ptrail_feed_init(struct ptrail_feed *feed, struct ptrail_thread_history *past,
                                      const struct ptrail_checkpoint *from, bool timed) {
    struct ptrail_stack_model *model = &feed->model;
    struct ptrail_effects *effects = ptrail_history_effects(past->history);
    *model = (struct ptrail_stack_model){
        .walk = {from->first_id, from->instructions, .deepest_wanted = INT64_MAX},
        .effects = effects,
        .pool = &past->pool,
        .last_space = ptrail_last_space(past->thread),
        .future = {past->thread, effects, &model->walk, find_digest, past},
    };
    feed->end_id = PTRAIL_NO_ID;
    if (!ptrail_stack_model_state_copy(&from->state, &model->state))
        return ptrail_out_of_memory();
    return ptrail_window_create(past->thread, timed, &model->walk.window);
}

void ptrail_feed_deinit(struct ptrail_feed *feed) {
    struct ptrail_stack_model *model = &feed->model;
    ptrail_stack_model_state_deinit(&model->state, model->pool);
    free(model->scratch.items);
    ptrail_window_destroy(model->future.spare);
    ptrail_window_destroy(model->walk.window);
}

static struct ptrail_error *report(const struct ptrail_feed *feed) {
    const struct ptrail_stack_model *model = &feed->model;
    return ptrail_progress_report(ptrail_trace_progress(ptrail_thread_trace(model->future.thread)),
                                  PTRAIL_FOLLOWING_CALLS, model->walk.id,
                                  ptrail_window_item_count(model->walk.window));
}

/* The feed stands at the checkpoint, and passes its items. */
static struct ptrail_error *pass(struct ptrail_feed *feed,
                                 const struct ptrail_checkpoint *checkpoint,
                                 const struct ptrail_digest *digest) {
    if (!digest->is_abandoned)
        return ptrail_feed_digest(feed, digest, checkpoint->end_window);
    for (size_t i = checkpoint->first_window; i < checkpoint->end_window; i++) {
        PTRAIL_TRY(report(feed));
        PTRAIL_TRY(ptrail_feed_window(feed, i));
    }
    return NULL;
}

static struct ptrail_error *summarise(struct ptrail_feed *feed,
                                      struct ptrail_checkpoint *checkpoint,
                                      const struct ptrail_digest *digest) {
    struct ptrail_stack_model *model = &feed->model;
    struct ptrail_stack_summary summary = {model->state.stack.depth, model->state.stack.depth};
    model->saw_unusual = model->lost_depth = false;
    feed->summary = &summary;
    struct ptrail_error *error = pass(feed, checkpoint, digest);
    feed->summary = NULL;
    summary.has_unusual = model->saw_unusual;
    summary.loses_depth = model->lost_depth;
    checkpoint->summary = summary;
    checkpoint->has_instructions = model->walk.instructions > checkpoint->instructions;
    return error;
}

static struct ptrail_error *keep_state(const struct ptrail_feed *feed,
                                       struct ptrail_checkpoint *checkpoint) {
    checkpoint->instructions = feed->model.walk.instructions;
    return ptrail_stack_model_state_copy(&feed->model.state, &checkpoint->state)
               ? NULL
               : ptrail_out_of_memory();
}

/* Lets the last branch take effect. */
static struct ptrail_error *keep_end(struct ptrail_feed *feed, struct ptrail_thread_history *past) {
    uint64_t address = ptrail_recorded_thread_of(past->thread)->ending.address;
    if (!address || !feed->model.state.previous.end)
        return NULL;
    PTRAIL_TRY(ptrail_stack_model_stop_at(&feed->model, address));
    past->end = feed->model.state.stack;
    ptrail_frame_retain(past->end.top);
    return NULL;
}

/* Only one group at a time has all of its boundaries, if they are many. */
static struct ptrail_error *take_boundaries(struct ptrail_feed *feed,
                                            struct ptrail_thread_history *past,
                                            struct ptrail_checkpoint *group) {
    if (past->entered && past->entered != group &&
        !ptrail_boundaries_thin(&past->entered->boundaries, &past->pool))
        return ptrail_out_of_memory();
    past->entered = group;
    feed->model.boundaries = &group->boundaries;
    return NULL;
}

struct ptrail_error *ptrail_feed_enter(struct ptrail_feed *feed, struct ptrail_thread_history *past,
                                       struct ptrail_checkpoint *group) {
    PTRAIL_TRY(take_boundaries(feed, past, group));
    if (!group->boundaries.is_thinned || group >= past->groups.items + past->summarised)
        return NULL;
    struct ptrail_feed again = {0};
    struct ptrail_error *error = ptrail_feed_init(&again, past, group, false);
    again.model.boundaries = &group->boundaries;
    if (!error)
        error = pass(&again, group, group->digest);
    ptrail_feed_deinit(&again);
    group->boundaries.is_thinned = error;
    return error;
}

static struct ptrail_error *summarise_groups(struct ptrail_feed *feed,
                                             struct ptrail_thread_history *past, size_t end) {
    PTRAIL_TRY(ptrail_feed_init(feed, past, &past->groups.items[past->summarised], false));
    for (; past->summarised < end; past->summarised++) {
        struct ptrail_checkpoint *group = &past->groups.items[past->summarised];
        PTRAIL_TRY(report(feed));
        PTRAIL_TRY(take_boundaries(feed, past, group));
        PTRAIL_TRY(summarise(feed, group, group->digest));
        group->boundaries.is_thinned = false;
        past->guesses = feed->model.state.guesses;
        PTRAIL_TRY(past->summarised + 1 < past->groups.count ? keep_state(feed, group + 1)
                                                             : keep_end(feed, past));
    }
    return NULL;
}

struct ptrail_error *ptrail_checkpoint_at(struct ptrail_thread_history *past, uint64_t id,
                                          const struct ptrail_checkpoint **checkpoint) {
    PTRAIL_TRY(ptrail_checkpoints_prepare(past));
    *checkpoint = past->groups.count ? ptrail_checkpoint_of_group(past, id) : NULL;
    size_t end = *checkpoint ? (size_t)(*checkpoint - past->groups.items) + 1 : 0;
    if (end <= past->summarised)
        return NULL;
    struct ptrail_feed feed = {0};
    struct ptrail_error *error = summarise_groups(&feed, past, end);
    ptrail_feed_deinit(&feed);
    return error;
}

struct splitter {
    struct ptrail_feed feed;
    struct ptrail_window *window;
    struct ptrail_digester *digester;
    PTRAIL_ARRAY(struct ptrail_checkpoint) parts;
};

static struct ptrail_error *add_part(struct splitter *splitter,
                                     const struct ptrail_checkpoint *group, size_t *window_index) {
    struct ptrail_window *window = splitter->window;
    struct ptrail_checkpoint part = {splitter->feed.model.walk.id, .first_window = *window_index};
    do {
        PTRAIL_TRY(ptrail_window_load(window, (*window_index)++));
        PTRAIL_TRY(ptrail_digester_add(splitter->digester, window));
    } while (*window_index < group->end_window &&
             window->end_id - part.first_id < LEAST_PART_ITEMS);
    part.end_id = window->end_id;
    part.end_window = *window_index;
    if (!PTRAIL_PUSH(&splitter->parts, part))
        return ptrail_out_of_memory();
    struct ptrail_checkpoint *added = &splitter->parts.items[splitter->parts.count - 1];
    struct ptrail_digest *digest;
    PTRAIL_TRY(keep_state(&splitter->feed, added));
    PTRAIL_TRY(ptrail_digester_finish(splitter->digester, &digest));
    struct ptrail_error *error = summarise(&splitter->feed, added, digest);
    free(digest);
    return error;
}

static struct ptrail_error *add_parts(struct splitter *splitter, struct ptrail_thread_history *past,
                                      struct ptrail_checkpoint *group) {
    PTRAIL_TRY(ptrail_feed_init(&splitter->feed, past, group, false));
    PTRAIL_TRY(ptrail_feed_enter(&splitter->feed, past, group));
    PTRAIL_TRY(ptrail_window_create_for_runs(past->thread, false, &splitter->window));
    if (!(splitter->digester =
              ptrail_digester_create(ptrail_history_run_legs(past->history, 0, NULL))))
        return ptrail_out_of_memory();
    for (size_t index = group->first_window; index < group->end_window;)
        PTRAIL_TRY(add_part(splitter, group, &index));
    return NULL;
}

static struct ptrail_error *split(struct ptrail_thread_history *past,
                                  struct ptrail_checkpoint *group) {
    struct splitter splitter = {0};
    struct ptrail_error *error = add_parts(&splitter, past, group);
    ptrail_feed_deinit(&splitter.feed);
    ptrail_window_destroy(splitter.window);
    ptrail_digester_destroy(splitter.digester);
    if (!error) {
        group->parts = splitter.parts.items;
        group->part_count = splitter.parts.count;
        return NULL;
    }
    for (size_t i = 0; i < splitter.parts.count; i++)
        ptrail_stack_model_state_deinit(&splitter.parts.items[i].state, &past->pool);
    free(splitter.parts.items);
    return error;
}

struct ptrail_error *ptrail_checkpoint_near(struct ptrail_thread_history *past, uint64_t id,
                                            const struct ptrail_checkpoint **checkpoint) {
    PTRAIL_TRY(ptrail_checkpoint_at(past, id, checkpoint));
    if (!*checkpoint)
        return NULL;
    struct ptrail_checkpoint *group = ptrail_checkpoint_of_group(past, id);
    if (group->end_id - group->first_id < 2 * LEAST_PART_ITEMS)
        return NULL;
    if (!group->parts)
        PTRAIL_TRY(split(past, group));
    *checkpoint = holding(group->parts, group->part_count, id);
    return NULL;
}

struct ptrail_error *ptrail_stack_at_end(struct ptrail_thread_history *past,
                                         const struct ptrail_stack **stack) {
    const struct ptrail_checkpoint *last;
    *stack = &past->end;
    return ptrail_checkpoint_at(past, PTRAIL_NO_ID, &last);
}
