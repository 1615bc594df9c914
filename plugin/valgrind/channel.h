/* This process's end of the channel to the recorder (see capture/emulator/channel.h). */
#ifndef PTRAIL_VALGRIND_CHANNEL_H
#define PTRAIL_VALGRIND_CHANNEL_H

#include "capture/emulator/channel.h"
#include "valgrind/system.h"

extern struct ptrail_channel *channel;
extern int channel_descriptor;

/* Ends the process if it is no channel. */
void channel_open(int descriptor);

/* The offset of a new area. Memory is used only for what is written there. */
uint64_t channel_reserve(uint64_t size);
/* Mappings lie outside the addresses that Valgrind gives the program, and no child inherits them.
 * Both give null on failure; the old mapping then stays. */
void *channel_map(uint64_t offset, uint64_t size);
void *channel_remap(void *part, uint64_t size, uint64_t new_size);
void channel_unmap(void *part, uint64_t size);
/* Gives the memory back to the system. */
void channel_free(uint64_t offset, uint64_t size);

/* The time as packets give it. Each reading is later than the one before, and none is 0. */
uint64_t channel_tsc(void);

/* Does nothing if any process has posted the same. `text` may be null. */
void channel_post(enum ptrail_channel_notice_kind kind, uint64_t number, const char *text);
void channel_post_notice(const struct ptrail_channel_notice *notice);
__attribute__((noreturn)) void channel_give_up(const char *reason);

#endif
