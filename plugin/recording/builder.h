/* Filling in a recording, for loaders and live recorders.
 *
 * Set the plain fields of `recording` (kind, CPU model, clock, gaps) directly. Strings are copied
 * and data is retained. A process is named by its index, and its code is added in order of time;
 * where there is no time, use 0. Equal modules, and equal spaces, are stored once. After an error,
 * only ptrail_builder_deinit() may follow. */
#ifndef PTRAIL_RECORDING_BUILDER_H
#define PTRAIL_RECORDING_BUILDER_H

#include "base/map.h"
#include "recording/elf.h"
#include "recording/layout/space_tree.h"

enum { PTRAIL_KERNEL_PID = 1 };

/* In place of a process's index: for the kernel's code, which all have in their upper half. */
#define PTRAIL_ALL_PROCESSES SIZE_MAX

/* The code of a process in the epoch that is being built. */
struct ptrail_layout {
    uint64_t from_tsc;
    struct ptrail_space space;
};

struct ptrail_builder {
    struct ptrail_recording *recording;
    /* The rest is private. */
    PTRAIL_ARRAY(struct ptrail_layout) layouts;
    struct ptrail_map modules_by_hash, spaces_by_hash;
    struct ptrail_layout kernel_layout;
    struct ptrail_space_editor editor;
    size_t change_count;
    /* The code that the last fork passed on, and its modules, which the next may well share. */
    struct ptrail_space inherited;
    const struct ptrail_module **inherited_modules;
    size_t inherited_count;
    /* For each module, the last pass over a list that met it. */
    PTRAIL_ARRAY(size_t) marks;
    size_t pass;
};

static inline struct ptrail_process *ptrail_builder_process(struct ptrail_builder *builder,
                                                            size_t process) {
    return process == PTRAIL_ALL_PROCESSES ? &builder->recording->kernel
                                           : &builder->recording->processes.items[process];
}

struct ptrail_error *ptrail_builder_init(struct ptrail_builder *builder);
/* Gives the caller a reference to the finished recording. */
struct ptrail_error *ptrail_builder_finish(struct ptrail_builder *builder,
                                           struct ptrail_recording **recording);
/* Follows every init, whether or not that or anything later failed. */
void ptrail_builder_deinit(struct ptrail_builder *builder);

PTRAIL_PRINTF(2)
struct ptrail_error *ptrail_builder_warn(struct ptrail_builder *builder, const char *format, ...);
/* Turns `cause` into a warning, unless it is lack of memory or an interrupt. */
struct ptrail_error *ptrail_builder_warn_instead(struct ptrail_builder *builder,
                                                 struct ptrail_error *cause);

/* `triple`, `name` and `data` may be null. `*thread` and `*cpu` live until the next is added. */
struct ptrail_error *ptrail_builder_add_process(struct ptrail_builder *builder, uint64_t pid,
                                                const char *triple, size_t *process);
struct ptrail_error *ptrail_builder_add_thread(struct ptrail_builder *builder, size_t process,
                                               uint64_t tid, const char *name,
                                               struct ptrail_data *data,
                                               struct ptrail_recorded_thread **thread);
struct ptrail_error *ptrail_builder_add_cpu(struct ptrail_builder *builder, uint32_t id,
                                            struct ptrail_data *data, struct ptrail_cpu **cpu);
/* The thread that stands for a CPU in the one process of a kernel recording. */
struct ptrail_error *ptrail_builder_add_kernel_thread(struct ptrail_builder *builder, uint32_t cpu,
                                                      struct ptrail_data *data,
                                                      struct ptrail_recorded_thread **thread);
/* Those three check this; it is for data that is set afterwards. */
struct ptrail_error *ptrail_buffer_check_size(const struct ptrail_data *data);

struct ptrail_error *ptrail_builder_name_process(struct ptrail_builder *builder, size_t process,
                                                 const char *name);
/* Sets `*kept`, the ending of a thread or a process, to a copy of `ending`. */
struct ptrail_error *ptrail_builder_set_ending(struct ptrail_builder *builder,
                                               struct ptrail_ending *kept,
                                               struct ptrail_ending ending);
struct ptrail_error *ptrail_builder_add_filter(struct ptrail_builder *builder,
                                               struct ptrail_filter filter);

/* A description for ptrail_builder_add_module(), which borrows from the arguments. */
struct ptrail_module ptrail_module_of_elf(const char *system_path, const struct ptrail_elf *elf,
                                          uint64_t load_address);
/* Lists a module like `description` in the process, and maps nothing. */
struct ptrail_error *ptrail_builder_add_module(struct ptrail_builder *builder, size_t process,
                                               const struct ptrail_module *description,
                                               const struct ptrail_module **module);
/* Lists a module that the recording has already. Repeats are dropped when it is finished. */
struct ptrail_error *ptrail_builder_list_module(struct ptrail_builder *builder, size_t process,
                                                const struct ptrail_module *module);
/* Maps as much as the module has bytes for. If that replaces other code, a new epoch begins. */
struct ptrail_error *ptrail_builder_map(struct ptrail_builder *builder, size_t process,
                                        struct ptrail_mapping mapping, uint64_t tsc);
/* Maps each segment of the module's file. */
struct ptrail_error *ptrail_builder_map_elf(struct ptrail_builder *builder, size_t process,
                                            const struct ptrail_module *module,
                                            const struct ptrail_elf *elf, uint64_t tsc);
/* Begins an epoch with the present code. An epoch that would last no time is continued instead. */
struct ptrail_error *ptrail_builder_begin_epoch(struct ptrail_builder *builder, size_t process,
                                                uint64_t tsc);
/* Begins an epoch with no code in the range. */
struct ptrail_error *ptrail_builder_unmap(struct ptrail_builder *builder, size_t process,
                                          uint64_t start, uint64_t end, uint64_t tsc);
/* Begins an epoch with no code, as exec does. */
struct ptrail_error *ptrail_builder_unmap_all(struct ptrail_builder *builder, size_t process,
                                              uint64_t tsc);
/* Begins an epoch with the parent's present code, as fork does. */
struct ptrail_error *ptrail_builder_inherit(struct ptrail_builder *builder, size_t process,
                                            size_t parent, uint64_t tsc);
/* What the process has mapped so far. It lives until the builder is next changed. */
const struct ptrail_space *ptrail_builder_space(struct ptrail_builder *builder, size_t process);

struct ptrail_mapping ptrail_mapping_of_segment(const struct ptrail_module *module,
                                                const struct ptrail_elf_segment *segment);
/* As much of a mapping as its module has bytes for, which may be nothing. */
struct ptrail_mapping ptrail_mapping_clip(struct ptrail_mapping mapping);
/* The first mapping that says something else than `mapping` about an address of it, or null. */
const struct ptrail_mapping *ptrail_space_find_rival(const struct ptrail_space *space,
                                                     const struct ptrail_mapping *mapping);

#endif
