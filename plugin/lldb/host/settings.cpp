#include "lldb/host/host.h"

extern "C" {
#include "commands/host/settings.h"
}

#include <lldb/API/SBStringList.h>

namespace ptrail {
namespace {

bool tryBuiltin(ptrail_context *context, ptrail_texts words, ptrail_arena *arena,
                const char **text) {
    std::string line;
    for (size_t index = 0; index < words.count; index++)
        line += (index ? " " : "") + quoted(words.items[index]);
    lldb::SBCommandReturnObject result;
    context->runOriginal(line.c_str(), result);
    bool failed = result.GetStatus() == lldb::eReturnStatusFailed;
    const char *said = failed ? result.GetError() : result.GetOutput();
    *text = ptrail_arena_copy_string(arena, said ? said : "");
    return !failed;
}

const char *builtinValue(ptrail_context *context, const char *name, ptrail_arena *arena) {
    lldb::SBStringList lines;
    withoutFrame(context->debugger, [&] {
        lines =
            lldb::SBDebugger::GetInternalVariableValue(name, context->debugger.GetInstanceName());
    });
    return lines.GetSize() ? ptrail_arena_copy_string(arena, lines.GetStringAtIndex(0)) : nullptr;
}

size_t terminalWidth(ptrail_context *context) {
    return context->debugger.GetTerminalWidth();
}

} // namespace

const ptrail_settings_host settingsHost = {tryBuiltin, builtinValue, terminalWidth};

} // namespace ptrail
