#include "server/relay/present.h"

#include "capture/recorder.h"
#include "server/protocol/registers.h"
#include "server/protocol/reply.h"
#include "server/relay/request.h"
#include "server/relay/stop_reply.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void ptrail_present_deinit(struct ptrail_present *present) {
    ptrail_debuggee_deinit(&present->debuggee);
    ptrail_spawn_deinit(&present->spawn);
    free(present->auxiliary_vector.items);
    present->auxiliary_vector.items = NULL;
}

/* Gives 0 where there is nothing to read. */
static uint64_t read_word(struct ptrail_debuggee *debuggee, uint64_t address) {
    uint64_t word = 0;
    if (ptrail_debuggee_read(debuggee, address, sizeof word) == sizeof word)
        memcpy(&word, debuggee->message.bytes, sizeof word);
    return word;
}

/* The kernel's /proc describes the emulator, so the program's own auxiliary vector is taken from
 * its first stack: after the arguments and the environment. */
static void read_auxiliary_vector(struct ptrail_present *present, uint64_t stack) {
    struct ptrail_debuggee *debuggee = &present->debuggee;
    uint64_t address = stack + (read_word(debuggee, stack) + 2) * sizeof(uint64_t);
    bool is_past_environment = false;
    present->auxiliary_vector.count = 0;
    for (size_t size; (size = ptrail_debuggee_read(debuggee, address, 4096)); address += size) {
        for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, debuggee->message.bytes + offset, sizeof word);
            if (!is_past_environment) {
                is_past_environment = !word;
                continue;
            }
            size_t count = present->auxiliary_vector.count;
            if (!PTRAIL_PUSH(&present->auxiliary_vector, word) ||
                (count % 2 && present->auxiliary_vector.items[count - 1] == AT_NULL))
                return;
        }
    }
}

/* For a program at its first instruction. */
static void meet_program(struct ptrail_present *present, const struct ptrail_stub_thread *thread) {
    struct ptrail_debuggee *debuggee = &present->debuggee;
    const struct ptrail_relay_client *client = &debuggee->options->client;
    read_auxiliary_vector(present, thread->registers.general[PTRAIL_REMOTE_RSP]);
    for (size_t i = 0; i + 1 < present->auxiliary_vector.count; i += 2) {
        if (present->auxiliary_vector.items[i] != AT_ENTRY)
            continue;
        debuggee->message.address = present->auxiliary_vector.items[i + 1];
        if (ptrail_debuggee_ask(debuggee, PTRAIL_STUB_FIND_REGION, 0))
            client->note_program(client->context, debuggee->message.region.path);
    }
    debuggee->message.value = present->passed_signals;
    ptrail_debuggee_tell(debuggee, PTRAIL_STUB_PASS_SIGNALS, 0);
    if (debuggee->options->unattended.set_up)
        ptrail_debuggee_tell(debuggee, PTRAIL_STUB_PASS_HARMLESS_SIGNALS, 0);
}

/* A program or a library may be rebuilt before a command asks for the trace. The debugger stops
 * unseen at each dlclose(), so no file is missed. An error comes up again at the next command. */
static void keep_files(const struct ptrail_debuggee *debuggee) {
    struct ptrail_recorder *emulator = debuggee->options->emulator;
    ptrail_error_destroy(emulator->methods->follow(emulator));
}

void ptrail_present_report(struct ptrail_present *present, struct ptrail_writer *reply) {
    const struct ptrail_stub_thread *thread =
        ptrail_debuggee_thread(&present->debuggee, present->debuggee.stopped_tid);
    /* The debugger takes it that a stop selects its thread. */
    present->selected_tid = present->debuggee.stopped_tid;
    if (thread && thread->reason == PTRAIL_STUB_STARTED)
        meet_program(present, thread);
    keep_files(&present->debuggee);
    if (thread || present->has_resumed)
        ptrail_reply_stop(reply, &present->debuggee, !present->has_resumed);
    else
        ptrail_reply_error(reply, "the emulator ended before the program's first instruction");
}

static bool refuse(struct ptrail_relay_request *request, struct ptrail_error *error) {
    ptrail_reply_error(request->reply, ptrail_error_message(error));
    ptrail_error_destroy(error);
    return true;
}

static bool launch(struct ptrail_relay_request *request) {
    pid_t pid;
    int stub;
    if (request->debuggee->pid)
        return false;
    struct ptrail_error *error = ptrail_spawn_run(&request->present->spawn, request->packet,
                                                  request->debuggee->options, &pid, &stub);
    ptrail_spawn_deinit(&request->present->spawn);
    if (error)
        return refuse(request, error);
    ptrail_debuggee_adopt(request->debuggee, pid, stub);
    return true;
}

static bool list_features(struct ptrail_relay_request *request) {
    ptrail_write_format(
        request->reply,
        "PacketSize=%x;QStartNoAckMode+;QPassSignals+;native-signals+;multiprocess+;"
        "ReverseContinue+;ReverseStep+;fork-events+;qXfer:features:read+;qXfer:auxv:read+;"
        "qXfer:siginfo:read+",
        PTRAIL_STUB_MAX_BYTES);
    return true;
}

