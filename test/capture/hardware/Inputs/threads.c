/* Stops in main(), and then creates a thread that stops at once. Linked with .known at 0x10000000,
 * it has the code that packets.script describes. */
#include <pthread.h>
#include <stddef.h>

__asm__(".pushsection .known, \"ax\"\n"
        ".type known, @function\n"
        "known: nop; nop; ret\n"
        ".size known, 3\n"
        ".popsection");

static void *worker(void *unused) {
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
