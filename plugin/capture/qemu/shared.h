/* The plug-in's end of the channel to the recorder. */
#ifndef PTRAIL_CAPTURE_QEMU_SHARED_H
#define PTRAIL_CAPTURE_QEMU_SHARED_H

#include "capture/qemu/channel.h"

#include <stddef.h>

/* Ends the program with a message, where going on would give a false trace. */
_Noreturn void give_up(const char *reason);

void shared_open(const char *path);
/* In the child of a fork(), which has none of the mappings. */
void shared_close(void);
uint64_t shared_instruction_limit(void);
void shared_note_detach(void);
uint64_t shared_tsc(void);
/* The caller unmaps it. */
uint8_t *shared_map_ring(const struct ptrail_channel_ring *ring);

/* Callers take turns for each of these pairs. A new thread gets a ring if the process is traced. */
struct ptrail_channel_slot *shared_add_thread(uint64_t tid);
void shared_remove_thread(struct ptrail_channel_slot *slot);
/* Whether a thread that was just added found no room for its ring. */
bool shared_was_refused(const struct ptrail_channel_slot *slot);

/* The recorder sees the entry, which starts out zeroed, only once it is committed. */
struct ptrail_channel_page *shared_begin_page(size_t path_size);
void shared_commit_page(const struct ptrail_channel_page *page);

#endif
