/* The `ptrail` program: the ways into LLDB from a shell, a CI job or an editor. */
#include "launcher/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char HELP[] =
    "usage: ptrail run [<option>...] -- <command>...\n"
    "       ptrail open <bundle or perf.data> [<LLDB option>...]\n"
    "       ptrail debug [<trace option>...] -- <command>...\n"
    "       ptrail dap [<lldb-dap option>...]\n"
    "\n"
    "  run    Run the command. If it fails, save its trace and say how it got there.\n"
    "  open   Start LLDB on a saved trace.\n"
    "  debug  Start LLDB on the command, traced and stopped at its first instruction.\n"
    "  dap    Be a debug adapter that can step back, on the standard streams.\n"
    "\n"
    "Options of run:\n"
    "  -o <folder>          Save the bundle there, and not in a new ptrail-<program>-<n>.\n"
    "  --repeat <n>         Run up to n times, until one run fails.\n"
    "  --timeout <seconds>  End a run that takes longer, as a failure.\n"
    "  --values             Keep variables and memory in the bundle. They may hold secrets.\n"
    "\n"
    "Trace options, for run and debug, are those of 'process trace launch', such as:\n"
    "  -s <size>            Keep this much trace for each thread.\n"
    "  --tsc                Record time.\n"
    "  --filter <name>      Trace only this module or function.\n"
    "\n"
    "'man ptrail' says more.\n";

static bool asks_for_help(const char *word) {
    return !strcmp(word, "--help") || !strcmp(word, "-h");
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(struct ptrail_texts words);
    } subcommands[] = {
        {"run", run_command}, {"open", open_trace}, {"debug", debug_command}, {"dap", serve_dap}};

    if (argc < 2) {
        fputs(HELP, stderr);
        return EXIT_OWN_FAILURE;
    }
    if (asks_for_help(argv[1]) || (argc == 3 && asks_for_help(argv[2])))
        return fputs(HELP, stdout) < 0;
    if (!strcmp(argv[1], "--version"))
        return puts("ptrail " PTRAIL_VERSION ", for LLDB " PTRAIL_LLDB_MAJOR) < 0;
    for (size_t i = 0; i < sizeof subcommands / sizeof *subcommands; i++)
        if (!strcmp(argv[1], subcommands[i].name))
            return subcommands[i].run((struct ptrail_texts){(const char **)argv + 2, argc - 2U});
    die(EXIT_OWN_FAILURE, "'%s' is not run, open, debug or dap; see 'ptrail --help'", argv[1]);
}
