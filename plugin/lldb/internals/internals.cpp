#include "lldb/internals/internals.h"

#include "lldb/internals/state_changes.h"

#include <lldb/API/SBFile.h>
#include <lldb/Core/Disassembler.h>
#include <lldb/Core/Module.h>
#include <lldb/Interpreter/CommandReturnObject.h>
#include <lldb/Symbol/ObjectFile.h>
#include <lldb/Target/Process.h>
#include <lldb/Target/Target.h>
#include <lldb/Target/Thread.h>

using namespace lldb_private;

namespace ptrail {

// Null until something has been written.
static std::string *textOf(StreamTee &streams) {
    lldb::StreamSP stream = streams.GetStreamAtIndex(CommandReturnObject::eStreamStringIndex);
    return stream ? &static_cast<StreamString &>(*stream).m_packet : nullptr;
}

std::string &outputOf(lldb::SBCommandReturnObject &result) {
    result.Printf("%s", ""); // creates the stream
    return *textOf(result.ref().m_out_stream);
}

std::string *errorsOf(lldb::SBCommandReturnObject &result) {
    return textOf(result.ref().m_err_stream);
}

bool drainToTerminal(lldb::SBDebugger &debugger, lldb::SBCommandReturnObject &result) {
    CommandReturnObject &object = result.ref();
    if (!object.m_interactive || object.GetImmediateOutputStream())
        return false;
    std::string *text = textOf(object.m_out_stream);
    if (!text)
        return true;
    lldb::SBFile terminal = debugger.GetOutputFile();
    size_t written = 0;
    terminal.Write(reinterpret_cast<const uint8_t *>(text->data()), text->size(), &written);
    terminal.Flush();
    text->erase(0, written);
    return text->empty();
}

namespace {

// Kept indexes lie in the process's own table, under keys that no thread has.
constexpr lldb::tid_t KEPT = lldb::tid_t{1} << 63;

void noteThreadIndexes(void *, Process *process, lldb::StateType state) {
    // LLDB tells only of the stops that users see, but of every resumption.
    if (state != lldb::eStateStopped && state != lldb::eStateRunning)
        return;
    std::lock_guard guard(process->m_thread_mutex);
    for (const lldb::ThreadSP &thread : process->m_thread_list.m_threads)
        process->m_thread_id_to_index_id_map[thread->GetID() | KEPT] = thread->m_index_id;
}

} // namespace

void keepThreadIndexes(const lldb::SBProcess &process) {
    lldb::ProcessSP object = process.GetSP();
    noteThreadIndexes(nullptr, object.get(), lldb::eStateStopped);
    notifyOfStateChanges(*object, noteThreadIndexes);
}

uint32_t threadIndexFor(const lldb::SBProcess &process, lldb::tid_t tid) {
    lldb::ProcessSP object = process.GetSP();
    auto [entry, isNew] = object->m_thread_id_to_index_id_map.try_emplace(tid | KEPT);
    if (isNew)
        entry->second = ++object->m_thread_index_id;
    return entry->second;
}

void adoptProcess(const lldb::SBProcess &process, lldb::pid_t pid) {
    if (lldb::ProcessSP object = process.m_opaque_wp.lock())
        object->SetID(pid);
}

void placeModule(lldb::SBTarget &target, const lldb::SBModule &module, lldb::addr_t bias) {
    if (ObjectFile *file = module.m_opaque_sp ? module.m_opaque_sp->GetObjectFile() : nullptr)
        file->SetLoadAddress(*target.m_opaque_sp, bias, true);
}

void keepingBreakpointNumbers(lldb::SBTarget &target, const std::function<void()> &work) {
    Target &object = *target.m_opaque_sp;
    lldb::break_id_t lastId = object.m_breakpoint_list.m_next_break_id;
    lldb::BreakpointSP lastCreated = object.m_last_created_breakpoint;
    work();
    object.m_breakpoint_list.m_next_break_id = lastId;
    object.m_last_created_breakpoint = std::move(lastCreated);
}

const void *identityOf(const lldb::SBTarget &target) {
    return target.m_opaque_sp.get();
}

const void *identityOf(const lldb::SBSymbol &symbol) {
    return symbol.m_opaque_ptr;
}

const void *identityOf(const lldb::SBFunction &function) {
    return function.m_opaque_ptr;
}

const void *identityOf(const lldb::SBBlock &block) {
    return block.m_opaque_ptr;
}

void disassembleAgain(lldb::SBInstructionList &list, const lldb::SBAddress &address,
                      const uint8_t *bytes, size_t size) {
    lldb::SBData data;
    lldb::SBError ignored;
    data.SetData(ignored, bytes, size, lldb::eByteOrderLittle, sizeof(lldb::addr_t));
    list.m_opaque_sp->DecodeInstructions(address.ref(), *data.m_opaque_sp, 0, 1, false, false);
}

} // namespace ptrail
