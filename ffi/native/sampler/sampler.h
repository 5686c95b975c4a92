// One sequence's sampler, and one request for a token.
#pragma once

#include "arithmetic.h"

#include <map>
#include <unordered_map>
#include <vector>

struct Sampler : pl::SamplerSettings {
    uint64_t key;
    std::map<int32_t, float> biases;
    // Each token seen so far, with the number of times that it was generated.
    std::vector<std::pair<int32_t, int32_t>> seen;
    std::unordered_map<int32_t, size_t> seen_at;
    // Each only once.
    std::vector<int32_t> ends;
    std::vector<float> held;
};

// Mirrored by ffi/sampler.ts.
struct Pick {
    Sampler *sampler;
    // In host memory, or among a device's rows.
    float *logits;
    const uint32_t *mask;  // or null
    int32_t position;
    int32_t bans_ends;
    int32_t alternatives;  // -1 for no logprobs
    // Its token is also an input: the one to score, or -1 to draw one.
    pl::Picked picked;
};
static_assert(sizeof(Pick) == 208);
