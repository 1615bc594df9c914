// What ptrail needs of LLDB's objects that the SB API does not offer. It rests on LLDB's private
// headers, whose layouts hold within one major version.
#ifndef PTRAIL_LLDB_INTERNALS_INTERNALS_H
#define PTRAIL_LLDB_INTERNALS_INTERNALS_H

#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBInstructionList.h>
#include <lldb/API/SBProcess.h>
#include <lldb/API/SBSymbolContext.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>

#include <functional>

namespace ptrail {

// The first class whose members are not where the headers of the build put them, or null. Nothing
// else in this folder may be called unless it is null.
const char *findChangedClass(lldb::SBDebugger &debugger);

// What a command has written so far, less its errors. It may be changed.
std::string &outputOf(lldb::SBCommandReturnObject &result);
// The same for its errors and warnings. Null if it has never had any.
std::string *errorsOf(lldb::SBCommandReturnObject &result);
// If the result is headed for the user's terminal, prints and forgets its output so far.
bool drainToTerminal(lldb::SBDebugger &debugger, lldb::SBCommandReturnObject &result);

// LLDB forgets the index of a thread that exits. After this it is kept, from this stop on.
void keepThreadIndexes(const lldb::SBProcess &process);
// The index that a thread had, or else the next one, which is then kept for it.
uint32_t threadIndexFor(const lldb::SBProcess &process, lldb::tid_t tid);

// Gives a process an id of any size.
void adoptProcess(const lldb::SBProcess &process, lldb::pid_t pid);

// Unlike SBTarget::SetModuleLoadAddress(), tells no one: listeners would read the module's symbols.
void placeModule(lldb::SBTarget &target, const lldb::SBModule &module, lldb::addr_t bias);

// Breakpoints that `work` creates use up no id, and leave the last created one as it was.
void keepingBreakpointNumbers(lldb::SBTarget &target, const std::function<void()> &work);

// Equal for the same object, and null for an invalid one.
const void *identityOf(const lldb::SBTarget &target);
const void *identityOf(const lldb::SBSymbol &symbol);
const void *identityOf(const lldb::SBFunction &function);
const void *identityOf(const lldb::SBBlock &block);

// Makes `list` hold the instruction that `bytes` begin with. The SB API would set up a whole new
// disassembler for it, and show file addresses in place of load addresses.
void disassembleAgain(lldb::SBInstructionList &list, const lldb::SBAddress &address,
                      const uint8_t *bytes, size_t size);

} // namespace ptrail

#endif
