#include "lldb/host/addresses.h"
#include "lldb/host/host.h"
#include "lldb/scoped_setting.h"

extern "C" {
#include "commands/host/lines.h"
}

#include <lldb/API/SBFrame.h>
#include <lldb/API/SBSourceManager.h>
#include <lldb/API/SBStream.h>

#include <cstring>

namespace ptrail {
namespace {

ptrail_error *findDebugFile(ptrail_context *context, const ptrail_code_address *code,
                            ptrail_arena *arena, const char **path) {
    lldb::SBModule module = resolveModule(*context, *code);
    lldb::SBFileSpec file = module.GetSymbolFileSpec();
    *path = nullptr;
    if (!file || file == module.GetFileSpec())
        return nullptr;
    *path = ptrail_arena_copy_string(arena, pathOf(file).c_str());
    return *path ? nullptr : ptrail_out_of_memory();
}

ptrail_error *readSource(ptrail_context *context, const char *path, uint32_t firstLine,
                         uint32_t count, ptrail_arena *arena, const char **texts) {
    ScopedSetting plain(context->debugger, "highlight-source", "false");
    lldb::SBStream stream;
    context->target.GetSourceManager().DisplaySourceLinesWithLineNumbers(
        lldb::SBFileSpec(path, false), firstLine, 0, count - 1, "", stream);
    char *rest = ptrail_arena_copy_string(arena, stream.GetSize() ? stream.GetData() : "");
    if (!rest)
        return ptrail_out_of_memory();
    // Each line comes after its number and a tab.
    for (uint32_t i = 0; i < count && rest; i++)
        if (const char *tab = strchr(strsep(&rest, "\n"), '\t'))
            texts[i] = tab + 1;
    return nullptr;
}

ptrail_error *findSelectedCaller(ptrail_context *context, ptrail_arena *arena, uint64_t *address,
                                 ptrail_scope *scope) {
    lldb::SBFrame frame = context->thread.GetSelectedFrame();
    lldb::SBLineEntry line = frame.GetLineEntry();
    if (!frame || !frame.GetFrameID() || !line || !line.GetLine())
        return nullptr;
    // Frames that are inlined into the innermost have its address, not one to return to.
    *address = frame.GetPC() - (frame.GetPC() != context->thread.GetFrameAtIndex(0).GetPC());
    scope->name = plainName(frame.GetFunctionName());
    scope->line = line.GetLine();
    scope->file = ptrail_arena_copy_string(arena, pathOf(line.GetFileSpec()).c_str());
    return scope->file ? nullptr : ptrail_out_of_memory();
}

} // namespace

const ptrail_lines_host linesHost = {findDebugFile, readSource, findSelectedCaller};

} // namespace ptrail
