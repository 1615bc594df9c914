/* Recursion, tail calls, cold parts, loops to an entry, library callbacks and function pointers. */
#include "mark.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int zero, sink;

APART static int recurse(int n) {
    if (n % 3 == 0)
        MARK();
    int result = n ? recurse(n - 1) : 0;
    sink = result;
    MARK();
    return result + n;
}

APART static int is_odd(int n);

APART static int is_even(int n) {
    if (n < 2)
        MARK();
    return n ? is_odd(n - 1) : 1;
}

APART static int is_odd(int n) {
    return n ? is_even(n - 1) : 0;
}

APART __attribute__((cold)) static void complain(int n) {
    sink = n;
    MARK();
}

APART static int with_cold_part(int n) {
    int total = 0;
    for (int i = 0; i < n; i++) {
        if (__builtin_expect(i == zero + 2, 0)) {
            complain(i);
            complain(total);
        }
        total += is_even(i + 2);
    }
    MARK();
    return total;
}

APART static int leaves_from_cold_part(int n) {
    if (__builtin_expect(n == zero, 0)) {
        complain(n);
        return 0;
    }
    return n;
}

APART static void loop_to_entry(volatile int *n) {
    do
        sink++;
    while (--*n);
    MARK();
}

static int compare(const void *a, const void *b) {
    MARK();
    return *(const int *)a - *(const int *)b;
}

APART static void sort(int *numbers, size_t count) {
    qsort(numbers, count, sizeof *numbers, compare);
}

APART static int by_table(int n) {
    switch (n) {
    case 0:
        return recurse(1) + 1;
    case 1:
        return is_even(4);
    case 2:
        MARK();
        return 7;
    case 3:
        return with_cold_part(1) * 2;
    case 4:
        return leaves_from_cold_part(0);
    case 5:
        return atoi("5") + sink;
    }
    return 0;
}

static int (*volatile pointer)(int) = by_table;

APART static int by_pointer(int n) {
    return pointer(n);
}

static void at_exit(void) {
    MARK();
}

int main(void) {
    atexit(at_exit);
    sink = recurse(zero + 6);
    sink = is_even(zero + 200);
    sink = with_cold_part(zero + 4);
    volatile int rounds = 5;
    loop_to_entry(&rounds);
    int numbers[] = {3, 1, 2};
    sort(numbers, zero + 3);
    sort(numbers, zero + 2);
    for (int i = zero; i < 6; i++)
        sink = pointer(i) + by_pointer(i);
    MARK();
    return 0;
}
