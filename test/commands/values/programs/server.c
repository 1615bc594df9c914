#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct conn {
    char peer[16];
    void (*on_close)(struct conn *);
};

static void log_close(struct conn *conn) {
    conn->peer[0] = 0;
}

static struct conn *conn_open(void) {
    struct conn *conn = malloc(sizeof *conn);
    conn->on_close = log_close;
    return conn;
}

static char *read_request(int from) {
    char *request = malloc(24);
    return read(from, request, 24) == 24 ? request : NULL;
}

int main(void) {
    int ends[2];
    if (pipe(ends) || write(ends[1], "GET /a/rather/long/path!", 24) != 24)
        return 1;
    struct conn *conn = conn_open();
    free(conn);
    read_request(ends[0]);
    conn->on_close(conn);
}
