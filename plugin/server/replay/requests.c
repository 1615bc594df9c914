/* The requests that a replay answers for the past. */
#include "server/replay/internals.h"

#include "server/protocol/registers.h"
#include "server/protocol/reply.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_READ = 1 << 16 };

static void refuse_change(struct ptrail_writer *reply) {
    ptrail_reply_error(reply, "nothing can be changed in the past");
}

/* `request` follows "Z0," or "z0,". Gives false if it cannot be noted. */
static bool note_breakpoint(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                            bool adds) {
    uint64_t address = ptrail_gdb_take_number(&request);
    if (request.malformed)
        return false;
    for (size_t index = replay->breakpoints.count; index--;)
        if (replay->breakpoints.items[index] == address)
            replay->breakpoints.items[index] =
                replay->breakpoints.items[--replay->breakpoints.count];
    return !adds || PTRAIL_PUSH(&replay->breakpoints, address);
}

/* The same after "Z2,". */
static bool note_watchpoint(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                            bool adds) {
    uint64_t size, start = ptrail_gdb_take_range(&request, &size);
    struct ptrail_address_range range = {start, start + size};
    if (request.malformed || range.end <= range.start)
        return false;
    for (size_t index = replay->watchpoints.count; index--;)
        if (!memcmp(&replay->watchpoints.items[index], &range, sizeof range))
            replay->watchpoints.items[index] =
                replay->watchpoints.items[--replay->watchpoints.count];
    return !adds || PTRAIL_PUSH(&replay->watchpoints, range);
}

/* Gives false if the real process is to have the request too. */
static bool note_point(struct ptrail_replay *replay, struct ptrail_gdb_packet request, bool adds,
                       struct ptrail_writer *reply) {
    enum { HARDWARE_BREAKPOINT = 1, READ_WATCHPOINT = 3 };
    uint64_t kind = ptrail_gdb_take_number(&request);
    ptrail_gdb_expect(&request, ",");
    bool watches = kind > HARDWARE_BREAKPOINT;
    if (adds && watches && replay->is_past && (kind == READ_WATCHPOINT || !replay->values))
        ptrail_reply_error(reply, replay->values ? "a trace holds no reads"
                                                 : "this trace holds no values");
    else if (kind != READ_WATCHPOINT &&
             !(watches ? note_watchpoint : note_breakpoint)(replay, request, adds))
        ptrail_write_text(reply, "E01");
    else if (replay->is_live)
        return false;
    else
        ptrail_write_text(reply, "OK");
    return true;
}

static struct ptrail_replay_thread *named_thread(const struct ptrail_replay *replay,
                                                 struct ptrail_gdb_packet request) {
    struct ptrail_gdb_packet suffix;
    return ptrail_gdb_find(request, "thread:", &suffix)
               ? ptrail_replay_find(replay, ptrail_gdb_take_thread(&suffix).tid)
               : replay->stop.thread;
}

static void read_register(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                          struct ptrail_writer *reply) {
    const struct ptrail_replay_thread *thread = named_thread(replay, request);
    uint8_t bytes[PTRAIL_LARGEST_REMOTE_REGISTER];
    uint64_t number = ptrail_gdb_take_number(&request);
    size_t size = thread ? ptrail_replay_read_register(replay, thread, number, bytes) : 0;
    if (size)
        ptrail_reply_hex(reply, bytes, size);
    else /* Too short to be a value. After an error, LLDB would try `g` before every `p`. */
        ptrail_write_text(reply, "xx");
}

static void read_memory(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                        bool is_binary, struct ptrail_writer *reply) {
    uint64_t wanted, address = ptrail_gdb_take_range(&request, &wanted);
    size_t size = PTRAIL_MIN(PTRAIL_MIN(wanted, LONGEST_READ), UINT64_MAX - address), count = 0;
    uint8_t *bytes = size && !request.malformed ? malloc(size) : NULL;
    if (bytes)
        count = ptrail_replay_read_memory(replay, address, size, bytes);
    if (count)
        (is_binary ? ptrail_reply_binary : ptrail_reply_hex)(reply, bytes, count);
    else
        ptrail_reply_error(reply, "the trace does not hold this memory");
    free(bytes);
}

