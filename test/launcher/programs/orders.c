/* Crashes, hangs or passes, as its argument says. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int *nowhere;

static int price(int count) {
    int total = 3 * count;
    return total + 1;
}

static void ship(int total) {
    *nowhere = total;
}

static void spin(void) {
    for (volatile int waits = 1; waits;)
        ;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int total = price(1);
    total += price(2);
    printf("%s %d\n", getenv("GREETING") ? getenv("GREETING") : "total", total);
    if (!strcmp(mode, "hang"))
        spin();
    if (!strcmp(mode, "crash"))
        ship(total);
    return 0;
}
