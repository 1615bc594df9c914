/* Gathering what the records of a perf.data file say. */
#include "recording/perf_data/perf_data.h"

#include "base/text/text.h"
#include "recording/limits.h"
#include "recording/switches.h"

#include <stdlib.h>

enum { BUILD_ID_BYTES = 20, MISC_BUILD_ID_HAS_SIZE = 1 << 15 };

static struct ptrail_error *check_room(size_t count, size_t limit, const char *things) {
    return count < limit ? NULL : ptrail_fail("it has more than %zu %s", limit, things);
}

static void *allocate_in(struct ptrail_perf *perf, struct ptrail_map *map, uint64_t key,
                         size_t size) {
    void *entry = ptrail_arena_allocate(&perf->loader->arena, size);
    return entry && ptrail_map_put(map, key, entry) ? entry : NULL;
}

struct ptrail_error *ptrail_perf_task(struct ptrail_perf *perf, uint32_t pid, uint32_t tid,
                                      struct ptrail_perf_task **task) {
    uint64_t key = (uint64_t)pid << 32 | tid;
    if ((*task = ptrail_map_get(&perf->tasks_by_ids, key)))
        return NULL;
    PTRAIL_TRY(check_room(perf->tasks.count, PTRAIL_MAX_THREADS, "threads"));
    struct ptrail_perf_process *process = ptrail_map_get(&perf->processes_by_pid, pid);
    if (!process && !(process = allocate_in(perf, &perf->processes_by_pid, pid, sizeof *process)))
        return ptrail_out_of_memory();
    process->pid = pid;
    struct ptrail_perf_task *added = allocate_in(perf, &perf->tasks_by_ids, key, sizeof *added);
    if (!added || !PTRAIL_PUSH(&perf->tasks, added) ||
        !ptrail_map_put(&perf->tasks_by_tid, tid, added))
        return ptrail_out_of_memory();
    *added = (struct ptrail_perf_task){.tid = tid, .process = process};
    *task = added;
    return NULL;
}

struct ptrail_error *ptrail_perf_path(struct ptrail_perf *perf, const char *name,
                                      struct ptrail_perf_path **path) {
    uint64_t key = ptrail_text_hash(0, name);
    for (; (*path = ptrail_map_get(&perf->paths_by_hash, key)); key++)
        if (!strcmp((*path)->name, name))
            return NULL;
    PTRAIL_TRY(check_room(perf->paths_by_hash.count, PTRAIL_MAX_MODULES, "mapped files"));
    if (!(*path = allocate_in(perf, &perf->paths_by_hash, key, sizeof **path)) ||
        !((*path)->name = ptrail_arena_copy_string(&perf->loader->arena, name)))
        return ptrail_out_of_memory();
    return NULL;
}

static struct ptrail_error *find_ring(struct ptrail_perf *perf, uint32_t id,
                                      struct ptrail_perf_ring **ring) {
    if ((*ring = ptrail_map_get(&perf->rings_by_id, id)))
        return NULL;
    PTRAIL_TRY(perf->info.is_per_cpu
                   ? check_room(perf->rings.count, PTRAIL_MAX_CPUS, "CPUs")
                   : check_room(perf->rings.count, PTRAIL_MAX_THREADS, "threads"));
    if (!(*ring = allocate_in(perf, &perf->rings_by_id, id, sizeof **ring)) ||
        !PTRAIL_PUSH(&perf->rings, *ring))
        return ptrail_out_of_memory();
    (*ring)->id = id;
    return NULL;
}

/* Reads a pid and a tid, of a task that the recording is about. */
static struct ptrail_error *read_task(struct ptrail_perf *perf, struct ptrail_reader *body,
                                      struct ptrail_perf_task **task) {
    uint32_t pid = ptrail_read_u32(body);
    PTRAIL_TRY(ptrail_perf_task(perf, pid, ptrail_read_u32(body), task));
    (*task)->process->has_sideband = true;
    return NULL;
}

static struct ptrail_error *add_change(struct ptrail_perf *perf, struct ptrail_perf_change change) {
    PTRAIL_TRY(check_room(perf->changes.count, PTRAIL_MAX_PERF_RECORDS, "mappings and forks"));
    change.order = (uint32_t)perf->changes.count;
    return PTRAIL_PUSH(&perf->changes, change) ? NULL : ptrail_out_of_memory();
}

