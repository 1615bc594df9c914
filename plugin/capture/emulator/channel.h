/* The memory that the emulator recorder shares with all the processes that it records.
 *
 * It is one sparse memory file: this header, the log of values, and then areas for rings and logs
 * of code, whose offsets are never used twice. Each side maps only the parts that it is using.
 *
 * Nothing is locked, as any process may be killed at any moment. A slot or a ring has one writer,
 * and what it writes is whole before a count or a `head` makes it visible. The program can write
 * here by accident, so the recorder trusts none of it. */
#ifndef PTRAIL_CAPTURE_EMULATOR_CHANNEL_H
#define PTRAIL_CAPTURE_EMULATOR_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>

#define PTRAIL_CHANNEL_VALUES_OFFSET (UINT64_C(1) << 38) /* also its size */
#define PTRAIL_CHANNEL_AREAS_OFFSET (UINT64_C(1) << 39)
#define PTRAIL_CHANNEL_SIZE (UINT64_C(1) << 62)
#define PTRAIL_CHANNEL_MAX_LOG_SIZE (UINT64_C(1) << 36)

enum {

    PTRAIL_CHANNEL_PAGE_SIZE = 4096,
    PTRAIL_CHANNEL_PROCESSES = 1 << 16,
    PTRAIL_CHANNEL_THREADS = 1 << 18,
    PTRAIL_CHANNEL_THREADS_AT_ONCE = 1024, /* in one process */
    PTRAIL_CHANNEL_NOTICES = 256,
    PTRAIL_CHANNEL_NAME_SIZE = 16,
    PTRAIL_CHANNEL_FILTERS = 256,
    PTRAIL_CHANNEL_PATH_SIZE = 4096,
    PTRAIL_CHANNEL_NS_PER_SECOND = 1000000000,
};

/* How a thread is to be traced. */
struct ptrail_channel_request {
    uint64_t max_size;     /* of its ring; 0 if it is not to be traced */
    uint64_t psb_interval; /* in bytes */
    uint8_t tsc;
    uint8_t for_process; /* such rings count against the total limit */
};

/* The code of a file from the offset `start` up to `end`. */
struct ptrail_channel_filter {
    uint64_t start, end;
    char path[PTRAIL_CHANNEL_PATH_SIZE];
};

/* It begins as one page, and doubles as it fills. The byte at a position of the stream lies at that
 * position modulo `size`. Those from `tail` up to `head` are valid. */
struct ptrail_channel_ring {
    _Atomic uint64_t serial; /* of the request that it answers */
    uint64_t offset;
    _Atomic uint64_t size; /* 0 once it has been given up */
    _Atomic uint64_t head, tail;
    uint8_t is_counted; /* in `used_size` */
};

struct ptrail_channel_ending {
    uint64_t address; /* of the instruction that would run next */
    uint64_t fault_address;
    int32_t signal; /* that it is about to get, or died of; else 0 */
    int32_t exit_status;
    uint8_t is_fault, has_fault_address;
    _Atomic uint8_t has_ended;
};

/* Slots are named by their index. Slot 0 of each kind is unused, so that 0 can mean none. */
struct ptrail_channel_thread {
    _Alignas(64) _Atomic uint32_t tid; /* set last */
    uint32_t process, next_in_process;
    /* The recorder raises `serial` after it has changed `request`. */
    _Atomic uint64_t serial;
    struct ptrail_channel_request request;
    struct ptrail_channel_ring ring;
    uint8_t has_run, is_late; /* the second: it had run when its ring was made */
    uint8_t has_called_exit;  /* and so has ended before its process */
    struct ptrail_channel_ending ending;
    char name[PTRAIL_CHANNEL_NAME_SIZE];
};

struct ptrail_channel_process {
    _Alignas(64) _Atomic uint32_t pid; /* set last */
    uint32_t parent_pid, first_thread;
    uint64_t born_ns; /* by CLOCK_BOOTTIME; it tells the process from a later one with its pid */
    uint64_t log_offset;
    _Atomic uint64_t log_size;
    _Atomic uint8_t is_given_up; /* with all its rings and its log */
    struct ptrail_channel_ending ending;
    char name[PTRAIL_CHANNEL_NAME_SIZE];
};

enum ptrail_channel_code_kind {
    PTRAIL_CODE_FILE,   /* code is about to run in a mapping; the payload is the file's path */
    PTRAIL_CODE_PAGE,   /* code is about to run in a page for the first time */
    PTRAIL_CODE_CHANGE, /* bytes of a page have changed since */
    PTRAIL_CODE_EXEC,   /* all code is gone */
    PTRAIL_CODE_STOP,   /* no code ran from the time `start` to the time `end`, for the debugger */
};

