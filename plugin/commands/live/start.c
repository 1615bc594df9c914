/* `thread trace start` and `stop`, and `process trace start` and `stop`. */
#include "base/system_file.h"
#include "base/text/text.h"
#include "capture/hardware/hardware.h"
#include "capture/remote/remote.h"
#include "commands/framework/threads.h"
#include "commands/live/live.h"
#include "commands/replay/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Consumes `cause`. */
static struct ptrail_error *suggest_launch(struct ptrail_error *cause) {
    if (!cause || cause == ptrail_out_of_memory())
        return cause;
    struct ptrail_error *error = ptrail_fail(
        "%s\nTo trace in the emulator, which needs no hardware, start the program here with "
        "'process trace launch'.",
        ptrail_error_message(cause));
    ptrail_error_destroy(cause);
    return error;
}

/* The debugger's platform cannot tell, as `gdb-remote` leaves it at the host. A process is on this
 * machine if the server that debugs it is our child. */
static bool is_local(uint64_t pid) {
    uint64_t server = ptrail_process_status(pid, "TracerPid");
    return server && ptrail_process_status(server, "PPid") == (uint64_t)getpid();
}

static struct ptrail_error *create_local_recorder(struct ptrail_invocation *invocation,
                                                  uint64_t pid, struct ptrail_recorder **recorder) {
    if (invocation->session->settings.recorder == PTRAIL_RECORDER_EMULATOR)
        return ptrail_fail("plugin.trace.intel-pt.recorder is set to the emulator, which cannot "
                           "take over a process that runs natively.");
    PTRAIL_TRY(ptrail_hardware_check());
    return ptrail_hardware_create(pid, invocation->host->live->make_stop_hooks(invocation->context),
                                  recorder);
}

static struct ptrail_error *create_capture(struct ptrail_invocation *invocation,
                                           struct ptrail_live *live) {
    const struct ptrail_live_host *host = invocation->host->live;
    struct ptrail_recorder *recorder = NULL;
    struct ptrail_inferior inferior = {0};
    if (host->is_in_file(invocation->context))
        return ptrail_fail("Process must be alive.");
    PTRAIL_TRY(host->describe(invocation->context, &invocation->arena, false, &inferior));
    live->is_local = is_local(inferior.pid);
    struct ptrail_error *error =
        live->is_local
            ? create_local_recorder(invocation, inferior.pid, &recorder)
            : ptrail_remote_create(host->make_remote_link(invocation->context), &recorder);
    if (error)
        return suggest_launch(ptrail_error_prefix(error, "Tracing is not supported. "));
    return ptrail_capture_create(recorder, &live->capture);
}

static struct ptrail_error *check_present(struct ptrail_invocation *invocation) {
    if (!ptrail_target_is_in_past(invocation->target))
        return NULL;
    return ptrail_fail("tracing cannot start or stop in the past; 'thread trace goto end' returns "
                       "to the present");
}

static struct ptrail_error *prepare_start(struct ptrail_invocation *invocation,
                                          struct ptrail_live **live,
                                          struct ptrail_inferior *inferior) {
    PTRAIL_TRY(ptrail_live_get(invocation, live));
    PTRAIL_TRY(check_present(invocation));
    if (!(*live)->capture)
        PTRAIL_TRY(create_capture(invocation, *live));
    return ptrail_live_look(invocation, *live, inferior);
}

static struct ptrail_error *prepare_stop(struct ptrail_invocation *invocation,
                                         struct ptrail_live **live) {
    struct ptrail_inferior inferior;
    if (invocation->host->live->is_in_file(invocation->context))
        return ptrail_fail("Attempted to stop tracing without a live process.");
    PTRAIL_TRY(ptrail_live_get(invocation, live));
    PTRAIL_TRY(check_present(invocation));
    if (!(*live)->capture)
        return ptrail_fail("Process is not being traced.");
    return ptrail_live_look(invocation, *live, &inferior);
}

