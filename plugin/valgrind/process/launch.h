/* Starting a program as the kernel would: with its own name, arguments and environment.
 *
 * The command line is
 *     --channel=<descriptor> --program=<path> [<option>...] -- <argv[0]> <argument>...
 * `--check` only finds out whether the program can run. After an exec there is `--slot=<index>`. */
#ifndef PTRAIL_VALGRIND_PROCESS_LAUNCH_H
#define PTRAIL_VALGRIND_PROCESS_LAUNCH_H

#include "valgrind/system.h"

/* Opens the channel, and gives Valgrind's command line. It exits if the program cannot run. */
char **launch_read_command_line(char **arguments);
const char *launch_program_path(void);
bool launch_follows_exec(void);
/* Takes out what Valgrind has added to the initial stack. */
void launch_mend_stack(UWord *auxiliary_vector);

#endif