static void list_threads(const struct ptrail_replay *replay, struct ptrail_writer *reply) {
    for (size_t index = 0; index < replay->thread_count; index++) {
        ptrail_write_char(reply, index ? ',' : 'm');
        ptrail_reply_number(reply, replay->threads[index].protocol_id);
    }
}

/* `request` is `{"thread":<decimal>}`, or empty to ask whether the packet is known. */
static void describe_thread(const struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                            struct ptrail_writer *reply) {
    uint64_t id = 0;
    if (!request.size) {
        ptrail_write_text(reply, "OK");
        return;
    }
    for (ptrail_gdb_take_field(&request, ':'); request.size; request.text++, request.size--)
        if (*request.text >= '0' && *request.text <= '9')
            id = 10 * id + (uint64_t)(*request.text - '0');
    const struct ptrail_replay_thread *thread =
        replay->is_past ? ptrail_replay_find(replay, id) : NULL;
    if (thread)
        ptrail_replay_write_moment(replay, thread, reply);
    else
        ptrail_write_text(reply, "E01");
}

static void describe_stop(const struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                          struct ptrail_writer *reply) {
    const struct ptrail_replay_thread *thread =
        ptrail_replay_find(replay, ptrail_gdb_take_thread(&request).tid);
    if (thread)
        ptrail_replay_write_stop(replay, thread, reply);
    else
        ptrail_write_text(reply, "E01");
}

static bool is_change(struct ptrail_gdb_packet request) {
    static const char *const prefixes[] = {
        "M", "X", "P", "G", "_M", "QSaveRegisterState", "QRestoreRegisterState"};
    for (size_t index = 0; index < PTRAIL_COUNT_OF(prefixes); index++)
        if (ptrail_gdb_take(&request, prefixes[index]))
            return true;
    return false;
}

static bool answer_for_past(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                            struct ptrail_writer *reply) {
    if (ptrail_gdb_is(request, "?"))
        ptrail_replay_write_stop(replay, replay->stop.thread, reply);
    else if (ptrail_gdb_take(&request, "p"))
        read_register(replay, request, reply);
    else if (ptrail_gdb_take(&request, "m"))
        read_memory(replay, request, false, reply);
    else if (replay->is_live && ptrail_gdb_take(&request, "x"))
        read_memory(replay, request, true, reply);
    else if (ptrail_gdb_is(request, "qfThreadInfo"))
        list_threads(replay, reply);
    else if (ptrail_gdb_is(request, "qsThreadInfo"))
        ptrail_write_char(reply, 'l');
    else if (ptrail_gdb_take(&request, "H"))
        ptrail_write_text(reply, "OK");
    else if (is_change(request))
        refuse_change(reply);
    else if (ptrail_gdb_take(&request, "g") || ptrail_gdb_is(request, "jThreadsInfo") ||
             ptrail_gdb_take(&request, "MultiMemRead"))
        ptrail_write_text(reply, "E01"); /* the debugger then asks for one at a time */
    else if (ptrail_gdb_take(&request, "qThreadStopInfo"))
        describe_stop(replay, request, reply);
    else
        return false;
    return true;
}

static bool answer(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                   struct ptrail_writer *reply) {
    bool adds = ptrail_gdb_take(&request, "Z");
    if (adds || ptrail_gdb_take(&request, "z"))
        return note_point(replay, request, adds, reply);
    if (ptrail_gdb_take(&request, "jThreadExtendedInfo:")) {
        describe_thread(replay, request, reply);
        return true;
    }
    return replay->is_past && answer_for_past(replay, request, reply);
}

static bool is_reverse(struct ptrail_gdb_packet request) {
    return ptrail_gdb_is(request, "bc") || ptrail_gdb_is(request, "bs");
}

static bool is_resume(struct ptrail_gdb_packet request) {
    return is_reverse(request) || ptrail_gdb_take(&request, "vCont;") ||
           (request.size && *request.text && strchr("cCsS", *request.text));
}

/* Marks the threads that `request` resumes, and gives the one that it steps, if any. Signals are
 * not delivered: the trace shows what came of those that were. */
