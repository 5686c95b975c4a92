// Questions about one row of logits, answered from its block summary. Nothing here sorts the vocabulary.
#pragma once

#include "scan.h"

#include <algorithm>
#include <cmath>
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

    void enter(int32_t id, float weight) {
        const double uniform = (static_cast<int64_t>(mix(key, id) >> 11) + 0.5) * 0x1p-53;
        if (!(uniform < best * weight)) return;  // The time is at least `uniform`, so most need no logarithm.
        const double time = -std::log1p(-uniform) / weight;
        if (time < best) best = time, winner = id;
    }
};

class Row {
  public:
    // Reads the logits once. With a `scale`, it also weighs them, as exp(scale * (logit - top)).
    void read(const float *row, int32_t count, float scale_or_zero) {
        logits = row, size = count, scale = scale_or_zero;
        blocks = (size + block_size - 1) / block_size;
        maxima.assign(blocks + 16, -INFINITY);
        weights.assign(blocks + 16, 0);
        if (scale > 0) scans.maxima_and_sums(logits, size, scale, maxima.data(), weights.data());
        else scans.maxima(logits, size, maxima.data());
        top = -INFINITY;
        for (float maximum : maxima) top = maximum > top ? maximum : top;
        if (scale > 0) total = scans.weigh(maxima.data(), blocks, scale, top, weights.data());
    }

    float top, total;

    // The `count` likeliest tokens that reach `floor`, in no order.
    std::vector<Candidate> &likeliest(int32_t count, float floor) {
        floor = std::max(floor, std::numeric_limits<float>::lowest());
        if (count == 1) floor = top;
        else if (count < blocks) floor = std::max(floor, nth_maximum(count));
        candidates.clear();
        for (int32_t block = 0; block < blocks; block++) {
            if (!(maxima[block] >= floor)) continue;
            for (int32_t token = block * block_size, end = std::min(size, token + block_size); token < end; token++) {
                if (logits[token] >= floor) candidates.push_back({logits[token], token});
            }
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
        for (float floor = -INFINITY;; key = mix(key, 0)) {
            const int32_t token = draw_above(floor, key);
            if (token < 0 || top_p >= 1 || logits[token] == top) return token;
            floor = logits[token];
            if (scans.sums_above(logits, size, maxima.data(), scale, top, floor, weights.data()) < top_p * total) return token;
        }
    }

  private:
    const Scans &scans = best_scans();
    const float *logits;
    int32_t size, blocks;
    float scale;
    std::vector<float> maxima, weights, heap;
    std::vector<Candidate> candidates;

    // At least `n` tokens reach the nth largest block maximum, so no token below it is among the n likeliest.
    float nth_maximum(int32_t n) {
        heap.assign(n, -INFINITY);
        for (float maximum : maxima) {
            if (!(maximum > heap.front())) continue;
            std::pop_heap(heap.begin(), heap.end(), std::greater<>());
            heap.back() = maximum;
            std::push_heap(heap.begin(), heap.end(), std::greater<>());
        }
        return heap.front();
    }

    int32_t draw_above(float floor, uint64_t key) const {
        Race among_blocks{mix(key, 1)}, within{mix(key, 2)};
        for (int32_t block = 0; block < blocks; block++) among_blocks.enter(block, weights[block]);
        if (among_blocks.winner < 0) return -1;
        const int32_t start = among_blocks.winner * block_size;
        float values[block_size], token_weights[block_size];
        for (int32_t i = 0; i < block_size; i++) {
            values[i] = start + i < size && logits[start + i] > floor ? logits[start + i] : -INFINITY;
            token_weights[i] = 1;
        }
        scans.weigh(values, block_size, scale, maxima[among_blocks.winner], token_weights);
        for (int32_t i = 0; i < block_size; i++) within.enter(start + i, token_weights[i]);
        return within.winner;
    }
};

}  // namespace pl