struct ptrail_error *ptrail_invoke_thread_start(struct ptrail_invocation *invocation,
                                                const struct ptrail_thread_start_options *options) {
    struct ptrail_capture_options capturing = {options->size, options->tsc, options->has_psb_period,
                                               options->psb_period};
    if (options->has_size)
        PTRAIL_TRY(ptrail_capture_check_size(options->size));
    PTRAIL_TRY(ptrail_live_resolve_filters(invocation, options->filter, &capturing));
    struct ptrail_chosen_threads threads;
    PTRAIL_TRY(ptrail_choose_threads(invocation, invocation->arguments, &threads));
    uint64_t *tids = ptrail_arena_allocate(&invocation->arena, (threads.count + 1) * sizeof *tids);
    const char *subject = threads.all
                              ? "all threads"
                              : ptrail_text_format(&invocation->arena, "%zu thread%s",
                                                   threads.count, threads.count == 1 ? "" : "s");
    if (!tids || !subject)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < threads.count; i++)
        tids[i] = threads.items[i].tid;

    struct ptrail_live *live;
    struct ptrail_inferior inferior;
    PTRAIL_TRY(prepare_start(invocation, &live, &inferior));
    PTRAIL_TRY(ptrail_capture_start_threads(live->capture, &inferior, tids, threads.count,
                                            threads.all, &capturing));
    ptrail_live_publish(invocation, live);
    ptrail_live_announce(invocation, live->capture, subject, &capturing);
    return NULL;
}

struct ptrail_error *ptrail_invoke_thread_stop(struct ptrail_invocation *invocation,
                                               const struct ptrail_thread_stop_options *options) {
    (void)options;
    struct ptrail_live *live;
    struct ptrail_chosen_threads threads;
    PTRAIL_TRY(ptrail_choose_threads(invocation, invocation->arguments, &threads));
    PTRAIL_TRY(prepare_stop(invocation, &live));
    struct ptrail_error *error =
        threads.all ? ptrail_capture_stop_all_threads(live->capture) : NULL;
    for (size_t i = 0; !threads.all && !error && i < threads.count; i++)
        error = ptrail_capture_stop_thread(live->capture, threads.items[i].tid);
    ptrail_live_publish(invocation, live);
    return error;
}

struct ptrail_error *ptrail_live_start_process(struct ptrail_invocation *invocation,
                                               struct ptrail_capture_options *options) {
    struct ptrail_live *live;
    struct ptrail_inferior inferior;
    PTRAIL_TRY(prepare_start(invocation, &live, &inferior));
    PTRAIL_TRY(ptrail_capture_start_process(live->capture, &inferior, options));
    ptrail_live_publish(invocation, live);
    ptrail_live_announce(invocation, live->capture, "the process", options);
    return NULL;
}

struct ptrail_error *ptrail_live_process_options(struct ptrail_invocation *invocation,
                                                 const void *given,
                                                 struct ptrail_capture_options *options) {
    struct ptrail_process_start_options start;
    memcpy(&start, given, sizeof start);
    if (start.has_size)
        PTRAIL_TRY(ptrail_capture_check_size(start.size));
    *options = (struct ptrail_capture_options){
        .buffer_size = start.size,
        .tsc = start.tsc,
        .has_psb_period = start.has_psb_period,
        .psb_period = start.psb_period,
        /* A limit of 0 would stand for the default. */
        .total_size_limit = PTRAIL_MAX(start.total_size_limit, start.has_total_size_limit),
        .per_cpu = start.per_cpu_tracing,
        .all_cgroups = start.disable_cgroup_filtering};
    return ptrail_live_resolve_filters(invocation, start.filter, options);
}

struct ptrail_error *
ptrail_invoke_process_start(struct ptrail_invocation *invocation,
                            const struct ptrail_process_start_options *options) {
    struct ptrail_capture_options capturing;
    PTRAIL_TRY(ptrail_live_process_options(invocation, options, &capturing));
    return ptrail_live_start_process(invocation, &capturing);
}

struct ptrail_error *ptrail_invoke_process_stop(struct ptrail_invocation *invocation,
                                                const struct ptrail_process_stop_options *options) {
    (void)options;
    struct ptrail_live *live;
    PTRAIL_TRY(prepare_stop(invocation, &live));
    struct ptrail_error *error = ptrail_capture_stop_process(live->capture);
    ptrail_live_publish(invocation, live);
    return error;
}