static struct ptrail_replay_thread *
mark_resumed(struct ptrail_replay *replay, struct ptrail_gdb_packet request, uint64_t followed) {
    struct ptrail_replay_thread *stepped = NULL;
    bool has_actions = ptrail_gdb_take(&request, "vCont"), resumes_all = !has_actions;
    for (size_t index = 0; index < replay->thread_count; index++)
        replay->threads[index].is_resumed = false;
    if (!has_actions && strchr("sS", request.text[is_reverse(request)]))
        stepped = ptrail_replay_find(replay, followed);
    while (has_actions && request.size && !request.malformed) {
        struct ptrail_resume_action action = ptrail_gdb_take_action(&request);
        bool names_all = action.thread.tid == PTRAIL_ALL_IDS;
        struct ptrail_replay_thread *thread =
            ptrail_replay_find(replay, names_all ? followed : action.thread.tid);
        resumes_all |= names_all;
        if (thread)
            thread->is_resumed = true;
        if (action.steps && (!stepped || action.thread.tid == followed))
            stepped = thread;
    }
    for (size_t index = 0; resumes_all && index < replay->thread_count; index++)
        replay->threads[index].is_resumed = true;
    return stepped;
}

static void stop_for(struct ptrail_replay *replay, struct ptrail_error *error, uint64_t followed) {
    struct ptrail_replay_stop *stop = &replay->stop;
    snprintf(replay->reason, sizeof replay->reason, "%s", ptrail_error_message(error));
    ptrail_error_destroy(error);
    stop->kind = PTRAIL_REPLAY_ARRIVED;
    stop->reason = replay->reason;
    /* The debugger heeds only a thread that it has resumed. */
    if (!stop->thread->is_resumed && ptrail_replay_find(replay, followed))
        stop->thread = ptrail_replay_find(replay, followed);
}

static void begin_attempt(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                          struct ptrail_resume_facts facts) {
    replay->attempt = (struct ptrail_attempt){
        .forwards = !is_reverse(request),
        .stepped = mark_resumed(replay, request, facts.thread),
        .facts = facts,
        .move = replay->move,
        .is_planned = replay->is_planned,
        .went_forwards = replay->went_forwards,
        .awaited = replay->awaited,
        .stop = replay->stop,
    };
}

static void repeat_attempt(struct ptrail_replay *replay) {
    const struct ptrail_attempt *attempt = &replay->attempt;
    replay->move = attempt->move;
    replay->is_planned = attempt->is_planned;
    replay->went_forwards = attempt->went_forwards;
    replay->awaited = attempt->awaited;
    replay->stop = attempt->stop;
    replay->is_past = true;
}

static void resume(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                   int client_descriptor, struct ptrail_writer *reply) {
    struct ptrail_resume_facts facts = replay->client.describe_resume(replay->client.context);
    bool has_trace = ptrail_replay_lock_trace(replay, client_descriptor);
    if (!has_trace)
        pthread_mutex_lock(&replay->mutex);
    struct ptrail_attempt *attempt = &replay->attempt;
    if (attempt->is_cut_short)
        repeat_attempt(replay);
    else
        begin_attempt(replay, request, facts);
    struct ptrail_error *error = has_trace ? ptrail_replay_resume(replay, attempt->forwards,
                                                                  attempt->stepped, attempt->facts)
                                           : ptrail_interrupted();
    attempt->is_cut_short = error == ptrail_interrupted();
    if (error)
        stop_for(replay, error, attempt->facts.thread);
    replay->is_planned = false;
    replay->memory_view = PTRAIL_VIEW_NOW;
    replay->is_unannounced = true;
    replay->is_past = !replay->is_live || replay->stop.position.id != PTRAIL_NO_ID;
    ptrail_replay_write_stop(replay, replay->stop.thread, reply);
    if (has_trace)
        ptrail_replay_unlock_trace(replay);
    else
        pthread_mutex_unlock(&replay->mutex);
}

bool ptrail_replay_handle(struct ptrail_replay *replay, struct ptrail_gdb_packet request,
                          int client_descriptor, struct ptrail_writer *reply) {
    if ((replay->is_past || replay->attempt.is_cut_short) && is_resume(request)) {
        resume(replay, request, client_descriptor, reply);
        return true;
    }
    if (is_reverse(request)) {
        ptrail_write_text(reply, "T05");
        ptrail_reply_reason(reply, "exception",
                            "use 'thread trace continue --reverse' to leave the present");
        return true;
    }
    pthread_mutex_lock(&replay->mutex);
    bool is_answered = answer(replay, request, reply);
    pthread_mutex_unlock(&replay->mutex);
    return is_answered;
}
