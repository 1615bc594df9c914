#include "capture/qemu/pages.h"

#include "base/array.h"
#include "base/map.h"
#include "capture/maps.h"
#include "capture/qemu/shared.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_SIZE = PTRAIL_CODE_PAGE_SIZE };

/* A mapping of a file, or one page of anything else, in which code has run. */
struct region {
    uint64_t start, end;
    bool is_unmapped;
};

struct page {
    const struct region *region;
    const uint8_t *logged; /* its newest bytes in the log */
    uint32_t epoch;
    uint8_t has_run[PAGE_SIZE / 8];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ptrail_map pages;
static PTRAIL_ARRAY(struct region *) regions;
static uint32_t epoch;

static bool overlaps(const struct region *region, uint64_t start, uint64_t end) {
    return region->start < end && start < region->end;
}

static struct region *find_region(uint64_t address) {
    for (size_t i = regions.count; i--;)
        if (!regions.items[i]->is_unmapped && overlaps(regions.items[i], address, address + 1))
            return regions.items[i];
    return NULL;
}

static bool find_file(uint64_t host_address, struct ptrail_maps_entry *entry) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool is_found = false;
    while (!is_found && ptrail_maps_read(maps, entry))
        is_found = entry->start <= host_address && host_address < entry->end;
    fclose(maps);
    return is_found && entry->path[0] == '/';
}

/* Begins an entry of the log that describes the mapping around a page. */
static struct ptrail_channel_page *begin_region(uint64_t address, const uint8_t *bytes) {
    struct ptrail_maps_entry file;
    bool has_file = find_file((uintptr_t)bytes, &file);
    struct ptrail_channel_page *entry = shared_begin_page(has_file ? strlen(file.path) + 1 : 0);
    uint64_t shift = (uintptr_t)bytes - address;
    entry->start = has_file ? file.start - shift : address;
    entry->end = has_file ? file.end - shift : address + PAGE_SIZE;
    if (has_file) {
        entry->offset = file.offset;
        memcpy(entry->path, file.path, strlen(file.path) + 1);
    }
    return entry;
}

static struct region *add_region(const struct ptrail_channel_page *entry) {
    struct region *region = malloc(sizeof *region);
    if (!region || !PTRAIL_PUSH(&regions, region))
        give_up("out of memory");
    *region = (struct region){entry->start, entry->end};
    return region;
}

/* Forgets the unmapped regions that lay where `region` does, and tells whether there were any. */
static bool supersede(const struct region *region) {
    size_t kept = 0, count = regions.count;
    for (size_t i = 0; i < count; i++) {
        struct region *old = regions.items[i];
        if (old->is_unmapped && overlaps(old, region->start, region->end))
            free(old);
        else
            regions.items[kept++] = old;
    }
    regions.count = kept;
    return kept < count;
}

static bool has_run_differently(const struct page *page, const uint8_t *bytes) {
    for (size_t i = 0; i < PAGE_SIZE; i++)
        if (bytes[i] != page->logged[i] && page->has_run[i / 8] >> i % 8 & 1)
            return true;
    return false;
}

static void log_page(struct page *page, uint64_t address, const uint8_t *bytes) {
    const struct region *region = page->region ? page->region : find_region(address);
    struct ptrail_channel_page *entry =
        region ? shared_begin_page(0) : begin_region(address, bytes);
    bool replaces = false;
    if (!region) {
        region = add_region(entry);
        replaces = supersede(region);
    }
    entry->address = address;
    memcpy(entry->bytes, bytes, PAGE_SIZE);
    if (replaces || (page->region && has_run_differently(page, entry->bytes))) {
        entry->replaced_at_tsc = shared_tsc();
        memset(page->has_run, 0, sizeof page->has_run);
        epoch++;
    }
    shared_commit_page(entry);
    page->region = region;
    page->logged = entry->bytes;
    page->epoch = epoch;
}

static uint32_t log_within_page(uint64_t address, const uint8_t *bytes, size_t size) {
    size_t offset = address % PAGE_SIZE;
    struct page *page = ptrail_map_get(&pages, address - offset);
    if (!page &&
        !((page = calloc(1, sizeof *page)) && ptrail_map_put(&pages, address - offset, page)))
        give_up("out of memory");
    if (!page->region || memcmp(page->logged + offset, bytes, size) != 0)
        log_page(page, address - offset, bytes - offset);
    for (size_t i = offset; i < offset + size; i++)
        page->has_run[i / 8] |= 1 << i % 8;
    return page->epoch;
}

uint32_t pages_log(uint64_t address, const uint8_t *bytes, size_t size) {
    size_t first = PTRAIL_MIN(size, PAGE_SIZE - address % PAGE_SIZE);
    pthread_mutex_lock(&lock);
    uint32_t newest = log_within_page(address, bytes, first);
    if (first < size) {
        uint32_t second = log_within_page(address + first, bytes + first, size - first);
        newest = PTRAIL_MAX(newest, second);
    }
    pthread_mutex_unlock(&lock);
    return newest;
}

static void forget_pages(const struct region *region) {
    for (uint64_t address = region->start; address < region->end; address += PAGE_SIZE) {
        struct page *page = ptrail_map_get(&pages, address);
        if (page && page->region == region)
            *page = (struct page){0};
    }
}

void pages_unmap(uint64_t address, uint64_t size) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < regions.count; i++) {
        struct region *region = regions.items[i];
        if (!region->is_unmapped && overlaps(region, address, address + size)) {
            region->is_unmapped = true;
            forget_pages(region);
        }
    }
    pthread_mutex_unlock(&lock);
}
