#include "valgrind/process/exec.h"

#include "base/array.h"
#include "valgrind/internals.h"
#include "valgrind/process/program.h"
#include "valgrind/process/slots.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_xarray.h>

#include <errno.h>
#include <unistd.h>

/* Linux's limits on the arguments and the environment: one string, and the bounds of their sum. */
enum { MAX_STRING_SIZE = 1 << 17, MIN_ROOM = 1 << 17, MAX_ROOM = 6 << 20 };

/* The first thread may be gone, and /proc/self with it. */
static const char emulator[] = "/proc/thread-self/exe";

static char **given_arguments, **given_environment;
static int given_descriptor; /* of the program's file, or -1 if it is given by name */
static char program_path[VKI_PATH_MAX];
static struct verdict verdict;
static XArray *line;

void exec_before_syscall(UInt number, const UWord *arguments) {
    if (number != __NR_execve && number != __NR_execveat)
        return;
    given_descriptor = -1;
    if (number == __NR_execveat) {
        if (VG_(am_is_valid_for_client)(arguments[1], 1, VKI_PROT_READ) && !*(char *)arguments[1])
            given_descriptor = (int)arguments[0];
        arguments++;
    }
    given_arguments = (char **)arguments[1];
    given_environment = (char **)arguments[2];
}

/* Gives false if the file has no name, so that `program_path` is that of a descriptor. */
static bool find_program(const char *path) {
    /* To the kernel, this process's program is the emulator. */
    int descriptor =
        VG_(strcmp)(path, "/proc/self/exe") ? given_descriptor : internals_executable_descriptor();
    if (descriptor < 0) {
        VG_(snprintf)(program_path, sizeof program_path, "%s", path);
        return true;
    }
    char name[VKI_PATH_MAX] = "";
    VG_(sprintf)(program_path, "/proc/thread-self/fd/%d", descriptor);
    SYSTEM_CALL(readlink, (long)program_path, (long)name, sizeof name - 1);
    if (SYSTEM_CALL(access, (long)name, F_OK))
        return false;
    VG_(strcpy)(program_path, name);
    return true;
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
    bool has_name = find_program(path);
    verdict = program_examine(program_path);
    if (verdict.obstacle.kind == PTRAIL_NOTICE_CANNOT_EXEC)
        return (int)verdict.obstacle.number;
    if (!has_name)
        verdict.obstacle.kind = PTRAIL_NOTICE_UNNAMED;
    if (SYSTEM_CALL(access, (long)emulator, X_OK))
        verdict.obstacle.kind = PTRAIL_NOTICE_NO_PROC;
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

void exec_run(char **arguments) {
    const char *path = program_path;
    if (exec_stays_in_emulator()) {
        arguments = emulator_command_line(path, arguments);
        path = emulator;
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
