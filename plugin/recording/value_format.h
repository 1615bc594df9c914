/* The bytes of a value log, which the emulator writes and values/ reads. docs/values.md explains
 * the idea.
 *
 * The log is a row of chunks, each a row of records with no padding. All threads write to it, in
 * the order in which they take turns. A record begins with a 32-bit tag. A small tag is the kind of
 * a note. Any other tag names a layout, and the record then holds what one run of that layout's
 * block of code could not have been worked out without: the values that it loaded, and the
 * addresses and old bytes of its stores. Numbers are little-endian. */
#ifndef PTRAIL_RECORDING_VALUE_FORMAT_H
#define PTRAIL_RECORDING_VALUE_FORMAT_H

#include <stdint.h>

#define PTRAIL_MAX_VALUES_SIZE (UINT64_C(64) << 30)
#define PTRAIL_MAX_LAYOUTS_SIZE (UINT64_C(1) << 30)

enum {
    PTRAIL_VALUE_CHUNK_SIZE = 256 << 10,
    PTRAIL_VALUE_TAG_UNIT = 8, /* a tag times this is its layout's offset among the layouts */
    PTRAIL_VALUE_FIRST_LAYOUT_TAG = 16,
};

/* A thread's registers. The emulator keeps the arithmetic flags as the last operation that set
 * them, and so does the log. */
struct ptrail_value_state {
    uint64_t general[16]; /* in the order of their encoding: rax, rcx, rdx, rbx, rsp, ... */
    uint64_t flags_operation, flags_left, flags_right, flags_before;
    uint64_t direction; /* 1 or -1 */
    uint64_t alignment_flag, id_flag;
    uint64_t fs_base, gs_base;
    uint64_t rip; /* only notes set it */
    uint8_t vectors[16][32];
};

enum ptrail_value_note_kind {
    PTRAIL_NOTE_END, /* of the chunk; only the tag is there */
    /* `tid` runs from here on. The bytes are its state, or a leading part if the rest is as it was.
     * One with a whole state comes before the first block of each chunk and of each turn. */
    PTRAIL_NOTE_STATE,
    PTRAIL_NOTE_PSB, /* `tid` wrote one at offset `address` of its packet stream */
    PTRAIL_NOTE_CUT, /* the block just before was left ahead of the instruction at `address` */
    /* The rest say what the `length` bytes at `address` were until now. */
    PTRAIL_NOTE_BYTES, /* the note's own bytes */
    PTRAIL_NOTE_ZEROS,
    PTRAIL_NOTE_UNKNOWN,
    PTRAIL_NOTE_MOVED,    /* the bytes that now lie at the address that the note holds */
    PTRAIL_NOTE_UNMAPPED, /* not there */
    PTRAIL_NOTE_SHARED,   /* open to changes from outside, ever since they were mapped */
    PTRAIL_NOTE_KINDS
};

enum ptrail_value_cause {
    PTRAIL_CAUSE_PROGRAM,
    PTRAIL_CAUSE_SYSTEM_CALL,
    PTRAIL_CAUSE_SIGNAL,
    PTRAIL_CAUSE_DEBUGGER, /* of a state: the turn runs an expression, which the packets omit */
    PTRAIL_CAUSE_NONE,     /* nothing changed here; the note only keeps a copy */
    PTRAIL_CAUSES
};

struct ptrail_value_note {
    uint32_t kind;
    uint32_t size; /* of the bytes that follow */
    uint64_t tid, address, length;
    uint32_t system_call;
    uint16_t cause;
    /* The change happened at some time while other threads ran, so they saw either value. */
    uint16_t is_late;
};

/* A layout is this header, then its stores, its exits and its operations. */
struct ptrail_value_layout {
    uint64_t address;
    uint16_t record_size; /* with the tag */
    uint16_t store_count, exit_count, operation_count;
    uint32_t started; /* instructions, if it runs to its end */
    /* One less if the last instruction then has to run again, as one with a `rep` prefix does. */
    uint32_t completed;
};

struct ptrail_value_store {
    uint64_t displacement;
    uint16_t base; /* where the record holds the rest of the address; 0 if there is no more */
    uint16_t old;  /* where it holds the old bytes */
    uint16_t size;
    uint8_t instruction, exits_before;
};

/* A way out of a block before its end. */
struct ptrail_value_exit {
    uint32_t taken; /* where the record holds a byte that tells */
    uint16_t started, completed;
};

/* Operations work on one array of bytes, which holds a state, a copy of the record, and room for
 * intermediate results. `to`, `a` and `b` are offsets in it. */
enum {
    PTRAIL_VALUE_RECORD_CELL = 1 << 10,
    PTRAIL_VALUE_FIRST_FREE_CELL = 32 << 10,
    PTRAIL_VALUE_CELLS = 64 << 10,
    PTRAIL_VALUE_MAX_RECORD = PTRAIL_VALUE_FIRST_FREE_CELL - PTRAIL_VALUE_RECORD_CELL,
};

enum ptrail_value_operation_kind {
    PTRAIL_OPERATION_INSTRUCTION, /* one begins, `a` bytes after the layout's address */
    PTRAIL_OPERATION_EXIT_IF,     /* the byte at `a` is not 0 */
    PTRAIL_OPERATION_CONSTANT,    /* `size` bytes of the signed number with halves `a` and `b` */
    PTRAIL_OPERATION_COPY,        /* `size` bytes from `a` */
    PTRAIL_OPERATION_COPY_IF,     /* the byte at `b` is not 0 */
    /* These give 8 bytes. The first two widen `size` bytes. */
    PTRAIL_OPERATION_ZERO_EXTEND,
    PTRAIL_OPERATION_SIGN_EXTEND,
    PTRAIL_OPERATION_ADD,
    PTRAIL_OPERATION_SUBTRACT,
    PTRAIL_OPERATION_MULTIPLY,
    PTRAIL_OPERATION_AND,
    PTRAIL_OPERATION_OR,
    PTRAIL_OPERATION_XOR,
    PTRAIL_OPERATION_SHIFT_LEFT,
    PTRAIL_OPERATION_SHIFT_RIGHT,
    PTRAIL_OPERATION_SHIFT_RIGHT_SIGNED,
};

struct ptrail_value_operation {
    uint8_t kind, size;
    uint16_t to, a, b;
};

/* Memory where the log ends. Regions ascend and do not overlap. What none covers is unknown. */
enum ptrail_value_region_kind {
    PTRAIL_REGION_BYTES,
    PTRAIL_REGION_ZEROS,
    PTRAIL_REGION_SHARED,
    PTRAIL_REGION_KINDS
};

struct ptrail_value_region {
    uint64_t start, end;
    uint64_t kind;
    uint64_t offset; /* of its bytes in the log's memory */
};

/* A thread where the log ends. One that is in a system call has the state with which it went in. */
struct ptrail_value_thread {
    uint64_t tid;
    struct ptrail_value_state state;
};

#endif
