/* The ring of chunks, the layouts, and whose turn it is. Private to this folder. */
#ifndef PTRAIL_VALGRIND_VALUES_LOG_H
#define PTRAIL_VALGRIND_VALUES_LOG_H

#include "capture/emulator/value_channel.h"
#include "valgrind/system.h"

/* Generated code appends at `next`, once value_log_make_room() has seen to it that the record ends
 * by `limit`. A null limit thus makes the next block call that function. */
extern struct value_cursor {
    UChar *next, *limit;
} value_cursor;

/* Null while values are off. */
extern struct ptrail_value_channel *value_header;

/* Begins an empty log, if the recorder has asked for one. Unless `takes_over`, it does so only if
 * the log is no other process's. */
void value_log_open(bool takes_over);
void value_log_close(void);
/* Closes the log, and tells the recorder why it is of no use. */
void value_log_give_up(enum ptrail_value_phase reason);
/* Lets the recorder read the log as it is now. */
void value_log_publish(enum ptrail_value_phase phase);
/* Writes to a part of the channel. */
bool value_log_write(ULong offset, const void *bytes, SizeT size);

void value_log_make_room(UWord size);
/* Gives the layout's tag. */
UInt value_log_add_layout(const void *layout, SizeT size);
/* Bytes that do not fit in the chunk go on in further notes. */
void value_log_note(struct ptrail_value_note note, const void *bytes);
/* If a block is running, a fault has ended it. */
void value_log_cut(ThreadId thread);

void value_log_add_thread(ThreadId thread, ULong tid);
/* Around each run of generated code. `is_recorded` tells whether the packets have it. */
void value_log_enter(ThreadId thread, bool is_recorded);
void value_log_leave(ThreadId thread);
ULong value_log_tid(ThreadId thread);

/* Where `struct ptrail_value_state` has the byte of Valgrind's guest state, or -1. */
Int value_state_offset(Int guest_offset);

#endif
