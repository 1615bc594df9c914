#include <stdlib.h>

struct conn {
    char peer[16];
    void (*on_close)(struct conn *);
};

static void log_close(struct conn *conn) {
    conn->peer[0] = 0;
}

static void conn_reset(struct conn *conn) {
    conn->on_close = NULL;
}

static struct conn *conn_new(void) {
    struct conn *conn = malloc(sizeof *conn);
    conn_reset(conn);
    return conn;
}

static void conn_poll(struct conn *conn, int idle_seconds) {
    if (idle_seconds > 30)
        free(conn); /* but main still has it */
}

int main(void) {
    struct conn *conn = conn_new();
    conn->on_close = log_close;
    for (int idle_seconds = 0; idle_seconds < 32; idle_seconds++)
        conn_poll(conn, idle_seconds);
    struct conn *spare = conn_new();
    conn->on_close(conn);
    free(spare);
}
