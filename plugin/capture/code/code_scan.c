#include "capture/code/code_scan.h"

#include "base/text/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE_SIZE = PTRAIL_CODE_PAGE_SIZE, PAGEMAP_BATCH = 512, INT3 = 0xcc };

#define PAGEMAP_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define PAGEMAP_OF_FILE (UINT64_C(1) << 61)
/* Without /proc, nothing tells a JIT compiler's reserve from its code. */
#define MAX_REMOTE_COPY (UINT64_C(16) << 20)

struct copied_page {
    uint64_t address;
    uint8_t bytes[PAGE_SIZE];
};

struct look {
    const struct ptrail_code_scan *last;
    struct ptrail_code_scan next;
    const struct ptrail_inferior *inferior;
    struct ptrail_live_code *code;
    int pagemap;
    bool is_sealed; /* the region at hand is a read-only view of a file that has lost its name */
    /* What took the place of code unseen holds only from now on, and so is added last. */
    PTRAIL_ARRAY(struct copied_page) late_pages;
    PTRAIL_ARRAY(struct ptrail_code_region) late_files;
    struct ptrail_arena arena;
};

static const struct ptrail_scanned_region *last_seen_in(const struct look *look, uint64_t start,
                                                        uint64_t end) {
    for (size_t i = 0; i < look->last->regions.count; i++)
        if (look->last->regions.items[i].start < end && start < look->last->regions.items[i].end)
            return &look->last->regions.items[i];
    return NULL;
}

/* Code generators fill fresh memory with zeros or traps, which will not have run. */
static bool only_fills_blanks(const uint8_t *before, const uint8_t *after) {
    for (size_t i = 0; i < PAGE_SIZE; i++)
        if (before[i] != after[i] && before[i] && before[i] != INT3)
            return false;
    return true;
}

/* Any other page that differs from a file has been written to, and may have been more than once. */
static struct ptrail_error *add_page(const struct look *look, const struct copied_page *page,
                                     uint64_t replaced_at_tsc) {
    return (look->is_sealed ? ptrail_live_code_add_page : ptrail_live_code_add_writable_page)(
        look->code, page->address, page->bytes, replaced_at_tsc);
}

static struct ptrail_error *look_at_page(struct look *look, uint64_t address) {
    struct copied_page page = {address};
    uint8_t known[PAGE_SIZE];
    if (!look->inferior->read_memory(look->inferior->context, address, PAGE_SIZE, page.bytes))
        return NULL;
    bool is_known = ptrail_live_code_read_page(look->code, address, known);
    if (is_known && !memcmp(known, page.bytes, PAGE_SIZE))
        return NULL;
    if (!is_known || !look->last->tsc || only_fills_blanks(known, page.bytes))
        return add_page(look, &page, 0);
    if (!last_seen_in(look, address, address + PAGE_SIZE))
        return add_page(look, &page, look->last->tsc);
    if (!PTRAIL_PUSH(&look->late_pages, page))
        return ptrail_out_of_memory();
    return ptrail_live_code_add_doubt(look->code, address, address + PAGE_SIZE, look->last->tsc);
}

/* Those that the process has touched; for a mapping of a file, only those that it has written. */
static struct ptrail_error *look_at_pages(struct look *look,
                                          const struct ptrail_code_region *region, bool has_file) {
    uint64_t entries[PAGEMAP_BATCH];
    for (uint64_t address = region->start; address < region->end;) {
        size_t count = PTRAIL_MIN((region->end - address) / PAGE_SIZE, PAGEMAP_BATCH);
        ssize_t size = pread(look->pagemap, entries, count * sizeof *entries,
                             (off_t)(address / PAGE_SIZE * sizeof *entries));
        if (size != (ssize_t)(count * sizeof *entries) &&
            (has_file || region->end - region->start > MAX_REMOTE_COPY))
            return NULL;
        for (size_t i = 0; i < count; i++, address += PAGE_SIZE)
            if (size < (ssize_t)((i + 1) * sizeof *entries) ||
                (entries[i] & PAGEMAP_PRESENT_OR_SWAPPED &&
                 !(has_file && entries[i] & PAGEMAP_OF_FILE)))
                PTRAIL_TRY(look_at_page(look, address));
    }
    return NULL;
}

static struct ptrail_error *add_vdso(struct look *look, const struct ptrail_code_region *region) {
    size_t size = region->end - region->start;
    void *bytes = ptrail_arena_allocate(&look->arena, size);
    if (!bytes)
        return ptrail_out_of_memory();
    if (!look->inferior->read_memory(look->inferior->context, region->start, size, bytes))
        return NULL;
    return ptrail_live_code_add_image(look->code, region, bytes, 0);
}

static struct ptrail_error *add_file(struct look *look, struct ptrail_code_region region,
                                     bool *has_file) {
    if (!last_seen_in(look, region.start, region.end)) {
        bool replaces = ptrail_live_code_has_held(look->code, region.start, region.end);
        return ptrail_live_code_add_file(look->code, &region, replaces ? look->last->tsc : 0,
                                         has_file);
    }
    if (!(region.path = ptrail_arena_copy_string(&look->arena, region.path)) ||
        !PTRAIL_PUSH(&look->late_files, region))
        return ptrail_out_of_memory();
    *has_file = true;
    return ptrail_live_code_add_doubt(look->code, region.start, region.end, look->last->tsc);
}

