/* The slots of this process and its threads in the channel: who they are, and how they end.
 *
 * When the slots have run out, a newcomer gets one that is private and asks for no trace. */
#ifndef PTRAIL_VALGRIND_PROCESS_SLOTS_H
#define PTRAIL_VALGRIND_PROCESS_SLOTS_H

#include "valgrind/channel.h"

extern struct ptrail_channel_process *this_process;

/* 0 for a private slot. */
uint32_t slots_process_index(void);
/* For a process that is new: the first, or a child. */
void slots_add_process(void);
/* For one that comes back from exec. */
void slots_resume_process(uint32_t index);
void slots_end_process(int status, int signal);
/* A child that was killed outright, or ran on outside the emulator, could not tell of its end. */
void slots_note_wait(uint32_t pid, int status);

/* After an exec, the first thread gets the slot that it had. */
struct ptrail_channel_thread *slots_add_thread(int tid);
/* Both are for the calling thread. */
void slots_name_thread(struct ptrail_channel_thread *thread);
void slots_end_thread(struct ptrail_channel_thread *thread);

#endif
