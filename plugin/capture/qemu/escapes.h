/* The ways in which a program would get away from QEMU's debug stub without a word: by exec, and by
 * stopping or killing itself. The debugger is told instead.
 *
 * A plug-in cannot refuse a system call, but QEMU puts these off while a kick is pending. */
#ifndef PTRAIL_CAPTURE_QEMU_ESCAPES_H
#define PTRAIL_CAPTURE_QEMU_ESCAPES_H

#include <stdint.h>

void escapes_enter_system_call(int64_t number, uint64_t first, uint64_t second, uint64_t third);
/* Gives the result that the program gets. */
int64_t escapes_leave_system_call(int64_t result);

#endif
