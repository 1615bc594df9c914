#include "commands/call.h"

#include "base/progress.h"
#include "recording/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const double QUIET_SECONDS = 0.5, REPORT_INTERVAL_SECONDS = 0.02;

static bool is_interrupted(struct ptrail_call *call) {
    return call->interrupted = call->interrupted || call->host->is_interrupted(call->context);
}

static bool report_progress(void *context, const char *task, uint64_t done, uint64_t total) {
    struct ptrail_call *call = context;
    double now = ptrail_seconds();
    if (now < call->next_report_seconds)
        return !call->interrupted;
    call->next_report_seconds = now + REPORT_INTERVAL_SECONDS;
    if (now - call->start_seconds >= QUIET_SECONDS)
        call->host->show_progress(call->context, task, done, total);
    return !is_interrupted(call);
}

static struct ptrail_error *fail_to_write(const char *path) {
    return ptrail_fail_errno("couldn't write to the file %s", path);
}

static struct ptrail_error *write_file(struct ptrail_call *call, const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(call->file, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            return fail_to_write(call->file_path);
        } else if (is_interrupted(call)) {
            return ptrail_interrupted();
        }
    }
    return NULL;
}

static struct ptrail_error *write_output(void *context, const char *bytes, size_t size) {
    struct ptrail_call *call = context;
    PTRAIL_TRY(call->file_path ? write_file(call, bytes, size)
                               : call->host->print(call->context, bytes, size));
    return is_interrupted(call) ? ptrail_interrupted() : NULL;
}

void ptrail_call_init(struct ptrail_call *call, struct ptrail_session *session,
                      struct ptrail_context *context, struct ptrail_target *target) {
    *call = (struct ptrail_call){
        .host = session->host,
        .context = context,
        .session = session,
        .target = target,
        .out.sink = {write_output, call},
        .progress = {report_progress, call},
        .start_seconds = ptrail_seconds(),
    };
}

struct ptrail_error *ptrail_call_redirect(struct ptrail_call *call, const char *path) {
    struct ptrail_error *error = ptrail_writer_flush(&call->out);
    if (call->file_path && close(call->file) != 0 && !error)
        error = fail_to_write(call->file_path);
    call->file_path = NULL;
    if (error || !path)
        return error;
    call->file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (call->file < 0)
        return fail_to_write(path);
    call->file_path = path;
    return NULL;
}

struct ptrail_error *ptrail_call_finish(struct ptrail_call *call, struct ptrail_error *error) {
    struct ptrail_error *output_error = ptrail_call_redirect(call, NULL);
    if (call->trace) {
        ptrail_trace_set_progress(call->trace, (struct ptrail_progress){0});
        ptrail_trace_release(call->trace);
    }
    ptrail_writer_deinit(&call->out);
    ptrail_arena_deinit(&call->arena);
    if (!error)
        return output_error;
    ptrail_error_destroy(output_error);
    return error;
}

/* Messages quote paths and names from files. They may span lines, but not drive the terminal. */
static void tell(struct ptrail_call *call, void (*show)(struct ptrail_context *, const char *),
                 const char *message) {
    struct ptrail_writer escaped = {0};
    if (message)
        ptrail_write_lines(&escaped, message);
    const char *text = message ? ptrail_writer_text(&escaped) : NULL;
    show(call->context, text ? text : ptrail_error_message(ptrail_out_of_memory()));
    ptrail_writer_deinit(&escaped);
}

void ptrail_call_complain(struct ptrail_call *call, struct ptrail_error *error) {
    if (error)
        tell(call, call->host->complain, ptrail_error_message(error));
    ptrail_error_destroy(error);
}

void ptrail_call_warn(struct ptrail_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(call, call->host->warn, ptrail_text_format_list(&call->arena, format, arguments));
    va_end(arguments);
}
