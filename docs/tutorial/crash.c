#include <string.h>

struct session {
    char name[8];
    void (*on_close)(struct session *);
};

static void say_goodbye(struct session *session) {
    session->name[0] = 0;
}

static void set_name(struct session *session, const char *name) {
    if (strlen(name) < sizeof *session) /* should be sizeof session->name */
        memcpy(session->name, name, strlen(name) + 1);
}

static void serve(const char *name) {
    struct session session = {"", say_goodbye};
    set_name(&session, name);
    session.on_close(&session);
}

int main(void) {
    const char *names[] = {"ada", "grace", "wolfgang amade", "alan"};
    for (int i = 0; i < 4; i++)
        serve(names[i]);
}
