// The vector passes over a row of logits.
#pragma once

#include "sets.h"

#include <cstdint>

namespace pl {

// A row is summarised in blocks, so that later work can skip nearly all of it.
constexpr int32_t block_size = 256;

struct Scans {
    // Each block's largest logit.
    void (*maxima)(const float *logits, int32_t size, float *maxima);
    // Each block's sum of exp(scale * (logit - top)) over the logits above `floor`. Returns their total.
    float (*sums_above)(const float *logits, int32_t size, const float *maxima, float scale, float top, float floor,
                        float *sums);
    // weights[i] = exp(scale * (values[i] - top)), for `count` rounded up to 16. Returns their total.
    float (*weigh)(const float *values, int32_t count, float scale, float top, float *weights);
    // The indices of the values that reach `floor`. Returns how many there are.
    int32_t (*find)(const float *values, int32_t count, float floor, int32_t *indices);
    // Sets to -infinity every logit whose bit is clear.
    void (*mask)(float *logits, int32_t size, const uint32_t *bits);
};

extern const Scans scans_plain, scans_avx2, scans_avx512;

inline const Scans &best_scans() { return PL_BEST(scans); }

}  // namespace pl
