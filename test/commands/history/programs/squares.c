/* With Clang's optimiser, begin() returns to code with no line, and an inlined call begins in the
 * middle of its line. */
#include "mark.h"

#include <stdlib.h>
#include <string.h>

static volatile int sink;

static inline int square(int x) {
    sink = x;
    return x * x;
}

static inline int fourth_power(int x) {
    int y = square(x);
    sink = y;
    return square(y);
}

int main(int count, char **words) {
    begin();
    int total = 0;
    for (int i = 0; i < count + 2; i++) {
        STAY();
        total += i ? square(i) : (int)strlen(words[0]);
    }
    total += fourth_power(sink);
    sink = total;
    return EXIT_SUCCESS;
}
