/* Logging the code that runs, a page at a time, and noticing when other code takes its place.
 *
 * QEMU translates code again whenever it has changed, so a look at each translation sees every
 * version that runs, however briefly it exists. */
#ifndef PTRAIL_CAPTURE_QEMU_PAGES_H
#define PTRAIL_CAPTURE_QEMU_PAGES_H

#include <stddef.h>
#include <stdint.h>

/* `bytes` is where the code at `address` lies in QEMU's own memory. Gives the code's epoch. */
uint32_t pages_log(uint64_t address, const uint8_t *bytes, size_t size);
/* The program is about to unmap this range, or to map something over it. */
void pages_unmap(uint64_t address, uint64_t size);

#endif
