#include "valgrind/debug/memory.h"

#include "valgrind/internals.h"
#include "valgrind/values/values.h"

#include <pub_tool_aspacehl.h>
#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_mallocfree.h>

enum { PROGRAM_KINDS = SkAnonC | SkFileC | SkShmC };

/* Through this file, no access can fault, and pages that are read-only can be written. */
static Int file = -1;

void memory_open(void) {
    memory_close();
    Word opened = SYSTEM_CALL(open, (Word) "/proc/self/mem", VKI_O_RDWR);
    file = opened < 0 ? -1 : internals_hide_descriptor((Int)opened);
}

void memory_close(void) {
    if (file >= 0)
        SYSTEM_CALL(close, file);
    file = -1;
}

static const NSegment *program_segment_at(Addr address) {
    const NSegment *segment = VG_(am_find_nsegment)(address);
    return segment && segment->kind & PROGRAM_KINDS ? segment : NULL;
}

/* How many of the first `size` bytes are the program's. */
static SizeT mapped_size(Addr address, SizeT size) {
    SizeT mapped = 0;
    for (const NSegment *segment;
         mapped < size && (segment = program_segment_at(address + mapped));)
        mapped = segment->end - address + 1;
    return mapped < size ? mapped : size;
}

SizeT memory_read(Addr address, SizeT size, void *bytes) {
    Word done =
        SYSTEM_CALL(pread64, file, (Word)bytes, (Word)mapped_size(address, size), (Word)address);
    return done < 0 ? 0 : (SizeT)done;
}

bool memory_write(Addr address, SizeT size, const void *bytes) {
    /* To call a function, the debugger writes below the stack pointer. */
    if (!program_segment_at(address))
        internals_grow_stack(address);
    if (!size || mapped_size(address, size) < size)
        return !size;
    values_before_debugger_write(address, size);
    internals_discard_translations(address, size);
    return SYSTEM_CALL(pwrite64, file, (Word)bytes, (Word)size, (Word)address) == (Word)size;
}

static void find_gap(Addr address, struct ptrail_stub_region *region) {
    Int count;
    Addr *starts = VG_(get_segment_starts)(PROGRAM_KINDS, &count);
    Int next = 0;
    while (next < count && starts[next] < address)
        next++;
    region->start = next ? VG_(am_find_nsegment)(starts[next - 1])->end + 1 : 0;
    region->size = (next < count ? starts[next] : ~(Addr)0) - region->start;
    VG_(free)(starts);
}

SizeT memory_find_region(Addr address, struct ptrail_stub_region *region) {
    const NSegment *segment = program_segment_at(address);
    const HChar *path = segment ? VG_(am_get_filename)(segment) : NULL;
    VG_(memset)(region, 0, sizeof *region);
    if (!segment) {
        find_gap(address, region);
        return sizeof *region;
    }
    region->start = segment->start;
    region->size = segment->end - segment->start + 1;
    region->is_mapped = true;
    region->permissions = (segment->hasR ? VKI_PROT_READ : 0U) |
                          (segment->hasW ? VKI_PROT_WRITE : 0U) |
                          (segment->hasX ? VKI_PROT_EXEC : 0U);
    if (path)
        VG_(strncpy)(region->path, path, sizeof region->path - 1);
    return sizeof *region;
}
