#include <unistd.h>

static unsigned table[4096], used, capacity = 700;

static unsigned parse_request(unsigned number) {
    for (int round = 0; round < 10; round++)
        number = number * 31 + 7;
    return number;
}

static void rehash(void) {
    for (unsigned i = 0; i < used; i++)
        table[i] = table[i] * 17 % 4093;
    capacity *= 2;
}

static void cache_insert(unsigned key) {
    if (used == capacity)
        rehash();
    table[used++] = key;
}

static void flush_log(void) {
    usleep(200000);
}

static void handle_request(unsigned number) {
    cache_insert(parse_request(number));
    if (number == 77)
        flush_log();
}

int main(void) {
    for (unsigned number = 1; number <= 1000; number++)
        handle_request(number);
}
