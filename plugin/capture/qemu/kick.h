/* Making a thread leave translated code or a system call, as if SIGSTOP were pending for it.
 *
 * The kick travels as a signal that libc reserves, and that QEMU therefore never lets the program
 * block or handle. */
#ifndef PTRAIL_CAPTURE_QEMU_KICK_H
#define PTRAIL_CAPTURE_QEMU_KICK_H

#include "capture/qemu/threads.h"

/* Only once QEMU has started the program. */
void kick(const struct thread *thread);

#endif
