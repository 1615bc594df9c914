#include "valgrind/process/exec.h"

#include "base/array.h"
#include "valgrind/internals.h"
#include "valgrind/process/program.h"
#include "valgrind/process/slots.h"

#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_xarray.h>

#include <errno.h>

/* Linux's limits on the arguments and the environment: one string, and the bounds of their sum. */
enum { MAX_STRING_SIZE = 1 << 17, MIN_ROOM = 1 << 17, MAX_ROOM = 6 << 20 };

static const char this_program[] = "/proc/self/exe";
static char **given_arguments, **given_environment;
static struct verdict verdict;
static XArray *line;

void exec_before_syscall(UInt number, const UWord *arguments) {
    if (number != __NR_execve && number != __NR_execveat)
        return;
    arguments += number == __NR_execveat;
    given_arguments = (char **)arguments[1];
    given_environment = (char **)arguments[2];
}

/* To the kernel, this process's program is the emulator. */
static const char *resolve(const char *path) {
    static char resolved[VKI_PATH_MAX];
    char link[48];
    if (VG_(strcmp)(path, this_program))
        return path;
    VG_(sprintf)(link, "/proc/self/fd/%d", internals_executable_descriptor());
    long length = SYSTEM_CALL(readlink, (long)link, (long)resolved, sizeof resolved - 1);
    resolved[PTRAIL_MAX(length, 0)] = '\0';
    return resolved;
}

static uint64_t size_on_stack(char **strings) {
    uint64_t sum = 0;
    for (; strings && *strings; strings++) {
        size_t size = VG_(strlen)(*strings) + 1;
        sum += size > MAX_STRING_SIZE ? MAX_ROOM : size + sizeof *strings;
    }
    return sum;
}

int exec_check(const char *path) {
    verdict = program_examine(resolve(path));
    if (verdict.obstacle.kind == PTRAIL_NOTICE_CANNOT_EXEC)
        return (int)verdict.obstacle.number;
    struct vki_rlimit stack;
    VG_(getrlimit)(VKI_RLIMIT_STACK, &stack);
    uint64_t room = PTRAIL_MAX(PTRAIL_MIN(stack.rlim_cur / 4, MAX_ROOM), MIN_ROOM);
    uint64_t size = size_on_stack(given_arguments) + size_on_stack(given_environment);
    return size + VG_(strlen)(path) >= room ? E2BIG : 0;
}

bool exec_stays_in_emulator(void) {
    return !verdict.obstacle.kind;
}

static void add(const char *argument) {
    if (!line) {
        line = VG_(newXA)(VG_(malloc), "command line", VG_(free), sizeof argument);
        add("ptrail-emulator");
    }
    VG_(addToXA)(line, &argument);
}

void exec_pass_option(const char *option) {
    add(VG_(strdup)("option", option));
}

static void pass_number(const char *name, int number) {
    char option[64];
    VG_(snprintf)(option, sizeof option, "%s=%d", name, number);
    exec_pass_option(option);
}

void exec_pass_descriptor(const char *name, int descriptor) {
    SYSTEM_CALL(fcntl, descriptor, VKI_F_SETFD, 0);
    pass_number(name, descriptor);
}

static char **emulator_command_line(const char *path, char **arguments) {
    static char program[sizeof "--program=" + VKI_PATH_MAX];
    VG_(snprintf)(program, sizeof program, "--program=%s", path);
    add(program);
    exec_pass_descriptor("--channel", channel_descriptor);
    pass_number("--slot", (int)slots_process_index());
    add("--");
    if (!arguments || !*arguments)
        add("");
    while (arguments && *arguments)
        add(*arguments++);
    add(NULL);
    return VG_(indexXA)(line, 0);
}

void exec_run(const char *path, char **arguments) {
    path = resolve(path);
    if (exec_stays_in_emulator()) {
        arguments = emulator_command_line(path, arguments);
        path = this_program;
    } else {
        verdict.obstacle.is_exec = true;
        channel_post_notice(&verdict.obstacle);
    }
    internals_apply_limits();
    long error = SYSTEM_CALL(execve, (long)path, (long)arguments, (long)given_environment);
    char reason[64];
    VG_(sprintf)(reason, "an exec failed too late to go back, with error %ld", -error);
    channel_give_up(reason);
}
