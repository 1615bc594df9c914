/* `process trace launch`. */
#include "base/text.h"
#include "capture/emulator/emulator.h"
#include "capture/hardware/hardware.h"
#include "commands/live/live.h"

#include <sys/un.h>

static struct ptrail_error *launch_natively(struct ptrail_invocation *invocation,
                                            struct ptrail_capture_options *options) {
    if (!invocation->host->live->launch_to_entry(invocation->context, invocation->arguments))
        return NULL;
    struct ptrail_error *error = ptrail_live_start_process(invocation, options);
    if (error)
        return ptrail_error_prefix(error, "the process is stopped at its entry, and not traced: ");
    PTRAIL_TRY(ptrail_writer_flush(&invocation->out));
    invocation->host->live->resume(invocation->context);
    return NULL;
}

/* The present process keeps its trace if the user chooses not to kill it. */
static struct ptrail_error *run_in_qemu(struct ptrail_invocation *invocation,
                                        struct ptrail_capture *capture) {
    struct ptrail_live *live;
    struct ptrail_error *error = ptrail_live_get(invocation, &live);
    if (error) {
        ptrail_capture_destroy(capture);
        return error;
    }
    struct ptrail_live before = *live;
    struct ptrail_recorder *recorder = ptrail_capture_recorder(capture);
    *live = (struct ptrail_live){capture, true, before.process, true};
    ptrail_target_drop_trace(invocation->target);
    ptrail_live_publish(invocation, live);

    bool is_launched = invocation->host->live->launch_in_qemu(
        invocation->context, invocation->arguments, ptrail_emulator_plugin_option(recorder));
    /* A breakpoint's commands may have killed the process, and its capture with it. */
    if (live->capture == capture)
        ptrail_emulator_adopt_process(recorder);
    if (is_launched) {
        ptrail_capture_destroy(before.capture);
    } else {
        ptrail_capture_destroy(live->capture);
        *live = before;
        ptrail_live_publish(invocation, live);
    }
    return ptrail_live_get(invocation, &live);
}

/* LLDB would say no more than "No such file or directory". */
static struct ptrail_error *check_socket_folder(const char *folder) {
    if (!folder ||
        strlen(folder) + sizeof "/qemu-12345678.socket" <= sizeof(struct sockaddr_un){0}.sun_path)
        return NULL;
    return ptrail_fail("the path %s is too long to hold the socket between LLDB and QEMU; set "
                       "TMPDIR to a shorter one",
                       folder);
}

static struct ptrail_error *launch_emulated(struct ptrail_invocation *invocation,
                                            const struct ptrail_launch_facts *facts,
                                            struct ptrail_capture_options *options) {
    const char *qemu = facts->qemu ? facts->qemu : PTRAIL_QEMU_PROGRAM;
    const char *plugin =
        ptrail_path_resolve(&invocation->arena, facts->folder, PTRAIL_QEMU_PLUGIN_NAME);
    if (!plugin)
        return ptrail_out_of_memory();
    PTRAIL_TRY(check_socket_folder(facts->temporary_folder));
    PTRAIL_TRY(ptrail_emulator_check(qemu, plugin, facts->program));
    struct ptrail_recorder *recorder;
    struct ptrail_capture *capture;
    PTRAIL_TRY(ptrail_emulator_create(plugin, &recorder));
    PTRAIL_TRY(ptrail_capture_create(recorder, &capture));
    struct ptrail_error *error =
        ptrail_capture_start_process(capture, &(struct ptrail_inferior){0}, options);
    if (!error) {
        ptrail_live_announce(invocation, capture, "the process", options);
        if (options->tsc)
            ptrail_write_text(&invocation->out,
                              "Its timing is emulated, and not that of a native run.\n");
        error = ptrail_writer_flush(&invocation->out);
    }
    if (!error)
        return run_in_qemu(invocation, capture);
    ptrail_capture_destroy(capture);
    return error;
}

static struct ptrail_error *choose_emulator(const struct ptrail_invocation *invocation,
                                            enum ptrail_launch_place place, bool *emulates) {
    uint64_t choice = invocation->session->settings.recorder;
    if (place == PTRAIL_LAUNCH_REMOTE && choice == PTRAIL_RECORDER_EMULATOR)
        return ptrail_fail("the emulator runs only on this machine, but the target's is another");
    if (place == PTRAIL_LAUNCH_IN_QEMU && choice == PTRAIL_RECORDER_HARDWARE)
        return ptrail_fail("the hardware cannot trace a program on the qemu-user platform");
    *emulates = place == PTRAIL_LAUNCH_IN_QEMU || choice == PTRAIL_RECORDER_EMULATOR;
    if (*emulates || place == PTRAIL_LAUNCH_REMOTE)
        return NULL;
    struct ptrail_error *lack = ptrail_hardware_check();
    if (lack && choice == PTRAIL_RECORDER_HARDWARE)
        return ptrail_error_prefix(lack, "Tracing is not supported. ");
    *emulates = lack;
    ptrail_error_destroy(lack);
    return NULL;
}

struct ptrail_error *
ptrail_run_process_launch(struct ptrail_invocation *invocation,
                          const struct ptrail_process_launch_options *options) {
    /* Both structs are generated from one list of options. */
    struct ptrail_process_start_options start;
    _Static_assert(sizeof start == sizeof *options, "launch takes the options of start");
    memcpy(&start, options, sizeof start);
    struct ptrail_capture_options capturing;
    PTRAIL_TRY(ptrail_live_process_options(&start, &capturing));

    struct ptrail_launch_facts facts;
    PTRAIL_TRY(
        invocation->host->live->launch_facts(invocation->context, &invocation->arena, &facts));
    if (!facts.program)
        return ptrail_fail("no file in target, create a debug target using the 'target create' "
                           "command");
    if (facts.triple && strncmp(facts.triple, "x86_64", strlen("x86_64")) != 0)
        return ptrail_fail("only x86-64 programs can be traced, and this one is for %s",
                           facts.triple);
    bool emulates = false;
    PTRAIL_TRY(choose_emulator(invocation, facts.place, &emulates));
    return emulates ? launch_emulated(invocation, &facts, &capturing)
                    : launch_natively(invocation, &capturing);
}
