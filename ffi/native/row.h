// Questions about one row of logits, answered from its block summary. Nothing here sorts the vocabulary.
#pragma once

#include "simd/scan.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace pl {

struct Candidate {
    float logit;
    int32_t token;
    bool operator<(const Candidate &other) const { return logit != other.logit ? logit > other.logit : token < other.token; }
};

inline uint64_t mix(uint64_t key, uint64_t value) {
    uint64_t x = key + (value + 1) * 0x9E3779B97F4A7C15;  // SplitMix64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

// Draws in proportion to weight: each entrant gets an exponential time divided by its weight, and the first wins.
// Unlike a walk along the cumulative sum, rounding in the logits changes the winner only in a near tie.
struct Race {
    uint64_t key;
    int32_t winner = -1;
    double best = INFINITY;

    // `weigh` is called only if the entrant could win with a weight of `bound`.
    template <class Weigh> void enter(int32_t id, float bound, Weigh weigh) {
        const double uniform = (static_cast<int64_t>(mix(key, id) >> 11) + 0.5) * 0x1p-53;
        if (!(uniform < best * bound)) return;  // The time is at least `uniform`, so most need no logarithm.
        const float weight = weigh();
        if (!(uniform < best * weight)) return;
        const double time = -std::log1p(-uniform) / weight;
        if (time < best) best = time, winner = id;
    }

    void enter(int32_t id, float weight) {
        enter(id, weight, [=] { return weight; });
    }
};

// A token's weight is exp(scale * (logit - top)).
class Row {
  public:
    // The one pass over all the logits.
    void read(const float *row, int32_t count, float inverse_temperature) {
        logits = row, size = count, scale = inverse_temperature;
        blocks = (size + block_size - 1) / block_size;
        maxima.assign(blocks + block_size, -INFINITY);
        weights.resize(maxima.size());
        found_blocks.resize(blocks);
        scans.maxima(logits, size, maxima.data());
        // The same pass over the maxima gives their own.
        scans.maxima(maxima.data(), blocks, weights.data());
        top = -INFINITY;
        for (int32_t i = 0; i * block_size < blocks; i++) top = std::max(top, weights[i]);
    }

    float top;

    // The weight of all tokens. A second pass, but over a row that is in the processor's cache by now.
    float mass() {
        spare.resize(blocks);
        return scans.sums_above(logits, size, maxima.data(), scale, top, -INFINITY, spare.data());
    }

    // The `count` likeliest tokens that reach `floor`, in no order.
    std::vector<Candidate> &likeliest(int32_t count, float floor) {
        floor = std::max(floor, std::numeric_limits<float>::lowest());
        if (count < blocks) floor = std::max(floor, count == 1 ? top : bar_for(count));
        candidates.clear();
        for (int32_t i = 0, end = scans.find(maxima.data(), blocks, floor, found_blocks.data()); i < end; i++) {
            const int32_t start = found_blocks[i] * block_size;
            int32_t offsets[block_size];
            const int32_t found = scans.find(logits + start, std::min(block_size, size - start), floor, offsets);
            for (int32_t j = 0; j < found; j++) candidates.push_back({logits[start + offsets[j]], start + offsets[j]});
        }
        if (candidates.size() > static_cast<size_t>(count)) {
            std::nth_element(candidates.begin(), candidates.begin() + count, candidates.end());
            candidates.resize(count);
        }
        return candidates;
    }

    // Draws from the smallest set of likeliest tokens whose mass reaches `top_p`, by rejection: a token is in it if
    // the likelier ones fall short. After a miss only likelier tokens can be in it, so each round narrows the field.
    int32_t draw(float top_p, uint64_t key) {
        if (!std::isfinite(top)) return -1;
        // A lower bound of the total mass settles most draws. The first that it does not pays for the exact one.
        float total = 0;
        int32_t token = draw_within(race_lazily(key, total), -INFINITY, key);
        for (bool exact = false; token >= 0 && top_p < 1 && logits[token] < top; key = mix(key, 0)) {
            const float floor = logits[token];
            const float likelier = scans.sums_above(logits, size, maxima.data(), scale, top, floor, weights.data());
            if (likelier >= top_p * total && !std::exchange(exact, true)) total = mass();
            if (likelier < top_p * total) break;
            Race among_blocks{mix(key, 3)};
            for (int32_t block = 0; block < blocks; block++) among_blocks.enter(block, weights[block]);
            token = draw_within(among_blocks.winner, floor, among_blocks.key);
        }
        return token;
    }

  private:
    const Scans &scans = best_scans();
    const float *logits;
    int32_t size, blocks;
    float scale;
    std::vector<float> maxima, weights, spare;
    std::vector<int32_t> found_blocks;
    std::vector<Candidate> candidates;

    // A logit that at least `n` tokens reach: the nth largest of the maxima of 2n groups of blocks.
    float bar_for(int32_t n) {
        const int32_t groups = std::min(2 * n, blocks);
        spare.assign(groups, -INFINITY);
        for (int32_t start = 0; start < blocks; start += groups) {
            for (int32_t i = 0; i < groups && start + i < blocks; i++) spare[i] = std::max(spare[i], maxima[start + i]);
        }
        std::nth_element(spare.begin(), spare.begin() + n - 1, spare.end(), std::greater<>());
        return spare[n - 1];
    }

    // Picks a block. None weighs more than `block_size` times its best token, so few have to be weighed at all.
    int32_t race_lazily(uint64_t key, float &least_total) {
        least_total = scans.weigh(maxima.data(), blocks, scale, top, weights.data());
        Race race{mix(key, 1)};
        auto enter = [&](int32_t block) {
            race.enter(block, block_size * weights[block], [&] {
                const int32_t start = block * block_size;
                float sum;
                scans.sums_above(logits + start, std::min(block_size, size - start), &maxima[block], scale, top, -INFINITY, &sum);
                least_total += sum - std::exchange(weights[block], 0);
                return sum;
            });
        };
        // The heavy blocks go first, and set a time that rules most of the others out.
        const int32_t heavy = scans.find(weights.data(), blocks, 0.05f, found_blocks.data());
        for (int32_t i = 0; i < heavy; i++) enter(found_blocks[i]);
        for (int32_t block = 0; block < blocks; block++) {
            if (weights[block] < 0.05f) enter(block);
        }
        return race.winner;
    }

    int32_t draw_within(int32_t block, float floor, uint64_t key) const {
        if (block < 0) return -1;
        const int32_t start = block * block_size;
        float values[block_size], token_weights[block_size];
        for (int32_t i = 0; i < block_size; i++) {
            values[i] = start + i < size && logits[start + i] > floor ? logits[start + i] : -INFINITY;
        }
        scans.weigh(values, block_size, scale, maxima[block], token_weights);
        Race race{mix(key, 2)};
        for (int32_t i = 0; i < block_size; i++) race.enter(start + i, token_weights[i]);
        return race.winner;
    }
};

}  // namespace pl
