// Built with -fno-access-control.
#include "lldb/internals/launch.h"

#include "lldb/internals/virtual_functions.h"

#include <lldb/Host/ProcessLaunchInfo.h>
#include <lldb/Interpreter/OptionValueEnumeration.h>
#include <lldb/Interpreter/OptionValueProperties.h>
#include <lldb/Target/Process.h>
#include <lldb/Target/UnixSignals.h>
#include <lldb/Utility/ProcessInfo.h>

#include <climits>
#include <unistd.h>

using namespace lldb_private;

namespace ptrail {
namespace {

struct Relayed {
    int socket;
    lldb::SBFileSpec program;
};

struct Registry {
    std::mutex mutex;
    std::map<const Process *, Relayed> processes;
};

// Never destroyed: a process may outlive static destructors.
Registry &registry() {
    static auto *instance = new Registry;
    return *instance;
}

Status (*usualLaunch)(Process *, Module *, ProcessLaunchInfo &);
bool (*usualProcessInfo)(Process *, ProcessInstanceInfo &);
void (*usualFinalize)(Process *, bool);
Status (*usualSignalFiltering)(Process *);

// LLDB has opened a terminal for the program, but only its platform would go on to read it. With
// that one gone, the process opens and reads its own.
Status launchWithOwnTerminal(Process *process, Module *program, ProcessLaunchInfo &info) {
    int &terminal = info.GetPTY().m_primary_fd;
    char path[PATH_MAX];
    if (terminal >= 0 && !ptsname_r(terminal, path, sizeof path)) {
        lldb::SBFileSpec device(path, false);
        for (FileAction &action : info.m_file_actions)
            if (lldb::SBFileSpec(action.m_file_spec) == device)
                action.m_action = FileAction::eFileActionNone;
        close(std::exchange(terminal, -1));
    }
    return usualLaunch(process, program, info);
}

bool describeWithProgram(Process *process, ProcessInstanceInfo &info) {
    bool isKnown = usualProcessInfo(process, info);
    std::lock_guard guard(registry().mutex);
    if (auto found = registry().processes.find(process); found != registry().processes.end())
        info.m_executable = found->second.program.ref();
    return isKnown;
}

void finalizeAndClose(Process *process, bool isDestructing) {
    usualFinalize(process, isDestructing);
    std::lock_guard guard(registry().mutex);
    if (auto relayed = registry().processes.extract(process))
        close(relayed.mapped().socket);
}

// LLDB says which signals need no stop only once the user has changed one. Until then each tick of
// a timer would go to LLDB and back, and a fast timer would leave the program no time to run.
Status filterSignalsFromStart(Process *process) {
    if (UnixSignals *signals = process->m_unix_signals_sp.get(); signals && !signals->m_version)
        signals->m_version++;
    return usualSignalFiltering(process);
}

} // namespace

void adaptToRelay(const lldb::SBProcess &process, int socket) {
    lldb::ProcessSP object = process.GetSP();
    replaceVirtual(*object, &Process::DoLaunch, usualLaunch, launchWithOwnTerminal);
    replaceVirtual(*object, &Process::GetProcessInfo, usualProcessInfo, describeWithProgram);
    replaceVirtual(*object, &Process::Finalize, usualFinalize, finalizeAndClose);
    replaceVirtual(*object, &Process::UpdateAutomaticSignalFiltering, usualSignalFiltering,
                   filterSignalsFromStart);
    std::lock_guard guard(registry().mutex);
    registry().processes[object.get()] = {socket, {}};
}

void setProgram(const lldb::SBProcess &process, const char *path) {
    lldb::ProcessSP object = process.GetSP();
    std::lock_guard guard(registry().mutex);
    if (auto found = registry().processes.find(object.get()); found != registry().processes.end())
        found->second.program = lldb::SBFileSpec(path, false);
}

// The SB API reads a setting through the command interpreter, which is not safe on another thread.
bool followsChildren(const lldb::SBProcess &process) {
    lldb::ProcessSP object = process.GetSP();
    if (!object)
        return false;
    for (const Property &property : object->m_collection_sp->m_properties)
        if (property.m_name == "follow-fork-mode")
            return static_cast<OptionValueEnumeration &>(*property.m_value_sp).m_current_value ==
                   eFollowChild;
    return false;
}

} // namespace ptrail
