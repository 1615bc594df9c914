#include "valgrind/trace/code.h"

#include "base/array.h"
#include "valgrind/internals.h"
#include "valgrind/process/slots.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_hashtable.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_mallocfree.h>

enum { PAGE_SIZE = PTRAIL_CHANNEL_PAGE_SIZE, FIRST_MAPPED_SIZE = 1 << 20 };

/* Which bytes of which file an address has. It is all 0 for memory with no file. */
struct origin {
    uint64_t device, inode, offset_less_address;
};

/* A mapping of a file that is in the log. */
struct region {
    struct region *next;
    Addr start, end;
    struct origin origin;
    uint64_t written_ns; /* as in the log */
    char path[];
};

/* A page in which code has run. It begins as Valgrind's hash tables require. */
struct page {
    struct page *next;
    Addr address;
    struct origin origin;
    uint8_t logged[PAGE_SIZE];
    uint8_t has_run[PAGE_SIZE / 8];
};

uint32_t code_epoch;
static VgHashTable *pages;
static struct region *regions;
static uint8_t *entries;
static uint64_t mapped_size;

static void append(struct ptrail_channel_code entry, const void *payload) {
    uint64_t size = this_process->log_size, new_size = size + ptrail_channel_code_size(&entry);
    if (!slots_process_index())
        return;
    if (new_size > mapped_size) {
        uint64_t wanted = PTRAIL_MAX(2 * new_size / PAGE_SIZE * PAGE_SIZE, FIRST_MAPPED_SIZE);
        entries = entries ? channel_remap(entries, mapped_size, wanted)
                          : channel_map(this_process->log_offset, wanted);
        mapped_size = wanted;
        if (!entries || wanted > PTRAIL_CHANNEL_MAX_LOG_SIZE)
            channel_give_up("there is no room for a copy of the program's code");
    }
    copy_bytes(entries + size, &entry, sizeof entry);
    copy_bytes(entries + size + sizeof entry, payload, entry.size);
    this_process->log_size = new_size;
}

static uint64_t begin_epoch(void) {
    code_epoch++;
    return channel_tsc();
}

static void log_region(const struct region *region, uint64_t replaced_at_tsc) {
    append((struct ptrail_channel_code){PTRAIL_CODE_FILE, (uint32_t)VG_(strlen)(region->path) + 1,
                                        region->start, region->end,
                                        region->start + region->origin.offset_less_address,
                                        region->origin.inode, replaced_at_tsc, region->written_ns},
           region->path);
}

static void log_page(const struct page *page, uint64_t replaced_at_tsc) {
    append((struct ptrail_channel_code){PTRAIL_CODE_PAGE, PAGE_SIZE, page->address,
                                        .replaced_at_tsc = replaced_at_tsc},
           page->logged);
}

void code_start(bool follows_exec) {
    pages = VG_(HT_construct)("pages of code");
    if (follows_exec)
        append((struct ptrail_channel_code){PTRAIL_CODE_EXEC, .replaced_at_tsc = begin_epoch()},
               "");
}

void code_inherit(void) {
    entries = NULL;
    mapped_size = 0;
    for (const struct region *region = regions; region; region = region->next)
        log_region(region, 0);
    VG_(HT_ResetIter)(pages);
    for (const struct page *page; (page = VG_(HT_Next)(pages));)
        log_page(page, 0);
}

static bool is_same_origin(const struct origin *a, const struct origin *b) {
    return !VG_(memcmp)(a, b, sizeof *a);
}

static bool is_in_logged_region(Addr address, const struct origin *origin) {
    for (const struct region *region = regions; region; region = region->next)
        if (region->start <= address && address < region->end)
            return is_same_origin(&region->origin, origin);
    return false;
}

/* Other code takes these addresses. Gives the time if any has run there, else 0. */
static uint64_t vacate(Addr start, Addr end) {
    for (struct region **link = &regions, *region; (region = *link);) {
        if (region->start < end && start < region->end) {
            *link = region->next;
            VG_(free)(region);
        } else {
            link = &region->next;
        }
    }
    bool has_run = false;
    for (Addr address = start; address < end; address += PAGE_SIZE) {
        struct page *page = VG_(HT_remove)(pages, address);
        has_run |= page != NULL;
        VG_(free)(page);
    }
    if (!has_run)
        return 0;
    internals_discard_translations(start, end - start);
    return begin_epoch();
}

