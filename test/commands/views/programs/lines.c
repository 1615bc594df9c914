/* Its layout is the test: several statements on a line, and statements on several lines. */
// clang-format off
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))
#define SWAP(a, b) do { int t = a; a = b; b = t; } while (0)

struct order { int weight, fragile, zone; };
volatile int sink;

static int round_up(int x, int m) {
    return (x + m - 1) / m * m;
}

KEEP int freight(const struct order *o) {
    sink++;
    return o->weight * 3;
}

KEEP int padding(const struct order *o) {
    sink++;
    return o->weight / 7;
}

KEEP int shipping(const struct order *o, int limit) {
    int fee = 0;
    /* a line with no code */
    if (o->weight > limit)
        fee = freight(o);
    else
        fee = 5;
    fee += o->zone;

    if (o->fragile)
        fee += padding(o);
    fee = round_up(fee, 5);
    return fee;
}

KEEP int collatz(long n)
{
    int steps = 0;
    while (n != 1) {
        if (n % 2 == 0)
            n /= 2;
        else
            n = 3 * n + 1;
        steps++;
    }
    return steps;
}

KEEP void bubble(int *a, int n) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j + 1 < n - i; j++) {
            if (a[j] > a[j + 1])
                SWAP(a[j], a[j + 1]);
        }
    }
}

KEEP int one_line(int *a, int n) {
    int s = 0;
    for (int i = 0; i < n; i++) s += a[i];
    int k = 0;
    do { k++; sink = k; } while (k < n);
    while (k--) sink = k;
    return s;
}

KEEP int classify(int c) {
    switch (c % 7) {
    case 0:
        sink = 1;
        break;
    case 1:
    case 2:
        sink = 2;
    case 3:
        sink += 3;
        break;
    case 4: sink = 9; break;
    case 5:
        return -1;
    default:
        sink = c;
    }
    return sink;
}

KEEP int fib(int n) {
    if (n < 2)
        return n;
    int a = fib(n - 1);
    int b = fib(n - 2);
    sink = a;
    return a + b;
}

KEEP int many_lines(int a, int b) {
    if (a > 3 &&
        b > 4)
        sink = 1;
    int r = collatz(a + 1) +
            collatz(b + 1);
    printf("%.0d%.0d",
           a * 0,
           b * 0);
    return r > 5 ? freight(&(struct order){1}) : 2;
}

KEEP int search(const int *a, int n, int key) {
    int lo = 0;
    int hi = n - 1;
    while (lo <= hi) {
        int mid = (lo + hi) / 2;
        if (a[mid] == key)
            return mid;
        if (a[mid] < key)
            lo = mid + 1;
        else
            hi = mid - 1;
    }
    return -1;
}

KEEP void count_down(volatile int *p) {
    int unused = 3;
    do {
        (*p)--;
        sink = unused;
    } while (*p > 0);
}

KEEP int gotos(int n) {
    int r = 0;
again:
    if (n % 3 == 0)
        goto skip;
    r += n;
    sink = r;
skip:
    if (--n > 0)
        goto again;
    return r;
}

KEEP void early(int x) {
    if (x & 1)
        return;
    sink = x;
    if (x & 2) {
        freight(&(struct order){x});
        return;
    }
    sink = 2;
}

static int sq(int x) { return x * x; }
static int clamp(int x) {
    if (x > 50) {
        sink = x;
        return 50;
    }
    return x;
}

KEEP int inlining(int n) {
    int s = 0;
    for (int i = 0; i < n; i++) {
        s += sq(i) + sq(s & 7);
        s += clamp(i * 9);
    }
    for (int i = 0; i < 3; i++)
        sink = i;
    return s;
}

int main(int argc, char **argv) {
    int a[40];
    int total = 0;
    for (int i = 0; i < 120; i++) {
        struct order o = {i, argc > 5, i % 3};
        total += shipping(&o, 103 + argc);
        total += classify(i);
        early(i);
    }
    for (int i = 0; i < 40; i++)
        a[i] = rand() % 100;
    bubble(a, 39 + argc);
    for (int i = 1; i < 12; i++) {
        total += collatz(i);
        total += one_line(a, i);
        total += many_lines(i, 12 - i);
        total += search(a, 39 + argc, i * 7);
        total += gotos(i);
        total += inlining(i);
        int v = i;
        count_down(&v);
    }
    total += fib(9 + argc);
    sink = total;
    return 0;
}
