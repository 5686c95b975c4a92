// The two thin products of a LoRA adapter, on f16 matrices and unrounded inputs.
#pragma once

#include "sets.h"

#include <cstddef>
#include <cstdint>

namespace pl {

// A rank is a multiple of the first, and the widths of inputs and outputs of the second.
constexpr int32_t rank_step = 4, low_rank_panel = 16;

// Rows of floats, one for each token.
struct TokenRows {
    float *data;
    size_t stride;
};

// The plain set has none.
struct LowRankKernels {
    // out = A in, where `a` is `rank` rows of `width`.
    void (*shrink)(TokenRows out, const uint16_t *a, TokenRows in, int32_t tokens, int32_t rank, int32_t width);
    // out += B in, for `width` outputs. `b` has each panel of B's rows transposed.
    void (*expand)(TokenRows out, const uint16_t *b, TokenRows in, int32_t tokens, int32_t rank, int32_t width);
};

PL_DISPATCH(LowRankKernels, low_rank_kernels)

}  // namespace pl
