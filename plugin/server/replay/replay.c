#include "server/replay/internals.h"

#include "base/progress.h"
#include "trace/trace.h"

#include <poll.h>
#include <stdlib.h>

enum { LOCK_POLL_MS = 1 };
/* The debugger may hold locks of its own that the command with the trace is waiting for. */
static const double LONGEST_WAIT_SECONDS = 5;

struct ptrail_error *ptrail_replay_create(bool is_live, struct ptrail_replay **replay) {
    struct ptrail_replay *created = malloc(sizeof *created);
    if (!created)
        return ptrail_out_of_memory();
    *created = (struct ptrail_replay){.references = 1,
                                      .is_past = !is_live,
                                      .is_live = is_live,
                                      .stop.position.id = PTRAIL_NO_ID,
                                      .mutex = PTHREAD_MUTEX_INITIALIZER};
    *replay = created;
    return NULL;
}

struct ptrail_replay *ptrail_replay_retain(struct ptrail_replay *replay) {
    replay->references++;
    return replay;
}

static void forget_trace(struct ptrail_replay *replay) {
    for (size_t index = 0; index < replay->thread_count; index++)
        free(replay->threads[index].backtrace.frames.items);
    free(replay->threads);
    ptrail_map_deinit(&replay->threads_by_id);
    ptrail_values_destroy(replay->values);
    ptrail_history_destroy(replay->history);
}

void ptrail_replay_release(struct ptrail_replay *replay) {
    if (!replay || --replay->references)
        return;
    forget_trace(replay);
    ptrail_replay_set_client(replay, (struct ptrail_replay_client){0});
    free(replay->breakpoints.items);
    free(replay->ignored.items);
    free(replay->watchpoints.items);
    free(replay);
}

void ptrail_replay_set_client(struct ptrail_replay *replay, struct ptrail_replay_client client) {
    pthread_mutex_lock(&replay->mutex);
    if (replay->client.release)
        replay->client.release(replay->client.context);
    replay->client = client;
    pthread_mutex_unlock(&replay->mutex);
}

struct ptrail_error *ptrail_replay_ignore(struct ptrail_replay *replay, const uint64_t *addresses,
                                          size_t count) {
    bool fits = true;
    pthread_mutex_lock(&replay->mutex);
    replay->ignored.count = 0;
    for (size_t index = 0; fits && index < count; index++)
        fits = PTRAIL_PUSH(&replay->ignored, addresses[index]);
    pthread_mutex_unlock(&replay->mutex);
    return fits ? NULL : ptrail_out_of_memory();
}

bool ptrail_replay_is_live(const struct ptrail_replay *replay) {
    return replay->is_live;
}

bool ptrail_replay_is_past(const struct ptrail_replay *replay) {
    return replay->is_past;
}

/* While a process runs, the debugger sends nothing but an interrupt. */
static bool is_cut_short(struct ptrail_replay *replay, int client_descriptor, int timeout_ms) {
    return poll(&(struct pollfd){client_descriptor, POLLIN}, 1, timeout_ms) > 0 ||
           (client_descriptor < 0 && replay->client.is_interrupted(replay->client.context));
}

static bool report_progress(void *context, const char *task, uint64_t done, uint64_t total) {
    (void)task, (void)done, (void)total;
    struct ptrail_replay *replay = context;
    return !is_cut_short(replay, replay->client_descriptor, 0);
}

bool ptrail_replay_lock_trace(struct ptrail_replay *replay, int client_descriptor) {
    double deadline = ptrail_seconds() + LONGEST_WAIT_SECONDS;
    while (!replay->client.try_lock(replay->client.context))
        if (is_cut_short(replay, client_descriptor, LOCK_POLL_MS) ||
            (client_descriptor < 0 && ptrail_seconds() > deadline))
            return false;
    pthread_mutex_lock(&replay->mutex);
    struct ptrail_trace *trace = ptrail_history_trace(replay->history);
    replay->client_descriptor = client_descriptor;
    replay->outer_progress = *ptrail_trace_progress(trace);
    ptrail_trace_set_progress(trace, (struct ptrail_progress){report_progress, replay});
    return true;
}

void ptrail_replay_unlock_trace(struct ptrail_replay *replay) {
    ptrail_replay_drop_cursors(replay);
    ptrail_trace_set_progress(ptrail_history_trace(replay->history), replay->outer_progress);
    pthread_mutex_unlock(&replay->mutex);
    replay->client.unlock(replay->client.context);
}

static int interest_of(const struct ptrail_replay_thread *thread) {
    enum ptrail_ending_kind kind = thread->recorded->ending.kind;
    return kind == PTRAIL_ENDING_SIGNAL ? 2 : kind != PTRAIL_ENDING_EXITED;
}

static bool add_thread(struct ptrail_replay *replay, const struct ptrail_recorded_thread *recorded,
                       struct ptrail_thread *traced) {
    struct ptrail_replay_thread *thread = &replay->threads[replay->thread_count++];
    *thread = (struct ptrail_replay_thread){
        NULL,
        ptrail_replay_thread_id(recorded->tid),
        recorded,
        traced && ptrail_thread_is_traced(traced) ? traced : NULL,
        .id = PTRAIL_NO_ID,
        .origin.id = PTRAIL_NO_ID,
    };
    if (!replay->final_thread || interest_of(thread) > interest_of(replay->final_thread))
        replay->final_thread = thread;
    /* A thread whose id a later one has taken gets a number in front of it. */
    struct ptrail_replay_thread *earlier = ptrail_replay_find(replay, thread->protocol_id);
    if (earlier)
        earlier->protocol_id ^= (uint64_t)replay->thread_count << 32;
    return ptrail_map_put(&replay->threads_by_id, thread->protocol_id, thread) &&
           (!earlier || ptrail_map_put(&replay->threads_by_id, earlier->protocol_id, earlier));
}

