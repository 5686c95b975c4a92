// What the native test programs share: their arguments, seeded choices, assertions, and the kernels' switches.
#pragma once

#include "llama/threads.h"

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

// Reads `SET MODULE EFFORT SEED`, loads ggml and turns every kernel on. MODULE is a CPU module, or a folder of them.
void start(int count, char **arguments);
// The status to exit with.
int finish();

// Runs `check` about `count` times at an effort of 1, and at least `fewest` times. Each run has a seed of its own.
void repeat(const std::string &name, int count, int fewest, const std::function<void(int run)> &check);
extern double effort;
// Whether this instruction set's prefill attention multiplies 16-bit numbers.
extern bool attends_in_shorts;

// Adds to the description of the current run, which a failure prints.
[[gnu::format(printf, 1, 2)]] void describe(const char *format, ...);
// Only a run's first failure is printed.
void expect(bool holds, const char *what);
void expect_near(double got, double due, double tolerance, int64_t index);

// SplitMix64, since the standard distributions differ between libraries.
struct Random {
    uint64_t state;

    uint64_t next() {
        uint64_t x = state += 0x9E3779B97F4A7C15;
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9, x = (x ^ x >> 27) * 0x94D049BB133111EB;
        return x ^ x >> 31;
    }
    int between(int least, int most) { return least + next() % (most - least + 1); }
    bool one_in(int count) { return next() % count == 0; }
    // From -1 to 1.
    float real() { return static_cast<int32_t>(next()) * 0x1p-31f; }
    template <class Value> Value among(std::initializer_list<Value> all) { return all.begin()[next() % all.size()]; }
};
extern Random dice;

// The chosen set's kernels.
std::vector<std::string> kernel_names();
bool has_kernel(const std::string &name);
int64_t uses(const std::string &name);
void enable_kernels(bool enabled);

// A pool that lasts as long as the program, as the engine's does.
constexpr int most_threads = 5;
pl::Threads &pool_of(int threads);
