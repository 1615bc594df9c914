/* What we know of each block that QEMU translates. Only its last instruction can branch. */
#ifndef PTRAIL_CAPTURE_QEMU_BLOCK_H
#define PTRAIL_CAPTURE_QEMU_BLOCK_H

#include "capture/qemu/qemu_api.h"

enum block_exit {
    /* The values of these two are the TNT bits that they need. */
    EXIT_DIRECT, /* a direct jump, or no branch at all */
    EXIT_CONDITIONAL,
    EXIT_CALL,
    EXIT_RETURN,
    EXIT_INDIRECT_JUMP,
    EXIT_INDIRECT_CALL,
    EXIT_TO_KERNEL,
    /* For the stand-ins that a thread holds between blocks. */
    EXIT_PAUSED,
    EXIT_DISABLED,
};

struct block {
    uint64_t start, end;
    uint32_t epoch; /* how often code had been replaced when this code was logged */
    uint16_t count; /* of instructions */
    uint16_t exit;  /* enum block_exit */
    uint64_t last;  /* the last instruction's address */
    uint64_t target;
};

/* Also logs the block's code. The result lives for ever. QEMU translates one block at a time. */
const struct block *block_describe(const struct qemu_plugin_tb *tb);

#endif
