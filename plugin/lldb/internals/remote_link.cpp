// LLDB's command for sending a packet cuts the reply at a NUL, so
// binary data comes through a virtual member of its private Process class instead.
#include "lldb/internals/remote_link.h"

#include "lldb/internals/stop_hooks.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBExecutionContext.h>
#include <lldb/API/SBTarget.h>
#include <lldb/Target/Process.h>

extern "C" {
#include "base/error.h"
}

namespace ptrail {
namespace {

ptrail_error *copyReply(const void *bytes, size_t size, ptrail_remote_reply *reply) {
    auto *copy = static_cast<char *>(calloc(size + 1, 1));
    if (!copy)
        return ptrail_out_of_memory();
    std::copy_n(static_cast<const char *>(bytes), size, copy);
    *reply = {copy, size};
    return nullptr;
}

ptrail_error *checkStopped(lldb::SBProcess &process) {
    return process.GetState() == lldb::eStateStopped ? nullptr
                                                     : ptrail_fail("the process is not stopped");
}

// Our packets hold no single quote.
ptrail_error *send(void *context, const char *packet, ptrail_remote_reply *reply) {
    auto &process = *static_cast<lldb::SBProcess *>(context);
    PTRAIL_TRY(checkStopped(process));
    std::string command = std::string("process plugin packet send '") + packet + "'";
    lldb::SBExecutionContext where(process);
    lldb::SBCommandReturnObject result;
    process.GetTarget().GetDebugger().GetCommandInterpreter().HandleCommand(command.c_str(), where,
                                                                            result);
    if (!result.Succeeded())
        return ptrail_fail("the process is not debugged through a server");
    constexpr std::string_view label = "\nresponse: ", unsupported = "\nerror: UNIMPLEMENTED";
    std::string_view text = result.GetOutput();
    size_t start = text.find(label);
    if (start == text.npos || text.find(unsupported) != text.npos)
        return copyReply("", 0, reply);
    text.remove_prefix(start + label.size());
    return copyReply(text.data(), text.find_last_not_of('\n') + 1, reply);
}

ptrail_error *getBinaryData(void *context, const char *kind, const uint64_t *tid,
                            const uint64_t *cpu, ptrail_remote_reply *reply) {
    auto &process = *static_cast<lldb::SBProcess *>(context);
    PTRAIL_TRY(checkStopped(process));
    lldb_private::TraceGetBinaryDataRequest request{PTRAIL_REMOTE_TRACE_TYPE, kind};
    if (tid)
        request.tid = *tid;
    if (cpu)
        request.cpu_id = static_cast<lldb::cpu_id_t>(*cpu);
    // Volatile, lest the compiler inline the default bodies, whose symbols LLDB does not export.
    const volatile auto fetch = &lldb_private::Process::TraceGetBinaryData;
    const volatile auto describe = &llvm::ErrorInfoBase::message;
    llvm::Expected<std::vector<uint8_t>> data = (*process.GetSP().*fetch)(request);
    if (!data)
        return ptrail_fail("%s", (*data.takeError().takePayload().*describe)().c_str());
    return copyReply(data->data(), data->size(), reply);
}

void release(void *context) {
    delete static_cast<lldb::SBProcess *>(context);
}

} // namespace

ptrail_remote_link makeRemoteLink(const lldb::SBProcess &process) {
    return {send, getBinaryData, release, new lldb::SBProcess(process), makeStopHooks(process)};
}

} // namespace ptrail
