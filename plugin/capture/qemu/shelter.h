/* The program shares QEMU's descriptors, and some programs close all that they do not know. */
#ifndef PTRAIL_CAPTURE_QEMU_SHELTER_H
#define PTRAIL_CAPTURE_QEMU_SHELTER_H

/* Moves a descriptor out of the program's way, and keeps it open whatever the program closes.
 * Gives its new number. There is room for two: the channel and the debugger's connection. */
int shelter_descriptor(int descriptor);
/* In the child of a fork(). */
void shelter_forget(void);

#endif
