/* All that the tool needs of Valgrind beyond its tool interface. */
#ifndef PTRAIL_VALGRIND_INTERNALS_H
#define PTRAIL_VALGRIND_INTERNALS_H

#include "valgrind/system.h"

/* Moves a descriptor to where the program can neither see nor close it. It closes on exec. */
int internals_hide_descriptor(int descriptor);
void internals_discard_translations(Addr start, size_t size);
/* From now on Valgrind holds no copy of the program's standard error. */
void internals_close_log(void);
/* Due at the start: the program gets the soft limit on descriptors that it was given. */
void internals_restore_file_limit(void);
/* Likewise. Valgrind would run code in the heap, where a CPU faults. */
void internals_protect_heap(void);
/* Valgrind only pretends to set some limits. This sets them for the program that comes next. */
void internals_apply_limits(void);
/* Valgrind notes where the auxiliary vector lies on the initial stack. */
void internals_move_auxiliary_vector(UWord *vector);
int internals_executable_descriptor(void);

/* The lock under which one thread runs at a time. 0 stands for a thread of the tool's own. */
void internals_take_lock(ThreadId thread);
void internals_release_lock(ThreadId thread);
bool internals_is_exiting(ThreadId thread);
/* Starts a thread of the tool's own, with the flags of clone(). */
void internals_clone(Word (*run)(void *), void *stack_end, long flags, void *argument);

/* Grows the first thread's stack down to the address, if it may grow that far. */
void internals_grow_stack(Addr address);
/* Gives 0 on failure. */
Addr internals_map_for_program(size_t size, int permissions);

/* Valgrind keeps the last signal for itself, and no system call of the program's blocks it. */
enum { INTERNALS_SIGNAL = 64 };

/* The kernel's code for a SIGSEGV that has no address. */
enum { INTERNALS_PROTECTION_FAULT = 0x80 };

typedef void internals_handler(int signal, vki_siginfo_t *info, struct vki_ucontext *context);

/* Gives Valgrind's own handler of that signal. */
internals_handler *internals_replace_handler(internals_handler *handler);
/* In such a handler, with the lock: ends the thread's system call, as a signal does. */
void internals_interrupt_syscall(ThreadId thread, SysRes result, struct vki_ucontext *context);
/* Delivers one that is pending, if there is any. */
void internals_deliver_signal(ThreadId thread);
/* These two are about signals as the program sees them. */
bool internals_has_default_action(int signal);
void internals_change_mask(ThreadId thread, int how, vki_sigset_t *set, vki_sigset_t *old);

/* What internals.c asks of the rest of the tool, beyond the tool interface's callbacks. */
struct internals_client {
    /* Valgrind's command line is made from the real one. Nothing else has been set up. */
    char **(*command_line)(char **arguments);
    const char *(*program_path)(void);
    void (*stack_is_made)(UWord *stack);
    void (*message)(const char *text, size_t size);
    bool (*signal)(ThreadId thread, vki_siginfo_t *info);
    bool (*admits_syscall)(UInt number, bool is_known); /* if not, it fails with ENOSYS */
    int (*check_exec)(const char *path);                /* gives an errno value or 0 */
    void (*exec)(char **arguments);
    void (*exits)(int status, int signal);
    void (*fails)(void);
};

extern const struct internals_client internals_client;

#endif
