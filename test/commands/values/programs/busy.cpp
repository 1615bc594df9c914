// Threads, signals, I/O, malloc churn and containers, all at once and until it is killed.
#include <cmath>
#include <csignal>
#include <map>
#include <mutex>
#include <pthread.h>
#include <string>
#include <sys/time.h>
#include <unistd.h>
#include <vector>

static std::mutex lock;
static std::map<int, std::string> table;
static int ends[2];
static volatile int ticks;
static thread_local unsigned seed = 1;

extern "C" __attribute__((noinline)) void milestone() {
    asm volatile("" ::: "memory");
}

static unsigned draw() {
    return (seed = seed * 1103515245 + 12345) >> 16;
}

static void tick(int) {
    ticks = ticks + 1;
    milestone();
}

static void *consume(void *) {
    for (char bytes[24];; milestone())
        if (ssize_t size = read(ends[0], bytes, sizeof bytes); size > 0) {
            std::lock_guard<std::mutex> guard(lock);
            table[draw() % 100].assign(bytes, size);
        }
}

static void *churn(void *) {
    for (std::vector<std::vector<double>> rows(8);; milestone()) {
        rows[draw() % 8] =
            std::vector<double>(draw() % 16 ? draw() % 300 : 20000, std::sqrt(draw()));
        usleep(100);
    }
}

int main() {
    pthread_attr_t small;
    pthread_t thread;
    itimerval often = {{0, 20000}, {0, 20000}};
    if (pipe(ends))
        return 1;
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &often, nullptr);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_create(&thread, &small, consume, nullptr);
    pthread_create(&thread, &small, churn, nullptr);
    for (;; milestone()) {
        std::string text = std::to_string(draw()) + std::string(draw() % 40, 'x');
        if (write(ends[1], text.data(), text.size()) < 0)
            return 1;
        usleep(100);
        std::lock_guard<std::mutex> guard(lock);
        table.erase(draw() % 100);
    }
}