static uint64_t written_ns_of(const struct vg_stat *status) {
    return status->mtime * PTRAIL_CHANNEL_NS_PER_SECOND + status->mtime_nsec;
}

static void add_region(const NSegment *segment, const char *path, struct origin origin) {
    uint64_t replaced_at_tsc = vacate(segment->start, segment->end + 1);
    struct region *region = VG_(malloc)("region", sizeof *region + VG_(strlen)(path) + 1);
    *region = (struct region){regions, segment->start, segment->end + 1, origin};
    struct vg_stat status;
    if (!sr_isError(VG_(stat)(path, &status)) && status.ino == origin.inode)
        region->written_ns = written_ns_of(&status);
    VG_(strcpy)(region->path, path);
    regions = region;
    log_region(region, replaced_at_tsc);
}

static struct page *find_page(Addr address) {
    const NSegment *segment = VG_(am_find_nsegment)(address);
    const char *path = segment && segment->kind == SkFileC ? VG_(am_get_filename)(segment) : NULL;
    struct origin origin = {0};
    if (path)
        origin = (struct origin){segment->dev, segment->ino, segment->offset - segment->start};
    struct page *page = VG_(HT_lookup)(pages, address);
    if (page && is_same_origin(&page->origin, &origin))
        return page;

    uint64_t replaced_at_tsc = 0;
    if (!path)
        replaced_at_tsc = vacate(address, address + PAGE_SIZE);
    else if (page || !is_in_logged_region(address, &origin))
        add_region(segment, path, origin);
    page = VG_(malloc)("page", sizeof *page);
    page->address = address;
    page->origin = origin;
    copy_bytes(page->logged, (const void *)address, PAGE_SIZE);
    VG_(memset)(page->has_run, 0, sizeof page->has_run);
    VG_(HT_add_node)(pages, page);
    log_page(page, replaced_at_tsc);
    return page;
}

static void log_changes(struct page *page) {
    const uint8_t *bytes = (const uint8_t *)page->address;
    size_t from = PAGE_SIZE, to = 0;
    bool replaces = false;
    for (size_t i = 0; i < PAGE_SIZE; i++) {
        if (bytes[i] == page->logged[i])
            continue;
        from = PTRAIL_MIN(from, i);
        to = i + 1;
        page->logged[i] = bytes[i];
        replaces |= page->has_run[i / 8] >> i % 8 & 1;
        page->has_run[i / 8] &= (uint8_t)~(1 << i % 8);
    }
    if (!to)
        return;
    /* If the old bytes came back, their translations would run again with no word to us. */
    if (replaces)
        internals_discard_translations(page->address + from, to - from);
    append((struct ptrail_channel_code){PTRAIL_CODE_CHANGE, (uint32_t)(to - from),
                                        page->address + from,
                                        .replaced_at_tsc = replaces ? begin_epoch() : 0},
           page->logged + from);
}

void code_note(Addr start, size_t size) {
    while (size) {
        size_t offset = start % PAGE_SIZE, count = PTRAIL_MIN(size, PAGE_SIZE - offset);
        struct page *page = find_page(start - offset);
        if (VG_(memcmp)(page->logged + offset, (const void *)start, count))
            log_changes(page);
        for (size_t i = offset; i < offset + count; i++)
            page->has_run[i / 8] |= (uint8_t)(1 << i % 8);
        start += count;
        size -= count;
    }
}

void code_note_mapping(Addr start, size_t size, int descriptor) {
    struct vg_stat status;
    for (struct region *region = regions; region; region = region->next) {
        if (region->end <= start || start + size <= region->start ||
            VG_(fstat)(descriptor, &status) || written_ns_of(&status) == region->written_ns)
            continue;
        /* No origin equals this one, so the next code that runs there begins a new region. */
        region->origin.inode = UINT64_MAX;
        for (Addr address = region->start; address < region->end; address += PAGE_SIZE) {
            struct page *page = VG_(HT_lookup)(pages, address);
            if (page)
                page->origin = region->origin;
        }
    }
}

void code_note_stop(uint64_t from_tsc) {
    append((struct ptrail_channel_code){PTRAIL_CODE_STOP, 0, from_tsc, channel_tsc()}, "");
}
