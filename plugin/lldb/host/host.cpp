#include "lldb/host/host.h"

#include "lldb/host/replay.h"
#include "lldb/host/values.h"

#include <lldb/API/SBProcess.h>
#include <lldb/API/SBTrace.h>
#if __has_include(<lldb/API/SBProgress.h>)
#include <lldb/API/SBProgress.h>
#define PTRAIL_HAS_SB_PROGRESS
#endif

#include <algorithm>
#include <utility>

namespace ptrail {

#ifdef PTRAIL_HAS_SB_PROGRESS
class ProgressDisplay {
public:
    ProgressDisplay(const char *task, lldb::SBDebugger &debugger)
        : task(task), m_progress(task, "", STEPS, debugger) {}

    void advance(uint64_t done, uint64_t total) {
        // The last step would end the display, so it is left to the destructor.
        double share = total ? static_cast<double>(done) / static_cast<double>(total) : 0;
        auto step = static_cast<uint64_t>(std::min(share * STEPS, STEPS - 1.0));
        if (step > m_step)
            m_progress.Increment(step - std::exchange(m_step, step));
    }

    const std::string task;

private:
    static constexpr uint64_t STEPS = 100;
    lldb::SBProgress m_progress;
    uint64_t m_step = 0;
};
#endif

namespace {

// LLDB keeps a command's output in memory until it ends. Past the first limit, output for the
// terminal is printed as it comes; a script's is refused past the second.
constexpr uint64_t STREAM_FROM_BYTES = 4 << 20, MOST_CAPTURED_BYTES = 512 << 20;

ptrail_error *print(ptrail_context *context, const char *bytes, size_t size) {
    context->result.Printf("%.*s", static_cast<int>(size), bytes);
    context->printedBytes += size;
    if (context->printedBytes < STREAM_FROM_BYTES ||
        drainToTerminal(context->debugger, context->result) ||
        context->printedBytes < MOST_CAPTURED_BYTES)
        return nullptr;
    return ptrail_fail("the output was cut off at %d MiB; use --file to get all of it",
                       static_cast<int>(MOST_CAPTURED_BYTES >> 20));
}

void warn(ptrail_context *context, const char *message) {
    context->result.AppendWarning(message);
}

void complain(ptrail_context *context, const char *message) {
    context->result.SetError(message);
}

bool isInterrupted(ptrail_context *context) {
    return context->debugger.InterruptRequested();
}

void showProgress([[maybe_unused]] ptrail_context *context, [[maybe_unused]] const char *task,
                  [[maybe_unused]] uint64_t done, [[maybe_unused]] uint64_t total) {
#ifdef PTRAIL_HAS_SB_PROGRESS
    if (!context->progress || context->progress->task != task)
        context->progress = std::make_shared<ProgressDisplay>(task, context->debugger);
    context->progress->advance(done, total);
#endif
}

ptrail_process_state processState(ptrail_context *context) {
    lldb::SBProcess process = context->target.GetProcess();
    if (!process.IsValid())
        return PTRAIL_NO_PROCESS;
    switch (process.GetState()) {
    case lldb::eStateStopped:
    case lldb::eStateCrashed:
    case lldb::eStateSuspended:
        return PTRAIL_PROCESS_STOPPED;
    case lldb::eStateRunning:
    case lldb::eStateStepping:
        return PTRAIL_PROCESS_RUNNING;
    default:
        return PTRAIL_PROCESS_NOT_LAUNCHED;
    }
}

size_t threadCount(ptrail_context *context) {
    // LLDB may go on listing the threads of a process that has ended.
    bool hasEnded = processState(context) == PTRAIL_PROCESS_NOT_LAUNCHED;
    return hasEnded ? 0 : context->target.GetProcess().GetNumThreads();
}

ptrail_host_thread threadAt(ptrail_context *context, size_t position) {
    lldb::SBThread thread = context->target.GetProcess().GetThreadAtIndex(position);
    return {thread.GetIndexID(), thread.GetThreadID()};
}

uint32_t numberThread(ptrail_context *context, uint64_t tid) {
    return threadIndexFor(context->target.GetProcess(), tid);
}

bool currentThread(ptrail_context *context, ptrail_host_thread *thread) {
    *thread = {context->thread.GetIndexID(), context->thread.GetThreadID()};
    return thread->index != LLDB_INVALID_INDEX32 && threadCount(context);
}

void interruptProcess(ptrail_context *context) {
    context->target.GetProcess().SendAsyncInterrupt();
}

bool hasBuiltinTrace(ptrail_context *context) {
    return context->target.GetTrace().IsValid();
}

bool runBuiltin(ptrail_context *context) {
    if (context->runOriginal)
        context->runOriginal(context->line, context->result);
    return static_cast<bool>(context->runOriginal);
}

} // namespace

const ptrail_host host = {
    .print = print,
    .warn = warn,
    .complain = complain,
    .is_interrupted = isInterrupted,
    .show_progress = showProgress,
    .process_state = processState,
    .thread_count = threadCount,
    .thread_at = threadAt,
    .number_thread = numberThread,
    .current_thread = currentThread,
    .interrupt_process = interruptProcess,
    .has_builtin_trace = hasBuiltinTrace,
    .run_builtin = runBuiltin,
    .load = &loadHost,
    .live = &liveHost,
    .replay = &replayHost,
    .values = &valuesHost,
    .symbols = &symbolsHost,
    .settings = &settingsHost,
    .locations = &locationsHost,
    .lines = &linesHost,
};

} // namespace ptrail
