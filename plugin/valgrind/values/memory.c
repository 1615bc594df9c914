#include "valgrind/values/memory.h"

#include "valgrind/internals.h"

#include <pub_tool_aspacehl.h>
#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_rangemap.h>

enum {
    CLIENT_KINDS = SkAnonC | SkFileC | SkShmC,
    BATCH_PAGES = 64,
    PAGEMAP_PAGES = 4096,
    /* A larger range that cannot be read is address space held in reserve. */
    LARGEST_GUARD = 1 << 20,
    /* When the process ends, the untouched pages of a file up to this size are copied too. */
    LARGEST_WHOLE_FILE = 4 << 20,
};

/* Values of `mappings`. Any other is when the file that is privately mapped there last changed. */
enum { PRIVATE, SHARED };

static RangeMap *mappings;
static Int own_memory = -1, own_pagemap = -1;
static bool trusts_pagemap;

/* Tells `take` what a range holds, piece by piece, as the kind of note that would say so. */
struct memory_visitor {
    void (*take)(struct memory_visitor *visitor, UInt kind, Addr start, SizeT size,
                 const UChar *bytes);
    ULong budget; /* of bytes to copy */
    bool wants_whole_files;
    struct ptrail_value_note model;
    XArray *regions;
};

static bool read_file(Int file, ULong offset, SizeT size, void *out) {
    return SYSTEM_CALL(pread64, (UWord)file, (UWord)out, size, offset) == (Long)size;
}

static bool read_pagemap(Addr address, SizeT count, ULong *entries) {
    return read_file(own_pagemap, address / VKI_PAGE_SIZE * sizeof *entries,
                     count * sizeof *entries, entries);
}

/* Whether the page is in memory or in swap. */
static bool is_touched(ULong entry) {
    return entry >> 62;
}

static void reopen(Int *file, const HChar *path) {
    if (*file >= 0)
        VG_(close)(*file);
    *file = VG_(fd_open)(path, VKI_O_RDONLY, 0);
    if (*file >= 0)
        *file = internals_hide_descriptor(*file);
}

void value_memory_open(void) {
    if (!mappings)
        mappings = VG_(newRangeMap)(VG_(malloc), "values.mappings", VG_(free), PRIVATE);
    reopen(&own_memory, "/proc/self/mem");
    reopen(&own_pagemap, "/proc/self/pagemap");
    /* A sandbox may give a map in which no page is touched, not even this one. */
    ULong entry = 0;
    trusts_pagemap = read_pagemap((Addr)&entry, 1, &entry) && is_touched(entry);
}

static const NSegment *find_client_segment(Addr address) {
    const NSegment *segment = VG_(am_find_nsegment)(address);
    return segment && segment->kind & CLIENT_KINDS ? segment : NULL;
}

bool value_memory_read(Addr address, SizeT size, void *out) {
    const NSegment *segment = find_client_segment(address);
    if (!segment)
        return false;
    if (segment->kind != SkAnonC || !segment->hasR || size - 1 > segment->end - address)
        return read_file(own_memory, address, size, out);
    copy_bytes(out, (const void *)address, size);
    return true;
}

static UWord change_time(const struct vg_stat *status) {
    return status->mtime * 1000000000 + status->mtime_nsec + SHARED + 1;
}

void value_memory_note_mapping(Addr start, SizeT size, bool is_shared, Int file) {
    struct vg_stat status;
    UWord value = is_shared                                 ? SHARED
                  : file >= 0 && !VG_(fstat)(file, &status) ? change_time(&status)
                                                            : PRIVATE;
    VG_(bindRangeMap)(mappings, start, start + size - 1, value);
}

static UWord find_mapping(Addr address, Addr *last) {
    UWord first, value;
    VG_(lookupRangeMap)(&first, last, &value, mappings, address);
    return value;
}

void value_memory_note_move(Addr from, Addr start, SizeT size) {
    Addr last;
    VG_(bindRangeMap)(mappings, start, start + size - 1, find_mapping(from, &last));
}

/* Also narrows `*end` to the part for which the answer holds. */
static bool is_shared(const NSegment *segment, Addr address, Addr *end) {
    Addr last;
    UWord value = find_mapping(address, &last);
    *end = VG_MIN(*end - 1, VG_MIN(last, segment->end)) + 1;
    if (segment->kind == SkShmC || value == SHARED)
        return true;
    /* A write to a file shows through a private mapping of it. */
    const HChar *path = value == PRIVATE ? NULL : VG_(am_get_filename)(segment);
    struct vg_stat status;
    return path && !sr_isError(VG_(stat)(path, &status)) && status.ino == segment->ino &&
           change_time(&status) != value;
}