/* An entry of a process's log of code. Its payload follows it. */
struct ptrail_channel_code {
    uint32_t kind;
    uint32_t size; /* of the payload, which is then padded to 8 bytes */
    uint64_t start, end;
    uint64_t offset, inode;   /* of a file */
    uint64_t replaced_at_tsc; /* 0 unless other code has run in its place */
    /* When the file was last written, as inodes are used again. 0 if it had lost its name. */
    uint64_t written_ns;
};

enum ptrail_channel_notice_kind {
    PTRAIL_NOTICE_NONE,
    /* Why a program cannot run in the emulator. `text` is its path. */
    PTRAIL_NOTICE_CANNOT_EXEC, /* `number` is an errno value */
    PTRAIL_NOTICE_32_BIT,
    PTRAIL_NOTICE_SANITIZER, /* `number` is the first letter of asan, msan or tsan */
    PTRAIL_NOTICE_PRIVILEGED,
    PTRAIL_NOTICE_UNREADABLE,
    PTRAIL_NOTICE_UNNAMED,
    PTRAIL_NOTICE_NO_PROC,

    PTRAIL_NOTICE_INSTRUCTION, /* `number` is its address, and `text` its bytes */
    PTRAIL_NOTICE_SYSTEM_CALL, /* `number` says which */
    PTRAIL_NOTICE_X87,
    PTRAIL_NOTICE_FLOAT_MODE,
    PTRAIL_NOTICE_ADDRESS_SPACE,
    PTRAIL_NOTICE_SIZE_LIMIT, /* `number` is the thread */
    PTRAIL_NOTICE_NO_SLOTS,
    PTRAIL_NOTICE_TOO_MANY_THREADS,
    PTRAIL_NOTICE_CRASH,   /* `number` is the slot of the process */
    PTRAIL_NOTICE_FAILURE, /* of the emulator itself; `text` is what it said */
};

/* Something that the user is to be told once. */
struct ptrail_channel_notice {
    _Atomic uint32_t kind; /* set last */
    uint32_t pid;
    uint64_t number;
    uint8_t is_exec; /* a program that cannot run in the emulator then runs outside it */
    char text[495];
};

/* Slots whose memory may be taken back, oldest first. */
struct ptrail_channel_queue {
    _Atomic uint32_t added, taken;
    _Atomic uint32_t slots[PTRAIL_CHANNEL_THREADS];
};

/* In the order in which they make room. */
enum ptrail_channel_queue_kind {
    PTRAIL_QUEUE_PASSED_PROCESSES,
    PTRAIL_QUEUE_EXITED_THREADS,
    PTRAIL_QUEUE_FAILED_PROCESSES,
    PTRAIL_QUEUE_CRASHED_PROCESSES,
    PTRAIL_QUEUE_COUNT,
};

struct ptrail_channel {
    uint64_t version;
    uint64_t start_tsc; /* packets give the CPU's TSC less this */
    struct ptrail_channel_request new_threads;
    uint64_t total_size_limit;
    uint64_t instruction_limit; /* a process is ended after about this many; 0 for never */
    uint32_t followed_pid;      /* the process that the recording is about; 0 for the first */
    _Atomic uint8_t is_killed;  /* a process that is born after this ends itself */

    /* With any filters, no other code is traced. The serial rises after each change of them. */
    _Atomic uint32_t filter_serial;
    uint32_t filter_count;
    struct ptrail_channel_filter filters[PTRAIL_CHANNEL_FILTERS];

    _Atomic uint64_t used_size, areas_size;
    _Atomic uint32_t last_process, last_thread, notice_count; /* these may pass their limits */
    struct ptrail_channel_notice notices[PTRAIL_CHANNEL_NOTICES];
    struct ptrail_channel_queue queues[PTRAIL_QUEUE_COUNT];
    struct ptrail_channel_process processes[PTRAIL_CHANNEL_PROCESSES];
    struct ptrail_channel_thread threads[PTRAIL_CHANNEL_THREADS];
};

/* Most changes of the layout change its size too. */
#define PTRAIL_CHANNEL_VERSION (UINT64_C(3) << 32 | sizeof(struct ptrail_channel))

static inline bool ptrail_channel_follows(const struct ptrail_channel *channel, uint32_t process) {
    return channel->followed_pid ? channel->processes[process].pid == channel->followed_pid
                                 : process == 1;
}

static inline uint64_t ptrail_channel_code_size(const struct ptrail_channel_code *entry) {
    return sizeof *entry + (entry->size + UINT64_C(7)) / 8 * 8;
}

#endif
