/* The program's registers and memory, and repairs to what QEMU 7 and 8 do with them. */
#ifndef PTRAIL_CAPTURE_QEMU_GUEST_H
#define PTRAIL_CAPTURE_QEMU_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How QEMU's state of an x86-64 CPU begins. */
struct registers {
    uint64_t rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, numbered[8], rip;
};

/* The program's `address` lies at `bytes` in QEMU's own memory, and all others accordingly. */
void guest_locate(uint64_t address, const void *bytes);
void *guest_memory(uint64_t address);

/* Writes even to code, as the debugger must to run an expression. */
bool guest_force_write(uint64_t address, const void *bytes, size_t size);

/* The program is about to install the kernel's `struct sigaction` at `address`. QEMU would let its
 * mask block SIGSTOP, and so our kicks, while the handler runs; the kernel never does. */
void guest_unmask_stop(uint64_t address);

/* QEMU 7 and 8 enter a handler with the stack 8 bytes off the alignment that compilers rely on.
 * This moves such a frame, and does nothing if the registers show none. */
void guest_align_signal_frame(struct registers *registers);

#endif
