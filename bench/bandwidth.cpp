// bandwidth THREADS: the bytes a second at which the threads read main memory, in the quickest of several patterns.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#ifdef __AVX512F__
using Vector = uint64_t __attribute__((vector_size(64)));
#else
using Vector = uint64_t __attribute__((vector_size(32)));
#endif

constexpr size_t line = 64, huge_page = 2 << 20, job = 4 * huge_page;
static std::atomic<uint64_t> sink;

// A core has more reads in flight when it follows several streams, or prefetches. What is best varies by processor.
template <int streams, int ahead> static void read_job(char *from) {
    // Streams that are a power of two apart would compete for the same cache sets, so each starts further in.
    constexpr size_t length = job / streams, stagger = 17 * line;
    Vector sums[streams] = {};
    for (size_t at = 0; at < length; at += line) {
        for (int stream = 0; stream < streams; stream++) {
            const char *place = from + stream * length + (at + stream * stagger) % length;
            if (ahead) __builtin_prefetch(place + ahead);
            for (size_t part = 0; part < line / sizeof(Vector); part++) sums[stream] += ((const Vector *)place)[part];
        }
    }
    for (int stream = 1; stream < streams; stream++) sums[0] += sums[stream];
    for (size_t lane = 0; lane < sizeof(Vector) / 8; lane++) sink += sums[0][lane];
}

int main(int, char **words) {
    const int threads = atoi(words[1]);
    const size_t bytes = std::max(1L << 30, 8 * sysconf(_SC_LEVEL3_CACHE_SIZE)) / job * job;
    char *buffer = (char *)aligned_alloc(huge_page, bytes);
    if (!buffer) return 1;
    madvise(buffer, bytes, MADV_HUGEPAGE);
    auto pass = [&](void (*work)(char *)) {
        std::atomic<size_t> next = 0;
        std::vector<std::thread> pool;
        const auto began = std::chrono::steady_clock::now();
        for (int i = 0; i < threads; i++) {
            pool.emplace_back([&] { for (size_t at; (at = next.fetch_add(job)) < bytes;) work(buffer + at); });
        }
        for (auto &thread : pool) thread.join();
        return bytes / std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    };
    pass([](char *to) { memset(to, 1, job); });
    double best = 0;
    for (auto pattern : {read_job<1, 0>, read_job<2, 0>, read_job<4, 0>, read_job<8, 0>,
                         read_job<1, 2048>, read_job<2, 1024>, read_job<4, 512>, read_job<8, 512>}) {
        double rates[] = {pass(pattern), pass(pattern), pass(pattern)};
        std::sort(rates, rates + 3);
        best = std::max(best, rates[1]);
    }
    printf("%.0f\n", best);
}
