// C++ to step through: constructors, virtual calls, lambdas and the standard library.
#include "mark.h"

#include <memory>
#include <vector>

static volatile int zero, sink;

struct Shape {
    virtual ~Shape() { sink = 0; }
    virtual int area() const = 0;
};

struct Square : Shape {
    explicit Square(int side) : side(side) { sink = side; }
    int area() const override {
        sink = side;
        return side * side;
    }
    int side;
};

template <typename Work> APART int twice(Work work) {
    int first = work();
    return first + work();
}

int main() {
    begin();
    std::vector<std::unique_ptr<Shape>> shapes;
    for (int side = zero; side < 2; side++)
        shapes.push_back(std::make_unique<Square>(side));
    int total = 0;
    for (const auto &shape : shapes)
        total += twice([&] { return shape->area(); });
    sink = total;
    return 0;
}
