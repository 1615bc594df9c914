/* `ptrail dap`: lldb-dap, with launches that trace and with stepping back.
 *
 * One thread passes requests on, and rewrites three: launch, stepBack and reverseContinue. Another
 * passes on what lldb-dap sends, and makes the responses to those look as the client expects. */
#include "launcher/dap_message.h"
#include "launcher/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A request of the client's that went on as one or more others, under its own number. */
struct rewritten {
    struct rewritten *next;
    int64_t seq;
    const char *command;
    unsigned awaited; /* responses; only the last goes to the client */
    bool is_move;
};

static struct {
    FILE *requests, *replies; /* to and from lldb-dap */
    pthread_mutex_t lock;     /* on the list */
    struct rewritten *rewritten;
} adapter = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void await_responses(struct json_object *request, unsigned count, bool is_move) {
    struct rewritten *entry = ptrail_arena_allocate(&arena, sizeof *entry);
    if (!entry)
        die(EXIT_OWN_FAILURE, "out of memory");
    const char *command = format("%s", dap_text(request, "command"));
    pthread_mutex_lock(&adapter.lock);
    *entry =
        (struct rewritten){adapter.rewritten, json_object_get_int64(dap_member(request, "seq")),
                           command, count, is_move};
    adapter.rewritten = entry;
    pthread_mutex_unlock(&adapter.lock);
}

/* Puts a command before those that the user has under `key`. */
static void put_command_first(struct json_object *arguments, const char *key, const char *command) {
    struct json_object *old = dap_member(arguments, key), *commands = json_object_new_array();
    json_object_array_add(commands, json_object_new_string(command));
    for (size_t i = 0;
         json_object_is_type(old, json_type_array) && i < json_object_array_length(old); i++)
        json_object_array_add(commands, json_object_get(json_object_array_get_idx(old, i)));
    json_object_object_add(arguments, key, commands);
}

/* lldb-dap has handed the target the arguments, the environment and the folder. It expects a
 * stopped process, and resumes that once the client has set its breakpoints. */
static const char *launch_command(struct json_object *arguments) {
    const char *command = "!process trace launch --stop-at-entry";
    struct json_object *options = dap_member(arguments, "traceOptions");
    for (size_t i = 0;
         json_object_is_type(options, json_type_array) && i < json_object_array_length(options);
         i++) {
        const char *word = json_object_get_string(json_object_array_get_idx(options, i));
        command = format("%s %s", command, quote(word ? word : ""));
    }
    return command;
}

/* In lldb-dap's lists, "?" keeps a command quiet unless it fails, and "!" makes a failure fatal. */
static void rewrite_start(struct json_object *request) {
    struct json_object *arguments = dap_member(request, "arguments");
    if (!json_object_is_type(arguments, json_type_object))
        return;
    const char *trace = dap_text(arguments, "trace");
    if (*trace) {
        await_responses(request, 1, false);
        dap_set_text(request, "command", "attach");
        json_object_object_del(arguments, "program"); /* the trace brings its own */
        put_command_first(arguments, "attachCommands", format("!%s", load_command(trace)));
        json_object_object_add(arguments, "stopOnEntry", json_object_new_boolean(true));
    } else if (dap_text_is(request, "command", "launch") &&
               !dap_member(arguments, "launchCommands")) {
        put_command_first(arguments, "launchCommands", launch_command(arguments));
    }
    /* A process that LLDB runs natively would need a second target for its past. */
    put_command_first(arguments, "initCommands",
                      "?settings set plugin.trace.intel-pt.recorder emulator");
    put_command_first(arguments, "initCommands", format("?!%s", plugin_load_command()));
}

static void evaluate(struct json_object *request, const char *command) {
    struct json_object *arguments = json_object_new_object(), *message = json_object_new_object();
    dap_set_text(arguments, "expression", format("`%s", command));
    dap_set_text(arguments, "context", "repl");
    json_object_object_add(message, "seq", json_object_get(dap_member(request, "seq")));
    dap_set_text(message, "type", "request");
    dap_set_text(message, "command", "evaluate");
    json_object_object_add(message, "arguments", arguments);
    dap_write(adapter.requests, message);
}

static void move_back(struct json_object *request) {
    struct json_object *arguments = dap_member(request, "arguments");
    const char *move = dap_text_is(request, "command", "reverseContinue")     ? "continue"
                       : dap_text_is(arguments, "granularity", "instruction") ? "step-inst"
                                                                              : "step-over";
    await_responses(request, 2, true);
    evaluate(request, format("thread select --thread-id %" PRId64,
                             json_object_get_int64(dap_member(arguments, "threadId"))));
    evaluate(request, format("thread trace %s --reverse", move));
    json_object_put(request);
}

