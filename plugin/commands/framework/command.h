/* The commands that tablegen/ defines, and how a host runs one. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_COMMAND_H
#define PTRAIL_COMMANDS_FRAMEWORK_COMMAND_H

#include "commands/framework/session.h"

/* tablegen/schema.td explains these two. */
enum ptrail_needs {
    PTRAIL_NEEDS_NOTHING,
    PTRAIL_NEEDS_TARGET,
    PTRAIL_NEEDS_PROCESS,
    PTRAIL_NEEDS_TRACE,
};
enum ptrail_repeat { PTRAIL_REPEAT_NOTHING, PTRAIL_REPEAT_SAME, PTRAIL_REPEAT_CONTINUED };

struct ptrail_command {
    const char *path; /* such as "thread trace dump info" */
    const char *summary, *syntax, *help;
    struct ptrail_option_table options;
    size_t most_arguments;
    bool is_raw;                       /* all of its words are arguments, and none is an option */
    enum ptrail_completion completion; /* of its arguments */
    enum ptrail_needs needs;
    enum ptrail_repeat on_enter;
    struct ptrail_error *(*run)(struct ptrail_invocation *invocation, const void *options);
};

extern const struct ptrail_command ptrail_commands[];
extern const size_t ptrail_command_count;
extern const struct ptrail_option_table ptrail_setting_table;

/* `words` follow the command's name. Output and errors go to the host. `target` may be null. */
void ptrail_command_run(const struct ptrail_command *command, struct ptrail_session *session,
                        struct ptrail_context *context, struct ptrail_target *target,
                        struct ptrail_texts words);

/* For scripts: the context's current thread, and a reference to its trace. */
struct ptrail_error *ptrail_open_current_thread(struct ptrail_session *session,
                                                struct ptrail_context *context,
                                                struct ptrail_target *target,
                                                struct ptrail_trace **trace,
                                                struct ptrail_thread **thread);

#endif
