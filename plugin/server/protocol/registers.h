/* The registers that a server offers, numbered as in the `p` and `P` packets and laid out as in
 * `g`. LLDB derives the parts, such as eax, and joins each xmm and ymmh into a ymm. */
#ifndef PTRAIL_SERVER_PROTOCOL_REGISTERS_H
#define PTRAIL_SERVER_PROTOCOL_REGISTERS_H

#include "base/text/writer.h"

enum ptrail_remote_register {
    PTRAIL_REMOTE_RAX, /* then rcx, rdx, rbx, as instructions number them */
    PTRAIL_REMOTE_RSP = 4,
    PTRAIL_REMOTE_RBP,
    PTRAIL_REMOTE_RIP = 16, /* after rsi, rdi and r8 to r15 */
    PTRAIL_REMOTE_RFLAGS,
    PTRAIL_REMOTE_FS_BASE,
    PTRAIL_REMOTE_GS_BASE,
    PTRAIL_REMOTE_CS, /* then ss, ds, es, fs, gs */
    PTRAIL_REMOTE_ST0 = PTRAIL_REMOTE_CS + 6,
    PTRAIL_REMOTE_FCTRL = PTRAIL_REMOTE_ST0 + 8,
    PTRAIL_REMOTE_FSTAT,
    PTRAIL_REMOTE_FTAG,
    PTRAIL_REMOTE_MXCSR,
    PTRAIL_REMOTE_XMM0,
    PTRAIL_REMOTE_YMM0H = PTRAIL_REMOTE_XMM0 + 16, /* the upper halves */
    PTRAIL_REMOTE_REGISTER_COUNT = PTRAIL_REMOTE_YMM0H + 16,
};

enum { PTRAIL_LARGEST_REMOTE_REGISTER = 16 };

/* In bytes; 0 for a number that names no register. */
unsigned ptrail_remote_register_size(uint64_t number);
/* Where it lies in a `g` packet, in bytes. PTRAIL_REMOTE_REGISTER_COUNT gives the whole size. */
unsigned ptrail_remote_register_offset(unsigned number);

static inline bool ptrail_triple_is_32_bit(const char *triple) {
    return triple && triple[0] == 'i'; /* i386 to i686 */
}

static inline const char *ptrail_linux_triple(const char *triple) {
    return ptrail_triple_is_32_bit(triple) ? "i386-unknown-linux" : "x86_64-unknown-linux";
}

/* The document that `qXfer:features:read:target.xml` asks for. A 32-bit process has only the
 * general registers, eip and eflags, under the same numbers and with four bytes each. */
void ptrail_write_target_description(struct ptrail_writer *out, bool is_32_bit);

#endif
