#include "commands/framework/threads.h"

#include "base/numbers.h"
#include "trace/trace.h"

#include <inttypes.h>

static struct ptrail_chosen_thread choose(struct ptrail_invocation *invocation,
                                          struct ptrail_host_thread thread) {
    struct ptrail_chosen_thread chosen = {thread.index, thread.tid, NULL};
    if (!invocation->trace)
        return chosen;
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    if (invocation->target->process_index >= recording->processes.count)
        return chosen;
    uint64_t pid = recording->processes.items[invocation->target->process_index].pid;
    struct ptrail_thread *found = ptrail_trace_find_thread(invocation->trace, pid, thread.tid);
    if (found && ptrail_thread_is_traced(found))
        chosen.traced = found;
    return chosen;
}

static struct ptrail_error *find_current(struct ptrail_invocation *invocation,
                                         struct ptrail_host_thread *thread) {
    if (!invocation->host->current_thread(invocation->context, thread))
        return ptrail_fail("Command requires a process which is currently stopped.");
    return NULL;
}

static struct ptrail_error *find_named(struct ptrail_invocation *invocation, const char *word,
                                       struct ptrail_host_thread *thread) {
    uint64_t index;
    if (!ptrail_parse_number(word, &index) || index > UINT32_MAX)
        return ptrail_fail("invalid thread specification: \"%s\"", word);
    size_t count = invocation->host->thread_count(invocation->context);
    for (size_t position = 0; position < count; position++) {
        *thread = invocation->host->thread_at(invocation->context, position);
        if (thread->index == index)
            return NULL;
    }
    return ptrail_fail("no thread with index: \"%s\"", word);
}

static bool holds(const struct ptrail_chosen_threads *threads, uint32_t index) {
    for (size_t position = 0; position < threads->count; position++)
        if (threads->items[position].index == index)
            return true;
    return false;
}

struct ptrail_error *ptrail_choose_threads(struct ptrail_invocation *invocation,
                                           struct ptrail_texts words,
                                           struct ptrail_chosen_threads *threads) {
    struct ptrail_chosen_threads chosen = {0};
    for (size_t index = 0; index < words.count; index++)
        chosen.all |= !strcmp(words.items[index], "all");
    size_t count = chosen.all ? invocation->host->thread_count(invocation->context) : words.count;
    if (!(chosen.items =
              ptrail_arena_allocate(&invocation->arena, (count + 1) * sizeof *chosen.items)))
        return ptrail_out_of_memory();

    struct ptrail_host_thread thread = {0};
    if (!words.count) {
        PTRAIL_TRY(find_current(invocation, &thread));
        chosen.items[chosen.count++] = choose(invocation, thread);
    }
    for (size_t index = 0; index < count; index++) {
        if (chosen.all)
            thread = invocation->host->thread_at(invocation->context, index);
        else
            PTRAIL_TRY(find_named(invocation, words.items[index], &thread));
        if (chosen.all || !holds(&chosen, thread.index))
            chosen.items[chosen.count++] = choose(invocation, thread);
    }
    *threads = chosen;
    return NULL;
}

struct ptrail_error *ptrail_choose_traced_thread(struct ptrail_invocation *invocation,
                                                 struct ptrail_chosen_thread *thread) {
    struct ptrail_host_thread found = {0};
    struct ptrail_error *error =
        invocation->arguments.count ? find_named(invocation, invocation->arguments.items[0], &found)
                                    : find_current(invocation, &found);
    if (error) {
        /* LLDB reports both. */
        ptrail_invocation_complain(invocation, error);
        return ptrail_fail("invalid thread");
    }
    *thread = choose(invocation, found);
    return thread->traced ? NULL : ptrail_fail("thread not traced");
}

void ptrail_write_thread_heading(struct ptrail_writer *out,
                                 const struct ptrail_chosen_thread *thread) {
    ptrail_write_format(out, "thread #%" PRIu32 ": tid = %" PRIu64, thread->index, thread->tid);
}
