#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum state { IDLE, BUSY, DONE } state;
char text[40];
volatile int counter;
int *shared;

static void *work(void *unused) {
    state = BUSY;
    return unused;
}

static void count(int rounds) {
    for (int i = 1; i <= rounds; i++)
        counter = i;
}

static void finish(void) {
    counter = 0;
}

int main(void) {
    int ends[2];
    pthread_t thread;
    char *to = text + 8;
    size_t size = 24;
    count(100000);
    if (pipe(ends) || write(ends[1], "hello", 5) != 5 || read(ends[0], text, sizeof text) != 5)
        return 1;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"('x') : "memory");
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    state = DONE;
    shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *shared = 1;
    count(3);
    finish();
}

struct {
    unsigned low : 3, high : 5;
} bits;
