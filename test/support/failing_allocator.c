#include "support/failing_allocator.h"

#include "support/check.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

/* The linker sends calls of `name` to __wrap_name, and those of __real_name to the C library. */
#define DIVERTED(type, name, parameters) type __real_##name parameters, __wrap_##name parameters
typedef void *memory;
typedef char *text;
DIVERTED(memory, malloc, (size_t size));
DIVERTED(memory, calloc, (size_t count, size_t size));
DIVERTED(memory, realloc, (void *old, size_t size));
DIVERTED(memory, reallocarray, (void *old, size_t count, size_t size));
DIVERTED(memory, aligned_alloc, (size_t alignment, size_t size));
DIVERTED(text, strdup, (const char *original));
DIVERTED(text, strndup, (const char *original, size_t size));
DIVERTED(int, asprintf, (char **out, const char *format, ...));
DIVERTED(int, vasprintf, (char **out, const char *format, va_list arguments));
DIVERTED(void, free, (void *block));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_on, is_sparing;
    size_t count, doomed; /* allocations are counted from 1 */
    void *live_blocks;    /* a tree for tsearch() */
} run;

static int compare_blocks(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool must_fail(void) {
    pthread_mutex_lock(&lock);
    bool fails = run.is_on && !run.is_sparing && ++run.count == run.doomed;
    pthread_mutex_unlock(&lock);
    if (fails)
        errno = ENOMEM;
    return fails;
}

static void *remember(void *block) {
    pthread_mutex_lock(&lock);
    if (run.is_on && block)
        tsearch(block, &run.live_blocks, compare_blocks);
    pthread_mutex_unlock(&lock);
    return block;
}

static void *forget(void *block) {
    pthread_mutex_lock(&lock);
    tdelete(block, &run.live_blocks, compare_blocks);
    pthread_mutex_unlock(&lock);
    return block;
}

void *__wrap_malloc(size_t size) {
    return must_fail() ? NULL : remember(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : remember(__real_calloc(count, size));
}

void *__wrap_realloc(void *old, size_t size) {
    return must_fail() ? NULL : remember(__real_realloc(forget(old), size));
}

void *__wrap_reallocarray(void *old, size_t count, size_t size) {
    return must_fail() ? NULL : remember(__real_reallocarray(forget(old), count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return must_fail() ? NULL : remember(__real_aligned_alloc(alignment, size));
}

char *__wrap_strdup(const char *original) {
    return must_fail() ? NULL : remember(__real_strdup(original));
}

char *__wrap_strndup(const char *original, size_t size) {
    return must_fail() ? NULL : remember(__real_strndup(original, size));
}

int __wrap_vasprintf(char **out, const char *format, va_list arguments) {
    int length = must_fail() ? -1 : __real_vasprintf(out, format, arguments);
    if (length >= 0)
        remember(*out);
    return length;
}

int __wrap_asprintf(char **out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = __wrap_vasprintf(out, format, arguments);
    va_end(arguments);
    return length;
}

void __wrap_free(void *block) {
    __real_free(forget(block));
}

void allocations_spare(void) {
    run.is_sparing = true;
}

void allocations_resume(void) {
    run.is_sparing = false;
}

static size_t count_descriptors(void) {
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        check_abandon("cannot list descriptors", strerror(errno), __FILE__, __LINE__);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

size_t fail_each_allocation(struct ptrail_error *(*work)(void *context), void *context) {
    size_t descriptors = count_descriptors(), survivals = 0;
    for (run.doomed = 1;; run.doomed++) {
        run.count = 0;
        run.is_on = true;
        struct ptrail_error *error = work(context);
        run.is_on = false;
        bool has_failed = run.count >= run.doomed;
        if (error && (!has_failed || !strstr(ptrail_error_message(error), "out of memory")))
            fail_msg("failing allocation %zu of %zu gave: %s", run.doomed, run.count,
                     ptrail_error_message(error));
        survivals += has_failed && !error;
        ptrail_error_destroy(error);
        if (run.live_blocks || count_descriptors() != descriptors)
            fail_msg("failing allocation %zu leaked %s", run.doomed,
                     run.live_blocks ? "memory" : "a descriptor");
        if (!has_failed) {
            assert_true(run.doomed > 1);
            return survivals;
        }
    }
}
