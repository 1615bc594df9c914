// Throws through cleanups, recursion, libraries and handlers.
#include "mark.h"

#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <vector>

static volatile int zero;

struct Guard {
    APART ~Guard() { MARK(); }
};

APART static void fail(int kind) {
    MARK();
    if (kind == 0)
        throw std::runtime_error("failed");
    if (kind == 1)
        throw 1;
    std::vector<int>().at(kind);
}

APART static void cleanUp(int depth, int kind) {
    Guard guard;
    depth ? cleanUp(depth - 1, kind) : fail(kind);
}

// Only one of the frames of this function is inside the try block.
APART static void catchMidway(int depth) {
    if (depth == 0) {
        fail(zero);
    } else if (depth == 3) {
        try {
            catchMidway(depth - 1);
        } catch (const std::exception &) {
            MARK();
        }
    } else {
        catchMidway(depth - 1);
    }
    MARK();
}

APART static void rethrow(int depth) {
    try {
        depth ? rethrow(depth - 1) : fail(zero + 1);
    } catch (const std::exception &) {
        abort();
    } catch (int) {
        MARK();
        throw;
    }
}

struct CatchesInside {
    APART ~CatchesInside() {
        try {
            cleanUp(1, zero + 1);
        } catch (...) {
            MARK();
        }
    }
};

APART static void nest() {
    CatchesInside inside;
    fail(zero);
}

static int compare(const void *, const void *) {
    fail(zero + 2);
    return 0;
}

template <typename Work> APART static void attempt(Work work) {
    try {
        work();
    } catch (...) {
        MARK();
    }
    MARK();
}

int main() {
    for (int kind = zero; kind < 3; kind++)
        attempt([kind] { cleanUp(2, kind); });
    catchMidway(zero + 5);
    attempt([] { rethrow(zero + 2); });
    attempt(nest);
    attempt([] {
        int numbers[] = {2, 1};
        qsort(numbers, 2, sizeof *numbers, compare);
    });
    attempt([] { std::rethrow_exception(std::make_exception_ptr(1)); });
    MARK();
}
