/* Records a whole run of a program into a bundle, for tests and benchmarks. It succeeds however the
 * program ends. */
#include "base/text/numbers.h"
#include "recording/bundle/save.h"
#include "support/emulate.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_PSB_PERIOD = 3 };

static int fail_usage(void) {
    fputs(
        "usage: ptrail-record [-t] [-s <bytes per thread>] [-l <bytes in all>] [-p <psb period>]\n"
        "    [-n <instructions>] [-v <bytes of values>] <folder> <program's path> "
        "[<argument>...]\n",
        stderr);
    return EXIT_FAILURE;
}

static bool take_option(int letter, struct emulation *emulation) {
    switch (letter) {
    case 't':
        emulation->options.tsc = true;
        return true;
    case 's':
        return ptrail_parse_size(optarg, &emulation->options.buffer_size);
    case 'p':
        return ptrail_parse_number(optarg, &emulation->options.psb_period);
    case 'v':
        return ptrail_parse_size(optarg, &emulation->values_size);
    case 'l':
        return ptrail_parse_size(optarg, &emulation->options.total_size_limit);
    case 'n':
        return ptrail_parse_number(optarg, &emulation->instruction_limit);
    default:
        return false;
    }
}

int main(int argc, char **argv) {
    struct emulation emulation = {{.has_psb_period = true, .psb_period = DEFAULT_PSB_PERIOD},
                                  .notices = stderr};
    for (int letter; (letter = getopt(argc, argv, "+ts:l:p:n:v:")) != -1;)
        if (!take_option(letter, &emulation))
            return fail_usage();
    if (argc - optind < 2)
        return fail_usage();

    struct ptrail_recording *recording = NULL;
    struct ptrail_error *error =
        emulate((const char *const *)argv + optind + 1, emulation, &recording, NULL);
    if (!error)
        error = ptrail_recording_save(recording, argv[optind],
                                      &(struct ptrail_save_options){.with_values = true}, NULL);
    ptrail_recording_release(recording);
    if (!error)
        return EXIT_SUCCESS;
    fprintf(stderr, "ptrail-record: %s\n", ptrail_error_message(error));
    ptrail_error_destroy(error);
    return EXIT_FAILURE;
}
