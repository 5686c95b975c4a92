// A product's inputs, in the forms that the tiles read: 32 of one token's at a time.
#pragma once

#include "dots.h"

namespace {

// Inputs rounded to 8 bits, as ggml rounds them, for weights with this group and zero.
template <int group, int zero, bool wide> struct Rounded {
    // Signed bytes. If wide, 16-bit numbers, with each four in the order 0, 2, 1, 3.
    char values[wide ? 64 : 32];
    float scale;
    // What each group's integer sum starts from: it takes the weights' zero off. If wide, the second is for Winograd's
    // tile.
    int32_t starts[2];
    // Each group's sum of inputs, which a min multiplies.
    float sums[32 / group];

    void set(const float *inputs) {
        __m256 v[4], tops = _mm256_setzero_ps();
        for (int i = 0; i < 4; i++) {
            v[i] = _mm256_loadu_ps(inputs + 8 * i);
            tops = _mm256_max_ps(tops, _mm256_andnot_ps(_mm256_set1_ps(-0.0f), v[i]));
        }
        tops = _mm256_max_ps(tops, _mm256_permute2f128_ps(tops, tops, 1));
        tops = _mm256_max_ps(tops, _mm256_permute_ps(tops, 0x4e));
        tops = _mm256_max_ps(tops, _mm256_permute_ps(tops, 0xb1));
        // The floor keeps the inverse finite.
        const __m256 inverse = 127 / _mm256_max_ps(tops, _mm256_set1_ps(1e-30f));
        auto round = [&](int i) { return _mm256_cvtps_epi32(v[i] * inverse); };
        const __m256i mixed =
            _mm256_packs_epi16(_mm256_packs_epi32(round(0), round(1)), _mm256_packs_epi32(round(2), round(3)));
        const __m256i bytes = _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        scale = tops[0] * (1.0f / 127);
        set_sums(bytes);
        if (wide) set_wide(bytes);
        else _mm256_storeu_si256(reinterpret_cast<__m256i_u *>(values), bytes);
    }

  private:
    void set_sums(__m256i bytes) {
        // Two 16-bit sums in each word, as add_byte_products keeps them without VNNI.
        __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
        if (group == 32) pairs = _mm256_add_epi16(pairs, _mm256_permute2x128_si256(pairs, pairs, 1));
        pairs = _mm256_add_epi16(pairs, _mm256_shuffle_epi32(pairs, 0x4e));
        pairs = _mm256_add_epi16(pairs, _mm256_shuffle_epi32(pairs, 0xb1));
        const auto whole = (__v8si)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        const auto start =
            has_vnni || wide ? whole * -zero : (__v8si)_mm256_mullo_epi16(pairs, _mm256_set1_epi16(-zero));
        for (int g = 0; g < 32 / group; g++) starts[g] = start[4 * g], sums[g] = scale * whole[4 * g];
    }

    void set_wide(__m256i bytes) {
        const __m256i even = _mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8), odd = _mm256_srai_epi16(bytes, 8);
        const __m256i low = _mm256_unpacklo_epi32(even, odd), high = _mm256_unpackhi_epi32(even, odd);
        auto *out = reinterpret_cast<__m256i_u *>(values);
        _mm256_storeu_si256(out, _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256(out + 1, _mm256_permute2x128_si256(low, high, 0x31));
        __m256i cross = _mm256_madd_epi16(even, odd);
        cross = _mm256_add_epi32(cross, _mm256_permute2x128_si256(cross, cross, 1));
        cross = _mm256_add_epi32(cross, _mm256_shuffle_epi32(cross, 0x4e));
        starts[1] = starts[0] - _mm256_cvtsi256_si32(_mm256_add_epi32(cross, _mm256_shuffle_epi32(cross, 0xb1)));
    }
};

struct Unrounded {
    float values[32];

    void set(const float *inputs) { __builtin_memcpy(values, inputs, sizeof values); }
};

#ifdef __AVX512BF16__
struct RoundedToBf16 {
    uint32_t pairs[16];

    void set(const float *inputs) {
        _mm512_storeu_si512(pairs, (__m512i)_mm512_cvtne2ps_pbh(_mm512_loadu_ps(inputs + 16), _mm512_loadu_ps(inputs)));
    }
};
#endif

template <class Input> void prepare(const float *inputs, int32_t count, char *out) {
    for (int32_t i = 0; i < count / 32; i++) reinterpret_cast<Input *>(out)[i].set(inputs + 32 * i);
}

}  // namespace
