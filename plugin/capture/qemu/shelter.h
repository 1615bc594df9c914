/* The program shares QEMU's descriptors, and some programs close all that they do not know. */
#ifndef PTRAIL_CAPTURE_QEMU_SHELTER_H
#define PTRAIL_CAPTURE_QEMU_SHELTER_H

/* Moves one descriptor out of the program's way, and keeps it open whatever the program closes.
 * Gives its new number. */
int shelter_descriptor(int descriptor);
/* In the child of a fork(). */
void shelter_forget(void);

#endif
