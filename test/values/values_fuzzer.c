/* A bundle's file of values, the log inside it, which checksums would shield, and conditions. The
 * first byte says which. */
#include "support/fuzz/fuzz.h"

#include "recording/bundle/values/value_file.h"
#include "support/check.h"
#include "values/sample_log.h"

#include <stdlib.h>

enum { FILE_BYTES, LOG_BYTES, CONDITION, KINDS };

static void add_seed(uint8_t kind, const void *bytes, size_t size) {
    uint8_t seed[1 + sizeof(struct sample_log_bytes)] = {kind};
    assert_true(size < sizeof seed);
    memcpy(seed + 1, bytes, size);
    fuzz_add_seed(seed, 1 + size);
}

void fuzz_prepare(void) {
    static const char condition[] =
        "!($rcx << 2 >= -0x1fL / 'a' % 3u) || (float)$ecx * 1.5e1 != 0 && "
        "strcmp((char *)0x5008, \"8\\n\") < &((long *)0x5000)[1] - ~*(int *)$pc";
    struct sample_log_bytes bytes = sample_log_bytes();
    struct ptrail_value_log *log = sample_log_create(&bytes);
    struct ptrail_data *file;
    uint8_t saved[sizeof bytes];
    assert_ok(ptrail_value_file_write(log, NULL, &file));
    assert_true(file->size <= sizeof saved);
    assert_ok(ptrail_data_read(file, 0, file->size, saved));
    add_seed(FILE_BYTES, saved, file->size);
    add_seed(LOG_BYTES, &bytes, sizeof bytes);
    add_seed(CONDITION, condition, strlen(condition));
    ptrail_data_release(file);
    ptrail_value_log_destroy(log);
}

static struct ptrail_value_log *read_log(int kind, const uint8_t *bytes, size_t size) {
    struct sample_log_bytes sample = sample_log_bytes();
    struct ptrail_value_log *log = NULL;
    struct ptrail_data *file;
    if (kind == LOG_BYTES)
        memcpy(&sample, bytes, PTRAIL_MIN(size, sizeof sample));
    if (kind != FILE_BYTES)
        return sample_log_create(&sample);
    assert_ok(ptrail_data_copy(bytes, size, &file));
    ptrail_error_destroy(ptrail_value_file_read(file, &log));
    ptrail_data_release(file);
    return log;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (!size)
        return 0;
    int kind = bytes[0] % KINDS;
    struct ptrail_trace *trace = sample_log_trace(read_log(kind, bytes + 1, size - 1));
    char *text = kind == CONDITION ? strndup((const char *)bytes + 1, size - 1) : strdup("$flags");
    struct sample_answers answers;
    ptrail_error_destroy(sample_log_ask(trace, text, &answers));
    free(text);
    ptrail_trace_release(trace);
    return 0;
}
