// The small operations of a transformer layer, on one row at a time.
#pragma once

#include "sets.h"

#include <cstdint>

namespace pl {

// Every `count` is a multiple of this. A result may be written over an input.
constexpr int32_t row_step = 16;

// The plain set has none.
struct RowKernels {
    using Binary = void (*)(float *out, const float *a, const float *b, int32_t count);
    // The last is silu(a) * b.
    Binary add, multiply, swiglu;
    // RoPE. `b` has a cosine in the place of each pair's first element, and a sine in that of its second. The pairs are
    // neighbours, or `count` / 2 apart, which must then be a multiple of `row_step` too.
    Binary rotate_neighbours, rotate_halves;
    // Scales to a mean square of 1, after taking the mean off if `centres`.
    void (*normalise)(float *out, const float *in, int32_t count, float epsilon, bool centres);
    void (*to_halves)(void *out, const float *in, int32_t count);
    // The first is exact, and the second is the approximation by tanh.
    using Unary = void (*)(float *out, const float *in, int32_t count);
    Unary gelu_erf, gelu_tanh;
};

PL_DISPATCH(RowKernels, row_kernels)

}  // namespace pl
