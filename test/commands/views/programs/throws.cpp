#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Used {
    int get() const { return 1; }
};
struct Idle {
    int get() const { return 2; }
};
struct AlsoIdle {
    int get() const { return 3; }
};

__attribute__((noinline)) int lookup(std::vector<std::string> &names, int index) {
    return names.at(index).size(); // throws
}

int main(int count, char **) {
    std::vector<std::string> names(1);
    names[0] = "first";
    try {
        return lookup(names, count > 9 ? Idle().get() + AlsoIdle().get() : Used().get());
    } catch (const std::out_of_range &) {
        return 0;
    }
}
