// Built with -fno-access-control.
#include "lldb/internals/live.h"

#include <lldb/API/SBBreakpoint.h>
#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBFile.h>
#include <lldb/API/SBFileSpecList.h>
#include <lldb/Breakpoint/StoppointCallbackContext.h>
#include <lldb/Core/Debugger.h>
#include <lldb/Interpreter/CommandInterpreter.h>
#include <lldb/Interpreter/CommandReturnObject.h>
#include <lldb/Target/Process.h>
#include <lldb/Target/StopInfo.h>
#include <lldb/Target/Target.h>
#include <lldb/Target/Thread.h>

#include <unistd.h>

using namespace lldb_private;

namespace ptrail {
namespace {

constexpr const char *WATCH_KIND = "ptrail";

bool onBreakpoint(void *, StoppointCallbackContext *context, lldb::user_id_t, lldb::user_id_t) {
    lldb::ThreadSP thread = context->exe_ctx_ref.m_thread_wp.lock();
    std::string reason = watchedFunctionEntered(
        lldb::SBTarget(context->exe_ctx_ref.m_target_wp.lock()), lldb::SBThread(thread));
    if (!reason.empty() && thread && thread->m_stop_info_sp)
        thread->m_stop_info_sp->m_description = reason;
    return !reason.empty();
}

lldb::BreakpointSP findWatch(lldb::SBTarget &target) {
    BreakpointList &list = target.m_opaque_sp->m_internal_breakpoint_list;
    std::lock_guard guard(list.m_mutex);
    for (const lldb::BreakpointSP &breakpoint : list.m_breakpoints)
        if (breakpoint->m_kind_description == WATCH_KIND)
            return breakpoint;
    return nullptr;
}

void makeInternal(Target &target, const lldb::BreakpointSP &breakpoint) {
    BreakpointList &from = target.m_breakpoint_list, &to = target.m_internal_breakpoint_list;
    std::scoped_lock guard(from.m_mutex, to.m_mutex);
    llvm::erase(from.m_breakpoints, breakpoint);
    breakpoint->m_bid = --to.m_next_break_id;
    to.m_breakpoints.push_back(breakpoint);
}

} // namespace

void setPlatform(lldb::SBTarget &target, const lldb::SBPlatform &platform) {
    target.m_opaque_sp->SetPlatform(platform.m_opaque_sp);
}

bool runProcessCommand(lldb::SBDebugger &debugger, const char *name, const std::string &line,
                       lldb::SBCommandReturnObject &result) {
    CommandInterpreter &interpreter = *debugger.GetCommandInterpreter().get();
    // The interpreter still holds the process, or the lack of one, from before our command began.
    if (auto &contexts = interpreter.m_overriden_exe_contexts;
        !contexts.empty() && contexts.top().m_target_sp)
        contexts.top().m_process_sp = contexts.top().m_target_sp->m_process_sp;
    // `process continue` clears the result, with our output and our warnings.
    std::map<std::string *, std::string> earlier;
    for (std::string *text : {&outputOf(result), errorsOf(result)})
        if (text)
            earlier[text] = *text;
    // A new process takes its input from where the commands come. If that is a script, as with
    // `lldb -o`, it would never get the terminal's, and Ctrl-C would take 20 seconds.
    lldb::IOHandlerSP reader = interpreter.GetDebugger().m_io_handler_stack.Top();
    lldb::FileSP input = lldb::SBFile(stdin, false).m_opaque_sp;
    bool lendsTerminal = reader && !strcmp(name, "launch") && isatty(STDIN_FILENO);
    if (lendsTerminal)
        std::swap(reader->m_input_sp, input);
    interpreter.GetCommands().at("process")->GetSubcommandObject(name)->Execute(line.c_str(),
                                                                                result.ref());
    if (lendsTerminal)
        std::swap(reader->m_input_sp, input);
    for (const auto &[text, before] : earlier)
        if (text->rfind(before, 0) != 0)
            text->insert(0, before);
    return result.Succeeded();
}

void watchFunctions(lldb::SBTarget &target, std::vector<const char *> names) {
    if (findWatch(target))
        return;
    keepingBreakpointNumbers(target, [&] {
        lldb::BreakpointSP breakpoint =
            target
                .BreakpointCreateByNames(names.data(), static_cast<uint32_t>(names.size()),
                                         lldb::eFunctionNameTypeFull, {}, {})
                .m_opaque_wp.lock();
        if (!breakpoint)
            return;
        breakpoint->m_options.m_callback = onBreakpoint;
        breakpoint->m_kind_description = WATCH_KIND;
        makeInternal(*target.m_opaque_sp, breakpoint);
    });
}

void unwatchFunctions(lldb::SBTarget &target) {
    if (lldb::BreakpointSP breakpoint = findWatch(target))
        target.BreakpointDelete(breakpoint->m_bid);
}

} // namespace ptrail
