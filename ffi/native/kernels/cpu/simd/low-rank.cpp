// Multiplies a few tokens at a time by an adapter's matrices, with the sums in registers.
#include "low-rank.h"

#ifdef __AVX2__
#include "vectors.h"

namespace {

using pl::low_rank_panel, pl::rank_step, pl::TokenRows;

// In halves. The matrices are too short for the processor's own prefetcher to get going.
constexpr int32_t ahead = 1024;

PL_INLINE Floats &at(TokenRows rows, int32_t token, int32_t index) {
    return *reinterpret_cast<Floats *>(rows.data + token * rows.stride + index);
}

struct Shrink {
    static constexpr int most = 3;

    template <int tokens> static void run(TokenRows out, const uint16_t *a, TokenRows in, int32_t rank, int32_t width) {
        for (int32_t row = 0; row < rank; row += rank_step, a += rank_step * width) {
            Floats sums[tokens][rank_step] = {};
            for (int32_t i = 0; i < width; i += lanes) {
                if (tokens == 1) __builtin_prefetch(a + rank_step * (width + i));
                Floats inputs[tokens];
                PL_UNROLL for (int t = 0; t < tokens; t++) inputs[t] = in_register(at(in, t, i));
                PL_UNROLL for (int r = 0; r < rank_step; r++) {
                    const Floats weights = from_halves(a + r * width + i);
                    PL_UNROLL for (int t = 0; t < tokens; t++) sums[t][r] += weights * inputs[t];
                }
            }
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                PL_UNROLL for (int r = 0; r < rank_step; r++) {
                    out.data[t * out.stride + row + r] = across<add>(sums[t][r]);
                }
            }
        }
    }
};

struct Expand {
    static constexpr int most = 6, vectors = low_rank_panel / lanes;

    template <int tokens> static void run(TokenRows out, const uint16_t *b, TokenRows in, int32_t rank, int32_t width) {
        for (int32_t first = 0; first < width; first += low_rank_panel) {
            Floats sums[tokens][vectors] = {};
            for (int32_t r = 0; r < rank; r++, b += low_rank_panel) {
                if (tokens == 1) __builtin_prefetch(b + ahead);
                Floats weights[vectors];
                PL_UNROLL for (int v = 0; v < vectors; v++) weights[v] = from_halves(b + v * lanes);
                PL_UNROLL for (int t = 0; t < tokens; t++) {
                    const Floats input = repeat(in.data[t * in.stride + r]);
                    PL_UNROLL for (int v = 0; v < vectors; v++) sums[t][v] += weights[v] * input;
                }
            }
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                PL_UNROLL for (int v = 0; v < vectors; v++) at(out, t, first + v * lanes) += sums[t][v];
            }
        }
    }
};

template <class Kind, int size = Kind::most>
void in_tiles(TokenRows out, const uint16_t *matrix, TokenRows in, int32_t tokens, int32_t rank, int32_t width) {
    for (; tokens >= size; tokens -= size, out.data += size * out.stride, in.data += size * in.stride)
        Kind::template run<size>(out, matrix, in, rank, width);
    if constexpr (size > 1) in_tiles<Kind, size - 1>(out, matrix, in, tokens, rank, width);
}

}  // namespace

const pl::LowRankKernels pl::PL_OWN(low_rank_kernels) = {in_tiles<Shrink>, in_tiles<Expand>};
#else
const pl::LowRankKernels pl::PL_OWN(low_rank_kernels) = {};
#endif
