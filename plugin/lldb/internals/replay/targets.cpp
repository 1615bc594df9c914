// Built with -fno-access-control.
//
// Making the targets that show a trace.
#include "lldb/internals/replay/replay.h"

#include <lldb/API/SBListener.h>
#include <lldb/API/SBStream.h>
#include <lldb/Core/Module.h>
#include <lldb/Core/Section.h>
#include <lldb/Interpreter/CommandReturnObject.h>
#include <lldb/Interpreter/OptionValueProperties.h>
#include <lldb/Symbol/ObjectFile.h>
#include <lldb/Target/DynamicLoader.h>
#include <lldb/Target/Platform.h>
#include <lldb/Target/Process.h>
#include <lldb/Target/Target.h>
#include <lldb/Target/Thread.h>

using namespace lldb_private;

namespace ptrail {
namespace {

// Targets share their modules.
std::mutex hiddenMutex;
std::map<const Section *, unsigned> hiddenCounts;

} // namespace

// The SB API would read the module's symbols first.
HiddenData::HiddenData(const lldb::SBModule &module) {
    ObjectFile *file = module.m_opaque_sp ? module.m_opaque_sp->GetObjectFile() : nullptr;
    if (SectionList *sections = file ? file->GetSectionList() : nullptr)
        hide(*sections);
}

// LLDB never reads an encrypted section from its file.
void HiddenData::hide(SectionList &sections) {
    for (const lldb::SectionSP &section : sections) {
        hide(section->GetChildren());
        if (!section->m_writable)
            continue;
        std::lock_guard guard(hiddenMutex);
        m_sections.push_back(section);
        hiddenCounts[section.get()]++;
        section->SetIsEncrypted(true);
    }
}

HiddenData::~HiddenData() {
    std::lock_guard guard(hiddenMutex);
    for (const lldb::SectionSP &section : m_sections)
        if (!--hiddenCounts[section.get()]) {
            hiddenCounts.erase(section.get());
            section->SetIsEncrypted(false);
        }
}

Muted::Muted(const lldb::SBBroadcaster &broadcaster) {
    if (!broadcaster.IsValid())
        return;
    auto object = broadcaster.m_opaque_ptr->m_broadcaster_sp;
    std::lock_guard guard(object->m_listeners_mutex);
    object->m_hijacking_listeners.push_back(lldb::SBListener("ptrail.muted").m_opaque_sp);
    object->m_hijacking_masks.push_back(UINT32_MAX);
    m_restore = [object] {
        std::lock_guard guard(object->m_listeners_mutex);
        if (object->m_hijacking_listeners.empty())
            return;
        object->m_hijacking_listeners.pop_back();
        object->m_hijacking_masks.pop_back();
    };
}

Muted::~Muted() {
    if (m_restore)
        m_restore();
}

lldb::SBProcess connectQuietly(lldb::SBTarget &target, lldb::SBPlatform &platform, const char *url,
                               lldb::SBError &error) {
    Target &object = *target.m_opaque_sp;
    lldb::SBStream ignored;
    return platform.m_opaque_sp->ConnectProcessSynchronous(url, "gdb-remote", object.GetDebugger(),
                                                           ignored.ref(), &object, error.ref());
}

void withoutProcess(lldb::SBTarget &target, const std::function<void()> &work) {
    lldb::ProcessSP process = std::exchange(target.m_opaque_sp->m_process_sp, nullptr);
    work();
    target.m_opaque_sp->m_process_sp = std::move(process);
}

void labelTarget(lldb::SBTarget &target, const std::string &label) {
    target.m_opaque_sp->m_label = label;
}

void renumberThread(lldb::SBThread thread, uint32_t index) {
    if (Thread *object = thread.get())
        const_cast<uint32_t &>(object->m_index_id) = index;
}

// LLDB gives each new target copies of its dummy target's breakpoints, with all their options.
void withBreakpointsOf(lldb::SBTarget &model, const std::function<lldb::SBTarget()> &work) {
    BreakpointList &originals = model.m_opaque_sp->m_breakpoint_list;
    BreakpointList &dummies = model.GetDebugger().GetDummyTarget().m_opaque_sp->m_breakpoint_list;
    std::scoped_lock guard(originals.m_mutex, dummies.m_mutex);
    auto usual = std::exchange(dummies.m_breakpoints, originals.m_breakpoints);
    lldb::SBTarget created = work();
    dummies.m_breakpoints = std::move(usual);
    if (!created.IsValid())
        return;
    BreakpointList &copies = created.m_opaque_sp->m_breakpoint_list;
    for (auto [copy, original] : llvm::zip(copies.m_breakpoints, originals.m_breakpoints))
        copy->m_bid = original->m_bid;
    copies.m_next_break_id = originals.m_next_break_id;
}

void shareSourceMap(lldb::SBTarget &from, lldb::SBTarget &to) {
    auto sourceMap = [](lldb::SBTarget &target) -> lldb::OptionValueSP & {
        auto &properties = target.m_opaque_sp->m_collection_sp->m_properties;
        return llvm::find_if(properties, [](auto &each) { return each.GetName() == "source-map"; })
            ->m_value_sp;
    };
    sourceMap(to) = sourceMap(from);
}

void setLinkMap(const lldb::SBProcess &process, const lldb::SBModule &module, lldb::addr_t linkMap,
                lldb::addr_t bias) {
    if (DynamicLoader *loader = process.GetSP()->m_dyld_up.get())
        loader->UpdateLoadedSections(module.m_opaque_sp, linkMap, bias, true);
}

bool isInteractive(lldb::SBCommandReturnObject &result) {
    return result.ref().m_interactive;
}

} // namespace ptrail
