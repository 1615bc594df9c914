#include <assert.h>
#include <stdlib.h>

struct account {
    long balance;
};

static void add_entry(long *entries, int index, long amount) {
    entries[index] = amount;
}

int main(void) {
    long *entries = malloc(8 * sizeof(int)); /* should be sizeof(long) */
    struct account *account = malloc(sizeof *account);
    account->balance = 100;
    for (int day = 0; day < 8; day++)
        add_entry(entries, day, -10 * day);
    assert(account->balance >= 0);
}
