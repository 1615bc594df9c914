#include "valgrind/process/spawn.h"

#include "base/array.h"
#include "valgrind/part.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_machine.h>

enum { SHARING = VKI_CLONE_VM | VKI_CLONE_VFORK };

/* It is mapped in both processes. */
struct stack_top {
    Addr address;
    size_t size; /* 0 until the child exits */
    uint8_t bytes[VKI_PAGE_SIZE - 2 * sizeof(size_t)];
};

static struct stack_top *for_child, *for_parent;

static size_t readable_size(Addr address, size_t most) {
    const NSegment *segment = VG_(am_find_nsegment)(address);
    return segment && segment->hasR && segment->hasW ? PTRAIL_MIN(most, segment->end + 1 - address)
                                                     : 0;
}

static void unmap(struct stack_top **top) {
    if (*top)
        SYSTEM_CALL(munmap, (long)*top, sizeof **top);
    *top = NULL;
}

void spawn_before_syscall(ThreadId thread, UInt number, const UWord *arguments) {
    if (for_parent && (number == __NR_exit || number == __NR_exit_group)) {
        for_parent->size = readable_size(for_parent->address, sizeof for_parent->bytes);
        copy_bytes(for_parent->bytes, (const void *)for_parent->address, for_parent->size);
    }
    unmap(&for_child);
    /* A child on the parent's own stack, as after vfork(), has no frame there to report to. */
    if (number != __NR_clone || (arguments[0] & SHARING) != SHARING || !arguments[1])
        return;
    long top = SYSTEM_CALL(mmap, 0, sizeof *for_child, VKI_PROT_READ | VKI_PROT_WRITE,
                           VKI_MAP_SHARED | VKI_MAP_ANONYMOUS, -1);
    if (top < 0)
        return;
    for_child = (struct stack_top *)top;
    for_child->address = VG_(get_SP)(thread);
}

/* The parent gets here only once the child has called exec or has exited. */
void spawn_forked(ThreadId thread, bool is_child) {
    if (is_child) {
        unmap(&for_parent);
        for_parent = for_child;
        for_child = NULL;
    } else if (for_child && for_child->size) {
        parts_note_write(thread, for_child->address, for_child->size);
        copy_bytes((void *)for_child->address, for_child->bytes, for_child->size);
    }
}
