#include "commands/framework/command.h"

#include "commands/framework/threads.h"
#include "trace/trace.h"

static struct ptrail_error *check_needs(struct ptrail_invocation *invocation,
                                        enum ptrail_needs needs) {
    if (needs >= PTRAIL_NEEDS_TARGET && !invocation->target)
        return ptrail_fail("invalid target, create a target using the 'target create' command");
    if (needs < PTRAIL_NEEDS_PROCESS)
        return NULL;
    if (invocation->target->wake)
        PTRAIL_TRY(invocation->target->wake(invocation));
    switch (invocation->host->process_state(invocation->context)) {
    case PTRAIL_NO_PROCESS:
        return ptrail_fail("Command requires a current process.");
    case PTRAIL_PROCESS_NOT_LAUNCHED:
        if (needs == PTRAIL_NEEDS_TRACE && invocation->target->refresh)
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
static bool is_for_builtin(struct ptrail_invocation *invocation,
                           const struct ptrail_command *command) {
    return command->needs == PTRAIL_NEEDS_TRACE && invocation->target &&
           !ptrail_target_is_traced(invocation->target) &&
           invocation->host->has_builtin_trace(invocation->context);
}

static struct ptrail_error *run(struct ptrail_invocation *invocation,
                                const struct ptrail_command *command, struct ptrail_texts words) {
    if (command->is_raw) {
        invocation->arguments = words;
        return command->run(invocation, NULL);
    }
    if (is_for_builtin(invocation, command))
        return invocation->host->run_builtin(invocation->context)
                   ? NULL
                   : ptrail_fail("this trace belongs to LLDB's built-in plug-in; open it with "
                                 "'trace load' to use '%s'",
                                 command->path);
    PTRAIL_TRY(check_needs(invocation, command->needs));
    void *options = ptrail_arena_allocate(&invocation->arena, command->options.values_size);
    if (!options)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_options_parse(&command->options, words, &invocation->arena, options,
                                    &invocation->arguments));
    if (invocation->arguments.count > command->most_arguments)
        return command->most_arguments
                   ? ptrail_fail("too many arguments; usage: %s", command->syntax)
                   : ptrail_fail("'%s' doesn't take any arguments.", command->path);
    if (command->needs == PTRAIL_NEEDS_TRACE)
        PTRAIL_TRY(ptrail_invocation_open_trace(invocation));
    return command->run(invocation, options);
}

void ptrail_command_run(const struct ptrail_command *command, struct ptrail_session *session,
                        struct ptrail_context *context, struct ptrail_target *target,
                        struct ptrail_texts words) {
    struct ptrail_invocation invocation;
    ptrail_invocation_init(&invocation, session, context, target);
    ptrail_invocation_complain(
        &invocation, ptrail_invocation_finish(&invocation, run(&invocation, command, words)));
}

static struct ptrail_error *choose_current_thread(struct ptrail_invocation *invocation,
                                                  struct ptrail_chosen_thread *thread) {
    PTRAIL_TRY(check_needs(invocation, PTRAIL_NEEDS_TRACE));
    PTRAIL_TRY(ptrail_invocation_open_trace(invocation));
    return ptrail_choose_traced_thread(invocation, thread);
}

struct ptrail_error *ptrail_open_current_thread(struct ptrail_session *session,
                                                struct ptrail_context *context,
                                                struct ptrail_target *target,
                                                struct ptrail_trace **trace,
                                                struct ptrail_thread **thread) {
    struct ptrail_invocation invocation;
    ptrail_invocation_init(&invocation, session, context, target);
    struct ptrail_chosen_thread chosen = {0};
    struct ptrail_error *error = choose_current_thread(&invocation, &chosen);
    if (!error) {
        *trace = ptrail_trace_retain(invocation.trace);
        *thread = chosen.traced;
    }
    return ptrail_invocation_finish(&invocation, error);
}
