/* Standing between QEMU's debug stub and the debugger, to give the debugger what it has with a
 * native process: all threads stop together, resume one by one, and can be interrupted. */
#ifndef PTRAIL_CAPTURE_QEMU_STUB_H
#define PTRAIL_CAPTURE_QEMU_STUB_H

#include "capture/qemu/threads.h"

/* Takes effect if a debugger connects. Tells whether QEMU is built the way this needs. */
bool stub_install(void);
/* Has the debugger told, before this thread runs another instruction or begins a system call that
 * can block. Does nothing, and gives false, if there is no debugger. */
bool stub_tell(enum news news, const char *description);
/* In the child of a fork(), where QEMU closes the connection. */
void stub_forget(void);

#endif
