// Attention's operands as pairs of 16-bit numbers, which multiply up to twice as fast as floats. Each has a scale that
// keeps its dot products within 32 bits.
#pragma once

#include "softmax.h"

#ifdef __AVX2__
#include "dots.h"
#endif

namespace {

// Without VNNI a pair takes two instructions, and only with AVX2 do they have more ports than floats do.
constexpr bool prefers_shorts = has_vnni || lanes == 8;

// Leaves room for rounding.
constexpr float full_scale = 32760;

// A score's rounding grows with its query's length times its key's. Up to a product of 256, in powers of 2, it moves a
// weight by about 0.2%. Some models' keys have huge elements, which would drown the others.
PL_INLINE bool are_fine_enough(Floats query_units, Floats key_units) {
    return across<larger>(query_units) * across<larger>(key_units) <= 256 / (full_scale * full_scale);
}

// What one stands for, if `size` is at full scale. The floor keeps its inverse finite.
PL_INLINE Floats unit_of(Floats size) { return larger(size, repeat(1e-30f)) * (1 / full_scale); }

// The low half of each word is the nearest whole number.
PL_INLINE Words rounded(Floats v) { return (Words)(v + 0x1.8p23f); }
PL_INLINE Words paired(Floats first, Floats second) { return (rounded(first) & 0xffff) | rounded(second) << 16; }

PL_INLINE Floats square_root(Floats v) {
#ifdef __AVX512F__
    return _mm512_maskz_sqrt_ps(-1, v);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(v);
#else
    for (int lane = 0; lane < lanes; lane++) v[lane] = __builtin_sqrtf(v[lane]);
    return v;
#endif
}

#ifdef __AVX2__
PL_INLINE void add_product(Words &sums, Floats a, Floats b) { add_short_products(sums, (Words)a, (Words)b); }
#endif

// Pairs the neighbours in each of a tile's keys, in place. A key's length is at full scale, and so is a query's.
inline void shorten_keys(float *keys, int32_t width, Floats *units) {
    using Shorts = uint16_t __attribute__((vector_size(lanes * 2), aligned(2), may_alias));
    const int32_t vectors = width / lanes;
    const Floats *from = reinterpret_cast<Floats *>(keys);
    Shorts *to = reinterpret_cast<Shorts *>(keys);
    for (int32_t run = 0; run < tile / lanes; run++) {
        Floats squares[lanes] = {};
        for (int32_t v = 0; v < vectors; v++) {
            PL_UNROLL for (int c = 0; c < lanes; c++) squares[c] += from[c * vectors + v] * from[c * vectors + v];
        }
        const Floats inverses = 1 / (units[run] = unit_of(square_root(totals_of<lanes>(squares))));
        for (int c = 0; c < lanes; c++) {
            for (int32_t v = 0; v < vectors; v++)
                *to++ = __builtin_convertvector(rounded(*from++ * inverses[c]), Shorts);
        }
    }
}

// Pairs neighbouring rows, in place. `size` gives what is at full scale in a column.
template <class Size>
PL_INLINE void shorten_columns(Floats *rows, int32_t count, int32_t vectors, Floats *units, Size size) {
    for (int32_t v = 0; v < vectors; v++) {
        auto at = [&](int32_t row) -> Floats & { return rows[row * vectors + v]; };
        const Floats inverse = 1 / (units[v] = unit_of(size(v)));
        for (int32_t i = 0; i < count; i += 2) at(i / 2) = (Floats)paired(at(i) * inverse, at(i + 1) * inverse);
    }
}

// A column is a query.
inline void shorten_queries(Floats *queries, int32_t width, int32_t vectors, Floats *units) {
    shorten_columns(queries, width, vectors, units, [=](int32_t v) {
        Floats squares = {};
        for (int32_t i = 0; i < width; i++) squares += queries[i * vectors + v] * queries[i * vectors + v];
        return square_root(squares);
    });
}

// A column's largest value is at full scale, and so is the sum of the weights that multiply it.
inline void shorten_values(float *values, int32_t width, Floats *units) {
    Floats *rows = reinterpret_cast<Floats *>(values);
    shorten_columns(rows, tile, width / lanes, units, [=](int32_t v) {
        Floats tops[4] = {};
        for (int32_t c = 0; c < tile; c += 4) {
            PL_UNROLL for (int i = 0; i < 4; i++) tops[i] =
                larger((Floats)((Words)rows[(c + i) * (width / lanes) + v] & INT32_MAX), tops[i]);
        }
        return larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
    });
}

}  // namespace
