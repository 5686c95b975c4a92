// The vector passes over a row of logits.
#pragma once

#include "../../../sampler/arithmetic.h"
#include "sets.h"

#include <cstdint>

namespace pl {

constexpr float looseness = 1.062f;

struct Scans {
    // Each block's largest logit.
    void (*maxima)(const float *logits, int32_t size, float *maxima);
    // Also each block's sum of exp(scale * (logit - its largest)), too high by a factor of up to `looseness`.
    // That takes so little arithmetic that it is done while memory is awaited.
    void (*maxima_and_bounds)(const float *logits, int32_t size, float scale, float *maxima, float *bounds);
    // The same bounds, of only the logits above `floor`.
    void (*bounds_above)(const float *logits, int32_t size, float scale, const float *maxima, float floor, float *bounds);
    // The sum of exp(scale * (logit - top)) over the logits above `floor`.
    float (*sum_above)(const float *logits, int32_t size, float scale, float top, float floor);
    // weights[i] = exp(scale * (values[i] - top)), for `count` rounded up to 16.
    void (*weigh)(const float *values, int32_t count, float scale, float top, float *weights);
    // The indices of the values that reach `floor`. Returns how many there are.
    int32_t (*find)(const float *values, int32_t count, float floor, int32_t *indices);
    // Sets to -infinity every logit whose bit is clear.
    void (*mask)(float *logits, int32_t size, const uint32_t *bits);
};

PL_DISPATCH(Scans, scans)

}  // namespace pl
