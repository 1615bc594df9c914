#include "lldb/host/replay_modules.h"

#include <lldb/API/SBAddress.h>
#include <lldb/API/SBBreakpointLocation.h>
#include <lldb/API/SBModuleSpec.h>

#include <algorithm>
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

// A file that LLDB cannot read costs only its symbols.
lldb::SBModule addModule(lldb::SBTarget &target, const ptrail_replay_module &described) {
    lldb::SBModuleSpec spec;
    spec.SetFileSpec(lldb::SBFileSpec(described.file, false));
    spec.SetPlatformFileSpec(lldb::SBFileSpec(described.system_path, false));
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

// A live target may know a file by another path than the trace does.
void PastModules::notePresent(lldb::SBTarget &target, ptrail_replay *replay) {
    for (const ptrail_replay_module &described : listModules(replay, nullptr)) {
        lldb::SBAddress address = target.ResolveLoadAddress(described.address);
        if (!address.GetModule() || address.GetFileAddress() != described.address - described.bias)
            continue;
        m_present.push_back({address.GetModule(), described.bias});
        if (m_byFile.try_emplace(described.file, address.GetModule()).second)
            m_hidden.emplace_back(address.GetModule());
    }
    m_shown = m_present;
}

void PastModules::show(lldb::SBTarget target, ptrail_replay *replay, const ptrail_space *space) {
    if (space == std::exchange(m_space, space))
        return;
    if (space && m_byFile.empty())
        notePresent(target, replay);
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
    if (space)
        return;
    for (lldb::SBModule &module : m_added)
        target.RemoveModule(module);
    *this = {};
}

void PastModules::fill(lldb::SBTarget target, ptrail_replay *replay) {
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