static void *pass_requests(void *unused) {
    for (struct json_object *request; (request = dap_read(stdin));) {
        const char *command = dap_text(request, "command");
        if (!strcmp(command, "stepBack") || !strcmp(command, "reverseContinue")) {
            move_back(request);
            continue;
        }
        if (!strcmp(command, "launch") || !strcmp(command, "attach"))
            rewrite_start(request);
        dap_write(adapter.requests, request);
    }
    fclose(adapter.requests);
    return unused;
}

/* The console reports a failed command as text, in a response that succeeds. */
static void answer_move(struct json_object *response) {
    const char *error = strstr(dap_text(dap_member(response, "body"), "result"), "error: ");
    if (error) {
        dap_set_text(response, "message", error + strlen("error: "));
        json_object_object_add(response, "success", json_object_new_boolean(false));
    }
    if (json_object_get_boolean(dap_member(response, "success")) || error)
        json_object_object_del(response, "body");
}

/* Gives false if the client must not see the response. */
static bool restore_response(struct json_object *response) {
    int64_t seq = json_object_get_int64(dap_member(response, "request_seq"));
    bool is_last = true;
    pthread_mutex_lock(&adapter.lock);
    struct rewritten **link = &adapter.rewritten;
    while (*link && (*link)->seq != seq)
        link = &(*link)->next;
    if (*link && (is_last = --(*link)->awaited == 0)) {
        dap_set_text(response, "command", (*link)->command);
        if ((*link)->is_move)
            answer_move(response);
        *link = (*link)->next;
    }
    pthread_mutex_unlock(&adapter.lock);
    struct json_object *body = dap_member(response, "body");
    if (dap_text_is(response, "command", "initialize") &&
        json_object_is_type(body, json_type_object))
        json_object_object_add(body, "supportsStepBack", json_object_new_boolean(true));
    return is_last;
}

static bool is_moving(void) {
    pthread_mutex_lock(&adapter.lock);
    const struct rewritten *entry = adapter.rewritten;
    while (entry && !entry->is_move)
        entry = entry->next;
    pthread_mutex_unlock(&adapter.lock);
    return entry;
}

/* A client takes the response to a move as the sign that the program runs. So events that overtake
 * it, the stop above all, wait for it. Messages are numbered anew, as some are dropped. */
static void pass_replies(void) {
    struct json_object *held = json_object_new_array();
    int64_t seq = 0;
    for (struct json_object *message; (message = dap_read(adapter.replies));) {
        if (!dap_text_is(message, "type", "response")) {
            json_object_array_add(held, message);
        } else if (restore_response(message)) {
            json_object_object_add(message, "seq", json_object_new_int64(++seq));
            dap_write(stdout, message);
        } else {
            json_object_put(message);
        }
        size_t count = is_moving() ? 0 : json_object_array_length(held);
        for (size_t i = 0; i < count; i++) {
            struct json_object *next = json_object_get(json_object_array_get_idx(held, i));
            if (dap_text_is(next, "type", "event")) /* the client answers a request by its number */
                json_object_object_add(next, "seq", json_object_new_int64(++seq));
            dap_write(stdout, next);
        }
        if (count)
            json_object_array_del_idx(held, 0, count);
    }
    json_object_put(held);
}

static pid_t start_lldb_dap(struct ptrail_texts options) {
    struct ptrail_texts words = {0};
    add_word(&words, find_lldb_program("lldb-dap"));
    for (size_t i = 0; i < options.count; i++)
        add_word(&words, options.items[i]);
    add_word(&words, NULL);
    int input[2], output[2];
    if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
        die(EXIT_OWN_FAILURE, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    pid_t pid;
    int failure =
        posix_spawn(&pid, words.items[0], &actions, NULL, (char *const *)words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        die(EXIT_OWN_FAILURE, "cannot run %s: %s", words.items[0], strerror(failure));
    close(input[0]);
    close(output[1]);
    if (!(adapter.requests = fdopen(input[1], "w")) || !(adapter.replies = fdopen(output[0], "r")))
        die(EXIT_OWN_FAILURE, "out of memory");
    return pid;
}

int serve_dap(struct ptrail_texts words) {
    pid_t pid = start_lldb_dap(words);
    signal(SIGPIPE, SIG_IGN);
    pthread_t thread;
    if (pthread_create(&thread, NULL, pass_requests, NULL))
        die(EXIT_OWN_FAILURE, "cannot start a thread");
    pass_replies();
    int status = 0;
    waitpid(pid, &status, 0);
    /* The other thread may be waiting for input, and exit() would wait for its stream. */
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_OWN_FAILURE);
}
