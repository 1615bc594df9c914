#include "commands/framework/threads.h"

#include "base/map.h"
#include "base/text/numbers.h"
#include "server/replay/replay.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

static enum ptrail_coverage coverage_of(const struct ptrail_recording *recording,
                                        const struct ptrail_recorded_thread *thread) {
    for (size_t i = 0; i < recording->cpus.count; i++)
        if (recording->cpus.items[i].buffer.coverage == PTRAIL_COVERAGE_OVERWRITTEN)
            return PTRAIL_COVERAGE_OVERWRITTEN;
    return thread->buffer.coverage;
}

static int compare_indexes(const void *a, const void *b) {
    return PTRAIL_COMPARE(((const struct ptrail_chosen_thread *)a)->index,
                          ((const struct ptrail_chosen_thread *)b)->index);
}

/* `listed` holds the debugger's threads, and has room for the trace's. */
static struct ptrail_error *add_recorded_threads(struct ptrail_invocation *invocation,
                                                 struct ptrail_chosen_threads *listed) {
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    struct ptrail_map by_tid = {0};
    bool has_memory = true;
    for (size_t i = 0; i < listed->count && has_memory; i++)
        has_memory = ptrail_map_put(&by_tid, listed->items[i].tid, &listed->items[i]);
    for (size_t i = 0; i < recording->threads.count && has_memory; i++) {
        const struct ptrail_recorded_thread *recorded = &recording->threads.items[i];
        if (recorded->process_index != invocation->target->process_index)
            continue;
        struct ptrail_chosen_thread *thread =
            ptrail_map_get(&by_tid, ptrail_replay_thread_id(recorded->tid));
        if (!thread) {
            thread = &listed->items[listed->count++];
            thread->index = invocation->host->number_thread(invocation->context, recorded->tid);
            thread->has_exited = true;
        }
        thread->tid = recorded->tid;
        struct ptrail_thread *traced = ptrail_trace_thread(invocation->trace, i);
        thread->traced = ptrail_thread_is_traced(traced) ? traced : NULL;
        thread->coverage = coverage_of(recording, recorded);
    }
    ptrail_map_deinit(&by_tid);
    qsort(listed->items, listed->count, sizeof *listed->items, compare_indexes);
    return has_memory ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *list_threads(struct ptrail_invocation *invocation,
                                         struct ptrail_chosen_threads *listed) {
    size_t count = invocation->host->thread_count(invocation->context);
    size_t room = count + (invocation->trace ? ptrail_trace_thread_count(invocation->trace) : 0);
    *listed = (struct ptrail_chosen_threads){.all = true};
    listed->items = ptrail_arena_allocate(&invocation->arena, (room + 1) * sizeof *listed->items);
    if (!listed->items)
        return ptrail_out_of_memory();
    for (; listed->count < count; listed->count++) {
        struct ptrail_host_thread thread =
            invocation->host->thread_at(invocation->context, listed->count);
        listed->items[listed->count] = (struct ptrail_chosen_thread){thread.index, thread.tid};
    }
    return invocation->trace ? add_recorded_threads(invocation, listed) : NULL;
}

static const struct ptrail_chosen_thread *find_index(const struct ptrail_chosen_threads *threads,
                                                     uint64_t index) {
    for (size_t i = 0; i < threads->count; i++)
        if (threads->items[i].index == index)
            return &threads->items[i];
    return NULL;
}

/* A process that has ended has no current thread. The one that ended it stands in, or the first. */
static const struct ptrail_chosen_thread *
find_last_active(const struct ptrail_invocation *invocation,
                 const struct ptrail_chosen_threads *listed) {
    const struct ptrail_chosen_thread *first = NULL;
    for (size_t i = listed->count; i--;) {
        if (!listed->items[i].traced)
            continue;
        first = &listed->items[i];
        const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
        if (recording->threads.items[ptrail_thread_index(first->traced)].ending.kind ==
            PTRAIL_ENDING_SIGNAL)
            break;
    }
    return first;
}

/* A null `word` stands for the current thread. */
static struct ptrail_error *find_named(struct ptrail_invocation *invocation,
                                       const struct ptrail_chosen_threads *listed, const char *word,
                                       struct ptrail_chosen_thread *thread) {
    const struct ptrail_chosen_thread *found;
    struct ptrail_host_thread current;
    uint64_t index;
    if (!word) {
        bool has_current = invocation->host->current_thread(invocation->context, &current);
        found = has_current ? find_index(listed, current.index) : NULL;
        if (!found && !(found = find_last_active(invocation, listed)))
            return ptrail_fail("Command requires a process which is currently stopped.");
    } else if (!ptrail_parse_number(word, &index) || index > UINT32_MAX) {
        return ptrail_fail("invalid thread specification: \"%s\"", word);
    } else if (!(found = find_index(listed, index))) {
        return ptrail_fail("no thread with index: \"%s\"", word);
    }
    *thread = *found;
    return NULL;
}

struct ptrail_error *ptrail_choose_threads(struct ptrail_invocation *invocation,
                                           struct ptrail_texts words,
                                           struct ptrail_chosen_threads *threads) {
    struct ptrail_chosen_threads listed, chosen = {0};
    PTRAIL_TRY(list_threads(invocation, &listed));
    for (size_t i = 0; i < words.count; i++)
        if (!strcmp(words.items[i], "all")) {
            *threads = listed;
            return NULL;
        }
    size_t count = PTRAIL_MAX(words.count, 1);
    if (!(chosen.items = ptrail_arena_allocate(&invocation->arena, count * sizeof *chosen.items)))
        return ptrail_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        struct ptrail_chosen_thread *next = &chosen.items[chosen.count];
        PTRAIL_TRY(find_named(invocation, &listed, words.count ? words.items[i] : NULL, next));
        chosen.count += !find_index(&chosen, next->index);
    }
    *threads = chosen;
    return NULL;
}