/* perf writes zeros where it found no build id; that gives null. */
static struct ptrail_error *keep_build_id(struct ptrail_perf *perf, struct ptrail_reader bytes,
                                          size_t size, const char **id) {
    char digits[2 * BUILD_ID_BYTES + 1];
    ptrail_text_hex(bytes.next, PTRAIL_MIN(size, bytes.left), digits);
    *id = NULL;
    if (digits[strspn(digits, "0")] &&
        !(*id = ptrail_arena_copy_string(&perf->loader->arena, digits)))
        return ptrail_out_of_memory();
    return NULL;
}

static bool is_of_guest(const struct ptrail_perf_record *record) {
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

static struct ptrail_error *gather_build_id(struct ptrail_perf *perf,
                                            struct ptrail_perf_record *record) {
    struct ptrail_reader *body = &record->body;
    ptrail_read_u32(body); /* the machine */
    struct ptrail_reader bytes = ptrail_read_part(body, BUILD_ID_BYTES);
    size_t size = ptrail_read_u32(body) & UINT8_MAX;
    const char *name = ptrail_read_string(body), *id;
    if (body->overran || is_of_guest(record))
        return NULL;
    struct ptrail_perf_path *path;
    PTRAIL_TRY(ptrail_perf_path(perf, name, &path));
    PTRAIL_TRY(keep_build_id(perf, bytes,
                             record->misc & MISC_BUILD_ID_HAS_SIZE ? size : BUILD_ID_BYTES, &id));
    path->is_several_files |= id && path->build_id && strcmp(id, path->build_id) != 0;
    path->build_id = id ? id : path->build_id;
    return NULL;
}

/* The fields that MMAP2 has more than MMAP. */
static struct ptrail_error *read_identity(struct ptrail_perf *perf,
                                          struct ptrail_perf_record *record,
                                          struct ptrail_perf_change *map) {
    struct ptrail_reader identity = ptrail_read_part(&record->body, 24);
    ptrail_read_u64(&record->body); /* protection and flags */
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t size = ptrail_read_u32(&identity) & UINT8_MAX;
        return keep_build_id(perf, identity, size, &map->build_id);
    }
    ptrail_read_u64(&identity); /* the device, which stacked file systems misreport */
    map->inode = ptrail_read_u64(&identity);
    return NULL;
}

static struct ptrail_error *gather_map(struct ptrail_perf *perf,
                                       struct ptrail_perf_record *record) {
    if (record->misc & PERF_RECORD_MISC_MMAP_DATA || is_of_guest(record))
        return NULL;
    struct ptrail_reader *body = &record->body;
    struct ptrail_perf_change map = {.ns = record->ns, .kind = PTRAIL_PERF_MAP};
    struct ptrail_reader ids = ptrail_read_part(body, sizeof(uint64_t));
    map.start = ptrail_read_u64(body);
    map.size = ptrail_read_u64(body);
    map.offset = ptrail_read_u64(body);
    if (record->type == PERF_RECORD_MMAP2)
        PTRAIL_TRY(read_identity(perf, record, &map));
    const char *name = ptrail_read_string(body);
    if (body->overran)
        return NULL;
    struct ptrail_perf_path *path;
    PTRAIL_TRY(ptrail_perf_path(perf, name, &path));
    path->is_several_files |= map.inode && path->inode && map.inode != path->inode;
    path->inode = map.inode ? map.inode : path->inode;
    map.path = path;
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
        PTRAIL_TRY(check_room(perf->kernel_maps.count, PTRAIL_MAX_MODULES, "kernel mappings"));
        return PTRAIL_PUSH(&perf->kernel_maps, map) ? NULL : ptrail_out_of_memory();
    }
    PTRAIL_TRY(read_task(perf, &ids, &map.task));
    map.task->process->has_code = true;
    return add_change(perf, map);
}

