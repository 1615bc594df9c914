#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ptrail_error {
    const char *message;
    char storage[];
};

static const struct ptrail_error out_of_memory = {"out of memory"};
static const struct ptrail_error interrupted = {"interrupted"};

struct ptrail_error *ptrail_out_of_memory(void) {
    return (struct ptrail_error *)&out_of_memory;
}

struct ptrail_error *ptrail_interrupted(void) {
    return (struct ptrail_error *)&interrupted;
}

static bool is_constant(const struct ptrail_error *error) {
    return error == &out_of_memory || error == &interrupted;
}

static struct ptrail_error *create(const char *format, va_list arguments, const char *separator,
                                   const char *cause) {
    char *head;
    if (vasprintf(&head, format, arguments) < 0)
        return ptrail_out_of_memory();
    size_t size = strlen(head) + strlen(separator) + strlen(cause) + 1;
    struct ptrail_error *error = malloc(sizeof *error + size);
    if (error) {
        snprintf(error->storage, size, "%s%s%s", head, separator, cause);
        error->message = error->storage;
    }
    free(head);
    return error ? error : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    struct ptrail_error *error = create(format, arguments, "", "");
    va_end(arguments);
    return error;
}

struct ptrail_error *ptrail_fail_errno(const char *format, ...) {
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    struct ptrail_error *error = create(format, arguments, ": ", cause);
    va_end(arguments);
    return error;
}

struct ptrail_error *ptrail_error_prefix(struct ptrail_error *cause, const char *format, ...) {
    if (is_constant(cause))
        return cause;
    va_list arguments;
    va_start(arguments, format);
    struct ptrail_error *error = create(format, arguments, "", cause->message);
    va_end(arguments);
    free(cause);
    return error;
}

const char *ptrail_error_message(const struct ptrail_error *error) {
    return error->message;
}

void ptrail_error_destroy(struct ptrail_error *error) {
    if (!is_constant(error))
        free(error);
}
