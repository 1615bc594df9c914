#include "capture/qemu/guest.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A frame is a return address, the kernel's ucontext and a siginfo. The FPU's state stays put. */
enum { CONTEXT_OFFSET = 8, INFO_OFFSET = 312, FRAME_SIZE = 440, STACK_ALIGNMENT = 16, SHIFT = 8 };
enum { MASK_OFFSET = 24 };

static uint64_t guest_base;

void guest_locate(uint64_t address, const void *bytes) {
    guest_base = (uintptr_t)bytes - address;
}

void *guest_memory(uint64_t address) {
    return (void *)(guest_base + address); /* NOLINT(performance-no-int-to-ptr) */
}

bool guest_force_write(uint64_t address, const void *bytes, size_t size) {
    int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    bool is_written = pwrite(memory, bytes, size, (off_t)(guest_base + address)) == (ssize_t)size;
    close(memory);
    return is_written;
}

void guest_unmask_stop(uint64_t address) {
    uint64_t mask = 0, stop = UINT64_C(1) << (SIGSTOP - 1);
    struct iovec to = {&mask, sizeof mask},
                 from = {guest_memory(address + MASK_OFFSET), sizeof mask};
    if (address && process_vm_readv(getpid(), &to, 1, &from, 1, 0) > 0 && mask & stop)
        guest_force_write(address + MASK_OFFSET, &(uint64_t){mask & ~stop}, sizeof mask);
}

void guest_align_signal_frame(struct registers *registers) {
    uint64_t frame = registers->rsp;
    if (frame % STACK_ALIGNMENT || registers->rdx != frame + CONTEXT_OFFSET ||
        registers->rsi != frame + INFO_OFFSET)
        return;
    char copy[FRAME_SIZE];
    memcpy(copy, guest_memory(frame), sizeof copy);
    if (!guest_force_write(frame - SHIFT, copy, sizeof copy))
        return;
    registers->rsp -= SHIFT;
    registers->rdx -= SHIFT;
    registers->rsi -= SHIFT;
}
