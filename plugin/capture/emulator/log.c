/* Reading the areas of the channel, and a process's log of code from them. */
#include "capture/emulator/state.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { PAGE_SIZE = PTRAIL_CHANNEL_PAGE_SIZE };

struct ptrail_error *ptrail_emulator_fail_overwritten(void) {
    return ptrail_fail("the program has overwritten the emulator's trace buffers");
}

struct ptrail_error *ptrail_emulator_map(const struct ptrail_emulator *emulator, uint64_t offset,
                                         uint64_t size, char **part) {
    if (offset % PAGE_SIZE || size > PTRAIL_MAX_BUFFER_SIZE || offset > PTRAIL_CHANNEL_SIZE - size)
        return ptrail_emulator_fail_overwritten();
    *part = mmap(NULL, size, PROT_READ, MAP_SHARED, emulator->memory, (off_t)offset);
    if (*part == MAP_FAILED)
        return ptrail_fail_errno("cannot map %" PRIu64 " KiB of the emulator's trace; raise the "
                                 "limit of 'ulimit -v', or choose a smaller buffer",
                                 size >> 10);
    return NULL;
}

static bool is_logged_file(const char *path, const struct ptrail_channel_code *entry) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) && status.st_ino == entry->inode &&
           (!entry->written_ns ||
            entry->written_ns == (uint64_t)status.st_mtim.tv_sec * PTRAIL_CHANNEL_NS_PER_SECOND +
                                     (uint64_t)status.st_mtim.tv_nsec);
}

/* For a file whose name is gone, or is another's. The emulator keeps the program's file open, and
 * privileged users can open any that is mapped. */
static bool find_in_process(uint32_t pid, const struct ptrail_channel_code *entry,
                            char path[PATH_MAX]) {
    bool is_found = false;
    for (int i = 0; i < 2 && !is_found; i++) {
        int length = snprintf(path, PATH_MAX, "/proc/%" PRIu32 "/%s/", pid, i ? "map_files" : "fd");
        DIR *folder = opendir(path);
        for (const struct dirent *link; folder && !is_found && (link = readdir(folder));) {
            snprintf(path + length, (size_t)(PATH_MAX - length), "%s", link->d_name);
            is_found = is_logged_file(path, entry);
        }
        if (folder)
            closedir(folder);
    }
    return is_found;
}

static struct ptrail_error *read_file(const struct ptrail_channel_code *entry, const char *path,
                                      struct ptrail_process_copy *copy) {
    if (!memchr(path, '\0', entry->size) || entry->start >= entry->end)
        return ptrail_emulator_fail_overwritten();
    char link[PATH_MAX];
    bool has_name = entry->written_ns && is_logged_file(path, entry), is_added = false;
    struct ptrail_code_region region = {entry->start, entry->end, entry->offset, path,
                                        has_name ? NULL : link};
    if (has_name || find_in_process(copy->pid, entry, link))
        PTRAIL_TRY(
            ptrail_live_code_add_file(&copy->code, &region, entry->replaced_at_tsc, &is_added));
    else if (entry->written_ns)
        PTRAIL_TRY(ptrail_live_code_add_lost_file(&copy->code, &region));
    copy->replaced_at_tsc = is_added ? 0 : entry->replaced_at_tsc;
    return NULL;
}

/* Most pages are as their files have them, and need no copy. */
static struct ptrail_error *read_page(const struct ptrail_channel_code *entry, const char *bytes,
                                      struct ptrail_process_copy *copy) {
    uint64_t replaced_at_tsc = PTRAIL_MAX(entry->replaced_at_tsc, copy->replaced_at_tsc);
    uint8_t known[PAGE_SIZE];
    if (entry->size != PAGE_SIZE)
        return ptrail_emulator_fail_overwritten();
    copy->replaced_at_tsc = 0;
    if (!replaced_at_tsc && ptrail_live_code_read_page(&copy->code, entry->start, known) &&
        !memcmp(known, bytes, PAGE_SIZE))
        return NULL;
    return ptrail_live_code_add_page(&copy->code, entry->start, (const uint8_t *)bytes,
                                     replaced_at_tsc);
}

static struct ptrail_error *read_entry(const struct ptrail_channel_code *entry, const char *payload,
                                       struct ptrail_process_copy *copy) {
    switch (entry->kind) {
    case PTRAIL_CODE_FILE:
        return read_file(entry, payload, copy);
    case PTRAIL_CODE_PAGE:
        return read_page(entry, payload, copy);
    case PTRAIL_CODE_CHANGE:
        return ptrail_live_code_add_change(&copy->code, entry->start, payload, entry->size,
                                           entry->replaced_at_tsc);
    case PTRAIL_CODE_EXEC:
        return ptrail_live_code_clear(&copy->code, entry->replaced_at_tsc);
    case PTRAIL_CODE_STOP:
        return PTRAIL_PUSH(&copy->stops, (struct ptrail_stop_span){entry->start, entry->end})
                   ? NULL
                   : ptrail_out_of_memory();
    default:
        return ptrail_emulator_fail_overwritten();
    }
}

static struct ptrail_error *read_entries(const char *at, const char *end,
                                         struct ptrail_process_copy *copy) {
    while (at < end) {
        struct ptrail_channel_code entry = {0};
        memcpy(&entry, at, PTRAIL_MIN(sizeof entry, (size_t)(end - at)));
        uint64_t size = ptrail_channel_code_size(&entry);
        if (size > (size_t)(end - at))
            return ptrail_emulator_fail_overwritten();
        PTRAIL_TRY(read_entry(&entry, at + sizeof entry, copy));
        at += size;
        copy->position += size;
    }
    return NULL;
}

static struct ptrail_error *read_log(const struct ptrail_emulator *emulator,
                                     const struct ptrail_channel_process *process,
                                     struct ptrail_process_copy *copy) {
    uint64_t skipped = copy->position % PAGE_SIZE, start = copy->position - skipped;
    uint64_t end = process->log_size;
    char *log;
    if (end <= copy->position || process->is_given_up)
        return NULL;
    PTRAIL_TRY(ptrail_emulator_map(emulator, process->log_offset + start, end - start, &log));
    struct ptrail_error *error = read_entries(log + skipped, log + (end - start), copy);
    munmap(log, end - start);
    /* If it was given up just now, the rest of its log is gone, and that code counts as missing. */
    if (!process->is_given_up)
        return error;
    ptrail_error_destroy(error);
    return NULL;
}

struct ptrail_error *ptrail_emulator_read_log(struct ptrail_emulator *emulator, uint32_t process,
                                              bool checks_files) {
    if (!PTRAIL_REACH(&emulator->processes, process))
        return ptrail_out_of_memory();
    struct ptrail_process_copy *copy = &emulator->processes.items[process];
    /* The log has each page that ran, so a file that was overwritten costs only its names. */
    if (checks_files && ptrail_live_code_has_overwritten_file(&copy->code))
        ptrail_process_copy_deinit(copy);
    copy->pid = emulator->channel->processes[process].pid;
    copy->code.keeper_of_files = &emulator->files;
    return read_log(emulator, &emulator->channel->processes[process], copy);
}

void ptrail_process_copy_deinit(struct ptrail_process_copy *copy) {
    ptrail_live_code_deinit(&copy->code);
    free(copy->stops.items);
    *copy = (struct ptrail_process_copy){0};
}
