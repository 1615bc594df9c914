// Built with -fno-access-control.
//
// LLDB takes a process for one whose threads run forwards and can call functions. This file keeps
// its stop reasons, its unfinished steps and its expressions true to a process that is replayed.
#include "lldb/internals/replay/replay.h"

#include "lldb/internals/state_changes.h"
#include "lldb/internals/virtual_functions.h"

extern "C" {
#include "base/error.h"
#include "base/text/signal_name.h"
}

#include <lldb/API/SBAddress.h>
#include <lldb/Breakpoint/BreakpointLocation.h>
#include <lldb/Target/Process.h>
#include <lldb/Target/RegisterContext.h>
#include <lldb/Target/StopInfo.h>
#include <lldb/Target/Target.h>
#include <lldb/Target/Thread.h>
#include <lldb/Target/ThreadPlanStepOut.h>

using namespace lldb_private;

// As with RegisterContext in unwinder.cpp.
StopInfo::StopInfo(Thread &thread, uint64_t value)
    : m_thread_wp(thread.shared_from_this()), m_stop_id(), m_resume_id(), m_value(value),
      m_override_should_notify(eLazyBoolCalculate), m_override_should_stop(eLazyBoolCalculate) {}

bool StopInfo::IsValid() const {
    lldb::ThreadSP thread = m_thread_wp.lock();
    return thread && thread->GetProcess()->GetStopID() == m_stop_id;
}

namespace ptrail {
namespace {

std::mutex registryMutex;
std::map<const Process *, std::weak_ptr<ServedProcess>> registry;

std::shared_ptr<ServedProcess> servedOf(const Process *process) {
    std::lock_guard guard(registryMutex);
    auto found = registry.find(process);
    return found == registry.end() ? nullptr : found->second.lock();
}

// On the wire, the replay's own stops are exceptions, which would end a batch of commands and look
// like crashes in an editor.
class ReplayStop : public StopInfo {
public:
    ReplayStop(Thread &thread, const std::string &description, int signal = 0)
        : StopInfo(thread, signal) {
        m_description = description;
    }