static struct ptrail_error *add_kernel_change(struct ptrail_perf *perf,
                                              const struct ptrail_perf_record *record,
                                              struct ptrail_perf_kernel_change change) {
    if (record->body.overran || is_of_guest(record) || change.start + change.size < change.start)
        return NULL;
    PTRAIL_TRY(check_room(perf->kernel_changes.count, PTRAIL_MAX_PERF_RECORDS,
                          "changes to the kernel's code"));
    change.ns = record->ns;
    change.order = (uint32_t)perf->kernel_changes.count;
    return PTRAIL_PUSH(&perf->kernel_changes, change) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *gather_patch(struct ptrail_perf *perf,
                                         struct ptrail_perf_record *record) {
    struct ptrail_perf_kernel_change patch = {.kind = PTRAIL_PERF_PATCH,
                                              .bytes_offset = perf->patches.count};
    patch.start = ptrail_read_u64(&record->body);
    patch.old_size = ptrail_read_u16(&record->body);
    patch.size = ptrail_read_u16(&record->body);
    struct ptrail_reader bytes = ptrail_read_part(&record->body, patch.old_size + patch.size);
    if (!PTRAIL_RESERVE(&perf->patches, bytes.left))
        return ptrail_out_of_memory();
    memcpy(perf->patches.items + perf->patches.count, bytes.next, bytes.left);
    perf->patches.count += bytes.left;
    return add_kernel_change(perf, record, patch);
}

static struct ptrail_error *gather_symbol(struct ptrail_perf *perf,
                                          struct ptrail_perf_record *record) {
    struct ptrail_reader *body = &record->body;
    struct ptrail_perf_kernel_change symbol = {.start = ptrail_read_u64(body)};
    symbol.size = ptrail_read_u32(body);
    symbol.is_bpf = ptrail_read_u16(body) == PERF_RECORD_KSYMBOL_TYPE_BPF;
    symbol.kind = ptrail_read_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
                      ? PTRAIL_PERF_SYMBOL_GONE
                      : PTRAIL_PERF_SYMBOL;
    const char *name = ptrail_read_string(body);
    if (!(symbol.name = ptrail_arena_copy_string(&perf->loader->arena, *name ? name : "(unnamed)")))
        return ptrail_out_of_memory();
    return add_kernel_change(perf, record, symbol);
}

static struct ptrail_error *gather_name(struct ptrail_perf *perf,
                                        struct ptrail_perf_record *record) {
    struct ptrail_perf_task *task;
    PTRAIL_TRY(read_task(perf, &record->body, &task));
    const char *name = ptrail_read_string(&record->body);
    if (record->ns >= task->named_ns) {
        task->named_ns = record->ns;
        task->name[0] = '\0';
        strncat(task->name, name, sizeof task->name - 1);
    }
    if (!(record->misc & PERF_RECORD_MISC_COMM_EXEC))
        return NULL;
    return add_change(perf, (struct ptrail_perf_change){
                                .ns = record->ns, .kind = PTRAIL_PERF_EXEC, .task = task});
}

static struct ptrail_error *gather_fork(struct ptrail_perf *perf,
                                        struct ptrail_perf_record *record) {
    struct ptrail_reader *body = &record->body;
    uint32_t pid = ptrail_read_u32(body), parent_pid = ptrail_read_u32(body);
    uint32_t tid = ptrail_read_u32(body), parent_tid = ptrail_read_u32(body);
    struct ptrail_perf_change fork = {.ns = record->ns, .kind = PTRAIL_PERF_FORK};
    PTRAIL_TRY(ptrail_perf_task(perf, pid, tid, &fork.task));
    fork.task->process->has_sideband = true;
    /* perf makes one up, with no time, for each task that was there before it. */
    if (record->misc & PERF_RECORD_MISC_FORK_EXEC || (!record->ns && !ptrail_read_u64(body)))
        return NULL;
    PTRAIL_TRY(ptrail_perf_task(perf, parent_pid, parent_tid, &fork.parent));
    return add_change(perf, fork);
}

/* Gives null unless buffers are per CPU and the record names its CPU. */
static struct ptrail_error *find_cpu(struct ptrail_perf *perf,
                                     const struct ptrail_perf_record *record,
                                     struct ptrail_perf_ring **ring) {
    *ring = NULL;
    bool has_cpu = perf->info.is_per_cpu && record->cpu != PTRAIL_PERF_NONE;
    return has_cpu ? find_ring(perf, record->cpu, ring) : NULL;
}

static struct ptrail_error *mark_lost(struct ptrail_perf_ring *ring) {
    return ptrail_switches_add(&ring->cpu, (struct ptrail_switch){.kind = PTRAIL_SWITCH_LOST});
}

static const struct ptrail_switch *running_task(const struct ptrail_perf_ring *ring) {
    size_t count = ring->cpu.switches.count;
    const struct ptrail_switch *last = count ? &ring->cpu.switches.items[count - 1] : NULL;
    return last && last->kind == PTRAIL_SWITCH_IN ? last : NULL;
}

static struct ptrail_error *gather_switch(struct ptrail_perf *perf,
                                          const struct ptrail_perf_record *record) {
    struct ptrail_perf_ring *ring;
    PTRAIL_TRY(find_cpu(perf, record, &ring));
    bool is_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (!ring || (ring->has_wide_switches && !is_wide))
        return NULL;
    ring->has_wide_switches |= is_wide;
    if (ring->seen_losses != perf->unplaced_losses)
        PTRAIL_TRY(mark_lost(ring));
    ring->seen_losses = perf->unplaced_losses;
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    struct ptrail_switch added = {record->ns, record->pid, record->tid,
                                  is_out ? PTRAIL_SWITCH_OUT : PTRAIL_SWITCH_IN};
    /* A task that has been reaped has no ids left for its last switch. */
    const struct ptrail_switch *running = running_task(ring);
    if (is_out && running && added.tid == PTRAIL_PERF_NONE)
        added = (struct ptrail_switch){record->ns, running->pid, running->tid, PTRAIL_SWITCH_OUT};
    return ptrail_switches_add(&ring->cpu, added);
}

/* A task's own events end with it, and so never report its last switch. */
static struct ptrail_error *gather_exit(struct ptrail_perf *perf,
                                        struct ptrail_perf_record *record) {
    uint32_t pid = ptrail_read_u32(&record->body);
    ptrail_read_u32(&record->body); /* its parent's */
    struct ptrail_perf_task *task;
    PTRAIL_TRY(ptrail_perf_task(perf, pid, ptrail_read_u32(&record->body), &task));
    task->exited_ns = PTRAIL_MAX(task->exited_ns, record->ns);
    struct ptrail_perf_ring *ring;
    PTRAIL_TRY(find_cpu(perf, record, &ring));
    const struct ptrail_switch *running = ring ? running_task(ring) : NULL;
    if (!running || ring->has_wide_switches || running->tid != task->tid)
        return NULL;
    return ptrail_switches_add(&ring->cpu, (struct ptrail_switch){record->ns, running->pid,
                                                                  running->tid, PTRAIL_SWITCH_OUT});
}

static struct ptrail_error *gather_lost(struct ptrail_perf *perf,
                                        struct ptrail_perf_record *record) {
    ptrail_read_u64(&record->body); /* the event */
    perf->lost_records += ptrail_read_u64(&record->body);
    struct ptrail_perf_ring *ring;
    PTRAIL_TRY(find_cpu(perf, record, &ring));
    perf->unplaced_losses += !ring;
    return ring ? mark_lost(ring) : NULL;
}

static struct ptrail_error *gather_trace_start(struct ptrail_perf *perf,
                                               struct ptrail_perf_record *record) {
    struct ptrail_perf_task *task;
    struct ptrail_perf_ring *ring;
    PTRAIL_TRY(read_task(perf, &record->body, &task));
    PTRAIL_TRY(find_cpu(perf, record, &ring));
    if (!perf->first_traced_ns || record->ns < perf->first_traced_ns)
        perf->first_traced_ns = record->ns;
    if (ring && !ring->first_traced.tsc)
        ring->first_traced =
            (struct ptrail_switch){record->ns, task->process->pid, task->tid, PTRAIL_SWITCH_IN};
    return NULL;
}

/* The kernel's report of what it has written to a ring. */
static struct ptrail_error *gather_report(struct ptrail_perf *perf,
                                          struct ptrail_perf_record *record) {
    uint64_t end = ptrail_read_u64(&record->body);
    end += ptrail_read_u64(&record->body);
    /* The ring was full, or a hypervisor turned tracing off. */
    bool has_loss =
        ptrail_read_u64(&record->body) & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
    uint32_t id = perf->info.is_per_cpu ? record->cpu : record->tid;
    struct ptrail_perf_ring *ring;
    PTRAIL_TRY(find_ring(perf, id, &ring));
    PTRAIL_TRY(check_room(ring->aux.losses.count, PTRAIL_MAX_PERF_RECORDS, "losses"));
    ring->aux.reported_end = end;
    return !has_loss || PTRAIL_PUSH(&ring->aux.losses, end) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *gather_part(struct ptrail_perf *perf,
                                        struct ptrail_perf_record *record) {
    struct ptrail_reader *body = &record->body;
    struct ptrail_aux_part part = {record->payload_offset, record->payload_size,
                                   ptrail_read_u64(body)};
    ptrail_read_part(body, sizeof(uint64_t) + sizeof(uint32_t)); /* when; the ring's index */
    uint32_t tid = ptrail_read_u32(body), cpu = ptrail_read_u32(body);
    if (body->overran || !part.size)
        return NULL;
    if (perf->target_tid == PTRAIL_PERF_NONE)
        perf->target_tid = tid;
    struct ptrail_perf_ring *ring;
    PTRAIL_TRY(find_ring(perf, perf->info.is_per_cpu ? cpu : tid, &ring));
    return PTRAIL_PUSH(&ring->aux.parts, part) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *gather_trace_info(struct ptrail_perf *perf,
                                              struct ptrail_reader *body) {
    if (perf->trace_type)
        return NULL;
    perf->trace_type = (uint32_t)ptrail_read_u64(body);
    memcpy(&perf->info, body->next, PTRAIL_MIN(body->left, sizeof perf->info));
    if (perf->trace_type != PTRAIL_PERF_INTEL_PT || !perf->info.filters_size)
        return NULL;
    ptrail_read_part(body, sizeof perf->info);
    perf->filters = ptrail_arena_copy_string(&perf->loader->arena, ptrail_read_string(body));
    return perf->filters ? NULL : ptrail_out_of_memory();
}

/* The text is "vendor,family,model,stepping". */
static struct ptrail_cpu_model parse_cpu_model(const char *text) {
    static const char vendor[] = "GenuineIntel";
    unsigned long numbers[3];
    if (strncmp(text, vendor, sizeof vendor - 1) != 0)
        return (struct ptrail_cpu_model){0};
    text += sizeof vendor - 1;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(numbers); i++) {
        char *end;
        if (*text != ',' || (numbers[i] = strtoul(text + 1, &end, 10)) > UINT8_MAX)
            return (struct ptrail_cpu_model){0};
        text = end;
    }
    return (struct ptrail_cpu_model){true, (uint16_t)numbers[0], (uint8_t)numbers[1],
                                     (uint8_t)numbers[2]};
}

static struct ptrail_error *gather_feature(struct ptrail_perf *perf,
                                           struct ptrail_perf_record record) {
    if (record.feature == PTRAIL_PERF_FEATURE_BPF_PROGRAMS)
        return ptrail_perf_gather_bpf(perf, record.body);
    ptrail_read_u32(&record.body); /* both others that we read are a length and a string */
    const char *text = ptrail_read_string(&record.body);
    if (record.feature == PTRAIL_PERF_FEATURE_CPUID)
        perf->loader->builder.recording->cpu_model = parse_cpu_model(text);
    if (record.feature == PTRAIL_PERF_FEATURE_OS_RELEASE &&
        !(perf->os_release = ptrail_arena_copy_string(&perf->loader->arena, text)))
        return ptrail_out_of_memory();
    return NULL;
}

struct ptrail_error *ptrail_perf_gather(void *context, struct ptrail_perf_record *record) {
    struct ptrail_perf *perf = context;
    perf->last_ns = PTRAIL_MAX(perf->last_ns, record->ns);
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return gather_map(perf, record);
    case PERF_RECORD_TEXT_POKE:
        return gather_patch(perf, record);
    case PERF_RECORD_KSYMBOL:
        return gather_symbol(perf, record);
    case PERF_RECORD_COMM:
        return gather_name(perf, record);
    case PERF_RECORD_FORK:
        return gather_fork(perf, record);
    case PERF_RECORD_EXIT:
        return gather_exit(perf, record);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return gather_switch(perf, record);
    case PERF_RECORD_LOST:
        return gather_lost(perf, record);
    case PERF_RECORD_ITRACE_START:
        return gather_trace_start(perf, record);
    case PERF_RECORD_AUX:
        return gather_report(perf, record);
    case PTRAIL_PERF_AUXTRACE:
        return gather_part(perf, record);
    case PTRAIL_PERF_AUXTRACE_INFO:
        return gather_trace_info(perf, &record->body);
    case PTRAIL_PERF_BUILD_ID:
        return gather_build_id(perf, record);
    case PTRAIL_PERF_FEATURE:
        return gather_feature(perf, *record);
    default:
        return NULL;
    }
}
