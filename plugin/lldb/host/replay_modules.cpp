#include "lldb/host/replay_modules.h"

#include <lldb/API/SBAddress.h>
#include <lldb/API/SBBreakpointLocation.h>
#include <lldb/API/SBModuleSpec.h>
#include <lldb/API/SBSymbol.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

namespace ptrail {
namespace {

std::vector<ptrail_replay_module> listModules(ptrail_replay *replay, const ptrail_space *space) {
    std::vector<ptrail_replay_module> modules;
    auto add = [](void *context, const ptrail_replay_module *module) {
        auto &list = *static_cast<std::vector<ptrail_replay_module> *>(context);
        if (list.empty() || list.back().file != module->file || list.back().bias != module->bias)
            list.push_back(*module);
    };
    ptrail_replay_list_modules(replay, space, add, &modules);
    return modules;
}

// A file that LLDB cannot read costs only its symbols. LLDB is not told the path that was traced,
// or it would hand this copy to any later target for that path.
lldb::SBModule addModule(lldb::SBTarget &target, const ptrail_replay_module &described) {
    lldb::SBModuleSpec spec;
    spec.SetFileSpec(lldb::SBFileSpec(described.file, false));

    if (described.debug_file)
        spec.SetSymbolFileSpec(lldb::SBFileSpec(described.debug_file, false));
    return target.AddModule(spec);
}

template <typename List, typename Item> bool contains(const List &list, const Item &item) {
    return std::find(list.begin(), list.end(), item) != list.end();
}

} // namespace

lldb::SBModule PastModules::moduleFor(lldb::SBTarget &target,
                                      const ptrail_replay_module &described) {
    auto [entry, isNew] = m_byFile.try_emplace(described.file);
    if (isNew) {
        uint32_t count = target.GetNumModules();
        entry->second = addModule(target, described);
        m_hidden.emplace_back(entry->second);
        if (target.GetNumModules() > count)
            m_added.push_back(entry->second);
    }
    return entry->second;
}

const char *PastModules::fileOf(const lldb::SBModule &module) const {
    for (const auto &[file, each] : m_byFile)
        if (each == module)
            return file.c_str();
    return nullptr;
}

void PastModules::prepare(lldb::SBTarget target, ptrail_replay *replay) {
    if (std::exchange(m_isPrepared, true))
        return;
    m_isLive = true;
    for (const ptrail_replay_module &described : listModules(replay, nullptr)) {
        // The target may know a file by another path than the trace does.
        lldb::SBAddress address = target.ResolveLoadAddress(described.address);
        if (address.GetModule() && address.GetFileAddress() == described.address - described.bias) {
            m_present.push_back({address.GetModule(), described.bias});
            if (m_byFile.try_emplace(described.file, address.GetModule()).second)
                m_hidden.emplace_back(address.GetModule());
        }
        moduleFor(target, described);
    }
    m_shown = m_present;
}

// glibc lists its modules from `_r_debug`, each record beginning with the module's bias.
void PastModules::findLinkMaps(lldb::SBTarget &target) {
    constexpr lldb::addr_t FIRST_OFFSET = 8, NEXT_OFFSET = 24;
    lldb::SBProcess process = target.GetProcess();
    lldb::SBError error;
    lldb::addr_t record = 0;
    for (Loaded &loaded : m_shown)
        if (!strncmp(loaded.module.GetFileSpec().GetFilename() ?: "", "ld-", 3))
            record = process.ReadPointerFromMemory(
                loaded.module.FindSymbol("_r_debug").GetStartAddress().GetLoadAddress(target) +
                    FIRST_OFFSET,
                error);
    for (std::set<lldb::addr_t> seen; record && error.Success() && seen.insert(record).second;) {
        lldb::addr_t bias = process.ReadPointerFromMemory(record, error);
        for (const Loaded &loaded : m_shown)
            if (error.Success() && loaded.bias == bias)
                setLinkMap(process, loaded.module, record, bias);
        record = process.ReadPointerFromMemory(record + NEXT_OFFSET, error);
    }
}

void PastModules::show(lldb::SBTarget target, ptrail_replay *replay, const ptrail_space *space) {
    if (space && space == m_space)
        return;
    m_space = space;
    std::vector<Loaded> wanted = m_present;
    if (space) {
        wanted.clear();
        for (const ptrail_replay_module &described : listModules(replay, space))
            wanted.push_back({moduleFor(target, described), described.bias});
    }
    for (const Loaded &loaded : m_shown)
        if (!contains(wanted, loaded))
            target.ClearModuleLoadAddress(loaded.module);
    for (const Loaded &loaded : wanted)
        if (!contains(m_shown, loaded))
            target.SetModuleLoadAddress(loaded.module, loaded.bias);
    m_shown = std::move(wanted);
    if (space && !m_isLive && ptrail_replay_had_values(replay))
        findLinkMaps(target);
    if (space)
        return;
    for (lldb::SBModule &module : m_added)
        target.RemoveModule(module);
    *this = {};
}

void PastModules::fill(lldb::SBTarget target, ptrail_replay *replay) {
    m_isPrepared = true;
    // The first module is taken for the program, and must not be the one before an exec.
    withoutProcess(target, [&] {
        for (const ptrail_replay_module &described : listModules(replay, nullptr)) {
            Loaded loaded = {moduleFor(target, described), described.bias};
            if (described.address != PTRAIL_NOT_MAPPED)
                m_shown.push_back(loaded);
        }
    });
    for (const Loaded &loaded : m_shown)
        placeModule(target, loaded.module, loaded.bias);
    // Breakpoints that the target began with have found their addresses, and now need sites.
    for (uint32_t index = 0; index < target.GetNumBreakpoints(); index++)
        if (lldb::SBBreakpoint breakpoint = target.GetBreakpointAtIndex(index);
            breakpoint.IsEnabled()) {
            breakpoint.SetEnabled(false);
            breakpoint.SetEnabled(true);
        }
}

} // namespace ptrail