/* mprotect() splits and joins regions, so the same file at the same distance is the same code. */
static bool is_unchanged(const struct look *look, const struct ptrail_scanned_region *region) {
    const struct ptrail_scanned_region *last = last_seen_in(look, region->start, region->end);
    return last && last->identity == region->identity &&
           last->start - last->offset == region->start - region->offset;
}

/* `identity` is 0 unless the region's path names the file that it maps. */
static struct ptrail_error *look_at_region(struct look *look, struct ptrail_code_region region,
                                           uint64_t identity) {
    struct ptrail_scanned_region seen = {region.start, region.end, region.offset, identity};
    size_t late_count = look->late_files.count;
    bool has_file = identity;
    if (has_file && !is_unchanged(look, &seen))
        PTRAIL_TRY(add_file(look, region, &has_file));
    else if (ptrail_text_equal(region.path, "[vdso]") && !is_unchanged(look, &seen))
        PTRAIL_TRY(add_vdso(look, &region));
    seen.identity = has_file ? identity : 0;
    if (!PTRAIL_PUSH(&look->next.regions, seen))
        return ptrail_out_of_memory();
    return late_count == look->late_files.count ? look_at_pages(look, &region, has_file) : NULL;
}

/* The kernel marks the path of a file that was deleted or replaced. /proc still leads to it: for
 * any user if it is the program's own file, and otherwise for root. Gives null if it is no file. */
static const char *find_file(struct look *look, struct ptrail_maps_entry *entry) {
    static const char mark[] = " (deleted)";
    if (entry->path[0] != '/' || entry->is_shared)
        return NULL;
    if (!access(entry->path, R_OK))
        return entry->path;
    uint64_t pid = look->inferior->pid;
    const char *links[] = {ptrail_text_format(&look->arena, "/proc/%" PRIu64 "/exe", pid),
                           ptrail_text_format(&look->arena,
                                              "/proc/%" PRIu64 "/map_files/%" PRIx64 "-%" PRIx64,
                                              pid, entry->start, entry->end)};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(links); i++) {
        struct stat status;
        if (!links[i] || stat(links[i], &status) || status.st_ino != entry->inode)
            continue;
        char *end = strchr(entry->path, '\0') - PTRAIL_MIN(strlen(entry->path), strlen(mark));
        if (!strcmp(end, mark))
            *end = '\0';
        return links[i];
    }
    return NULL;
}

static struct ptrail_error *look_at_local_process(struct look *look) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/maps", look->inferior->pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return ptrail_fail_errno("cannot open %s", path);
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/pagemap", look->inferior->pid);
    look->pagemap = open(path, O_RDONLY | O_CLOEXEC);
    struct ptrail_error *error = NULL;
    for (struct ptrail_maps_entry entry; !error && ptrail_maps_read(maps, &entry);) {
        if (!entry.is_executable || !strcmp(entry.path, "[vsyscall]"))
            continue;
        const char *file = find_file(look, &entry);
        struct ptrail_code_region region = {entry.start, entry.end, entry.offset, entry.path,
                                            file == entry.path ? NULL : file};
        look->is_sealed = entry.inode && !file && !entry.is_shared && !entry.is_writable;
        error = look_at_region(look, region, file ? entry.inode : 0);
    }
    if (look->pagemap >= 0)
        close(look->pagemap);
    fclose(maps);
    return error;
}

static struct ptrail_error *look_at_remote_process(struct look *look) {
    for (size_t i = 0; i < look->inferior->code_count; i++) {
        const struct ptrail_inferior_code *code = &look->inferior->code[i];
        uint64_t slack = code->start % PAGE_SIZE;
        struct ptrail_code_region region = {code->start - slack,
                                            (code->end + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE,
                                            code->offset - slack, code->path};
        PTRAIL_TRY(look_at_region(look, region, code->path ? ptrail_text_hash(0, code->path) : 0));
    }
    return NULL;
}

static struct ptrail_error *add_late_code(struct look *look) {
    look->is_sealed = false;
    for (size_t i = 0; i < look->late_files.count; i++)
        PTRAIL_TRY(ptrail_live_code_add_file(look->code, &look->late_files.items[i], look->next.tsc,
                                             &(bool){false}));
    for (size_t i = 0; i < look->late_pages.count; i++)
        PTRAIL_TRY(add_page(look, &look->late_pages.items[i], look->next.tsc));
    return NULL;
}

struct ptrail_error *ptrail_code_scan_update(struct ptrail_code_scan *scan,
                                             const struct ptrail_inferior *inferior, uint64_t tsc,
                                             struct ptrail_live_code *code) {
    struct look look = {scan, {tsc}, inferior, code, -1};
    struct ptrail_error *error =
        inferior->is_local ? look_at_local_process(&look) : look_at_remote_process(&look);
    if (!error)
        error = add_late_code(&look);
    ptrail_code_scan_deinit(error ? &look.next : scan);
    if (!error)
        *scan = look.next;
    free(look.late_pages.items);
    free(look.late_files.items);
    ptrail_arena_deinit(&look.arena);
    return error;
}

void ptrail_code_scan_deinit(struct ptrail_code_scan *scan) {
    free(scan->regions.items);
    *scan = (struct ptrail_code_scan){0};
}
