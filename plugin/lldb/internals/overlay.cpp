#include "lldb/internals/overlay.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBProcess.h>
#include <lldb/Interpreter/CommandInterpreter.h>
#include <lldb/Interpreter/CommandObjectMultiword.h>
#include <lldb/Interpreter/CommandReturnObject.h>

extern "C" {
#include "base/text/quoting.h"
}

#include <algorithm>
#include <sstream>

using namespace lldb_private;

// Packaged LLDBs export nothing but the SB API, so deriving from CommandObject takes private copies
// of the members that it does not define inline. Overlay overrides every one that does any work.
ExecutionContext::ExecutionContext() = default;
ExecutionContext::~ExecutionContext() = default;
// clang-format off
CommandObject::CommandObject(CommandInterpreter &interpreter, llvm::StringRef name,
                             llvm::StringRef, llvm::StringRef, uint32_t)
    : m_interpreter(interpreter), m_cmd_name(name), m_deprecated_command_override_callback(),
      m_command_override_callback(), m_command_override_baton() {}
llvm::StringRef CommandObject::GetHelp() { return {}; }
llvm::StringRef CommandObject::GetHelpLong() { return {}; }
llvm::StringRef CommandObject::GetSyntax() { return {}; }
Options *CommandObject::GetOptions() { return nullptr; }
void CommandObject::SetHelp(llvm::StringRef) {}
void CommandObject::SetHelpLong(llvm::StringRef) {}
void CommandObject::GenerateHelpText(Stream &) {}
void CommandObject::HandleCompletion(CompletionRequest &) {}
void CommandObject::HandleArgumentCompletion(CompletionRequest &, OptionElementVector &) {}
// clang-format on
size_t llvm::StringRef::find_last_not_of(StringRef Chars, size_t From) const {
    return std::string_view(*this).find_last_not_of(Chars, From);
}

namespace ptrail {
namespace {

using Words = std::vector<std::string>;

CommandInterpreter &interpreterOf(lldb::SBDebugger &debugger) {
    return *debugger.GetCommandInterpreter().get();
}

void withoutFrame(CommandInterpreter &interpreter, const std::function<void()> &work) {
    interpreter.m_overriden_exe_contexts.emplace();
    work();
    interpreter.m_overriden_exe_contexts.pop();
}

// A command of LLDB's own making, which no table holds. It lends us LLDB's word splitting, help
// layout and common completions.
class PlainCommand {
public:
    PlainCommand(lldb::SBDebugger &debugger, const CommandDescription &description) {
        static const char name[] = "ptrail-plain-command";
        object =
            debugger.GetCommandInterpreter()
                .AddCommand(name, new Listener(m_words), description.summary, description.syntax)
                .m_opaque_sp;
        interpreterOf(debugger).m_user_dict.erase(name);
        object->m_cmd_name = description.path;
    }

    Words split(const char *line) const {
        lldb::SBCommandReturnObject ignored;
        auto execute = [&] { object->Execute(line, ignored.ref()); };
        if (strchr(line, '`')) // an expression
            execute();
        else
            withoutFrame(object->m_interpreter, execute);
        return std::move(*m_words);
    }

    void complete(CompletionRequest &request, lldb::CommandArgumentType type) const {
        object->m_arguments.front().front().arg_type = type;
        object->HandleCompletion(request);
    }

    lldb::CommandObjectSP object;

private:
    struct Listener : lldb::SBCommandPluginInterface {
        explicit Listener(std::shared_ptr<Words> words) : words(std::move(words)) {}
        bool DoExecute(lldb::SBDebugger, char **word, lldb::SBCommandReturnObject &) override {
            for (words->clear(); word && *word; word++)
                words->emplace_back(*word);
            return true;
        }
        std::shared_ptr<Words> words;
    };

    std::shared_ptr<Words> m_words = std::make_shared<Words>();
};

std::string asTyped(const Args::ArgEntry &word) {
    return word.GetQuoteChar() == '`' ? '`' + word.ref().str() + '`' : quoted(word.c_str());
}

// Sends a command to its handler, and everything else that LLDB asks of it to `m_face`.
class Overlay : public CommandObject {
public:
    Overlay(lldb::SBDebugger &debugger, const CommandDescription &description,
            lldb::CommandObjectSP original, Handler handler)
        : CommandObject(interpreterOf(debugger), description.path), m_debuggerId(debugger.GetID()),
          m_plain(debugger, description), m_original(std::move(original)),
          m_face(description.help ? m_plain.object : m_original),
          m_repeatOption(description.repeatOption), m_handler(std::move(handler)) {
        if (description.help)
            m_face->SetHelpLong(description.help);
    }

    llvm::StringRef GetHelp() override { return m_face->GetHelp(); }
    llvm::StringRef GetHelpLong() override { return m_face->GetHelpLong(); }
    llvm::StringRef GetSyntax() override { return m_face->GetSyntax(); }
    void SetHelp(llvm::StringRef text) override { m_face->SetHelp(text); }
    void SetHelpLong(llvm::StringRef text) override { m_face->SetHelpLong(text); }
    void GenerateHelpText(Stream &stream) override { m_face->GenerateHelpText(stream); }
    Options *GetOptions() override { return m_face->GetOptions(); }
    bool WantsRawCommandString() override { return m_face->WantsRawCommandString(); }
    bool WantsCompletion() override { return m_face->WantsCompletion(); }

    void HandleArgumentCompletion(CompletionRequest &request,
                                  OptionElementVector &options) override {
        m_face->HandleArgumentCompletion(request, options);
    }

