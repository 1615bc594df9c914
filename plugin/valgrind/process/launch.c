#include "valgrind/process/launch.h"

#include "base/array.h"
#include "valgrind/internals.h"
#include "valgrind/process/program.h"
#include "valgrind/process/slots.h"

#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_mallocfree.h>

#include <elf.h>

enum { CANNOT_RUN_STATUS = 126, MIN_STACK_SIZE = 1 << 20, MAX_STACK_SIZE = 1 << 30 };

static const char preload[] = "LD_PRELOAD=";

/* Valgrind sets up each possible thread at the start, which takes 7 KB and 10 microseconds. It
 * needs a few more than the program's own. */
_Static_assert(PTRAIL_CHANNEL_THREADS_AT_ONCE == 1024, "--max-threads must follow it");

static const char *const valgrind_options[] = {
    "--tool=ptrail",
    "--command-line-only=yes",
    "--quiet",
    "--vgdb=no",
    "--fair-sched=yes",
    "--max-threads=1040",
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
    "--sigill-diagnostics=no",
};

static const char *program_path;
static bool follows_exec;

const char *launch_program_path(void) {
    return program_path;
}

bool launch_follows_exec(void) {
    return follows_exec;
}

/* What follows `start` in `text`, or null. */
static char *after(const char *text, const char *start) {
    size_t length = VG_(strlen)(start);
    return VG_(strncmp)(text, start, length) ? NULL : (char *)text + length;
}

/* Left to itself, Valgrind allows at most 16 MiB. */
static char *stack_size_option(void) {
    static char option[48];
    struct vki_rlimit stack;
    VG_(getrlimit)(VKI_RLIMIT_STACK, &stack);
    VG_(sprintf)(option, "--main-stacksize=%lu",
                 PTRAIL_MAX(PTRAIL_MIN(stack.rlim_cur, MAX_STACK_SIZE), MIN_STACK_SIZE));
    return option;
}

char **launch_read_command_line(char **arguments) {
    size_t count = 0;
    while (arguments[count])
        count++;
    char **line =
        VG_(calloc)("command line", count + PTRAIL_COUNT_OF(valgrind_options) + 2, sizeof *line);
    char **end = line, *value, *slot = NULL;
    *end++ = *arguments++;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(valgrind_options); i++)
        *end++ = (char *)valgrind_options[i];
    *end++ = stack_size_option();

    int descriptor = -1;
    bool only_checks = false;
    for (; *arguments && VG_(strcmp)(*arguments, "--"); arguments++) {
        if ((value = after(*arguments, "--channel=")))
            descriptor = (int)VG_(strtoll10)(value, NULL);
        else if ((value = after(*arguments, "--program=")))
            program_path = value;
        else if ((value = after(*arguments, "--slot=")))
            slot = value;
        else if (!VG_(strcmp)(*arguments, "--check"))
            only_checks = true;
        else
            *end++ = *arguments;
    }
    channel_open(program_path && arguments[0] && arguments[1] ? descriptor : -1);

    struct verdict verdict = program_examine(program_path);
    if (verdict.obstacle.kind)
        channel_post_notice(&verdict.obstacle);
    if (verdict.obstacle.kind || only_checks)
        SYSTEM_CALL(exit_group, verdict.obstacle.kind ? CANNOT_RUN_STATUS : 0);
    if (verdict.is_script)
        arguments[1] = (char *)program_path;
    while (*arguments)
        *end++ = *arguments++;

    const char *slash = VG_(strrchr)(program_path, '/');
    SYSTEM_CALL(prctl, VKI_PR_SET_NAME, (long)(slash ? slash + 1 : program_path));
    /* Valgrind puts this folder in LD_PRELOAD, and so the path gets onto the stack. */
    VG_(libdir) = program_path;
    follows_exec = slot;
    if (slot)
        slots_resume_process((uint32_t)VG_(strtoll10)(slot, NULL));
    else
        slots_add_process();
    return line;
}

/* Each LD_PRELOAD has become "<program's path>/<Valgrind's library>[:<the user's value>]". */
void launch_mend_stack(UWord *auxiliary_vector) {
    char **kept = VG_(client_envp), *path = NULL;
    for (char **variable = kept; *variable; variable++) {
        char *value = after(*variable, preload);
        if (!value) {
            *kept++ = *variable;
            continue;
        }
        path = value;
        char *library = value + VG_(strlen)(program_path), *colon = VG_(strchr)(library, ':');
        *library = '\0';
        if (colon) {
            *kept = colon + 1 - (sizeof preload - 1);
            copy_bytes(*kept++, preload, sizeof preload - 1);
        }
    }
    *kept++ = NULL;

    UWord *entry = (UWord *)kept;
    internals_move_auxiliary_vector(entry);
    do {
        entry[0] = *auxiliary_vector++;
        entry[1] = *auxiliary_vector++;
        if (entry[0] == AT_EXECFN)
            entry[1] = (UWord)path;
        entry += 2;
    } while (entry[-2] != AT_NULL);
}
