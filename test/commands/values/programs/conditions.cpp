// Prints each condition after the number of calls of `probe` at which the compiler finds it true.
#include <cstdio>
#include <cstring>

enum Colour { RED, GREEN, BLUE };
enum class Mode : unsigned char { IDLE, BUSY = 200 };

struct Base {
    long serial;
};

struct Item : Base {
    char name[8];
    int grid[2][3];
    int low : 3;
    unsigned high : 11;
    union {
        float weight;
        unsigned bits;
    };
    Colour colour;
    Mode mode;
    Item *next;
};

struct Pair {
    int first;
    double second;
};

int limit = 40;

namespace shop {
short stock = -3;

struct Shelf {
    int capacity = 77;
    void probe(int count, const Item *item, const Item &same, Pair pair, unsigned char small);
};
} // namespace shop

// clang-format off
#define CONDITIONS(X) \
    X(count == 7) \
    X(count < 0) \
    X(count > 5u) \
    X(-count % 3 == 1) \
    X(count / 4 * 4 + 1 == count) \
    X(small + 100 > 300) \
    X((signed char)small < 0) \
    X(~small << 2 >> 5 & 1 ^ 1) \
    X(!count || small == 'a') \
    X(count > limit) \
    X(count == stock) \
    X(count > shop::stock) \
    X(count + capacity > 100) \
    X(this->capacity - count - 70 == 2) \
    X(item->serial > 0x100000000) \
    X(same.grid[1][2] >= 50) \
    X(item->low == -2) \
    X((*item).high > 1000) \
    X(item->weight < 0.25f) \
    X(item->weight * count > 1e1) \
    X(item->colour == BLUE) \
    X(item->mode == Mode::BUSY) \
    X(item->next && item->next->low > 0) \
    X(item->next == item - 1) \
    X(&item->grid[1][0] - *item->grid == 3) \
    X(*item->name == 'b') \
    X(strcmp(item->name, "cd") == 0) \
    X(strcmp(same.name, "c") > 0) \
    X(*(int *)item->name == 0x6261) \
    X(pair.first == 3) \
    X(pair.second > 20.5) \
    X((long)pair.second == count)
// clang-format on

#define TEXT(condition) #condition,
#define COUNT(condition) counts[index++] += (condition) != 0;

static const char *const texts[] = {CONDITIONS(TEXT)};
static int counts[sizeof texts / sizeof *texts];

__attribute__((noinline, used)) void
shop::Shelf::probe(int count, const Item *item, const Item &same, Pair pair, unsigned char small) {
    int index = 0;
    CONDITIONS(COUNT)
}

int main() {
    static Item items[200];
    static shop::Shelf shelf;
    unsigned seed = 1;
    auto draw = [&] { return static_cast<int>((seed = seed * 1103515245 + 12345) >> 16); };
    for (Item &item : items) {
        item.serial = static_cast<long>(draw()) << 17;
        item.name[0] = static_cast<char>('a' + draw() % 4);
        item.name[1] = static_cast<char>(item.name[0] + 1);
        item.grid[1][2] = draw() % 100;
        item.low = draw();
        item.high = draw();
        item.weight = static_cast<float>(draw()) / 65536;
        item.colour = static_cast<Colour>(draw() % 3);
        item.mode = draw() % 2 ? Mode::BUSY : Mode::IDLE;
        item.next = &item > items && draw() % 2 ? &item - 1 : nullptr;
        shelf.probe(draw() % 60 - 10, &item, item, {draw() % 5, draw() % 100 / 2.0},
                    static_cast<unsigned char>(draw()));
    }
    for (const char *const &text : texts)
        printf("%d %s\n", counts[&text - texts], text);
}
