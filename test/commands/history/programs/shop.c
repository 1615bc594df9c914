/* Ordinary code to step through: loops, recursion, inlined calls, tail calls and library calls. */
#include "mark.h"

#include <stdlib.h>
#include <string.h>

static volatile int zero, sink;

static inline __attribute__((always_inline)) int round_up(int amount) {
    int rest = amount % 10;
    if (rest)
        amount += 10 - rest;
    return amount;
}

static inline __attribute__((always_inline)) int with_tax(int amount) {
    sink = amount;
    return round_up(amount + amount / 5);
}

APART int freight(int weight) {
    if (weight <= 1)
        return 3;
    sink = freight(weight - 1);
    return sink + weight;
}

APART int shipping(int weight, int fragile) {
    int fee = 5;
    if (weight > 2)
        fee += freight(weight) + freight(1);
    if (fragile)
        fee = with_tax(fee);
    sink = fee;
    return round_up(fee);
}

APART int quote(int weight) {
    sink = weight;
    return shipping(weight, weight & 1);
}

static int compare(const void *one, const void *other) {
    return *(const int *)one - *(const int *)other;
}

int main(void) {
    begin();
    int fees[4];
    char text[8] = "42";
    for (int i = zero; i < 4; i++) {
        fees[i] = quote(i + 1);
        sink = (int)strlen(text + zero);
    }
    qsort(fees, 4, sizeof *fees, compare);
    switch (fees[0] + zero) {
    case 10:
        sink = atoi(text);
        break;
    default:
        sink = with_tax(fees[1]);
    }
    return 0;
}
