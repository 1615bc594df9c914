#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int balance = 100;

static void *withdraw(void *delay) {
    usleep(*(unsigned *)delay);
    if (balance >= 80) {
        usleep(400000); /* asks another service for approval */
        balance -= 80;
    }
    return NULL;
}

static void *customer(void *delay) {
    withdraw(delay);
    pause();
    return NULL;
}

int main(void) {
    unsigned delays[] = {0, 200000};
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, customer, &delays[i]);
    sleep(1);
    if (balance < 0)
        abort();
}
