// The settings and the randomness of sampling, which the host and a GPU must share to draw the same tokens.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define PL_ANYWHERE __host__ __device__ inline
#else
#define PL_ANYWHERE inline
#endif

namespace pl {

// A row is summarised in blocks, so that later work can skip nearly all of it.
constexpr int32_t block_size = 256;
// Entrants race in teams of this many first, so that few times are drawn.
constexpr int32_t team_size = 24;
constexpr int32_t most_alternatives = 20;

struct SamplerSettings {
    int32_t size, top_k;
    float temperature, top_p, min_p, repetition, presence, frequency;

    PL_ANYWHERE bool is_greedy() const { return temperature < 1e-5f; }
    // A token's weight is exp(scale * (logit - the largest logit)).
    PL_ANYWHERE float scale() const { return is_greedy() ? 1 : 1 / temperature; }
    PL_ANYWHERE int32_t kept() const { return is_greedy() ? 1 : top_k > 0 && top_k < size ? top_k : size; }
    PL_ANYWHERE bool takes_all() const { return kept() == size && min_p == 0; }

    // `count` is how often the token was generated: 0 if it is only in the prompt.
    PL_ANYWHERE float penalised(float logit, int32_t count) const {
        logit = logit > 0 ? logit / repetition : logit * repetition;
        return count > 0 ? logit - (presence + frequency * count) : logit;
    }
};

struct Candidate {
    float logit;
    int32_t token;
    bool operator<(const Candidate &other) const {
        return logit != other.logit ? logit > other.logit : token < other.token;
    }
};

struct Picked {
    // -1 if none is possible.
    int32_t token;
    float logprob;
    int32_t found;
    // With logprobs in place of logits.
    Candidate likeliest[most_alternatives];
};

PL_ANYWHERE uint64_t mix(uint64_t key, uint64_t value) {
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

    PL_ANYWHERE void enter(int32_t id, float weight) {
        const double uniform = (static_cast<int64_t>(mix(key, id) >> 11) + 0.5) * 0x1p-53;
        if (!(uniform < best * weight)) return;  // The time is at least `uniform`, so most need no logarithm.
        const double time = -log1p(-uniform) / weight;
        if (time < best) best = time, winner = id;
    }
};

}  // namespace pl
