/* Following an exec, by starting the emulator again for the new program.
 *
 * A program that the emulator cannot run is started natively, with a notice. */
#ifndef PTRAIL_VALGRIND_PROCESS_EXEC_H
#define PTRAIL_VALGRIND_PROCESS_EXEC_H

#include "valgrind/system.h"

/* Notes the arguments of an exec, before Valgrind changes them. */
void exec_before_syscall(UInt number, const UWord *arguments);
/* Gives the errno value with which the exec must fail, or 0. */
int exec_check(const char *path);
bool exec_stays_in_emulator(void);
__attribute__((noreturn)) void exec_run(char **arguments);

/* For the parts' `before_exec`: the next emulator gets an option, or `<name>=<descriptor>`. */
void exec_pass_option(const char *option);
void exec_pass_descriptor(const char *name, int descriptor);

#endif
