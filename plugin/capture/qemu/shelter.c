#include "capture/qemu/shelter.h"

#include "capture/qemu/imports.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Above the numbers that shells pick, and below the usual limit. */
enum { HIGH_DESCRIPTOR = 1000, MAX_SHELTERED = 2 };

static int sheltered[MAX_SHELTERED];
static size_t sheltered_count;

static int close_for_qemu(int descriptor) {
    for (size_t i = 0; i < sheltered_count; i++)
        if (descriptor == sheltered[i]) {
            errno = EBADF;
            return -1;
        }
    return close(descriptor);
}

/* The descriptors are in ascending order, as each got the lowest number that was free. */
static long close_range_around(unsigned first, unsigned last, long flags) {
    for (size_t i = 0; i < sheltered_count; i++) {
        unsigned kept = (unsigned)sheltered[i];
        if (kept < first || kept > last)
            continue;
        if (first < kept && syscall(SYS_close_range, first, kept - 1, flags))
            return -1;
        if (kept == last)
            return 0;
        first = kept + 1;
    }
    return syscall(SYS_close_range, first, last, flags);
}

static long call_kernel_for_qemu(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_close_range)
        return close_range_around((unsigned)a, (unsigned)b, c);
    return syscall(number, a, b, c, d, e, f);
}

int shelter_descriptor(int descriptor) {
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (moved >= 0) {
        close(descriptor);
        descriptor = moved;
    }
    sheltered[sheltered_count++] = descriptor;
    IMPORTS_REPLACE("close", close_for_qemu);
    IMPORTS_REPLACE("syscall", call_kernel_for_qemu);
    return descriptor;
}

void shelter_forget(void) {
    sheltered_count = 0;
}
