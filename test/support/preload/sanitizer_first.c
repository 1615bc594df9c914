/* Preloaded into LLDB with a sanitizer's runtime, and initialised before every other library. */
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void start_sanitizer(int argc, char **argv, char **variables) {
    (void)argc;
    (void)argv;
    /* The runtime would otherwise start inside the first malloc(), which p11-kit makes while it
     * holds libc's locale lock. That corrupts the lock, and LLDB hangs in setlocale(). */
    void *volatile block = malloc(1);
    free(block);
    /* The programs that tests trace must not inherit it. */
    static const char preload[] = "LD_PRELOAD=";
    for (; *variables; variables++)
        if (!strncmp(*variables, preload, strlen(preload)))
            (*variables)[strlen(preload)] = '\0';
}
