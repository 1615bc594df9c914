/* Joining the kernel's code, which is built once, to that of each process. */
#include "recording/layout/layout.h"

#include "recording/switches.h"

#include <stdlib.h>

/* Some of the turns that ptrail_switches_list_turns() gives. */
struct turns {
    const struct ptrail_turn *next, *end;
};

static const struct ptrail_epoch *epoch_at(const struct ptrail_process *process, uint64_t tsc) {
    const struct ptrail_epoch *epochs = process->epochs.items;
    return &epochs[PTRAIL_COUNT_UP_TO(epochs, process->epochs.count, from_tsc, tsc) - 1];
}

static uint64_t next_change(const struct ptrail_process *process, uint64_t tsc) {
    const struct ptrail_epoch *next = epoch_at(process, tsc) + 1;
    return next < process->epochs.items + process->epochs.count ? next->from_tsc : UINT64_MAX;
}

/* Turning on ftrace patches the kernel 50,000 times, which most processes sleep through. */
static uint64_t next_seen_change(const struct ptrail_process *kernel, uint64_t tsc,
                                 struct turns *turns) {
    tsc = next_change(kernel, tsc);
    while (turns->next < turns->end && turns->next->to_tsc < tsc)
        turns->next++;
    if (turns->next == turns->end)
        return UINT64_MAX;
    return PTRAIL_MAX(tsc, epoch_at(kernel, turns->next->from_tsc)->from_tsc);
}

/* Gives `merged` an epoch for each change to the code of `user` or of the kernel. */
static struct ptrail_error *merge_epochs(struct ptrail_builder *builder,
                                         const struct ptrail_process *user, struct turns turns,
                                         struct ptrail_process *merged) {
    const struct ptrail_process *kernel = &builder->recording->kernel;
    for (uint64_t tsc = 0; tsc != UINT64_MAX;) {
        PTRAIL_TRY(ptrail_layout_count_changes(builder, 1));
        struct ptrail_layout layout = {tsc};
        layout.space.root = ptrail_space_tree_join(
            &builder->editor, epoch_at(user, tsc)->space->root, epoch_at(kernel, tsc)->space->root);
        PTRAIL_TRY(ptrail_layout_end_epoch(builder, &layout, merged));
        uint64_t kernel_tsc = next_seen_change(kernel, tsc, &turns);
        tsc = PTRAIL_MIN(next_change(user, tsc), kernel_tsc);
    }
    return NULL;
}

static struct ptrail_error *add_kernel(struct ptrail_builder *builder, size_t process,
                                       struct turns turns) {
    struct ptrail_recording *recording = builder->recording;
    struct ptrail_process *merged = &recording->processes.items[process];
    if (!PTRAIL_PUSH(&recording->user_parts, *merged))
        return ptrail_out_of_memory();
    memset(&merged->modules, 0, sizeof merged->modules);
    memset(&merged->epochs, 0, sizeof merged->epochs);
    const struct ptrail_process *parts[] = {&recording->user_parts.items[process],
                                            &recording->kernel};
    for (size_t part = 0; part < PTRAIL_COUNT_OF(parts); part++) {
        PTRAIL_TRY(ptrail_layout_count_changes(builder, parts[part]->modules.count));
        for (size_t i = 0; i < parts[part]->modules.count; i++)
            PTRAIL_TRY(ptrail_builder_list_module(builder, process, parts[part]->modules.items[i]));
    }
    return merge_epochs(builder, parts[0], turns, merged);
}

struct ptrail_error *ptrail_layout_add_kernel(struct ptrail_builder *builder) {
    static const struct ptrail_turn always = {.to_tsc = UINT64_MAX};
    const struct ptrail_recording *recording = builder->recording;
    struct ptrail_turn *all = NULL;
    size_t count = 0;
    if (recording->kind == PTRAIL_PER_CPU && recording->kernel.epochs.count > 1)
        PTRAIL_TRY(ptrail_switches_list_turns(recording, &all, &count));
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < recording->processes.count; i++) {
        uint64_t pid = recording->processes.items[i].pid;
        struct turns turns = {&always, &always + 1};
        if (all)
            turns = (struct turns){all + (pid ? PTRAIL_COUNT_UP_TO(all, count, pid, pid - 1) : 0),
                                   all + PTRAIL_COUNT_UP_TO(all, count, pid, pid)};
        error = add_kernel(builder, i, turns);
    }
    free(all);
    return error;
}