bool value_memory_is_shared(Addr address) {
    const NSegment *segment = find_client_segment(address);
    Addr end = address + 1;
    return segment && is_shared(segment, address, &end);
}

static void visit_bytes(struct memory_visitor *visitor, Addr start, Addr end) {
    static UChar bytes[BATCH_PAGES * VKI_PAGE_SIZE];
    for (SizeT size; start < end; start += size) {
        size = VG_MIN(end - start, sizeof bytes);
        if (size > visitor->budget) {
            visitor->take(visitor, PTRAIL_NOTE_UNKNOWN, start, end - start, NULL);
            return;
        }
        visitor->budget -= size;
        bool is_read = value_memory_read(start, size, bytes);
        visitor->take(visitor, is_read ? PTRAIL_NOTE_BYTES : PTRAIL_NOTE_UNKNOWN, start, size,
                      bytes);
    }
}

static void visit_touched(struct memory_visitor *visitor, Addr start, Addr end,
                          UInt untouched_kind) {
    static ULong entries[PAGEMAP_PAGES];
    while (start < end) {
        Addr base = VG_PGROUNDDN(start);
        SizeT count = VG_MIN((VG_PGROUNDUP(end) - base) / VKI_PAGE_SIZE, PAGEMAP_PAGES);
        if (!trusts_pagemap || !read_pagemap(base, count, entries)) {
            visit_bytes(visitor, start, end);
            return;
        }
        for (SizeT page = 0; page < count;) {
            bool are_touched = is_touched(entries[page]);
            while (page < count && is_touched(entries[page]) == are_touched)
                page++;
            Addr stop = VG_MIN(end, base + page * VKI_PAGE_SIZE);
            if (are_touched)
                visit_bytes(visitor, start, stop);
            else
                visitor->take(visitor, untouched_kind, start, stop - start, NULL);
            start = stop;
        }
    }
}

/* The start of the program's first segment after `address`, but at most `limit`. */
static Addr find_next_segment(Addr address, Addr limit) {
    Int count;
    Addr *starts = VG_(get_segment_starts)(CLIENT_KINDS, &count);
    while (count-- && starts[count] > address)
        limit = VG_MIN(limit, starts[count]);
    VG_(free)(starts);
    return limit;
}

static void visit_range(struct memory_visitor *visitor, Addr start, Addr range_end) {
    for (Addr end; start < range_end; start = end) {
        const NSegment *segment = find_client_segment(start);
        end = range_end;
        if (!segment) {
            end = find_next_segment(start, end);
            visitor->take(visitor, PTRAIL_NOTE_UNMAPPED, start, end - start, NULL);
        } else if (is_shared(segment, start, &end)) {
            visitor->take(visitor, PTRAIL_NOTE_SHARED, start, end - start, NULL);
        } else if (end - start <= VKI_PAGE_SIZE ||
                   (segment->kind == SkFileC && visitor->wants_whole_files &&
                    end - start <= LARGEST_WHOLE_FILE)) {
            visit_bytes(visitor, start, end);
        } else {
            visit_touched(visitor, start, end,
                          segment->kind == SkAnonC ? PTRAIL_NOTE_ZEROS : PTRAIL_NOTE_UNKNOWN);
        }
    }
}

static void take_into_log(struct memory_visitor *visitor, UInt kind, Addr start, SizeT size,
                          const UChar *bytes) {
    struct ptrail_value_note note = visitor->model;
    note.kind = kind;
    note.address = start;
    note.length = size;
    value_log_note(note, bytes);
}

static ULong ring_size(void) {
    return value_header->ring_chunks * PTRAIL_VALUE_CHUNK_SIZE;
}

void value_memory_preserve(struct ptrail_value_note model, Addr start, SizeT size) {
    /* Freeing one large buffer must not push all else out of the ring. */
    struct memory_visitor visitor = {take_into_log, ring_size() / 4, .model = model};
    visit_range(&visitor, start, start + size);
}

static XArray *new_regions(void) {
    return VG_(newXA)(VG_(malloc), "values.regions", VG_(free), sizeof(struct ptrail_value_region));
}

/* Ranges and regions both begin with their start. */
static Int compare_starts(const void *a, const void *b) {
    return (*(const Addr *)a > *(const Addr *)b) - (*(const Addr *)a < *(const Addr *)b);
}

