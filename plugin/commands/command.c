#include "commands/command.h"

#include "commands/threads.h"
#include "trace/trace.h"

static struct ptrail_error *check_needs(struct ptrail_call *call, enum ptrail_needs needs) {
    if (needs >= PTRAIL_NEEDS_TARGET && !call->target)
        return ptrail_fail("invalid target, create a target using the 'target create' command");
    if (needs < PTRAIL_NEEDS_PROCESS)
        return NULL;
    switch (call->host->process_state(call->context)) {
    case PTRAIL_NO_PROCESS:
        return ptrail_fail("Command requires a current process.");
    case PTRAIL_PROCESS_NOT_LAUNCHED:
        if (needs == PTRAIL_NEEDS_RECORDING && call->target->refresh)
            break;
        return ptrail_fail("Process must be launched.");
    case PTRAIL_PROCESS_RUNNING:
        return ptrail_fail("Process is running.  Use 'process interrupt' to pause execution.");
    case PTRAIL_PROCESS_STOPPED:
        break;
    }
    return NULL;
}

/* A trace that the debugger's own plug-in made, as through SBDebugger::LoadTraceFromFile, stays
 * with the debugger's own commands. */
static bool is_for_builtin(struct ptrail_call *call, const struct ptrail_command *command) {
    return command->needs >= PTRAIL_NEEDS_RECORDING && call->target &&
           !ptrail_target_is_traced(call->target) && call->host->has_builtin_trace(call->context);
}

static struct ptrail_error *run(struct ptrail_call *call, const struct ptrail_command *command,
                                struct ptrail_texts words) {
    if (command->is_raw) {
        call->arguments = words;
        return command->run(call, NULL);
    }
    if (is_for_builtin(call, command))
        return call->host->run_builtin(call->context)
                   ? NULL
                   : ptrail_fail("this trace belongs to LLDB's built-in plug-in; open it with "
                                 "'trace load' to use '%s'",
                                 command->path);
    PTRAIL_TRY(check_needs(call, command->needs));
    void *options = ptrail_arena_allocate(&call->arena, command->options.values_size);
    if (!options)
        return ptrail_out_of_memory();
    PTRAIL_TRY(
        ptrail_options_parse(&command->options, words, &call->arena, options, &call->arguments));
    if (call->arguments.count > command->most_arguments)
        return command->most_arguments
                   ? ptrail_fail("too many arguments; usage: %s", command->syntax)
                   : ptrail_fail("'%s' doesn't take any arguments.", command->path);
    if (command->needs >= PTRAIL_NEEDS_RECORDING)
        PTRAIL_TRY(ptrail_call_open_trace(call));
    return command->run(call, options);
}

void ptrail_command_run(const struct ptrail_command *command, struct ptrail_session *session,
                        struct ptrail_context *context, struct ptrail_target *target,
                        struct ptrail_texts words) {
    struct ptrail_call call;
    ptrail_call_init(&call, session, context, target);
    ptrail_call_complain(&call, ptrail_call_finish(&call, run(&call, command, words)));
}

static struct ptrail_error *choose_current_thread(struct ptrail_call *call,
                                                  struct ptrail_chosen_thread *thread) {
    PTRAIL_TRY(check_needs(call, PTRAIL_NEEDS_TRACE));
    PTRAIL_TRY(ptrail_call_open_trace(call));
    return ptrail_choose_traced_thread(call, thread);
}

struct ptrail_error *ptrail_open_current_thread(struct ptrail_session *session,
                                                struct ptrail_context *context,
                                                struct ptrail_target *target,
                                                struct ptrail_trace **trace,
                                                struct ptrail_thread **thread) {
    struct ptrail_call call;
    ptrail_call_init(&call, session, context, target);
    struct ptrail_chosen_thread chosen = {0};
    struct ptrail_error *error = choose_current_thread(&call, &chosen);
    if (!error) {
        *trace = ptrail_trace_retain(call.trace);
        *thread = chosen.traced;
    }
    return ptrail_call_finish(&call, error);
}