/* Fills in the trace's members of a zeroed replay. */
static bool list_threads(struct ptrail_replay *replay, struct ptrail_trace *trace,
                         size_t process_index) {
    static const struct ptrail_recorded_thread none; /* a debugger's process must have a thread */
    const struct ptrail_recording *recording = ptrail_trace_recording(trace);
    size_t count = 1;
    for (size_t index = 0; index < recording->threads.count; index++)
        count += recording->threads.items[index].process_index == process_index;
    if (!(replay->threads = calloc(count, sizeof *replay->threads)))
        return false;
    for (size_t index = 0; index < recording->threads.count; index++)
        if (recording->threads.items[index].process_index == process_index &&
            !add_thread(replay, &recording->threads.items[index],
                        ptrail_trace_thread(trace, index)))
            return false;
    return replay->thread_count || add_thread(replay, &none, NULL);
}

struct ptrail_error *ptrail_replay_show(struct ptrail_replay *replay,
                                        struct ptrail_history *history, size_t process_index) {
    if (replay->history == history)
        return NULL;
    struct ptrail_trace *trace = ptrail_history_trace(history);
    struct ptrail_replay listed = {0};
    struct ptrail_error *error =
        list_threads(&listed, trace, process_index) ? NULL : ptrail_out_of_memory();
    if (!error && !ptrail_values_absence(ptrail_trace_recording(trace)))
        error = ptrail_values_create(trace, &listed.values);
    if (error) {
        forget_trace(&listed);
        return error;
    }
    pthread_mutex_lock(&replay->mutex);
    forget_trace(replay);
    replay->history = ptrail_history_retain(history);
    replay->process = &ptrail_trace_recording(trace)->processes.items[process_index];
    replay->final_thread = listed.final_thread;
    replay->values = listed.values;
    replay->lacks_values = !listed.values;
    replay->threads = listed.threads;
    replay->thread_count = listed.thread_count;
    for (size_t index = 0; index < replay->thread_count; index++)
        replay->threads[index].replay = replay;
    replay->threads_by_id = listed.threads_by_id;
    replay->clock = PTRAIL_CLOCK_UNASKED;
    replay->stop =
        (struct ptrail_replay_stop){PTRAIL_REPLAY_LOADED, listed.final_thread, {PTRAIL_NO_ID}};
    replay->is_unannounced = !replay->is_live;
    pthread_mutex_unlock(&replay->mutex);
    return NULL;
}

const struct ptrail_process *ptrail_replay_process(const struct ptrail_replay *replay) {
    return replay->process;
}

void ptrail_replay_plan(struct ptrail_replay *replay, const struct ptrail_move *move) {
    pthread_mutex_lock(&replay->mutex);
    if (move)
        replay->move = *move;
    replay->is_planned = move;
    replay->is_past = move || !replay->is_live || replay->stop.position.id != PTRAIL_NO_ID;
    pthread_mutex_unlock(&replay->mutex);
}

bool ptrail_replay_thread_at(struct ptrail_replay *replay, size_t index,
                             struct ptrail_replay_thread_facts *facts) {
    pthread_mutex_lock(&replay->mutex);
    bool exists = index < replay->thread_count;
    if (exists) {
        const struct ptrail_recorded_thread *recorded = replay->threads[index].recorded;
        *facts = (struct ptrail_replay_thread_facts){
            replay->threads[index].protocol_id, recorded->name, recorded->ending.description,
            recorded->ending.kind == PTRAIL_ENDING_SIGNAL ? recorded->ending.signal : 0,
            ptrail_replay_has_breakpoint(replay, replay->threads[index].address)};
    }
    pthread_mutex_unlock(&replay->mutex);
    return exists;
}

static void list_module(const struct ptrail_module *module, uint64_t address,
                        ptrail_module_sink *add, void *context) {
    if (module->file && module->is_elf && !module->problem)
        add(context, &(struct ptrail_replay_module){module->file, module->debug_file, module->bias,
                                                    address});
}

void ptrail_replay_list_modules(struct ptrail_replay *replay, const struct ptrail_space *space,
                                ptrail_module_sink *add, void *context) {
    pthread_mutex_lock(&replay->mutex);
    const struct ptrail_process *process = replay->process;
    const struct ptrail_space *listed =
        space ? space : process->epochs.items[process->epochs.count - 1].space;
    for (const struct ptrail_mapping *mapping = ptrail_space_next(listed, 0); mapping;
         mapping = ptrail_space_next(listed, mapping->end))
        list_module(mapping->module, mapping->start, add, context);
    for (size_t index = 0; !space && index < process->modules.count; index++)
        list_module(process->modules.items[index], PTRAIL_NOT_MAPPED, add, context);
    pthread_mutex_unlock(&replay->mutex);
}