static bool describe_host(struct ptrail_relay_request *request) {
    ptrail_write_text(request->reply, "triple:");
    /* With any vendor but its own, the debugger would take this for another machine. */
    ptrail_reply_hex_text(request->reply, "x86_64--linux");
    ptrail_write_text(request->reply, ";ptrsize:8;endian:little;");
    return true;
}

static bool describe_process(struct ptrail_relay_request *request) {
    if (!request->debuggee->threads.count)
        return false;
    ptrail_write_format(request->reply, "pid:%x;", request->debuggee->pid);
    return describe_host(request);
}

static bool send_auxiliary_vector(struct ptrail_relay_request *request) {
    ptrail_reply_document(request->reply, request->packet, request->present->auxiliary_vector.items,
                          request->present->auxiliary_vector.count * sizeof(uint64_t));
    return true;
}

static bool select_thread(struct ptrail_relay_request *request) {
    request->present->selected_tid = ptrail_gdb_take_thread(&request->packet).tid;
    return ptrail_relay_agree(request);
}

static bool send_siginfo(struct ptrail_relay_request *request) {
    const struct ptrail_stub_thread *thread =
        ptrail_debuggee_thread(request->debuggee, request->present->selected_tid);
    if (!thread || thread->reason != PTRAIL_STUB_SIGNALLED)
        return false;
    ptrail_reply_document(request->reply, request->packet, thread->siginfo, sizeof thread->siginfo);
    return true;
}

static bool name_current_thread(struct ptrail_relay_request *request) {
    if (!request->debuggee->threads.count)
        return false;
    ptrail_write_format(request->reply, "QCp%x.%x", request->debuggee->pid,
                        request->debuggee->stopped_tid);
    return true;
}

static bool list_threads(struct ptrail_relay_request *request) {
    const struct ptrail_debuggee *debuggee = request->debuggee;
    for (size_t i = 0; i < debuggee->threads.count; i++)
        ptrail_write_format(request->reply, "%cp%x.%x", i ? ',' : 'm', debuggee->pid,
                            debuggee->threads.items[i].tid);
    return debuggee->threads.count;
}

static bool repeat_stop(struct ptrail_relay_request *request) {
    if (request->debuggee->state == PTRAIL_DEBUGGEE_ABSENT)
        return false;
    ptrail_reply_stop(request->reply, request->debuggee, !request->present->has_resumed);
    return true;
}

static bool explain_thread(struct ptrail_relay_request *request) {
    const struct ptrail_stub_thread *thread =
        ptrail_debuggee_thread(request->debuggee, ptrail_gdb_take_thread(&request->packet).tid);
    if (thread)
        ptrail_reply_thread_stop(request->reply, request->debuggee, thread,
                                 !request->present->has_resumed);
    return thread;
}

static bool change_point(struct ptrail_relay_request *request, enum ptrail_stub_message_kind kind) {
    static const uint32_t accesses[] = {PTRAIL_STUB_ON_EXECUTE, PTRAIL_STUB_ON_EXECUTE,
                                        PTRAIL_STUB_ON_WRITE, PTRAIL_STUB_ON_READ,
                                        PTRAIL_STUB_ON_WRITE | PTRAIL_STUB_ON_READ};
    struct ptrail_stub_point *point = &request->debuggee->message.point;
    uint64_t type = ptrail_gdb_take_number(&request->packet);
    ptrail_gdb_expect(&request->packet, ",");
    uint64_t size;
    point->address = ptrail_gdb_take_range(&request->packet, &size);
    point->size = (uint32_t)size;
    if (request->packet.malformed || type >= PTRAIL_COUNT_OF(accesses))
        return false;
    point->accesses = accesses[type];
    /* What the debugger removes at a fork is meant for the parent, which has none left. */
    if (!ptrail_debuggee_is_at_fork(request->debuggee))
        ptrail_debuggee_tell(request->debuggee, kind, sizeof *point);
    return ptrail_relay_agree(request);
}

static bool add_point(struct ptrail_relay_request *request) {
    return change_point(request, PTRAIL_STUB_ADD_POINT);
}

static bool remove_point(struct ptrail_relay_request *request) {
    return change_point(request, PTRAIL_STUB_REMOVE_POINT);
}

static bool pass_signals(struct ptrail_relay_request *request) {
    uint64_t signals = 0;
    while (request->packet.size) {
        struct ptrail_gdb_packet field = ptrail_gdb_take_field(&request->packet, ';');
        uint64_t bit = ptrail_gdb_take_number(&field) - 1;
        if (bit < 64)
            signals |= UINT64_C(1) << bit;
    }
    request->present->passed_signals = request->debuggee->message.value = signals;
    ptrail_debuggee_tell(request->debuggee, PTRAIL_STUB_PASS_SIGNALS, 0);
    return ptrail_relay_agree(request);
}

