/* How a stop is told to the debugger. */
#include "server/replay/internals.h"

#include "server/protocol/reply.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

const struct ptrail_space *ptrail_replay_space(const struct ptrail_replay *replay) {
    const struct ptrail_process *process = replay->process;
    const struct ptrail_replay_thread *thread = replay->stop.thread;
    return thread->space && thread->id != PTRAIL_NO_ID
               ? thread->space
               : process->epochs.items[process->epochs.count - 1].space;
}

/* Before it resumes, the debugger steps each thread that stands at a breakpoint, which would move
 * the moment. It is kept from seeing those that have not just come to one. */
uint64_t ptrail_replay_told_address(const struct ptrail_replay *replay,
                                    const struct ptrail_replay_thread *thread) {
    bool is_stuck = thread != replay->stop.thread || replay->stop.is_at_edge ||
                    replay->stop.kind == PTRAIL_REPLAY_NEW_CODE;
    bool is_hidden =
        replay->is_planned || (is_stuck && ptrail_replay_has_breakpoint(replay, thread->address));
    return is_hidden ? 0 : thread->address;
}

static void write_threads(const struct ptrail_replay *replay, struct ptrail_writer *reply) {
    /* With this list, the debugger asks no other thread for a stop reason. */
    ptrail_write_text(reply, "jstopinfo:");
    ptrail_reply_hex_text(reply, "[]");
    ptrail_write_char(reply, ';');
    if (!replay->is_past)
        return; /* only the real process knows which threads are left */
    ptrail_write_text(reply, "threads");
    for (size_t index = 0; index < replay->thread_count; index++) {
        ptrail_write_char(reply, index ? ',' : ':');
        ptrail_reply_number(reply, replay->threads[index].protocol_id);
    }
    ptrail_write_char(reply, ';');
    for (size_t index = 0; index < replay->thread_count; index++)
        if (!ptrail_replay_told_address(replay, &replay->threads[index]))
            return;
    ptrail_write_text(reply, "thread-pcs");
    for (size_t index = 0; index < replay->thread_count; index++) {
        ptrail_write_char(reply, index ? ',' : ':');
        ptrail_reply_number(reply, replay->threads[index].address);
    }
    ptrail_write_char(reply, ';');
}

void ptrail_replay_write_stop(const struct ptrail_replay *replay,
                              const struct ptrail_replay_thread *thread,
                              struct ptrail_writer *reply) {
    const struct ptrail_replay_stop *stop = &replay->stop;
    bool has_reason = thread == stop->thread && stop->kind != PTRAIL_REPLAY_LOADED;
    /* By this signal the debugger knows a stop that it has caused. */
    int signal = !has_reason ? 0 : replay->attempt.is_cut_short ? SIGINT : SIGTRAP;
    ptrail_write_format(reply, "T%02xthread:", signal);
    ptrail_reply_number(reply, thread->protocol_id);
    ptrail_write_char(reply, ';');
    if (thread == stop->thread)
        write_threads(replay, reply);
    if (!has_reason)
        return;
    if (stop->reason) {
        /* The one reason at which every LLDB stops, whatever it was doing. */
        ptrail_reply_reason(reply, "exception", stop->reason);
    } else if (stop->kind == PTRAIL_REPLAY_WRITE) {
        char address[21];
        *ptrail_put_decimal(address, stop->watched) = '\0';
        ptrail_reply_reason(reply, "watchpoint", address);
    } else {
        ptrail_write_text(reply, stop->kind == PTRAIL_REPLAY_STEPPED ? "reason:trace;"
                                                                     : "reason:breakpoint;");
    }
}

void ptrail_replay_write_moment(const struct ptrail_replay *replay,
                                const struct ptrail_replay_thread *thread,
                                struct ptrail_writer *reply) {
    uint64_t id = thread->is_located ? thread->shown_id : thread->id;
    ptrail_write_text(reply, "{\"ptrail\":{\"moment\":\"in the past, ");
    if (!thread->traced)
        ptrail_write_text(reply, "not traced");
    else if (id == PTRAIL_NOT_BEGUN)
        ptrail_write_text(reply, "before its trace begins");
    else if (id == PTRAIL_NO_ID)
        ptrail_write_text(reply, "id = end");
    else
        ptrail_write_format(reply, "id = %" PRIu64, id);
    if (replay->clock == PTRAIL_CLOCK_MISSING && thread == replay->stop.thread &&
        thread->id != PTRAIL_NO_ID)
        ptrail_write_text(reply, " (the trace has no clock, so only this thread has moved)");
    if (thread == replay->stop.thread && thread->first_id_with_values > id)
        ptrail_write_format(reply, " (values begin at id %" PRIu64 ")",
                            thread->first_id_with_values);
    ptrail_write_char(reply, '"');
    if (id < PTRAIL_NOT_BEGUN)
        ptrail_write_format(reply, ",\"id\":%" PRIu64, id);
    ptrail_reply_binary(reply, "}}", 2);
}

bool ptrail_replay_take_arrival(struct ptrail_replay *replay, struct ptrail_arrival *arrival) {
    pthread_mutex_lock(&replay->mutex);
    const struct ptrail_replay_stop *stop = &replay->stop;
    bool is_news = replay->is_unannounced;
    if (is_news) {
        *arrival = (struct ptrail_arrival){.thread = stop->thread->protocol_id,
                                           .address = stop->thread->address,
                                           .hidden_inlines = stop->position.hidden_inlines,
                                           .is_at_end = stop->position.id == PTRAIL_NO_ID,
                                           .is_transient = stop->kind == PTRAIL_REPLAY_NEW_CODE,
                                           .space = ptrail_replay_space(replay)};
        if (replay->hides_values && !arrival->is_transient) {
            replay->hides_values = false;
            replay->lacks_values = !ptrail_replay_knows_values(replay, stop->thread);
        }
        snprintf(arrival->reason, sizeof arrival->reason, "%s", stop->reason ? stop->reason : "");
    }
    replay->is_unannounced = replay->attempt.is_cut_short = false;
    pthread_mutex_unlock(&replay->mutex);
    return is_news;
}
