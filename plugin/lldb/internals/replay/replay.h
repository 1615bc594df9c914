// What showing the past needs of LLDB that neither the protocol nor the SB API offers.
#ifndef PTRAIL_LLDB_INTERNALS_REPLAY_REPLAY_H
#define PTRAIL_LLDB_INTERNALS_REPLAY_REPLAY_H

#include "lldb/internals/frames.h"
#include "lldb/internals/internals.h"

extern "C" {
#include "server/replay/client.h"
#include "server/replay/server.h"
}

#include <lldb/API/SBModule.h>
#include <lldb/API/SBPlatform.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ptrail {

// Where a process cannot read writable memory, LLDB shows the file's initial bytes instead. While
// one of these lives, it does not.
class HiddenData {
public:
    explicit HiddenData(const lldb::SBModule &module);
    HiddenData(const HiddenData &) = delete;
    ~HiddenData();

private:
    void hide(lldb_private::SectionList &sections);

    std::vector<lldb::SectionSP> m_sections;
};

// Nobody hears of a broadcaster's events while one of these lives. It may be an invalid one.
class Muted {
public:
    explicit Muted(const lldb::SBBroadcaster &broadcaster);
    Muted(const Muted &) = delete;
    ~Muted();

private:
    std::function<void()> m_restore;
};

// A process behind which a replay stands. The process's threads own it, so it ends with them.
class ServedProcess {
public:
    explicit ServedProcess(ptrail_replay *replay) : replay(ptrail_replay_retain(replay)) {}
    ServedProcess(const ServedProcess &) = delete;
    virtual ~ServedProcess();

    static std::shared_ptr<ServedProcess> find(const lldb::SBProcess &process);
    // Makes `served` that of a process which stands still.
    static void adopt(const lldb::SBProcess &process, const std::shared_ptr<ServedProcess> &served);

    // Readies the process for a move of ours. It fails inside a function call of LLDB's.
    ptrail_error *depart();
    // Makes LLDB's view fit the replay's last stop, if that is new.
    void arrive();

    // The path by which the trace knows a module; null if it is not in the trace.
    virtual const char *fileOf(const lldb::SBModule &module) const = 0;

    ptrail_replay *const replay;
    ptrail_replay_server *server = nullptr; // null behind the relay

protected:
    // Adds the modules of all times, so that breakpoints can be found in them.
    virtual void prepareModules() = 0;
    // Loads the modules of an arrival's code, or with null those of the present.
    virtual void showModules(const ptrail_space *space) = 0;

private:
    // How LLDB saw a live thread before it left the present.
    struct PresentThread {
        lldb::StopInfoSP stop;
        lldb::addr_t unexecutedBreakpoint;
        std::string name;
    };

    std::vector<lldb::ThreadSP> adoptThreads(lldb_private::Process &process);
    void explainEnd(lldb_private::Thread &thread, const ptrail_replay_thread_facts &facts,
                    const char *reason);

    lldb::ProcessWP m_process;
    std::weak_ptr<ServedProcess> m_self;
    std::map<lldb::tid_t, lldb::ThreadWP> m_adopted;
    bool m_isAway = false;
    int m_presentCanJit = 0;
    lldb::IOHandlerSP m_presentKeyboard;
    std::map<lldb::tid_t, PresentThread> m_present;
};

// Gives the thread the replay's frames wherever it has no values to unwind with.
void lendFrames(lldb_private::Thread &thread, const std::shared_ptr<ServedProcess> &served);

// Makes LLDB report a write in the past with its old and new value, whichever way time runs.
lldb::StopInfoSP reportWrite(lldb_private::Thread &thread, const lldb::StopInfoSP &original,
                             const std::shared_ptr<ServedProcess> &served);
// LLDB compares a watched value with the one that it saw last, which must be the present one.
void noteWatchedValues(lldb_private::Process &process);

// For the server's thread: they take none of the locks that a resume holds.
ptrail_resume_facts describeResume(const lldb::SBProcess &process);
bool listUnplaced(const lldb::SBProcess &process, ptrail_unplaced_sink *add, void *sink);

// Connects the target to a gdb-remote server, and waits for the first stop without announcing it.
lldb::SBProcess connectQuietly(lldb::SBTarget &target, lldb::SBPlatform &platform, const char *url,
                               lldb::SBError &error);
// LLDB tells a process of each new module, whose plug-ins then read all of the module's symbols.
void withoutProcess(lldb::SBTarget &target, const std::function<void()> &work);
// SBTarget::SetLabel() compares it with every other target's.
void labelTarget(lldb::SBTarget &target, const std::string &label);
void renumberThread(lldb::SBThread thread, uint32_t index);
// Targets that `work` creates begin with copies of the breakpoints of `model`, under their ids.
void withBreakpointsOf(lldb::SBTarget &model, const std::function<lldb::SBTarget()> &work);
void shareSourceMap(lldb::SBTarget &from, lldb::SBTarget &to);
// LLDB finds thread-local variables through the dynamic loader's record of each module.
void setLinkMap(const lldb::SBProcess &process, const lldb::SBModule &module, lldb::addr_t linkMap,
                lldb::addr_t bias);
bool isInteractive(lldb::SBCommandReturnObject &result);

} // namespace ptrail

#endif
