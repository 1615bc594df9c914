// What ptrail needs of LLDB that the SB API does not offer. Only internals.cpp sees LLDB's private
// headers, whose layouts hold within one major version.
#ifndef PTRAIL_LLDB_INTERNALS_H
#define PTRAIL_LLDB_INTERNALS_H

#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBInstructionList.h>
#include <lldb/API/SBSymbolContext.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace ptrail {

struct Invocation {
    lldb::SBDebugger debugger;
    // Those that the command applies to, as LLDB's own commands would see them; may be invalid.
    lldb::SBTarget target;
    lldb::SBThread thread;
    lldb::SBCommandReturnObject &result;
    const char *line; // what follows the command's name
    // Splits `line` as LLDB does, evaluating any `expression`.
    std::function<std::vector<std::string>()> words;
    // Runs the command that LLDB had under this name; empty if it had none.
    std::function<void(const char *line, lldb::SBCommandReturnObject &result)> runOriginal;
};

struct Completion {
    std::vector<std::string> words; // after the command's name; the last is the one to complete
    // Offers `word` if it begins with the one to complete.
    std::function<void(const std::string &word, const char *description)> offer;
    std::function<void(lldb::CommandArgumentType type)> offerAllOf;
};

struct Handler {
    std::function<void(const Invocation &)> execute;
    std::function<void(const Completion &)> complete; // may be empty
};

struct CommandDescription {
    const char *path, *summary, *syntax, *help;
    // What Enter adds to the command line when it repeats it; null if it does not.
    const char *repeatOption;
};

// As one word of a command line.
std::string quoted(const char *word);

// Puts a command among LLDB's own, in place of any with that path. Both give false if LLDB lacks
// the place for it.
bool addCommand(lldb::SBDebugger &debugger, const CommandDescription &description, Handler handler);
// Stands in front of one of LLDB's commands, which keeps its help, options and completion.
bool wrapCommand(lldb::SBDebugger &debugger, const char *path, Handler handler);
// Notes in the help of `trace` who provides it. Gives false if that was done before.
bool claimTraceCommands(lldb::SBDebugger &debugger);

// If the result is headed for the user's terminal, prints and forgets its output so far.
bool drainToTerminal(lldb::SBDebugger &debugger, lldb::SBCommandReturnObject &result);

// Makes a core file's thread a trace's: with an id of any size, perhaps a name, and without the
// signal that LLDB assumes to have stopped it.
void adoptThread(lldb::SBThread thread, lldb::tid_t tid, const char *name);

// Unlike SBTarget::SetModuleLoadAddress(), tells no one: listeners would read the module's symbols.
void placeModule(lldb::SBTarget &target, const lldb::SBModule &module, lldb::addr_t bias);

// Breakpoints that `work` creates use up no id, and leave the last created one as it was.
void keepingBreakpointNumbers(lldb::SBTarget &target, const std::function<void()> &work);

// Equal for the same object, and null for an invalid one.
const void *identityOf(const lldb::SBSymbol &symbol);
const void *identityOf(const lldb::SBFunction &function);
const void *identityOf(const lldb::SBBlock &block);

// Makes `list` hold the instruction that `bytes` begin with. The SB API would set up a whole new
// disassembler for it, and show file addresses in place of load addresses.
void disassembleAgain(lldb::SBInstructionList &list, const lldb::SBAddress &address,
                      const uint8_t *bytes, size_t size);

} // namespace ptrail

#endif
