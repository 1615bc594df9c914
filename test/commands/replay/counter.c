#include <pthread.h>
#include <stdlib.h>

struct account {
    int balance;
    void (*on_close)(struct account *);
};

__thread int visits = 7;
int total = 5;
const char greeting[] = "hello";

static void settle(struct account *account) {
    total += account->balance;
}

static int twice(int n) {
    return n * 2;
}

static void *reset(void *account) {
    visits = 9;
    ((struct account *)account)->on_close = NULL;
    return NULL;
}

int main(void) {
    struct account *account = calloc(1, sizeof *account);
    account->on_close = settle;
    for (int i = 0; i < 5; i++)
        total += twice(i);
    pthread_t thread;
    pthread_create(&thread, NULL, reset, account);
    pthread_join(thread, NULL);
    account->on_close(account);
    return 0;
}
