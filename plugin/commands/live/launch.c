/* `process trace launch`. */
#include "commands/live/launch.h"

#include "base/system_file.h"
#include "base/text/text.h"
#include "capture/cpuinfo.h"
#include "capture/emulator/emulator.h"
#include "capture/emulator/value_channel.h"
#include "capture/hardware/hardware.h"
#include "commands/replay/replay.h"

#include <stdlib.h>

static struct ptrail_error *launch_natively(struct ptrail_invocation *invocation,
                                            struct ptrail_launch *launch, bool stops_at_entry) {
    const struct ptrail_live_host *host = invocation->host->live;
    if (!host->launch_to_entry(invocation->context, launch->line))
        return NULL;
    struct ptrail_error *error = ptrail_live_start_process(invocation, &launch->capturing);
    if (error)
        return ptrail_error_prefix(error, "the process is stopped at its entry, and not traced: ");
    PTRAIL_TRY(ptrail_writer_flush(&invocation->out));
    if (!stops_at_entry)
        host->resume(invocation->context);
    return NULL;
}

static struct ptrail_error *prepare_capture(struct ptrail_invocation *invocation,
                                            struct ptrail_launch *launch,
                                            struct ptrail_capture **capture) {
    struct ptrail_launch_facts facts =
        invocation->host->live->launch_facts(invocation->context, &invocation->arena);
    const char *emulator =
        ptrail_path_resolve(&invocation->arena, facts.folder, PTRAIL_EMULATOR_NAME);
    if (!emulator || !facts.program)
        return ptrail_out_of_memory();
    struct ptrail_recorder *recorder;
    PTRAIL_TRY(ptrail_emulator_check(emulator, facts.program));
    PTRAIL_TRY(ptrail_emulator_create(emulator, &recorder));
    PTRAIL_TRY(ptrail_capture_create(recorder, capture));
    PTRAIL_TRY(ptrail_emulator_record_values(recorder, launch->values_size));
    launch->capturing.is_at_launch = true;
    return ptrail_capture_start_process(*capture, &(struct ptrail_inferior){0}, &launch->capturing);
}

/* Gives the target a new process, which has yet to be launched. */
static struct ptrail_error *connect(struct ptrail_invocation *invocation,
                                    const struct ptrail_launch *launch, struct ptrail_live *live) {
    const struct ptrail_live_host *host = invocation->host->live;
    struct ptrail_replay *replay;
    PTRAIL_TRY(ptrail_offer_replay(invocation, &replay));
    struct ptrail_relay_options options = {ptrail_capture_recorder(live->capture), replay,
                                           host->make_relay_client(invocation->context),
                                           launch->unattended};
    int socket;
    PTRAIL_TRY(ptrail_relay_create(&options, &live->relay, &socket));
    PTRAIL_TRY(host->connect_to_relay(invocation->context, socket));
    live->process = host->current_stop(invocation->context).process;
    ptrail_live_publish(invocation, live);
    if (launch->unattended.set_up)
        return NULL;
    ptrail_live_announce(invocation, live->capture, "the process", &launch->capturing);
    if (launch->capturing.tsc)
        ptrail_write_text(&invocation->out,
                          "Its timing is emulated, and not that of a native run.\n");
    return ptrail_writer_flush(&invocation->out);
}

/* The present process is ended only once the new one is known to be possible. */
struct ptrail_error *ptrail_launch_emulated(struct ptrail_invocation *invocation,
                                            struct ptrail_launch *launch) {
    const struct ptrail_live_host *host = invocation->host->live;
    struct ptrail_capture *capture = NULL;
    struct ptrail_live *live = NULL;
    struct ptrail_error *error = prepare_capture(invocation, launch, &capture);
    if (!error && host->end_process(invocation->context))
        error = ptrail_live_get(invocation, &live);
    if (!live) {
        ptrail_capture_destroy(capture);
        return error;
    }
    ptrail_live_forget(invocation, live);
    ptrail_target_drop_trace(invocation->target);
    *live = (struct ptrail_live){
        .capture = capture, .is_local = true, .has_values = launch->values_size};
    error = connect(invocation, launch, live);
    if (error || !host->launch(invocation->context, launch->line))
        ptrail_live_forget(invocation, live);
    return error;
}

static bool cpu_has_intel_pt(void) {
    char *cpuinfo = NULL;
    ptrail_error_destroy(ptrail_system_file_read("/proc/cpuinfo", &cpuinfo));
    bool has_it = ptrail_cpuinfo_has_flag(cpuinfo, "intel_pt");
    free(cpuinfo);
    return has_it;
}