/* A thread takes the first action that names it, or all threads. */
static bool find_action(struct ptrail_gdb_packet actions, uint32_t tid,
                        struct ptrail_resume_action *action) {
    while (actions.size) {
        *action = ptrail_gdb_take_action(&actions);
        if (actions.malformed)
            return false;
        uint64_t named = action->thread.tid;
        if (named == tid || named == PTRAIL_ALL_IDS || named == PTRAIL_ANY_ID)
            return true;
    }
    return false;
}

static bool resume(struct ptrail_relay_request *request) {
    struct ptrail_debuggee *debuggee = request->debuggee;
    if (debuggee->state != PTRAIL_DEBUGGEE_STOPPED)
        return repeat_stop(request);
    size_t count = 0;
    for (size_t i = 0; i < debuggee->threads.count; i++) {
        uint32_t tid = debuggee->threads.items[i].tid;
        struct ptrail_resume_action action;
        if (count == PTRAIL_COUNT_OF(debuggee->message.actions) ||
            !find_action(request->packet, tid, &action))
            continue;
        /* A signal that has stopped the process has had its effect. */
        uint16_t signal = action.signal == debuggee->stop_signal ? 0 : action.signal;
        debuggee->message.actions[count++] = (struct ptrail_stub_action){tid, action.steps, signal};
    }
    if (!count)
        return false;
    request->present->has_resumed = true;
    ptrail_debuggee_resume(debuggee, count);
    return true;
}

/* The debugger sends these after an interrupt of its own making, such as for `process signal`. */
static bool resume_all(struct ptrail_relay_request *request) {
    request->packet = ptrail_gdb_packet_of(";c");
    return resume(request);
}

static bool resume_with_signal(struct ptrail_relay_request *request) {
    char actions[32];
    snprintf(actions, sizeof actions, ";C%02x:%x;c",
             (uint8_t)ptrail_gdb_take_number(&request->packet), request->debuggee->stopped_tid);
    request->packet = ptrail_gdb_packet_of(actions);
    return resume(request);
}

static bool detach(struct ptrail_relay_request *request) {
    if (ptrail_debuggee_is_at_fork(request->debuggee))
        request->debuggee->threads.items->reason = PTRAIL_STUB_NO_REASON;
    else
        ptrail_debuggee_detach(request->debuggee);
    return ptrail_relay_agree(request);
}

static bool kill_process(struct ptrail_relay_request *request) {
    if (request->present->keeps_values)
        ptrail_debuggee_ask(request->debuggee, PTRAIL_STUB_SAVE_VALUES, 0);
    ptrail_debuggee_kill(request->debuggee);
    return repeat_stop(request);
}

/* The first whose name begins a packet takes it, with a function or with a fixed reply. */
static const struct {
    const char *name;
    bool (*answer)(struct ptrail_relay_request *request);
    const char *reply;
} answers[] = {
    {"m", ptrail_relay_read_memory},
    {"M", ptrail_relay_write_memory},
    {"p", ptrail_relay_read_register},
    {"P", ptrail_relay_write_register},
    {"Z", add_point},
    {"z", remove_point},
    {"vCont", resume},
    {"c", resume_all},
    {"C", resume_with_signal},
    {"qThreadStopInfo", explain_thread},
    {"qMemoryRegionInfo:", ptrail_relay_describe_region},
    {"_M", ptrail_relay_allocate},
    {"_m", NULL, "OK"}, /* asked only as the process ends */
    {"QSaveRegisterState", ptrail_relay_begin_call},
    {"QRestoreRegisterState:", ptrail_relay_end_call},
    {"QPassSignals:", pass_signals},
    {"Hg", select_thread},
    {"Hc", NULL, "OK"},
    {"?", repeat_stop},
    {"qC", name_current_thread},
    {"qfThreadInfo", list_threads},
    {"qsThreadInfo", NULL, "l"},
    {"qSupported", list_features},
    {"qHostInfo", describe_host},
    {"qProcessInfo", describe_process},
    {"qXfer:auxv:read::", send_auxiliary_vector},
    {"qXfer:siginfo:read::", send_siginfo},
    {"vRun;", launch},
    {"D", detach},
    {"k", kill_process},
};

void ptrail_present_answer(struct ptrail_present *present, struct ptrail_gdb_packet packet,
                           struct ptrail_writer *reply) {
    struct ptrail_relay_request request = {present, &present->debuggee, packet, reply};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(answers); i++) {
        if (!ptrail_gdb_take(&request.packet, answers[i].name))
            continue;
        if (!answers[i].answer)
            ptrail_write_text(reply, answers[i].reply);
        else if (!answers[i].answer(&request))
            ptrail_write_text(reply, "E01");
        return;
    }
    bool is_known;
    struct ptrail_error *error = ptrail_spawn_configure(&present->spawn, packet, &is_known);
    if (error)
        refuse(&request, error);
    else if (is_known)
        ptrail_relay_agree(&request);
}
