#include "launcher/dap_launch.h"

#include "base/array.h"
#include "launcher/launcher.h"

static size_t count_of(struct json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

/* Puts a command before those that the user has under `key`. In lldb-dap's lists, "?" keeps a
 * command quiet unless it fails, and "!" makes a failure fatal. */
static void put_command_first(struct json_object *configuration, const char *key,
                              const char *command) {
    struct json_object *old = dap_member(configuration, key), *commands = json_object_new_array();
    json_object_array_add(commands, json_object_new_string(command));
    for (size_t i = 0; i < count_of(old); i++)
        json_object_array_add(commands, json_object_get(json_object_array_get_idx(old, i)));
    json_object_object_add(configuration, key, commands);
}

static bool has_own_launch(struct json_object *configuration) {
    return count_of(dap_member(configuration, "launchCommands"));
}

const char *dap_wanted_terminal(struct json_object *configuration) {
    if (has_own_launch(configuration))
        return NULL;
    if (dap_text_is(configuration, "console", "externalTerminal"))
        return "external";
    return dap_text_is(configuration, "console", "integratedTerminal") ||
                   json_object_get_boolean(dap_member(configuration, "runInTerminal"))
               ? "integrated"
               : NULL;
}

void dap_configure_plugin(struct json_object *configuration) {
    /* A process that LLDB runs natively would need a second target for its past. */
    put_command_first(configuration, "initCommands",
                      "?settings set plugin.trace.intel-pt.recorder emulator");
    put_command_first(configuration, "initCommands", format("?!%s", plugin_load_command()));
}

void dap_configure_trace(struct json_object *configuration) {
    json_object_object_del(configuration, "program"); /* the trace brings its own */
    put_command_first(configuration, "attachCommands",
                      format("!%s", load_command(dap_text(configuration, "trace"))));
    json_object_object_add(configuration, "stopOnEntry", json_object_new_boolean(true));
}

static void add_option(struct ptrail_texts *words, const char *name, const char *value) {
    if (!value || !*value)
        return;
    add_word(words, name);
    add_word(words, value);
}

/* As in lldb-dap, the last path stands for the streams after it too, and null for the default. */
static const char *add_streams(struct ptrail_texts *words, struct json_object *paths,
                               const char *terminal) {
    static const char *const names[] = {"--stdin", "--stdout", "--stderr"};
    size_t count = count_of(paths);
    if (count > PTRAIL_COUNT_OF(names))
        return "'stdio' can name only the three standard streams of a traced program";
    for (size_t i = 0; i < PTRAIL_COUNT_OF(names); i++) {
        struct json_object *path =
            count ? json_object_array_get_idx(paths, PTRAIL_MIN(i, count - 1)) : NULL;
        add_option(words, names[i], path ? json_object_get_string(path) : terminal);
    }
    return NULL;
}

static const char *add_trace_options(struct ptrail_texts *words, struct json_object *options) {
    if (options && !json_object_is_type(options, json_type_array))
        return "'traceOptions' must be a list of words, such as [\"--tsc\"]";
    for (size_t i = 0; i < count_of(options); i++) {
        const char *word = json_object_get_string(json_object_array_get_idx(options, i));
        add_word(words, word ? word : "");
    }
    return NULL;
}

/* Of what lldb-dap hands the target, a launch command sees only the arguments and the environment.
 * lldb-dap expects a stopped process, and resumes that once the client has set its breakpoints. */
const char *dap_configure_launch(struct json_object *configuration, const char *terminal) {
    if (has_own_launch(configuration))
        return NULL;
    struct ptrail_texts words = {0};
    add_option(&words, "--working-dir", dap_text(configuration, "cwd"));
    const char *problem = add_streams(&words, dap_member(configuration, "stdio"), terminal);
    if (problem || (problem = add_trace_options(&words, dap_member(configuration, "traceOptions"))))
        return problem;
    put_command_first(configuration, "launchCommands",
                      format("!process trace launch --stop-at-entry%s", quote_all(words)));
    if (terminal) {
        json_object_object_del(configuration, "console");
        json_object_object_del(configuration, "runInTerminal");
    }
    return NULL;
}
