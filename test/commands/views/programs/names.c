/* The test renames `odd` in the symbol table. */
#include <pthread.h>
#include <unistd.h>

volatile int sink;

void odd(void) {
    sink++;
}

void *worker(void *unused) {
    for (int i = 0; i < 5; i++)
        odd();
    usleep(20000);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    odd();
    return pthread_join(thread, 0);
}
