/* Gives libFuzzer a corpus with the seeds in it, `<program>-corpus`, unless an input is named. */
#include "support/fuzz/fuzz.h"

#include "support/check.h"
#include "support/scratch.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);

static char corpus[PATH_MAX];

void fuzz_add_seed(const void *bytes, size_t size) {
    static unsigned count;
    write_file(scratch_format("%s/seed-%u", corpus, count++), bytes, size);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    static char *extended[64];
    snprintf(corpus, sizeof corpus, "%s-corpus", (*arguments)[0]);
    fuzz_prepare();
    for (int i = 1; i < *count; i++)
        if ((*arguments)[i][0] != '-')
            return 0;
    assert_in_range(*count, 1, sizeof extended / sizeof *extended - 2);
    *arguments = memcpy(extended, *arguments, (size_t)*count * sizeof *extended);
    extended[(*count)++] = corpus;
    return 0;
}
