/* What the relay and the debug stub inside the emulator (valgrind/debug/) say to each other.
 *
 * They share a socket pair that keeps messages apart. The stub answers requests only while the
 * program stands still. It has no libc, so this header needs none. */
#ifndef PTRAIL_SERVER_RELAY_STUB_PROTOCOL_H
#define PTRAIL_SERVER_RELAY_STUB_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

/* The emulator's option that names the stub's end of the sockets. */
#define PTRAIL_STUB_OPTION "--debugger"

enum ptrail_stub_message_kind {
    /* Requests that get a PTRAIL_STUB_DONE, with what the comment names, or a PTRAIL_STUB_FAILED.
     */
    PTRAIL_STUB_READ_MEMORY,  /* `value` bytes at `address`; as many as could be read */
    PTRAIL_STUB_WRITE_MEMORY, /* `bytes` at `address` */
    PTRAIL_STUB_FIND_REGION,  /* around `address`; a `region` */
    PTRAIL_STUB_ALLOCATE,     /* a `region`'s size and permissions; its `address` */
    PTRAIL_STUB_SAVE_VALUES,  /* so that they outlast the process, which is about to be killed */
    /* These three are about the thread `tid`, and give it as a `thread`. */
    PTRAIL_STUB_WRITE_REGISTERS, /* those of `thread` */
    PTRAIL_STUB_BEGIN_CALL,      /* saves all of its state under the `value` that it gives */
    PTRAIL_STUB_END_CALL,        /* goes back to the state that was saved under `value` */

    /* Requests that get no answer. */
    PTRAIL_STUB_ADD_POINT, /* a `point` */
    PTRAIL_STUB_REMOVE_POINT,
    PTRAIL_STUB_PASS_SIGNALS, /* bit n - 1 of `value` lets signal n through without a stop */
    PTRAIL_STUB_PASS_HARMLESS_SIGNALS, /* stop only for those that kill, and never withhold one */
    PTRAIL_STUB_RESUME,                /* `actions`; a thread that has none stays where it is */
    PTRAIL_STUB_INTERRUPT, /* sent while the program runs, and ignored if it has stopped */
    PTRAIL_STUB_DETACH,
    PTRAIL_STUB_FOLLOW, /* answers PTRAIL_STUB_FORKING: `value` is 1 for the child */

    /* From the stub. */
    PTRAIL_STUB_DONE,
    PTRAIL_STUB_FAILED,
    PTRAIL_STUB_THREAD,  /* a `thread`; there is one for each before a stop */
    PTRAIL_STUB_STOPPED, /* the process `value`, because of `tid`; `bytes` may explain */
    PTRAIL_STUB_FORKING, /* `tid` is about to fork */
    PTRAIL_STUB_LEAVING, /* by the exec of a program that the emulator cannot run */
    PTRAIL_STUB_EXITING, /* `value` is the status, as wait() gives it */
};

enum ptrail_stub_reason {
    PTRAIL_STUB_NO_REASON,
    PTRAIL_STUB_STARTED, /* at the first instruction, after the launch or an exec */
    PTRAIL_STUB_FORKED,  /* it is the one thread of a child that the debugger follows */
    PTRAIL_STUB_INTERRUPTED,
    PTRAIL_STUB_STEPPED,
    PTRAIL_STUB_AT_BREAKPOINT,
    PTRAIL_STUB_AT_WATCHPOINT,
    PTRAIL_STUB_SIGNALLED,
    PTRAIL_STUB_HALTED, /* by the recorder, whose words come with the stop */
};

/* As a `g` packet lays them out; see protocol/registers.h. */
struct ptrail_stub_registers {
    uint64_t general[16], rip, rflags, fs_base, gs_base;
    uint32_t segments[6];
    uint8_t st[8][10];
    uint32_t fctrl, fstat, ftag, mxcsr;
    uint8_t xmm[16][16], ymm_high[16][16];
};

enum { PTRAIL_STUB_SIGINFO_SIZE = 128, PTRAIL_STUB_MAX_BYTES = 1 << 16 };

struct ptrail_stub_thread {
    uint32_t tid, reason;
    uint64_t watched_address;                  /* of the watchpoint that it stopped at */
    uint8_t siginfo[PTRAIL_STUB_SIGINFO_SIZE]; /* of the signal that it stopped for */
    struct ptrail_stub_registers registers;
};

/* A mapping of the program's, or the gap between two. */
struct ptrail_stub_region {
    uint64_t start, size;
    uint32_t is_mapped, permissions; /* as mmap() takes them */
    char path[4096];
};

enum { PTRAIL_STUB_ON_EXECUTE = 1, PTRAIL_STUB_ON_WRITE = 2, PTRAIL_STUB_ON_READ = 4 };

/* A breakpoint or a watchpoint. */
struct ptrail_stub_point {
    uint64_t address;
    uint32_t size, accesses;
};

struct ptrail_stub_action {
    uint32_t tid;
    uint16_t steps, signal;
};

/* It is sent only as far as it is used. */
struct ptrail_stub_message {
    uint32_t kind, tid;
    uint64_t address, value;
    union {
        uint8_t bytes[PTRAIL_STUB_MAX_BYTES];
        struct ptrail_stub_thread thread;
        struct ptrail_stub_region region;
        struct ptrail_stub_point point;
        struct ptrail_stub_action
            actions[PTRAIL_STUB_MAX_BYTES / sizeof(struct ptrail_stub_action)];
    };
};

#define PTRAIL_STUB_HEADER_SIZE offsetof(struct ptrail_stub_message, bytes)

#endif