    lldb::StopReason GetStopReason() const override {
        return m_value ? lldb::eStopReasonSignal : lldb::eStopReasonTrace;
    }
#if LLVM_VERSION_MAJOR >= 22
    uint32_t GetStopReasonDataCount() const override { return m_value != 0; }
    uint64_t GetStopReasonDataAtIndex(uint32_t index) override { return index ? 0 : m_value; }
#endif
};

// Null leaves the thread with no reason. Unless `stays` is left to be calculated, no action is run.
void setStop(Thread &thread, const lldb::StopInfoSP &stop, LazyBool stays = eLazyBoolYes) {
    const ProcessModID &now = thread.GetProcess()->m_mod_id;
    if (stop) {
        stop->m_thread_wp = thread.shared_from_this();
        stop->m_stop_id = now.GetStopID();
        stop->m_resume_id = now.GetResumeID();
        stop->m_override_should_stop = stays;
    }
    thread.m_stop_info_sp = stop;
    thread.m_stop_info_stop_id = now.GetStopID();
}

// Where LLDB 21 and later note a breakpoint that a thread is to hit as soon as it resumes.
lldb::addr_t exchangeUnexecutedBreakpoint([[maybe_unused]] Thread &thread, lldb::addr_t address) {
#if LLVM_VERSION_MAJOR >= 21
    std::swap(thread.m_stopped_at_unexecuted_bp, address);
#endif
    return address;
}

// What takes the keys for a running program. During a move it would swallow Ctrl-C.
lldb::IOHandlerSP exchangeKeyboard(Process &process, lldb::IOHandlerSP keyboard) {
    std::lock_guard guard(process.m_process_input_reader_mutex);
    return std::exchange(process.m_process_input_reader, std::move(keyboard));
}

void forEachPlan(Process &process, const std::function<void(lldb::tid_t, ThreadPlan &)> &visit) {
    for (auto &[tid, stack] : process.m_thread_plans.m_plans_list)
        for (const lldb::ThreadPlanSP &plan : stack.m_plans)
            visit(tid, *plan);
}

// A step that was cut short would go on at the next resume, from wherever that is.
void discardPlans(Process &process) {
    for (auto &[tid, stack] : process.m_thread_plans.m_plans_list) {
        stack.m_completed_plans.clear();
        while (stack.m_plans.size() > 1) {
            lldb::ThreadPlanSP plan = std::move(stack.m_plans.back());
            stack.m_plans.pop_back();
            plan->DidPop();
        }
    }
}

// LLDB would show 0 for a register that it cannot read.
void withholdReturnValues(Process &process) {
    forEachPlan(process, [](lldb::tid_t, ThreadPlan &plan) {
        if (plan.GetKind() == ThreadPlan::eKindStepOut)
            static_cast<ThreadPlanStepOut &>(plan).m_calculate_return_value = false;
    });
}

// With `listen`, the internal ones through which LLDB follows the dynamic loader and JIT compilers.
std::vector<uint64_t> sitesOf(BreakpointList &list, bool listen) {
    std::vector<uint64_t> addresses;
    std::lock_guard guard(list.m_mutex);
    for (const lldb::BreakpointSP &breakpoint : list.m_breakpoints)
        for (const lldb::BreakpointLocationSP &location : breakpoint->m_locations.m_locations)
            if (location->m_bp_site_sp && (!listen || breakpoint->m_options.m_callback))
                addresses.push_back(location->m_bp_site_sp->GetLoadAddress());
    return addresses;
}

std::vector<uint64_t> listeningBreakpoints(Target &target) {
    std::vector<uint64_t> addresses = sitesOf(target.m_internal_breakpoint_list, true),
                          wanted = sitesOf(target.m_breakpoint_list, false);
    llvm::erase_if(addresses,
                   [&](uint64_t address) { return llvm::is_contained(wanted, address); });
    return addresses;
}

// This runs on the thread that handles a process's stops first, before anyone else hears of them.
void onStateChange(void *, Process *process, lldb::StateType state) {
    std::shared_ptr<ServedProcess> served = servedOf(process);
    if (served && state == lldb::eStateStopped)
        served->arrive();
    else if (served && !ptrail_replay_had_values(served->replay))
        withholdReturnValues(*process);
}

size_t (*usualRead)(Process *, lldb::addr_t, void *, size_t, Status &);

// LLDB's cache holds lines of memory, and gives up on a line from its first unreadable byte on. In
// the past single bytes are unknown, which must not hide the variables that follow them.
size_t readPastUnknownBytes(Process *process, lldb::addr_t address, void *bytes, size_t size,
                            Status &error) {
    size_t count = usualRead(process, address, bytes, size, error);
    std::shared_ptr<ServedProcess> served = count < size ? servedOf(process) : nullptr;
    if (!served || !ptrail_replay_is_past(served->replay) ||
        !ptrail_replay_had_values(served->replay))
        return count;
    if (process->DoReadMemory(address, bytes, size, error) == size)
        return size;
    return usualRead(process, address, bytes, size, error); // only this calls a short read an error
}

using ThreadFacts = std::map<lldb::tid_t, ptrail_replay_thread_facts>;

ThreadFacts threadFacts(ptrail_replay *replay) {
    ThreadFacts facts;
    ptrail_replay_thread_facts each;
    for (size_t index = 0; ptrail_replay_thread_at(replay, index, &each); index++)
        facts[each.thread] = each;
    return facts;
}

} // namespace

ServedProcess::~ServedProcess() {
    ptrail_replay_server_destroy(server);
    ptrail_replay_release(replay);
}

std::shared_ptr<ServedProcess> ServedProcess::find(const lldb::SBProcess &process) {
    return servedOf(process.GetSP().get());
}

void ServedProcess::adopt(const lldb::SBProcess &process,
                          const std::shared_ptr<ServedProcess> &served) {
    lldb::ProcessSP object = process.GetSP();
    served->m_process = object;
    served->m_self = served;
    {
        std::lock_guard guard(registryMutex);
        for (auto entry = registry.begin(); entry != registry.end();)
            entry = entry->second.expired() ? registry.erase(entry) : std::next(entry);
        registry[object.get()] = served;
    }
    replaceVirtual(*object, &Process::ReadMemory, usualRead, readPastUnknownBytes);
    notifyOfStateChanges(*object, onStateChange);
    // While LLDB first asks whether threads have such facts, its other threads think that none has.
    served->adoptThreads(*object).front()->FetchThreadExtendedInfo();
}

std::vector<lldb::ThreadSP> ServedProcess::adoptThreads(Process &process) {
    std::vector<lldb::ThreadSP> threads = threadsOf(process);
    for (const lldb::ThreadSP &thread : threads)
        if (std::exchange(m_adopted[thread->GetID()], thread).lock() != thread) {
            lendFrames(*thread, m_self.lock());
            if (ptrail_replay_is_past(replay))
                thread->ClearStackFrames();
        }
    return threads;
}

ptrail_error *ServedProcess::depart() {
    lldb::ProcessSP process = m_process.lock();
    bool isInCall = false;
    forEachPlan(*process, [&](lldb::tid_t, ThreadPlan &plan) {
        isInCall |= plan.GetKind() == ThreadPlan::eKindCallFunction;
    });
    if (isInCall)
        return ptrail_fail("the process has stopped inside an expression; leave that with "
                           "'thread return -x' first");
    prepareModules();
    std::vector<uint64_t> ignored = listeningBreakpoints(process->GetTarget());
    PTRAIL_TRY(ptrail_replay_ignore(replay, ignored.data(), ignored.size()));
    discardPlans(*process);
    bool leavesPresent = !std::exchange(m_isAway, true);
    if (leavesPresent) {
        m_presentCanJit = std::exchange(process->m_can_jit, Process::eCanJITNo);
        m_presentKeyboard = exchangeKeyboard(*process, nullptr);
    }
    // Threads that have exited come back under the numbers that they had.
    ptrail_replay_thread_facts each;
    for (size_t index = 0;
         leavesPresent && !server && ptrail_replay_thread_at(replay, index, &each); index++)
        process->m_thread_id_to_index_id_map.try_emplace(each.thread,
                                                         threadIndexFor(process, each.thread));
    ThreadFacts facts = threadFacts(replay);
    for (const lldb::ThreadSP &thread : adoptThreads(*process)) {
        if (leavesPresent)
            m_present[thread->GetID()] = {
                thread->m_stop_info_sp, exchangeUnexecutedBreakpoint(*thread, LLDB_INVALID_ADDRESS),
                thread->GetName() ?: ""};
        setStop(*thread, nullptr);
        // The replay now hides each thread's address, so that LLDB steps none off a breakpoint.
        // Asking again costs two packets a thread.
        if (leavesPresent || facts[thread->GetID()].is_at_breakpoint)
            thread->GetRegisterContext()->InvalidateAllRegisters();
    }
    return nullptr;
}

// A live thread gets back the signal that it is yet to receive, and a recorded one its last reason.
void ServedProcess::explainEnd(Thread &thread, const ptrail_replay_thread_facts &facts,
                               const char *reason) {
    if (!server) {
        auto found = m_present.find(thread.GetID());
        if (found == m_present.end())
            return;
        const PresentThread &present = found->second;
        exchangeUnexecutedBreakpoint(thread, present.unexecutedBreakpoint);
        if (present.stop && present.stop->GetStopReason() == lldb::eStopReasonSignal)
            setStop(thread, present.stop);
    } else if (facts.signal || (facts.ending && !*reason)) {
        std::string text = facts.ending
                               ? facts.ending
                               : std::string("signal ") + ptrail_name_signal(facts.signal).text;
        setStop(thread, std::make_shared<ReplayStop>(
                            thread, *reason ? reason + (": " + text) : text, facts.signal));
    }
}

void ServedProcess::arrive() {
    ptrail_arrival arrival;
    lldb::ProcessSP process = m_process.lock();
    if (!process || !ptrail_replay_take_arrival(replay, &arrival))
        return;
    forgetFrames(*process); // until now, a step may have been kept from seeing values
    bool isPresent = !ptrail_replay_is_past(replay), isOurs = *arrival.reason;
#if LLVM_VERSION_MAJOR >= 21
    process->m_base_direction = lldb::eRunForward; // the replay remembers which way it is going
#endif
    if (isOurs && !arrival.is_transient)
        discardPlans(*process);
    showModules(isPresent ? nullptr : arrival.space);

    ThreadFacts facts = threadFacts(replay);
    for (const lldb::ThreadSP &thread : adoptThreads(*process)) {
        bool hasMoved = thread->GetID() == arrival.thread;
        const ptrail_replay_thread_facts &known = facts[thread->GetID()];
        if (auto present = m_present.find(thread->GetID()); present != m_present.end())
            thread->SetName(present->second.name.c_str());
        else if (known.name)
            thread->SetName(known.name);
        if (!hasMoved || isOurs) {
            exchangeUnexecutedBreakpoint(*thread, LLDB_INVALID_ADDRESS);
            setStop(*thread,
                    hasMoved ? std::make_shared<ReplayStop>(*thread, arrival.reason) : nullptr);
        }
        if (hasMoved && arrival.is_transient) {
            thread->m_stop_info_sp->OverrideShouldStop(false);
            thread->GetRegisterContext()->InvalidateAllRegisters();
            continue;
        }
        if (lldb::StopInfoSP stop = thread->m_stop_info_sp;
            stop && stop->GetStopReason() == lldb::eStopReasonWatchpoint)
            setStop(*thread, reportWrite(*thread, stop, m_self.lock()), eLazyBoolCalculate);
        if (arrival.is_at_end)
            explainEnd(*thread, known, hasMoved ? arrival.reason : "");
        if (hasMoved && (isOurs || arrival.is_at_end))
            process->m_thread_list.m_selected_tid = arrival.thread;
        if (hasMoved && isOurs)
            hideInlines(*thread, arrival.hidden_inlines, arrival.address);
    }
    if (isPresent) {
        process->m_can_jit = static_cast<decltype(process->m_can_jit)>(m_presentCanJit);
        if (m_presentKeyboard)
            exchangeKeyboard(*process, std::move(m_presentKeyboard));
        m_isAway = false;
        noteWatchedValues(*process);
        m_present.clear();
    } else {
        process->m_can_jit = Process::eCanJITNo;
    }
}

ptrail_resume_facts describeResume(const lldb::SBProcess &process) {
    lldb::ProcessSP object = process.GetSP();
    if (!object)
        return {};
    const lldb::EventSP &stop = object->m_mod_id.m_last_natural_stop_event;
    ptrail_resume_facts facts = {
        stop && static_cast<Process::ProcessEventData *>(stop->GetData())->m_restarted, false,
        object->m_thread_list.m_selected_tid};
    uint64_t selected = facts.thread;
    forEachPlan(*object, [&](lldb::tid_t tid, ThreadPlan &plan) {
        if (plan.IsBasePlan() || plan.GetKind() == ThreadPlan::eKindStepOverBreakpoint)
            return;
        if (!std::exchange(facts.is_stepping, true) || tid == selected)
            facts.thread = tid;
        if (tid != facts.thread)
            return;
        auto *out = plan.GetKind() == ThreadPlan::eKindStepOut
                        ? static_cast<ThreadPlanStepOut *>(&plan)
                        : nullptr;
        facts.wait = out ? out->m_return_bp_id : 0;
        facts.return_address = facts.wait ? out->m_return_addr : 0;
    });
    if (facts.return_address &&
        llvm::is_contained(sitesOf(object->GetTarget().m_breakpoint_list, false),
                           facts.return_address))
        facts.return_address = 0;
    return facts;
}

bool listUnplaced(const lldb::SBProcess &process, ptrail_unplaced_sink *add, void *sink) {
    lldb::ProcessSP object = process.GetSP();
    std::shared_ptr<ServedProcess> served = servedOf(object.get());
    if (!served)
        return true;
    BreakpointList &list = object->GetTarget().m_breakpoint_list;
    std::lock_guard guard(list.m_mutex);
    for (const lldb::BreakpointSP &breakpoint : list.m_breakpoints)
        for (const lldb::BreakpointLocationSP &location : breakpoint->m_locations.m_locations) {
            if (location->m_bp_site_sp || !breakpoint->m_options.IsEnabled())
                continue;
            lldb::SBAddress address(location->m_address);
            const char *file = served->fileOf(address.GetModule());
            if (file && !add(sink, file, address.GetFileAddress()))
                return false;
        }
    return true;
}

} // namespace ptrail
