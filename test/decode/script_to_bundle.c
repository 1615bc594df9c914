/* Usage: script-to-bundle FOLDER < SCRIPT. support/trace_script.h describes scripts. */
#include "recording/bundle/save.h"
#include "support/check.h"
#include "support/trace_script.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    char *text = NULL;
    size_t size = 0;
    if (argc != 2 || getdelim(&text, &size, '\0', stdin) < 0) {
        free(text);
        fputs("usage: script-to-bundle FOLDER < SCRIPT\n", stderr);
        return 2;
    }
    struct trace_script script = trace_script_read(text);
    free(text);
    assert_ok(ptrail_recording_save(script.recording, argv[1], NULL, NULL));
    trace_script_deinit(&script);
    return 0;
}
