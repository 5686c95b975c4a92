// Runs one instruction set's attention kernel on seeded random work, and prints its largest error.
#include "../../ffi/native/kernels/cpu/simd/attend.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

std::mt19937 seeded(1);
int between(int least, int most) { return least + seeded() % (most - least + 1); }

// From denormal numbers up to 4.
uint16_t random_half() { return between(0, 1) << 15 | (between(0, 9) ? between(12, 16) : 0) << 10 | between(0, 1023); }

double value_of(uint16_t half) {
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    return (half >> 15 ? -1 : 1) * std::ldexp(fraction + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
}

void to_float(const void *halves, float *out, int64_t count) {
    std::transform(static_cast<const uint16_t *>(halves), static_cast<const uint16_t *>(halves) + count, out, value_of);
}

struct Cache {
    static constexpr int cells = 400;
    const int width = pl::width_step * between(1, 17), stride = width * between(1, 3);
    std::vector<uint16_t> halves = std::vector<uint16_t>(cells * stride);

    Cache() { std::generate(halves.begin(), halves.end(), random_half); }
    double at(int cell, int index) const { return value_of(halves[cell * stride + index]); }
    pl::CachedHead head() const {
        const auto *data = reinterpret_cast<const char *>(halves.data());
        return {data, stride * 2u, width * 2u, width, between(0, 3) ? nullptr : to_float};
    }
};

double error_of_one_case() {
    const Cache keys, values;
    std::vector<int32_t> cells(pl::cell_step * between(0, 4));
    for (auto &cell : cells) cell = between(0, Cache::cells - 1);
    const int count = between(1, 14);
    std::vector<std::vector<float>> inputs(count), results(count, std::vector<float>(values.width, NAN));
    std::vector<std::vector<uint64_t>> sees(count);
    std::vector<pl::Query> queries;
    for (int q = 0; q < count; q++) {
        for (int i = 0; i < keys.width; i++) inputs[q].push_back(value_of(random_half()));
        for (size_t i = 0; i < cells.size(); i += 64) sees[q].push_back(between(0, 2) ? seeded() << 32 | seeded() : 0);
        queries.push_back({inputs[q].data(), sees[q].data(), between(0, 2) ? -INFINITY : between(-9, 9), results[q].data()});
    }
    pl::Attention work{keys.head(), values.head(), between(0, 3) ? 0.05f : 1, cells.data(), int(cells.size()), queries.data(), count};
    // Nothing may depend on what the scratch held, or be written past its end.
    std::vector<float> scratch(pl::scratch_floats(work) + 4096, NAN);
    work.scratch = scratch.data();
    pl::PL_OWN(attend)(work);
    if (!std::all_of(scratch.end() - 4096, scratch.end(), [](float x) { return std::isnan(x); })) return INFINITY;

    double error = 0;
    for (int q = 0; q < count; q++) {
        long double total = std::exp(queries[q].sink);
        std::vector<long double> sums(values.width);
        for (size_t at = 0; at < cells.size(); at++) {
            if (!(sees[q][at / 64] >> at % 64 & 1)) continue;
            long double score = 0;
            for (int i = 0; i < keys.width; i++) score += inputs[q][i] * keys.at(cells[at], i);
            const long double weight = std::exp(score * work.scale);
            total += weight;
            for (int i = 0; i < values.width; i++) sums[i] += weight * values.at(cells[at], i);
        }
        for (int i = 0; i < values.width; i++) {
            if (std::isnan(results[q][i])) return INFINITY;
            error = std::max<double>(error, std::abs(results[q][i] - (total > 0 ? sums[i] / total : 0)));
        }
    }
    return error;
}

int main() {
    double error = 0;
    for (int run = 0; run < 150; run++) error = std::max(error, error_of_one_case());
    printf("%g", error);
}
