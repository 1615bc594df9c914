/* `ptrail dap`: lldb-dap, with launches that trace and with stepping back.
 *
 * One thread passes requests on, and rewrites those that start a program or go back. Another passes
 * on what lldb-dap sends, and makes the responses to those look as the client expects. */
#include "launcher/dap_launch.h"
#include "launcher/dap_terminal.h"
#include "launcher/launcher.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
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
    int64_t last_seq;            /* under the lock of stdout */
    const char *terminal;        /* the program's, once the client has given one */
    struct json_object *waiting; /* the request that needs it */
} adapter = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Messages are numbered anew, as some are dropped and some are ours. */
static void tell_client(struct json_object *message) {
    flockfile(stdout);
    json_object_object_add(message, "seq", json_object_new_int64(++adapter.last_seq));
    dap_write(stdout, message);
    funlockfile(stdout);
}

/* Turns the request into its own failure. */
static void refuse(struct json_object *request, const char *problem) {
    json_object_object_add(request, "request_seq", json_object_get(dap_member(request, "seq")));
    json_object_object_add(request, "success", json_object_new_boolean(false));
    json_object_object_del(request, "arguments");
    dap_set_text(request, "type", "response");
    dap_set_text(request, "message", problem);
    tell_client(request);
}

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

/* A restart may bring the whole configuration again, as the user wrote it. */
static void start(struct json_object *request) {
    struct json_object *configuration = dap_member(request, "arguments");
    bool is_restart = dap_text_is(request, "command", "restart");
    if (is_restart)
        configuration = dap_member(configuration, "arguments");
    if (!json_object_is_type(configuration, json_type_object)) {
        dap_write(adapter.requests, request);
        return;
    }
    const char *problem = NULL;
    if (*dap_text(configuration, "trace")) {
        dap_configure_trace(configuration);
        if (!is_restart) {
            await_responses(request, 1, false);
            dap_set_text(request, "command", "attach");
        }
    } else if (!dap_text_is(request, "command", "attach")) {
        const char *kind = dap_wanted_terminal(configuration);
        if (kind && !adapter.terminal) {
            adapter.waiting = request;
            tell_client(dap_terminal_request(kind));
            return;
        }
        problem = dap_configure_launch(configuration, kind ? adapter.terminal : NULL);
    }
    dap_configure_plugin(configuration);
    if (problem)
        refuse(request, problem);
    else
        dap_write(adapter.requests, request);
}

static void take_terminal(struct json_object *response) {
    struct json_object *request = adapter.waiting;
    adapter.waiting = NULL;
    if (!json_object_get_boolean(dap_member(response, "success")))
        refuse(request, format("the editor gave no terminal: %s", dap_text(response, "message")));
    else if (!(adapter.terminal = dap_terminal_await()))
        refuse(request, "the editor's terminal did not answer; it must be on this machine");
    else
        start(request);
    json_object_put(response);
}

static void evaluate(struct json_object *request, const char *command) {
    struct json_object *arguments = json_object_new_object();
    struct json_object *message = dap_request("evaluate", arguments);
    dap_set_text(arguments, "expression", format("`%s", command));
    dap_set_text(arguments, "context", "repl");
    json_object_object_add(message, "seq", json_object_get(dap_member(request, "seq")));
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
        if (!strcmp(command, "stepBack") || !strcmp(command, "reverseContinue"))
            move_back(request);
        else if (!strcmp(command, "launch") || !strcmp(command, "attach") ||
                 !strcmp(command, "restart"))
            start(request);
        else if (!strcmp(command, "runInTerminal") && adapter.waiting)
            take_terminal(request);
        else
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
 * it, the stop above all, wait for it. */
static void pass_replies(void) {
    struct json_object *held = json_object_new_array();
    for (struct json_object *message; (message = dap_read(adapter.replies));) {
        if (!dap_text_is(message, "type", "response"))
            json_object_array_add(held, message);
        else if (restore_response(message))
            tell_client(message);
        else
            json_object_put(message);
        size_t count = is_moving() ? 0 : json_object_array_length(held);
        for (size_t i = 0; i < count; i++) {
            struct json_object *next = json_object_get(json_object_array_get_idx(held, i));
            if (dap_text_is(next, "type", "event"))
                tell_client(next);
            else
                dap_write(stdout, next); /* the client answers a request by its number */
        }
        if (count)
            json_object_array_del_idx(held, 0, count);
    }
    json_object_put(held);
}

/* An editor ends an adapter by killing it, so lldb-dap must end with us. */
static pid_t start_lldb_dap(struct ptrail_texts options) {
    struct ptrail_texts words = {0};
    add_word(&words, find_lldb_program("lldb-dap"));
    for (size_t i = 0; i < options.count; i++)
        add_word(&words, options.items[i]);
    int input[2], output[2];
    make_pipe(input);
    make_pipe(output);
    pid_t pid = fork_dependant();
    if (!pid) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execute(words);
    }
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
