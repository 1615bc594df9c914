#include "lldb/commands.h"

extern "C" {
#include "commands/settings/settings.h"
}

#include <cstring>

namespace ptrail {
namespace {

void execute(const ptrail_command &command, Session &session, const Invocation &invocation) {
    ptrail_context context(session, invocation);
    std::vector<std::string> words = invocation.words();
    std::vector<const char *> texts;
    texts.reserve(words.size());
    for (const std::string &word : words)
        texts.push_back(word.c_str());
    invocation.result.SetStatus(lldb::eReturnStatusSuccessFinishResult);
    ptrail_command_run(&command, &session.core, &context, session.stateOf(context.target),
                       {texts.data(), texts.size()});
}

void completeOption(const ptrail_option_table &options, const Completion &completion) {
    for (size_t index = 0; index < options.count; index++) {
        const ptrail_option &option = options.items[index];
        bool isShort =
            option.letter && completion.words.back().size() <= 2 && completion.words.back() != "--";
        completion.offer(isShort ? std::string{'-', option.letter}
                                 : "--" + std::string(option.name),
                         option.help);
    }
}

void completeValue(ptrail_completion kind, const Completion &completion) {
    switch (kind) {
    case PTRAIL_COMPLETE_NOTHING:
        return;
    case PTRAIL_COMPLETE_PATH:
        return completion.offerAllOf(lldb::eArgTypeFilename);
    case PTRAIL_COMPLETE_THREAD:
        return completion.offerAllOf(lldb::eArgTypeThreadIndex);
    case PTRAIL_COMPLETE_FUNCTION:
        return completion.offerAllOf(lldb::eArgTypeSymbol);
    case PTRAIL_COMPLETE_SOURCE:
        completion.offerAllOf(lldb::eArgTypeSourceFile);
        return completion.continueOffers(":");
    case PTRAIL_COMPLETE_MODULE:
        return completion.offerAllOf(lldb::eArgTypeModule);
    }
}

void complete(const ptrail_command &command, const Completion &completion) {
    const std::vector<std::string> &words = completion.words;
    const ptrail_option *option =
        words.size() < 2 ? nullptr
                         : ptrail_option_awaiting_value(&command.options, words.end()[-2].c_str());
    if (option)
        completeValue(option->completion, completion);
    else if (words.back()[0] == '-')
        completeOption(command.options, completion);
    else
        completeValue(command.completion, completion);
}

const char *repeatOption(ptrail_repeat repeat) {
    if (repeat == PTRAIL_REPEAT_NOTHING)
        return nullptr;
    return repeat == PTRAIL_REPEAT_CONTINUED ? "--continue" : "";
}

void completeSetting(const Completion &completion) {
    const std::vector<std::string> &words = completion.words;
    bool followsName = words.size() > 1 && words.end()[-2][0] != '-';
    for (size_t index = 0; index < ptrail_setting_table.count; index++) {
        const ptrail_option &setting = ptrail_setting_table.items[index];
        std::string path = PTRAIL_SETTINGS_PREFIX + std::string(setting.name);
        if (!followsName)
            completion.offer(path, "");
        else if (words.end()[-2] == path)
            for (const char *const *choice = setting.choices; choice && *choice; choice++)
                completion.offer(*choice, "");
    }
}

bool wrapSettingsCommand(lldb::SBDebugger &debugger, const ptrail_command &command,
                         const std::shared_ptr<Session> &session) {
    auto run = [&command, session](const Invocation &invocation) {
        // The value of another setting is not for us to split, which would evaluate its backticks.
        if (&command == &ptrail_settings_set && !strstr(invocation.line, PTRAIL_SETTINGS_PREFIX))
            invocation.runOriginal(invocation.line, invocation.result);
        else
            execute(command, *session, invocation);
    };
    return wrapCommand(debugger, command.path, {run, completeSetting});
}

} // namespace

bool addCommands(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session) {
    for (size_t index = 0; index < ptrail_command_count; index++) {
        const ptrail_command &command = ptrail_commands[index];
        Handler handler{
            [&command, session](const Invocation &invocation) {
                execute(command, *session, invocation);
            },
            [&command](const Completion &completion) { complete(command, completion); }};
        CommandDescription description{command.path, command.summary, command.syntax, command.help,
                                       repeatOption(command.on_enter)};
        if (!addCommand(debugger, description, std::move(handler)))
            return false;
    }
    for (const ptrail_command *command : {&ptrail_settings_set, &ptrail_settings_clear,
                                          &ptrail_settings_show, &ptrail_settings_list})
        if (!wrapSettingsCommand(debugger, *command, session))
            return false;
    return true;
}

} // namespace ptrail
