// Checks that LLDB's objects are laid out as the headers that we were built with say. A vendor's
// patch or another C++ library can move members within one version.
//
// Each check compares a plain member with what the SB API says of it. The member lies at or behind
// those that this folder uses, so it moves if any of them does. No pointer is followed before the
// object that holds it has passed.
#include "lldb/internals/internals.h"

#include <lldb/API/SBBreakpoint.h>
#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBListener.h>
#include <lldb/Interpreter/CommandInterpreter.h>
#include <lldb/Interpreter/CommandReturnObject.h>
#include <lldb/Target/Process.h>
#include <lldb/Target/Target.h>

using namespace lldb_private;

namespace ptrail {
namespace {

constexpr uint32_t MARKER = 0x5a17c3e9;

const char *checkCommands(lldb::SBDebugger &debugger) {
    lldb::SBCommandReturnObject result;
    result.SetStatus(lldb::eReturnStatusQuit);
    if (result.ref().m_status != lldb::eReturnStatusQuit || !result.ref().m_interactive)
        return "CommandReturnObject";
    const CommandInterpreter &interpreter = *debugger.GetCommandInterpreter().get();
    if (&interpreter.m_debugger != debugger.get() || interpreter.m_comment_char != '#')
        return "CommandInterpreter";
    auto command = interpreter.m_command_dict.find("_regexp-bt");
    if (command == interpreter.m_command_dict.end() ||
        &command->second->m_interpreter != &interpreter ||
        command->second->m_cmd_name.size() != command->first.size() ||
        command->second->m_command_override_baton)
        return "CommandObject";
    return nullptr;
}

const char *checkTarget(lldb::SBDebugger &debugger, lldb::SBTarget &target) {
    const Target &object = *target.m_opaque_sp;
    lldb::SBBreakpoint breakpoint = target.BreakpointCreateByName("main");
    breakpoint.SetIgnoreCount(MARKER);
    lldb::BreakpointSP created = breakpoint.m_opaque_wp.lock();
    if (&object.m_debugger != debugger.get() || object.m_last_created_breakpoint != created ||
        object.m_breakpoint_list.m_next_break_id != breakpoint.GetID())
        return "Target";
    if (created->m_options.m_ignore_count != MARKER || !created->m_resolve_indirect_symbols)
        return "Breakpoint";

    // With no address to connect to, this makes a process and fails at once.
    lldb::SBListener listener("ptrail");
    lldb::SBError ignored;
    lldb::SBProcess process = target.ConnectRemote(listener, "", "gdb-remote", ignored);
    lldb::ProcessSP made = process.GetSP();
    if (!made || object.m_process_sp != made)
        return "Target";
    process.SetAddressMask(lldb::eAddressMaskTypeCode, MARKER);
    if (made->m_process_unique_id != process.GetUniqueID() ||
        &made->m_thread_list.m_process != made.get() || made->m_code_address_mask != MARKER)
        return "Process";
    return nullptr;
}

} // namespace

const char *findChangedClass(lldb::SBDebugger &debugger) {
    if (const char *changed = checkCommands(debugger))
        return changed;
    lldb::SBTarget selected = debugger.GetSelectedTarget(), scratch = debugger.CreateTarget("");
    const char *changed = scratch.IsValid() ? checkTarget(debugger, scratch) : "Target";
    debugger.DeleteTarget(scratch);
    if (selected.IsValid())
        debugger.SetSelectedTarget(selected);
    return changed;
}

} // namespace ptrail