static void sort_by_start(XArray *array) {
    VG_(setCmpFnXA)(array, compare_starts);
    VG_(sortXA)(array);
}

/* Consumes `regions`. */
static void write_regions(XArray *regions, XArray *unsettled) {
    XArray *kept = new_regions();
    sort_by_start(regions);
    sort_by_start(unsettled);
    for (Word i = 0; i < VG_(sizeXA)(regions); i++) {
        struct ptrail_value_region rest = *(struct ptrail_value_region *)VG_(indexXA)(regions, i);
        for (Word j = 0; rest.kind != PTRAIL_REGION_SHARED && j < VG_(sizeXA)(unsettled); j++) {
            const struct value_range *hole = VG_(indexXA)(unsettled, j);
            if (hole->end <= rest.start || hole->start >= rest.end)
                continue;
            if (hole->start > rest.start)
                VG_(addToXA)(kept, &(struct ptrail_value_region){rest.start, hole->start, rest.kind,
                                                                 rest.offset});
            rest.offset += hole->end - rest.start;
            rest.start = hole->end;
        }
        if (rest.start < rest.end)
            VG_(addToXA)(kept, &rest);
    }
    ULong count = (ULong)VG_(sizeXA)(kept);
    bool is_written = count && value_log_write(PTRAIL_VALUE_CHANNEL_REGIONS, VG_(indexXA)(kept, 0),
                                               count * sizeof(struct ptrail_value_region));
    value_header->region_count = is_written ? count : 0;
    VG_(deleteXA)(kept);
    VG_(deleteXA)(regions);
}

/* The program's mappings, as regions whose offsets are their addresses. */
static XArray *list_mappings(void) {
    XArray *regions = new_regions();
    Int count;
    Addr *starts = VG_(get_segment_starts)(CLIENT_KINDS, &count);
    for (Int i = 0; i < count; i++) {
        const NSegment *segment = VG_(am_find_nsegment)(starts[i]);
        for (Addr start = segment->start, end; start <= segment->end; start = end) {
            end = segment->end + 1;
            UInt kind =
                is_shared(segment, start, &end) ? PTRAIL_REGION_SHARED : PTRAIL_REGION_BYTES;
            if (kind == PTRAIL_REGION_SHARED || segment->hasR || end - start <= LARGEST_GUARD)
                VG_(addToXA)(regions, &(struct ptrail_value_region){start, end, kind, start});
        }
    }
    VG_(free)(starts);
    return regions;
}

void value_memory_list(XArray *unsettled) {
    write_regions(list_mappings(), unsettled);
}

static void take_into_channel(struct memory_visitor *visitor, UInt kind, Addr start, SizeT size,
                              const UChar *bytes) {
    struct ptrail_value_region region = {start, start + size, PTRAIL_REGION_BYTES,
                                         value_header->memory_size};
    if (kind == PTRAIL_NOTE_ZEROS)
        region.kind = PTRAIL_REGION_ZEROS;
    else if (kind == PTRAIL_NOTE_SHARED)
        region.kind = PTRAIL_REGION_SHARED;
    else if (kind == PTRAIL_NOTE_BYTES &&
             value_log_write(PTRAIL_VALUE_CHANNEL_MEMORY + region.offset, bytes, size))
        value_header->memory_size += size;
    else
        return;
    VG_(addToXA)(visitor->regions, &region);
}

/* Lower ranks are saved first, as the budget may not last: stacks and other small data, then large
 * data, then what cannot be written. */
static Int rank(const struct ptrail_value_region *region) {
    return !VG_(am_find_nsegment)(region->start)->hasW ? 2 : region->end - region->start > 16 << 20;
}

void value_memory_save(XArray *unsettled) {
    enum { RANKS = 3, LEAST_BUDGET = 64 << 20 };
    struct memory_visitor visitor = {take_into_channel, VG_MAX(ring_size(), LEAST_BUDGET), true,
                                     .regions = new_regions()};
    XArray *regions = list_mappings();
    value_header->memory_size = 0;
    for (Int wanted = 0; wanted < RANKS; wanted++)
        for (Word i = 0; i < VG_(sizeXA)(regions); i++) {
            const struct ptrail_value_region *region = VG_(indexXA)(regions, i);
            if (rank(region) == wanted)
                visit_range(&visitor, region->start, region->end);
        }
    VG_(deleteXA)(regions);
    write_regions(visitor.regions, unsettled);
}
