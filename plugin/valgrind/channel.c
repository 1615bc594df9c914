#include "valgrind/channel.h"

#include "base/array.h"

#include <pub_tool_libcbase.h>

#include <linux/falloc.h>
#include <linux/mman.h>

enum { FAILURE_STATUS = 125 };

struct ptrail_channel *channel;
int channel_descriptor = -1;

static void *map(uint64_t offset, uint64_t size) {
    long part = SYSTEM_CALL(mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_SHARED,
                            channel_descriptor, (long)offset);
    if (part < 0)
        return NULL;
    SYSTEM_CALL(madvise, part, (long)size, MADV_DONTDUMP);
    return (void *)part;
}

void channel_open(int descriptor) {
    static const char complaint[] = "ptrail-emulator: only the ptrail that it was built with can "
                                    "start this program, and 'ulimit -v' must leave it room\n";
    channel_descriptor = descriptor;
    channel = map(0, sizeof *channel);
    if (channel && channel->version == PTRAIL_CHANNEL_VERSION)
        return;
    SYSTEM_CALL(write, 2, (long)complaint, sizeof complaint - 1);
    SYSTEM_CALL(exit_group, FAILURE_STATUS);
}

uint64_t channel_reserve(uint64_t size) {
    return PTRAIL_CHANNEL_AREAS_OFFSET + (channel->areas_size += size) - size;
}

void *channel_map(uint64_t offset, uint64_t size) {
    void *part = map(offset, size);
    if (part)
        SYSTEM_CALL(madvise, (long)part, (long)size, MADV_DONTFORK);
    return part;
}

void *channel_remap(void *part, uint64_t size, uint64_t new_size) {
    long moved = SYSTEM_CALL(mremap, (long)part, (long)size, (long)new_size, MREMAP_MAYMOVE);
    return moved < 0 ? NULL : (void *)moved;
}

void channel_unmap(void *part, uint64_t size) {
    if (part)
        SYSTEM_CALL(munmap, (long)part, (long)size);
}

void channel_free(uint64_t offset, uint64_t size) {
    SYSTEM_CALL(fallocate, channel_descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                (long)offset, (long)size);
}

uint64_t channel_tsc(void) {
    static int64_t last;
    int64_t now = (int64_t)(__builtin_ia32_rdtsc() - channel->start_tsc);
    last = PTRAIL_MAX(last + 1, now);
    return (uint64_t)last;
}

static bool is_posted(const struct ptrail_channel_notice *notice) {
    for (size_t i = PTRAIL_MIN(channel->notice_count, PTRAIL_CHANNEL_NOTICES); i--;) {
        const struct ptrail_channel_notice *posted = &channel->notices[i];
        if (posted->kind == notice->kind && posted->number == notice->number &&
            !VG_(strncmp)(posted->text, notice->text, sizeof notice->text))
            return true;
    }
    return false;
}

void channel_post_notice(const struct ptrail_channel_notice *notice) {
    if (channel->notice_count >= PTRAIL_CHANNEL_NOTICES || is_posted(notice))
        return;
    uint32_t index = channel->notice_count++;
    if (index >= PTRAIL_CHANNEL_NOTICES)
        return;
    struct ptrail_channel_notice *posted = &channel->notices[index];
    posted->pid = (uint32_t)SYSTEM_CALL(getpid);
    posted->number = notice->number;
    posted->is_exec = notice->is_exec;
    copy_bytes(posted->text, notice->text, sizeof posted->text - 1);
    posted->kind = notice->kind;
}

void channel_post(enum ptrail_channel_notice_kind kind, uint64_t number, const char *text) {
    struct ptrail_channel_notice notice = {.kind = kind, .number = number};
    VG_(strncpy)(notice.text, text ? text : "", sizeof notice.text - 1);
    channel_post_notice(&notice);
}

void channel_give_up(const char *reason) {
    channel_post(PTRAIL_NOTICE_FAILURE, 0, reason);
    for (;;)
        SYSTEM_CALL(exit_group, FAILURE_STATUS);
}
