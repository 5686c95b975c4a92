// plain-read THREADS ROWS SIZE: the median milliseconds in which the threads add up the rows of SIZE floats.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <vector>

int main(int, char **words) {
    const int threads = atoi(words[1]), rows = atoi(words[2]), size = atoi(words[3]), rounds = 101;
    std::vector<float> logits(size_t(rows) * size, 1), sums(rows);
    std::atomic<int> open = 0, next = 0, done = 0;
    auto drain = [&] {
        for (int ticket = next; ticket < open; ticket = next) {
            if (!next.compare_exchange_weak(ticket, ticket + 1)) continue;
            const float *row = logits.data() + size_t(ticket % rows) * size;
            sums[ticket % rows] = std::accumulate(row, row + size, 0.0f);
            done++;
        }
    };
    // The threads spin between rounds, as ggml's do.
    std::vector<std::thread> pool;
    for (int i = 1; i < threads; i++) pool.emplace_back([&] { while (done < rounds * rows) drain(); });
    std::vector<double> times;
    for (int round = 0; round < rounds; round++) {
        const auto began = std::chrono::steady_clock::now();
        for (open += rows; done < open;) drain();
        times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count());
    }
    for (auto &thread : pool) thread.join();
    std::sort(times.begin(), times.end());
    printf("%f\n", times[rounds / 2]);
    return sums[0] != size;
}
