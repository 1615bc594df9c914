#include "capture/qemu/shelter.h"

#include "capture/qemu/imports.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Above the numbers that shells pick, and below the usual limit. */
enum { HIGH_DESCRIPTOR = 1000 };

static int sheltered = -1;

static int close_for_qemu(int descriptor) {
    if (descriptor != sheltered)
        return close(descriptor);
    errno = EBADF;
    return -1;
}

static long close_range_around(unsigned first, unsigned last, long flags) {
    unsigned kept = (unsigned)sheltered;
    if (first < kept && syscall(SYS_close_range, first, kept - 1, flags))
        return -1;
    return last > kept ? syscall(SYS_close_range, kept + 1, last, flags) : 0;
}

static long call_kernel_for_qemu(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_close_range && sheltered >= 0 && (unsigned)a <= (unsigned)sheltered &&
        (unsigned)sheltered <= (unsigned)b)
        return close_range_around((unsigned)a, (unsigned)b, c);
    return syscall(number, a, b, c, d, e, f);
}

int shelter_descriptor(int descriptor) {
    sheltered = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (sheltered < 0)
        sheltered = descriptor;
    else
        close(descriptor);
    IMPORTS_REPLACE("close", close_for_qemu);
    IMPORTS_REPLACE("syscall", call_kernel_for_qemu);
    return sheltered;
}

void shelter_forget(void) {
    sheltered = -1;
}
