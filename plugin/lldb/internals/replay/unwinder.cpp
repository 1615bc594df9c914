// Built with -fno-access-control.
//
// A trace with no values has no stack in memory. LLDB gets the stack model's frames in place of
// those that its unwinder would find, so they need no unwind tables and no made-up registers.
#include "lldb/internals/replay/replay.h"

#include <lldb/Target/RegisterContext.h>
#include <lldb/Target/StackFrame.h>
#include <lldb/Target/Thread.h>
#include <lldb/Target/Unwind.h>
#include <lldb/Utility/RegisterValue.h>

using namespace lldb_private;

// Packaged LLDBs export nothing but the SB API, so deriving from RegisterContext takes private
// copies of the members that it does not define inline. Ours are read-only, and ask the thread.
// clang-format off
RegisterContext::RegisterContext(Thread &thread, uint32_t concrete_frame_idx)
    : m_thread(thread), m_concrete_frame_idx(concrete_frame_idx), m_stop_id() {}
RegisterContext::~RegisterContext() = default;
lldb::ByteOrder RegisterContext::GetByteOrder() { return lldb::eByteOrderLittle; }
bool RegisterContext::ReadAllRegisterValues(RegisterCheckpoint &) { return false; }
bool RegisterContext::WriteAllRegisterValues(const RegisterCheckpoint &) { return false; }
uint32_t RegisterContext::NumSupportedHardwareBreakpoints() { return 0; }
uint32_t RegisterContext::SetHardwareBreakpoint(lldb::addr_t, size_t) { return LLDB_INVALID_INDEX32; }
bool RegisterContext::ClearHardwareBreakpoint(uint32_t) { return false; }
uint32_t RegisterContext::NumSupportedHardwareWatchpoints() { return 0; }
uint32_t RegisterContext::SetHardwareWatchpoint(lldb::addr_t, size_t, bool, bool) { return LLDB_INVALID_INDEX32; }
bool RegisterContext::ClearHardwareWatchpoint(uint32_t) { return false; }
bool RegisterContext::HardwareSingleStep(bool) { return false; }
lldb::tid_t RegisterContext::GetThreadID() const { return m_thread.GetID(); }
lldb::TargetSP RegisterContext::CalculateTarget() { return m_thread.CalculateTarget(); }
lldb::ProcessSP RegisterContext::CalculateProcess() { return m_thread.CalculateProcess(); }
lldb::ThreadSP RegisterContext::CalculateThread() { return m_thread.CalculateThread(); }
lldb::StackFrameSP RegisterContext::CalculateStackFrame() { return m_thread.GetFrameWithConcreteFrameIndex(m_concrete_frame_idx); }
void RegisterContext::CalculateExecutionContext(ExecutionContext &exe_ctx) { m_thread.CalculateExecutionContext(exe_ctx); }
// clang-format on

uint32_t RegisterContext::ConvertRegisterKindToRegisterNumber(lldb::RegisterKind kind,
                                                              uint32_t num) {
    return m_thread.GetRegisterContext()->ConvertRegisterKindToRegisterNumber(kind, num);
}

Status RegisterContext::ReadRegisterValueFromMemory(const RegisterInfo *reg_info,
                                                    lldb::addr_t src_addr, uint32_t src_len,
                                                    RegisterValue &reg_value) {
    return m_thread.GetRegisterContext()->ReadRegisterValueFromMemory(reg_info, src_addr, src_len,
                                                                      reg_value);
}

Status RegisterContext::WriteRegisterValueToMemory(const RegisterInfo *reg_info,
                                                   lldb::addr_t dst_addr, uint32_t dst_len,
                                                   const RegisterValue &reg_value) {
    return m_thread.GetRegisterContext()->WriteRegisterValueToMemory(reg_info, dst_addr, dst_len,
                                                                     reg_value);
}

namespace ptrail {
namespace {

// The registers of a caller, of which only the address is known.
class CallerRegisters : public RegisterContext {
public:
    CallerRegisters(Thread &thread, uint32_t index, const ptrail_replay_frame &frame)
        : RegisterContext(thread, index), m_innermost(thread.GetRegisterContext()), m_frame(frame) {
    }

    void InvalidateAllRegisters() override {}
    size_t GetRegisterCount() override { return m_innermost->GetRegisterCount(); }
    size_t GetRegisterSetCount() override { return m_innermost->GetRegisterSetCount(); }
    const RegisterSet *GetRegisterSet(size_t index) override {
        return m_innermost->GetRegisterSet(index);
    }
    const RegisterInfo *GetRegisterInfoAtIndex(size_t index) override {
        return m_innermost->GetRegisterInfoAtIndex(index);
    }
    bool WriteRegister(const RegisterInfo *, const RegisterValue &) override { return false; }
    bool BehavesLikeZerothFrame() const override { return m_frame.is_at_address; }

    // The innermost frame's value has the right type, and we need only change its bits.
    bool ReadRegister(const RegisterInfo *info, RegisterValue &value) override {
        if (info->kinds[lldb::eRegisterKindGeneric] != LLDB_REGNUM_GENERIC_PC ||
            !m_innermost->ReadRegister(info, value))
            return false;
        value.m_scalar.m_integer.U.VAL = m_frame.address;
        return true;
    }

private:
    lldb::RegisterContextSP m_innermost;
    ptrail_replay_frame m_frame;
};

class ReplayUnwinder : public Unwind {
public:
    ReplayUnwinder(Thread &thread, std::shared_ptr<ServedProcess> served)
        : Unwind(thread), m_served(std::move(served)), m_real(std::move(thread.m_unwinder_up)) {}

    void DoClear() override { m_real->Clear(); }

    uint32_t DoGetFrameCount() override {
        if (hasValues())
            return m_real->GetFrameCount();
        uint32_t count = 0;
        for (ptrail_replay_frame frame; find(count, frame);)
            count++;
        return count;
    }

    bool DoGetFrameInfoAtIndex(uint32_t index, lldb::addr_t &frameAddress, lldb::addr_t &address,
                               bool &isAtAddress) override {
        if (hasValues())
            return m_real->GetFrameInfoAtIndex(index, frameAddress, address, isAtAddress);
        ptrail_replay_frame frame;
        if (!find(index, frame))
            return false;
        frameAddress = frame.frame_address;
        address = frame.address;
        isAtAddress = frame.is_at_address;
        return true;
    }

    lldb::RegisterContextSP DoCreateRegisterContextForFrame(StackFrame *caller) override {
        if (hasValues())
            return m_real->CreateRegisterContextForFrame(caller);
        uint32_t index = caller->m_concrete_frame_index;
        ptrail_replay_frame frame;
        return find(index, frame) ? std::make_shared<CallerRegisters>(m_thread, index, frame)
                                  : nullptr;
    }

private:
    bool hasValues() const { return ptrail_replay_has_values(m_served->replay, m_thread.GetID()); }

    bool find(uint32_t index, ptrail_replay_frame &frame) const {
        return ptrail_replay_frame_at(m_served->replay, m_thread.GetID(), index, &frame);
    }

    std::shared_ptr<ServedProcess> m_served;
    std::unique_ptr<Unwind> m_real;
};

} // namespace

void lendFrames(Thread &thread, const std::shared_ptr<ServedProcess> &served) {
    std::lock_guard guard(thread.m_frame_mutex);
    thread.GetUnwinder(); // LLDB makes its own when first asked
    thread.m_unwinder_up = std::make_unique<ReplayUnwinder>(thread, served);
}

} // namespace ptrail
