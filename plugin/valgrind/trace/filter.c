#include "valgrind/trace/filter.h"

#include "base/array.h"
#include "valgrind/channel.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>

static uint32_t serial, count;

/* The last answer, which holds for all addresses from `start` up to `end`. */
static struct answer {
    Addr start, end;
    bool is_included;
} last;

bool filter_refresh(void) {
    last.end = 0;
    if (serial == channel->filter_serial)
        return false;
    serial = channel->filter_serial;
    count = PTRAIL_MIN(channel->filter_count, PTRAIL_CHANNEL_FILTERS);
    return true;
}

bool filter_is_on(void) {
    return count;
}

static struct answer look_up(Addr address) {
    const NSegment *segment = VG_(am_find_nsegment)(address);
    const char *path = segment && segment->kind == SkFileC ? VG_(am_get_filename)(segment) : NULL;
    for (uint32_t i = 0; path && i < count; i++) {
        const struct ptrail_channel_filter *filter = &channel->filters[i];
        uint64_t offset = address - segment->start + (uint64_t)segment->offset;
        if (filter->start <= offset && offset < filter->end && !VG_(strcmp)(filter->path, path))
            return (struct answer){
                address - PTRAIL_MIN(offset - filter->start, address - segment->start),
                address + PTRAIL_MIN(filter->end - offset, segment->end + 1 - address), true};
    }
    return (struct answer){address, address + 1, false};
}

UWord filter_includes(Addr address) {
    if (count && (address < last.start || address >= last.end))
        last = look_up(address);
    return !count || last.is_included;
}
