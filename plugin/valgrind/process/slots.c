#include "valgrind/process/slots.h"

#include "base/array.h"
#include "valgrind/ring.h"

#include <stdlib.h>

enum { CLOCK_SINCE_BOOT = 7 };

struct ptrail_channel_process *this_process;
static uint32_t process_index;

uint32_t slots_process_index(void) {
    return process_index;
}

/* Gives 0 if there are no more. */
static uint32_t take_slot(_Atomic uint32_t *last, uint32_t count) {
    uint32_t index = *last < count ? ++*last : count;
    if (index < count)
        return index;
    channel_post(PTRAIL_NOTICE_NO_SLOTS, 0, NULL);
    return 0;
}

void slots_resume_process(uint32_t index) {
    static struct ptrail_channel_process unlisted;
    process_index = index % PTRAIL_CHANNEL_PROCESSES;
    this_process = process_index ? &channel->processes[process_index] : &unlisted;
}

void slots_add_process(void) {
    uint32_t parent_pid = this_process ? this_process->pid : 0;
    struct vki_timespec now = {0};
    SYSTEM_CALL(clock_gettime, CLOCK_SINCE_BOOT, (long)&now);
    slots_resume_process(take_slot(&channel->last_process, PTRAIL_CHANNEL_PROCESSES));
    this_process->parent_pid = parent_pid;
    this_process->born_ns =
        (uint64_t)now.tv_sec * PTRAIL_CHANNEL_NS_PER_SECOND + (uint64_t)now.tv_nsec;
    this_process->log_offset = channel_reserve(PTRAIL_CHANNEL_MAX_LOG_SIZE);
    this_process->pid = (uint32_t)SYSTEM_CALL(getpid);
    if (channel->is_killed)
        SYSTEM_CALL(kill, this_process->pid, VKI_SIGKILL);
}

static bool is_crash(int signal) {
    return signal == VKI_SIGSEGV || signal == VKI_SIGBUS || signal == VKI_SIGILL ||
           signal == VKI_SIGFPE || signal == VKI_SIGABRT || signal == VKI_SIGTRAP ||
           signal == VKI_SIGSYS;
}

static void end_process(uint32_t index, int status, int signal) {
    struct ptrail_channel_ending *ending = &channel->processes[index].ending;
    if (!index || ending->has_ended)
        return;
    ending->exit_status = status;
    ending->signal = signal;
    ending->has_ended = true;
    if (ptrail_channel_follows(channel, index))
        return;
    if (is_crash(signal)) {
        channel_post(PTRAIL_NOTICE_CRASH, index, NULL);
        ring_offer(PTRAIL_QUEUE_CRASHED_PROCESSES, index);
    } else {
        ring_offer(status || signal ? PTRAIL_QUEUE_FAILED_PROCESSES : PTRAIL_QUEUE_PASSED_PROCESSES,
                   index);
    }
}

void slots_end_process(int status, int signal) {
    end_process(process_index, status, signal);
}

void slots_note_wait(uint32_t pid, int status) {
    uint32_t index = PTRAIL_MIN(channel->last_process, PTRAIL_CHANNEL_PROCESSES - 1);
    while (index && channel->processes[index].pid != pid)
        index--;
    if (WIFEXITED(status))
        end_process(index, WEXITSTATUS(status), 0);
    else if (WIFSIGNALED(status))
        end_process(index, 0, WTERMSIG(status));
}

static struct ptrail_channel_thread *find_leader(void) {
    for (uint32_t i = this_process->first_thread; i; i = channel->threads[i].next_in_process)
        if (channel->threads[i].tid == this_process->pid)
            return &channel->threads[i];
    return NULL;
}

struct ptrail_channel_thread *slots_add_thread(int tid) {
    struct ptrail_channel_thread *thread =
        (uint32_t)tid == this_process->pid ? find_leader() : NULL;
    if (thread) {
        thread->ending = (struct ptrail_channel_ending){0};
        thread->has_called_exit = false;
        return thread;
    }
    uint32_t index = process_index ? take_slot(&channel->last_thread, PTRAIL_CHANNEL_THREADS) : 0;
    if (!index) {
        static struct ptrail_channel_thread unlisted;
        return &unlisted;
    }
    thread = &channel->threads[index];
    thread->process = process_index;
    thread->next_in_process = this_process->first_thread;
    thread->request = channel->new_threads;
    thread->serial = 1;
    thread->tid = (uint32_t)tid;
    this_process->first_thread = index;
    return thread;
}

void slots_name_thread(struct ptrail_channel_thread *thread) {
    SYSTEM_CALL(prctl, VKI_PR_GET_NAME, (long)thread->name);
    if (thread->tid == this_process->pid)
        copy_bytes(this_process->name, thread->name, sizeof thread->name);
}

void slots_end_thread(struct ptrail_channel_thread *thread) {
    slots_name_thread(thread);
    thread->ending.has_ended = true;
    /* The first thread comes back if another calls exec. */
    if (thread->process && thread->tid != this_process->pid)
        ring_offer(PTRAIL_QUEUE_EXITED_THREADS, (uint32_t)(thread - channel->threads));
}