static struct ptrail_error *fail_untraced(const struct ptrail_chosen_thread *thread) {
    return ptrail_fail("thread not traced%s", thread && thread->coverage == PTRAIL_COVERAGE_GIVEN_UP
                                                  ? ": its trace was given up after it exited"
                                                  : "");
}

struct ptrail_error *ptrail_choose_traced_threads(struct ptrail_invocation *invocation,
                                                  struct ptrail_texts words,
                                                  struct ptrail_chosen_threads *threads) {
    struct ptrail_chosen_threads chosen;
    PTRAIL_TRY(ptrail_choose_threads(invocation, words, &chosen));
    for (size_t i = 0; i < chosen.count && !chosen.all; i++)
        if (!chosen.items[i].traced)
            return fail_untraced(&chosen.items[i]);
    ptrail_warn_of_coverage(invocation, &chosen);
    size_t kept = 0;
    for (size_t i = 0; i < chosen.count; i++)
        if (chosen.items[i].traced)
            chosen.items[kept++] = chosen.items[i];
    if (!(chosen.count = kept))
        return fail_untraced(NULL);
    *threads = chosen;
    return NULL;
}

struct ptrail_error *ptrail_choose_traced_thread(struct ptrail_invocation *invocation,
                                                 struct ptrail_chosen_thread *thread) {
    struct ptrail_chosen_threads listed;
    PTRAIL_TRY(list_threads(invocation, &listed));
    const char *word = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
    struct ptrail_error *error = find_named(invocation, &listed, word, thread);
    if (error) {
        /* LLDB reports both. */
        ptrail_invocation_complain(invocation, error);
        return ptrail_fail("invalid thread");
    }
    return thread->traced ? NULL : fail_untraced(thread);
}

void ptrail_write_thread_heading(struct ptrail_writer *out,
                                 const struct ptrail_chosen_thread *thread) {
    ptrail_write_format(out, "thread #%" PRIu32 ": tid = %" PRIu64 "%s", thread->index, thread->tid,
                        thread->has_exited ? " (exited)" : "");
}
