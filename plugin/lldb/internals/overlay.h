// Puts commands of ours among LLDB's own, which the SB API refuses to do. It rests on LLDB's
// private headers, whose layouts hold within one major version.
#ifndef PTRAIL_LLDB_INTERNALS_OVERLAY_H
#define PTRAIL_LLDB_INTERNALS_OVERLAY_H

#include <lldb/API/SBCommandReturnObject.h>
#include <lldb/API/SBDebugger.h>
#include <lldb/API/SBTarget.h>
#include <lldb/API/SBThread.h>

#include <functional>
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
    // Appends `text` to what has been offered, in place of the space that would end the word.
    std::function<void(const char *text)> continueOffers;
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

// For any command or setting, LLDB works out the selected frame, and reads its module's symbols for
// that. During `work`, it sees no target.
void withoutFrame(lldb::SBDebugger &debugger, const std::function<void()> &work);

// Puts a command among LLDB's own, in place of any with that path. Both give false if LLDB lacks
// the place for it.
bool addCommand(lldb::SBDebugger &debugger, const CommandDescription &description, Handler handler);
// Stands in front of one of LLDB's commands, which keeps its help, options and completion.
bool wrapCommand(lldb::SBDebugger &debugger, const char *path, Handler handler);
// Notes in the help of `trace` who provides it. Gives false if that was done before.
bool claimTraceCommands(lldb::SBDebugger &debugger);

} // namespace ptrail

#endif
