// Built with -fno-access-control.
//
// LLDB takes a watchpoint's old value from the last time it looked, and the new one from memory. In
// a trace the first may be from any moment, and going back the second is not written yet.
#include "lldb/internals/replay/replay.h"

#include <lldb/API/SBData.h>
#include <lldb/API/SBValue.h>
#include <lldb/API/SBWatchpoint.h>
#include <lldb/Breakpoint/Watchpoint.h>
#include <lldb/Target/StopInfo.h>
#include <lldb/Target/Target.h>
#include <lldb/Target/Thread.h>

using namespace lldb_private;

namespace ptrail {
namespace {

class WriteStop : public StopInfo {
public:
    WriteStop(Thread &thread, const lldb::StopInfoSP &original,
              const std::shared_ptr<ServedProcess> &served)
        : StopInfo(thread, original->GetValue()), m_original(original), m_served(served) {}

    lldb::StopReason GetStopReason() const override { return lldb::eStopReasonWatchpoint; }
    const char *GetDescription() override { return m_original->GetDescription(); }
    bool ShouldStop(Event *event) override { return m_original->ShouldStop(event); }
#if LLVM_VERSION_MAJOR >= 22
    uint32_t GetStopReasonDataCount() const override {
        return m_original->GetStopReasonDataCount();
    }
    uint64_t GetStopReasonDataAtIndex(uint32_t index) override {
        return m_original->GetStopReasonDataAtIndex(index);
    }
#endif

    // The watchpoint's condition and commands see the new value too.
    void PerformAction(Event *event) override {
        view(PTRAIL_VIEW_BEFORE_WRITE);
        noteWatchedValues(*GetThread()->GetProcess());
        view(PTRAIL_VIEW_AFTER_WRITE);
        m_original->PerformAction(event);
        view(PTRAIL_VIEW_NOW);
    }

private:
    void view(ptrail_memory_view view) const {
        if (std::shared_ptr<ServedProcess> served = m_served.lock())
            ptrail_replay_view_memory(served->replay, view);
        lldb::ProcessSP process = GetThread()->GetProcess();
        std::lock_guard guard(process->m_memory_cache.m_mutex);
        process->m_memory_cache.m_L1_cache.clear();
        process->m_memory_cache.m_L2_cache.clear();
        process->m_mod_id.BumpMemoryID();
    }

    lldb::StopInfoSP m_original;
    std::weak_ptr<ServedProcess> m_served;
};

} // namespace

lldb::StopInfoSP reportWrite(Thread &thread, const lldb::StopInfoSP &original,
                             const std::shared_ptr<ServedProcess> &served) {
    return std::make_shared<WriteStop>(thread, original, served);
}

void noteWatchedValues(Process &process) {
    lldb::SBTarget target(process.CalculateTarget());
    for (uint32_t index = 0; index < target.GetNumWatchpoints(); index++) {
        lldb::SBWatchpoint watchpoint = target.GetWatchpointAtIndex(index);
        lldb::SBType type = watchpoint.GetType();
        lldb::SBAddress address(watchpoint.GetWatchAddress(), target);
        lldb::SBData bytes = target.CreateValueFromAddress("watched", address, type).GetData();
        if (lldb::ValueObjectSP value = target.CreateValueFromData("watched", bytes, type).GetSP())
            watchpoint.GetSP()->m_new_value_sp = value;
    }
}

} // namespace ptrail
