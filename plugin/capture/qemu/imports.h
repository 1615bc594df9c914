/* Standing in for libc functions that QEMU calls, where its plug-in interface falls short. */
#ifndef PTRAIL_CAPTURE_QEMU_IMPORTS_H
#define PTRAIL_CAPTURE_QEMU_IMPORTS_H

#include <stdbool.h>

/* Makes QEMU's own calls of `name` go to `replacement`; ours and those of other libraries still
 * reach libc. Tells whether QEMU imports such a function. */
bool imports_replace(const char *name, void (*replacement)(void));

#define IMPORTS_REPLACE(name, replacement) imports_replace(name, (void (*)(void))(replacement))

#endif
