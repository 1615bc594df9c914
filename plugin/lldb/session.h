// What the shim keeps for each debugger, and for each command while it runs.
#ifndef PTRAIL_LLDB_SESSION_H
#define PTRAIL_LLDB_SESSION_H

#include "lldb/internals/internals.h"
#include "lldb/internals/overlay.h"

extern "C" {
#include "commands/framework/command.h"
}

#include <lldb/API/SBModule.h>

#include <map>
#include <memory>
#include <mutex>

namespace ptrail {

class Session {
public:
    // A debugger's session lasts until the debugger is destroyed.
    static std::shared_ptr<Session> create(lldb::SBDebugger &debugger);
    static std::shared_ptr<Session> find(lldb::user_id_t debuggerId);

    // Null for an invalid target. The state lasts until the target is deleted.
    ptrail_target *stateOf(const lldb::SBTarget &target);
    void forgetDeletedTargets();

    ptrail_session core{};
    // Held while a command runs, since scripts may run commands from several threads.
    std::recursive_mutex mutex;

private:
    struct Target {
        explicit Target(const lldb::SBTarget &handle) : handle(handle) {}
        Target(const Target &) = delete;
        ~Target() { ptrail_target_deinit(&state); }

        lldb::SBTarget handle;
        ptrail_target state{};
    };

    static void end(lldb::user_id_t debuggerId, void *);

    std::map<const void *, Target> m_targets; // by identity
};

class ProgressDisplay;

} // namespace ptrail

struct ptrail_context : ptrail::Invocation {
    ptrail_context(ptrail::Session &session, const ptrail::Invocation &invocation);

    ptrail::Session &session;
    std::unique_lock<std::recursive_mutex> lock;
    std::shared_ptr<ptrail::ProgressDisplay> progress;
    uint64_t printedBytes = 0;
    std::map<std::string, lldb::SBModule> modules; // by file, of code that is no longer loaded
    lldb::SBInstructionList instructions;          // keeps its disassembler for the next address
};

#endif
