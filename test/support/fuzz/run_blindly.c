/* Stands in for libFuzzer: runs each seed, and seeded mutations of it. */
#include "support/fuzz/fuzz.h"

#include "base/array.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

enum { MUTANTS_PER_SEED = 300, MOST_CHANGES = 4 };

static PTRAIL_ARRAY(struct seed {
    uint8_t *bytes;
    size_t size;
}) seeds;

static uint8_t *copy_of(const void *bytes, size_t size) {
    uint8_t *copy = malloc(PTRAIL_MAX(size, 1));
    if (!copy)
        abort();
    return size ? memcpy(copy, bytes, size) : copy;
}

void fuzz_add_seed(const void *bytes, size_t size) {
    if (!PTRAIL_RESERVE(&seeds, 1))
        abort();
    seeds.items[seeds.count++] = (struct seed){copy_of(bytes, size), size};
}

static void run_mutant(const struct seed *seed, uint64_t *state) {
    size_t size = random_below(state, 8) ? seed->size : random_below(state, seed->size + 1);
    uint8_t *mutant = copy_of(seed->bytes, size);
    for (uint64_t left = size ? 1 + random_below(state, MOST_CHANGES) : 0; left; left--) {
        uint8_t borrowed = seed->bytes[random_below(state, seed->size)];
        uint8_t value = random_below(state, 2) ? borrowed : (uint8_t)random_below(state, 256);
        mutant[random_below(state, size)] = value;
    }
    LLVMFuzzerTestOneInput(mutant, size);
    free(mutant);
}

int main(void) {
    fuzz_prepare();
    uint64_t state = 1;
    for (size_t i = 0; i < seeds.count; i++) {
        LLVMFuzzerTestOneInput(seeds.items[i].bytes, seeds.items[i].size);
        for (int run = 0; run < MUTANTS_PER_SEED; run++)
            run_mutant(&seeds.items[i], &state);
    }
    return seeds.count ? EXIT_SUCCESS : EXIT_FAILURE;
}
