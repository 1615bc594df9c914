#include "lldb/host/addresses.h"
#include "lldb/host/host.h"
#include "lldb/scoped_setting.h"

extern "C" {
#include "commands/host/lines.h"
}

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

} // namespace

const ptrail_lines_host linesHost = {findDebugFile, readSource};

} // namespace ptrail
