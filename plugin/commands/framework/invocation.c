#include "commands/framework/invocation.h"

#include "base/progress.h"
#include "base/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const double QUIET_SECONDS = 0.5, REPORT_INTERVAL_SECONDS = 0.02;

static bool is_interrupted(struct ptrail_invocation *invocation) {
    return invocation->interrupted =
               invocation->interrupted || invocation->host->is_interrupted(invocation->context);
}

static bool report_progress(void *context, const char *task, uint64_t done, uint64_t total) {
    struct ptrail_invocation *invocation = context;
    double now = ptrail_seconds();
    if (now < invocation->next_report_seconds)
        return !invocation->interrupted;
    invocation->next_report_seconds = now + REPORT_INTERVAL_SECONDS;
    if (now - invocation->start_seconds >= QUIET_SECONDS)
        invocation->host->show_progress(invocation->context, task, done, total);
    return !is_interrupted(invocation);
}

static struct ptrail_error *fail_to_write(const char *path) {
    return ptrail_fail_errno("couldn't write to the file %s", path);
}

static struct ptrail_error *write_file(struct ptrail_invocation *invocation, const char *bytes,
                                       size_t size) {
    while (size) {
        ssize_t written = write(invocation->file, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            return fail_to_write(invocation->file_path);
        } else if (is_interrupted(invocation)) {
            return ptrail_interrupted();
        }
    }
    return NULL;
}

static struct ptrail_error *write_output(void *context, const char *bytes, size_t size) {
    struct ptrail_invocation *invocation = context;
    PTRAIL_TRY(invocation->file_path ? write_file(invocation, bytes, size)
                                     : invocation->host->print(invocation->context, bytes, size));
    return is_interrupted(invocation) ? ptrail_interrupted() : NULL;
}

static sigset_t file_size_signal(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    return set;
}

/* A write past `ulimit -f` raises SIGXFSZ in its thread, which would end the debugger. While that
 * is blocked, the write merely fails. Threads that a command starts inherit the mask. */
static void survive_file_size_limit(struct ptrail_invocation *invocation) {
    sigset_t signal = file_size_signal(), before;
    pthread_sigmask(SIG_BLOCK, &signal, &before);
    invocation->has_blocked_signal = !sigismember(&before, SIGXFSZ);
}

static void restore_signal_mask(const struct ptrail_invocation *invocation) {
    sigset_t signal = file_size_signal();
    if (!invocation->has_blocked_signal)
        return;
    sigtimedwait(&signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &signal, NULL);
}

void ptrail_invocation_init(struct ptrail_invocation *invocation, struct ptrail_session *session,
                            struct ptrail_context *context, struct ptrail_target *target) {
    *invocation = (struct ptrail_invocation){
        .host = session->host,
        .context = context,
        .session = session,
        .target = target,
        .out.sink = {write_output, invocation},
        .progress = {report_progress, invocation},
        .start_seconds = ptrail_seconds(),
    };
    survive_file_size_limit(invocation);
}

struct ptrail_error *ptrail_invocation_redirect(struct ptrail_invocation *invocation,
                                                const char *path) {
    struct ptrail_error *error = ptrail_writer_flush(&invocation->out);
    if (invocation->file_path && close(invocation->file) != 0 && !error)
        error = fail_to_write(invocation->file_path);
    invocation->file_path = NULL;
    if (error || !path)
        return error;
    invocation->file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (invocation->file < 0)
        return fail_to_write(path);
    invocation->file_path = path;
    return NULL;
}

void ptrail_invocation_close_trace(struct ptrail_invocation *invocation) {
    if (invocation->trace) {
        ptrail_trace_set_progress(invocation->trace, (struct ptrail_progress){0});
        ptrail_trace_release(invocation->trace);
    }
    invocation->trace = NULL;
}

struct ptrail_error *ptrail_invocation_finish(struct ptrail_invocation *invocation,
                                              struct ptrail_error *error) {
    struct ptrail_error *output_error = ptrail_invocation_redirect(invocation, NULL);
    restore_signal_mask(invocation);
    ptrail_invocation_close_trace(invocation);
    ptrail_writer_deinit(&invocation->out);
    ptrail_arena_deinit(&invocation->arena);
    if (!error)
        return output_error;
    ptrail_error_destroy(output_error);
    return error;
}

/* Messages quote paths and names from files. They may span lines, but not drive the terminal. */
static void tell(struct ptrail_invocation *invocation,
                 void (*show)(struct ptrail_context *, const char *), const char *message) {
    struct ptrail_writer escaped = {0};
    if (message)
        ptrail_write_lines(&escaped, message);
    const char *text = message ? ptrail_writer_text(&escaped) : NULL;
    show(invocation->context, text ? text : ptrail_error_message(ptrail_out_of_memory()));
    ptrail_writer_deinit(&escaped);
}

void ptrail_invocation_complain(struct ptrail_invocation *invocation, struct ptrail_error *error) {
    if (error)
        tell(invocation, invocation->host->complain, ptrail_error_message(error));
    ptrail_error_destroy(error);
}

void ptrail_invocation_warn(struct ptrail_invocation *invocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(invocation, invocation->host->warn,
         ptrail_text_format_list(&invocation->arena, format, arguments));
    va_end(arguments);
}
