/* The memory that `ptrail run` shares with `process trace run`, which it starts in an LLDB.
 *
 * It says how to start the program so that it cannot tell that LLDB is between the two, and brings
 * back how the last run ended. Both sides come from one build. */
#ifndef PTRAIL_COMMANDS_RUN_EXCHANGE_H
#define PTRAIL_COMMANDS_RUN_EXCHANGE_H

#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/select.h>

enum { PTRAIL_STREAM_COUNT = 3 };

struct ptrail_run_outcome {
    bool is_known; /* if not, ptrail itself has failed */
    bool has_failed, has_timed_out;
    int exit_status, signal; /* of the program */
    uint64_t runs;
    char reason[1024];    /* a sentence with no full stop, safe to print */
    size_t shown_process; /* the one whose story to tell, by its index in the bundle */
    char shown_name[NAME_MAX + 1];
    char bundle[PATH_MAX]; /* empty unless it was saved */
};

struct ptrail_run_exchange {
    int streams[PTRAIL_STREAM_COUNT]; /* as descriptors of LLDB's; -1 for one that is closed */
    fd_set inherited;                 /* the launcher's other descriptors */
    pid_t group;
    sigset_t ignored, blocked;

    atomic_int pid;         /* of the program while it runs, else 0 */
    atomic_bool is_stopped; /* the launcher got a signal, so no further run begins */
    struct ptrail_run_outcome outcome;

    /* The command's name, its arguments and its environment, each with a NUL. */
    uint64_t argument_count, variable_count;
    char strings[];
};

#endif
