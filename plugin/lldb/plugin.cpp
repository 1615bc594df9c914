// The entry point that `plugin load` calls.
#include "lldb/commands.h"
#include "lldb/host/host.h"
#include "lldb/host/replay.h"
#include "lldb/python.h"

#include <lldb/API/SBFile.h>
#include <llvm/Config/llvm-config.h>

#include <cstring>
#include <dlfcn.h>

namespace ptrail {
namespace {

// The plug-in does not link liblldb, which would drag a second LLDB into a host of another version.
// Its calls bind to the host's copy when first made, so that copy must be visible to all, and it is
// not when Python has imported it.
void exposeLibraryAt(const void *address) {
    Dl_info library;
    if (dladdr(address, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

bool refuse(lldb::SBDebugger &debugger, const std::string &reason) {
    std::string message = "error: " + reason + "\n";
    lldb::SBFile errors = debugger.GetErrorFile();
    size_t written;
    errors.Write(reinterpret_cast<const uint8_t *>(message.data()), message.size(), &written);
    errors.Flush();
    return false;
}

// The text reads "lldb version 22.1.8", perhaps with a vendor's words around it.
long hostMajorVersion() {
    static const char label[] = "version ";
    const char *found = strstr(lldb::SBDebugger::GetVersionString(), label);
    return found ? strtol(found + strlen(label), nullptr, 10) : 0;
}

// A deleted target's trace should give back its memory and files at once.
bool watchTargetDeletion(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session) {
    auto execute = [session](const Invocation &invocation) {
        ptrail_context context(*session, invocation);
        invocation.runOriginal(invocation.line, invocation.result);
        session->forgetDeletedTargets();
    };
    return wrapCommand(debugger, "target delete", {execute});
}

bool initialize(lldb::SBDebugger &debugger) {
    if (long version = hostMajorVersion(); version != LLVM_VERSION_MAJOR)
        return refuse(debugger, "this ptrail was built for LLDB " +
                                    std::to_string(LLVM_VERSION_MAJOR) + ", not for LLDB " +
                                    std::to_string(version) +
                                    "; build it again with -DLLDB_ROOT=<this LLDB's prefix>");
    if (const char *changed = findChangedClass(debugger))
        return refuse(debugger,
                      std::string("this LLDB's class ") + changed +
                          " is not laid out as in the headers that ptrail was built with; "
                          "build it again with this LLDB's own headers and C++ library");
    if (!claimTraceCommands(debugger))
        return true;
    offerPythonModule();
    std::shared_ptr<Session> session = Session::create(debugger);
    return (addCommands(debugger, session) && watchTargetDeletion(debugger, session) &&
            addReplayCommands(debugger, session) && watchProcessEndings(debugger, session)) ||
           refuse(debugger, "this LLDB lacks commands that ptrail builds on");
}

} // namespace
} // namespace ptrail

namespace lldb {

// NOLINTNEXTLINE(performance-unnecessary-value-param): LLDB looks this signature up
PTRAIL_API bool PluginInitialize(SBDebugger debugger) {
    ptrail::exposeLibraryAt(__builtin_return_address(0));
    return ptrail::initialize(debugger);
}

} // namespace lldb
