// Works for ever, with containers, virtual calls and streams.
#include <algorithm>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <unistd.h>
#include <vector>

static std::string spell(unsigned number) {
    std::ostringstream text;
    text << std::hex << number << ' ' << number / 7.0;
    return text.str();
}

int main() {
    getppid();
    std::function<std::string(unsigned)> make = spell;
    for (unsigned seed = 1;;) {
        std::map<std::string, std::vector<unsigned>> groups;
        for (int i = 0; i < 300; i++)
            groups[make((seed = seed * 1103515245 + 12345) % 50)].push_back(seed);
        for (auto &group : groups)
            std::stable_sort(group.second.begin(), group.second.end());
    }
}