static struct ptrail_error *choose_emulator(struct ptrail_invocation *invocation, bool is_remote,
                                            bool *emulates) {
    uint64_t choice = invocation->session->settings.recorder;
    *emulates = choice == PTRAIL_RECORDER_EMULATOR;
    if (is_remote && *emulates)
        return ptrail_fail("the emulator runs only on this machine, but the target's is another");
    struct ptrail_error *lack = is_remote || *emulates ? NULL : ptrail_hardware_check();
    if (!lack)
        return NULL;
    if (choice == PTRAIL_RECORDER_HARDWARE)
        return ptrail_error_prefix(lack, "Tracing is not supported. ");
    if (cpu_has_intel_pt())
        ptrail_write_format(&invocation->out,
                            "This CPU has Intel PT, but the slower emulator must be used: %s\n",
                            ptrail_error_message(lack));
    ptrail_error_destroy(lack);
    *emulates = true;
    return NULL;
}

/* Values are tied to the trace by counting its instructions, so they need all of them. */
static struct ptrail_error *choose_values_size(const struct ptrail_process_launch_options *options,
                                               bool emulates, uint64_t *size) {
    const char *obstacle =
        options->no_values      ? "--no-values is given too"
        : options->filter.count ? "values cannot be recorded with --filter"
        : !emulates
            ? "only the emulator records values; set plugin.trace.intel-pt.recorder to emulator"
            : NULL;
    if (obstacle && options->has_values_size)
        return ptrail_fail("--values-size has no use, as %s", obstacle);
    *size = options->has_values_size ? options->values_size
            : obstacle               ? 0
                                     : PTRAIL_DEFAULT_VALUES_SIZE;
    return NULL;
}

/* Adds an option of the debugger's own launch, if it was given. A flag has no value. */
static struct ptrail_error *pass_on(struct ptrail_invocation *invocation, bool is_given,
                                    const char *name, const char *value,
                                    struct ptrail_texts *words) {
    if (is_given)
        PTRAIL_TRY(ptrail_texts_add(words, name, &invocation->arena));
    return is_given && value ? ptrail_texts_add(words, value, &invocation->arena) : NULL;
}

static struct ptrail_error *pass_on_options(struct ptrail_invocation *invocation,
                                            const struct ptrail_process_launch_options *given,
                                            struct ptrail_texts *words) {
    const char *const valued[][2] = {{"--stdin", given->stdin_path},
                                     {"--stdout", given->stdout_path},
                                     {"--stderr", given->stderr_path},
                                     {"--working-dir", given->working_dir},
                                     {"--disable-aslr", given->disable_aslr}};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(valued); i++)
        PTRAIL_TRY(pass_on(invocation, valued[i][1], valued[i][0], valued[i][1], words));
    for (size_t i = 0; i < given->environment.count; i++)
        PTRAIL_TRY(pass_on(invocation, true, "--environment", given->environment.items[i], words));
    PTRAIL_TRY(pass_on(invocation, given->no_stdio, "--no-stdio", NULL, words));
    return pass_on(invocation, given->stop_at_user_entry, "--stop-at-user-entry", NULL, words);
}

struct ptrail_error *
ptrail_invoke_process_launch(struct ptrail_invocation *invocation,
                             const struct ptrail_process_launch_options *options) {
    struct ptrail_launch_facts facts =
        invocation->host->live->launch_facts(invocation->context, &invocation->arena);
    if (!facts.program)
        return ptrail_fail("no file in target, create a debug target using the 'target create' "
                           "command");
    if (facts.triple && strncmp(facts.triple, "x86_64", strlen("x86_64")) != 0)
        return ptrail_fail("only x86-64 programs can be traced, and this one is for %s",
                           facts.triple);
    struct ptrail_launch launch = {.line.arguments = invocation->arguments};
    PTRAIL_TRY(ptrail_live_process_options(invocation, options, &launch.capturing));
    PTRAIL_TRY(pass_on_options(invocation, options, &launch.line.options));
    bool stops_at_entry = options->stop_at_entry || facts.is_in_editor;
    PTRAIL_TRY(pass_on(invocation, stops_at_entry, "--stop-at-entry", NULL, &launch.line.options));
    launch.capturing.is_at_launch = true;
    bool emulates = false;
    PTRAIL_TRY(choose_emulator(invocation, facts.is_remote, &emulates));
    PTRAIL_TRY(choose_values_size(options, emulates, &launch.values_size));
    return emulates ? ptrail_launch_emulated(invocation, &launch)
                    : launch_natively(invocation, &launch, stops_at_entry);
}