    void HandleCompletion(CompletionRequest &request) override {
        Completion completion;
        for (size_t index = 0; index <= request.GetCursorIndex(); index++)
            completion.words.emplace_back(request.GetParsedLine()[index].ref());
        auto &offers = request.m_result.m_results;
        completion.offer = [&](const std::string &word, const char *description) {
            auto same = [&](const auto &offer) { return offer.GetCompletion() == word; };
            if (word.rfind(completion.words.back(), 0) == 0 &&
                std::none_of(offers.begin(), offers.end(), same))
                offers.emplace_back(word, description, CompletionMode::Normal);
        };
        completion.offerAllOf = [&](auto type) { m_plain.complete(request, type); };
        completion.continueOffers = [&](const char *text) {
            for (auto &offer : offers)
                offer = {offer.GetCompletion() + text, "", CompletionMode::Partial};
        };
        if (m_face == m_original)
            m_original->HandleCompletion(request);
        if (m_handler.complete)
            m_handler.complete(completion);
    }

    std::optional<std::string> GetRepeatCommand(Args &line, uint32_t index) override {
        if (m_face == m_original)
            return m_original->GetRepeatCommand(line, index);
        if (!m_repeatOption)
            return "";
        std::string text = m_cmd_name + (*m_repeatOption ? " " : "") + m_repeatOption;
        size_t nameWords = std::count(m_cmd_name.begin(), m_cmd_name.end(), ' ') + 1;
        for (const Args::ArgEntry &word : line.entries().drop_front(nameWords))
            if (!*m_repeatOption || word.ref() != m_repeatOption)
                text += ' ' + asTyped(word);
        return text;
    }

    void Execute(const char *line, CommandReturnObject &result) override {
        lldb::SBCommandReturnObject wrapped(result);
        Invocation invocation{lldb::SBDebugger::FindDebuggerWithID(static_cast<int>(m_debuggerId)),
                              {},
                              {},
                              wrapped,
                              line,
                              [&] { return m_plain.split(line); },
                              {}};
        findTargetAndThread(invocation);
        if (m_original)
            invocation.runOriginal = [this](const char *text, lldb::SBCommandReturnObject &into) {
                runOriginal(text, into.ref());
            };
        m_handler.execute(invocation);
    }

private:
    // Breakpoint commands, stop hooks and scripts can name others than the selected ones.
    void findTargetAndThread(Invocation &invocation) const {
        const auto &overrides = m_interpreter.m_overriden_exe_contexts;
        invocation.target = overrides.empty() ? invocation.debugger.GetSelectedTarget()
                                              : lldb::SBTarget(overrides.top().GetTargetSP());
        invocation.thread = !overrides.empty() && overrides.top().GetThreadSP()
                                ? lldb::SBThread(overrides.top().GetThreadSP())
                                : invocation.target.GetProcess().GetSelectedThread();
    }

    void runOriginal(const char *line, CommandReturnObject &result) {
#if LLVM_VERSION_MAJOR >= 20
        m_original->SetOriginalCommandString(m_original_command);
#endif
        m_original->Execute(line, result);
    }

    lldb::user_id_t m_debuggerId;
    PlainCommand m_plain;
    lldb::CommandObjectSP m_original, m_face;
    const char *m_repeatOption;
    Handler m_handler;
};

// Where LLDB keeps the command with this path, or would; null if it lacks the enclosing command.
lldb::CommandObjectSP *findSlot(CommandInterpreter &interpreter, const char *path, bool create) {
    CommandObject::CommandMap *commands = &interpreter.m_command_dict;
    std::istringstream words(path);
    for (std::string word; words >> word;) {
        auto found = commands->find(word);
        if (words.eof() && (create || found != commands->end()))
            return &(*commands)[word];
        if (found == commands->end() || !found->second->GetAsMultiwordCommand())
            break;
        commands = &found->second->GetAsMultiwordCommand()->m_subcommand_dict;
    }
    return nullptr;
}

bool install(lldb::SBDebugger &debugger, const CommandDescription &description, Handler handler) {
    CommandInterpreter &interpreter = interpreterOf(debugger);
    lldb::CommandObjectSP *slot = findSlot(interpreter, description.path, description.help);
    if (!slot)
        return false;
    auto overlay = std::make_shared<Overlay>(debugger, description, *slot, std::move(handler));
    for (const auto &entry : interpreter.m_alias_dict) {
        auto *alias = static_cast<CommandAlias *>(entry.second.get());
        if (entry.second->IsAlias() && *slot && alias->m_underlying_command_sp == *slot)
            alias->m_underlying_command_sp = overlay;
    }
    *slot = overlay;
    return true;
}

} // namespace

std::string quoted(const char *word) {
    ptrail_arena arena{};
    const char *text = ptrail_quote_word(&arena, word);
    std::string copy = text ? text : "";
    ptrail_arena_deinit(&arena);
    return copy;
}

void withoutFrame(lldb::SBDebugger &debugger, const std::function<void()> &work) {
    withoutFrame(interpreterOf(debugger), work);
}

bool addCommand(lldb::SBDebugger &debugger, const CommandDescription &description,
                Handler handler) {
    return install(debugger, description, std::move(handler));
}

bool wrapCommand(lldb::SBDebugger &debugger, const char *path, Handler handler) {
    return install(debugger, {path, "", "", nullptr, nullptr}, std::move(handler));
}

bool claimTraceCommands(lldb::SBDebugger &debugger) {
    static const char claim[] = "\nThe trace commands are provided by ptrail.";
    lldb::CommandObjectSP *trace = findSlot(interpreterOf(debugger), "trace", false);
    if (trace && (*trace)->GetHelpLong() == claim)
        return false;
    if (trace)
        (*trace)->SetHelpLong(claim);
    return true;
}

} // namespace ptrail
