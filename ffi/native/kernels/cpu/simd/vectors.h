// Arithmetic on the widest vectors of the instruction set that a file is compiled for.
#pragma once

#include <cstdint>

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(PL_NEON)
#include <arm_neon.h>
#endif

#define PL_UNROLL _Pragma("GCC unroll 32")
#define PL_UNROLL_TWICE _Pragma("GCC unroll 2")
#define PL_LOOP _Pragma("GCC unroll 1")
#define PL_INLINE __attribute__((always_inline)) inline

namespace {

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX2__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif

#if defined(__AVX512F__) || defined(PL_NEON)
constexpr int registers = 32;
#else
constexpr int registers = 16;
#endif

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
constexpr bool has_vnni = true;
#else
constexpr bool has_vnni = false;
#endif

using Floats = float __attribute__((vector_size(lanes * 4), aligned(4), may_alias));
using Ints = int32_t __attribute__((vector_size(lanes * 4), aligned(4), may_alias));
using Words = uint32_t __attribute__((vector_size(lanes * 4), aligned(1), may_alias));
constexpr float nothing = -__builtin_inff(), log2e = 1.44269504f;

template <class Number> constexpr Number least(Number a, Number b) { return a < b ? a : b; }
constexpr int32_t divide_up(int32_t a, int32_t b) { return (a + b - 1) / b; }

// Subtracting zero changes nothing, so only the broadcast is left.
inline Floats repeat(float value) { return value - Floats{}; }
inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }

PL_INLINE Words repeat_word(const void *word) {
    uint32_t value;
    __builtin_memcpy(&value, word, 4);
    return value + Words{};
}

// Stops the compiler from loading a vector again for each use.
template <class Vector> PL_INLINE Vector in_register(Vector v) {
#ifdef __AVX2__
    asm("" : "+v"(v));
#elif defined(PL_NEON)
    asm("" : "+w"(v));
#endif
    return v;
}

inline Floats from_halves(const void *halves) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(-1, _mm256_loadu_si256(static_cast<const __m256i_u *>(halves)));
#elif defined(__AVX2__)
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i_u *>(halves)));
#elif defined(PL_NEON)
    return vcvt_f32_f16(vld1_f16(static_cast<const __fp16 *>(halves)));
#else
    using Halves = int16_t __attribute__((vector_size(lanes * 2), aligned(2), may_alias));
    const Ints bits = __builtin_convertvector(*static_cast<const Halves *>(halves), Ints);
    return (Floats)((bits & 0x7fff) << 13 | (bits & INT32_MIN)) * 0x1p112f;
#endif
}

// If `a` is NaN, it gives `b`.
inline Floats larger(Floats a, Floats b) {
#ifdef PL_NEON
    return vmaxnmq_f32(a, b);
#else
    return a > b ? a : b;
#endif
}

inline Floats add(Floats a, Floats b) { return a + b; }

inline Ints lane_numbers() {
    Ints numbers;
    for (int lane = 0; lane < lanes; lane++) numbers[lane] = lane;
    return numbers;
}

// -infinity in every lane whose bit is clear.
inline Floats where(uint32_t bits, Floats v) {
    return (static_cast<int32_t>(bits) & 1 << lane_numbers()) != 0 ? v : Floats{} + nothing;
}

template <Floats (*combine)(Floats, Floats), int distance = lanes / 2> inline float across(Floats v) {
#ifdef PL_NEON
    if constexpr (combine == larger) return vmaxnmvq_f32(v);
    if constexpr (combine == add) return vaddvq_f32(v);
#endif
    if constexpr (distance == 0) return v[0];
    else return across<combine, distance / 2>(combine(v, __builtin_shuffle(v, lane_numbers() ^ distance)));
}

// Lane i gets the sum of the lanes of vectors[i], for `count` = `lanes`.
template <int count> PL_INLINE Floats totals_of(const Floats *vectors) {
    if constexpr (count == 1) return *vectors;
    else {
        const Floats a = totals_of<count / 2>(vectors), b = totals_of<count / 2>(vectors + count / 2);
#ifdef PL_NEON
        return vpaddq_f32(a, b);
#else
        const Ints second = (lane_numbers() & count / 2) != 0;
        return (second ? b : a) + __builtin_shuffle(second ? a : b, lane_numbers() ^ count / 2);
#endif
    }
}

// Lane i of vectors[j] changes places with lane j of vectors[i].
template <int distance = lanes / 2> PL_INLINE void transpose(Floats (&vectors)[lanes]) {
    const Ints own = lane_numbers(), first = (own & distance) != 0 ? own - distance + lanes : own;
    PL_UNROLL for (int i = 0; i < lanes; i++) {
        if (i & distance) continue;
        const Floats a = vectors[i], b = vectors[i + distance];
        vectors[i] = __builtin_shuffle(a, b, first), vectors[i + distance] = __builtin_shuffle(a, b, first + distance);
    }
    if constexpr (distance > 1) transpose<distance / 2>(vectors);
}

// 2^x for x <= 0, within 4e-6. Anything below -100, and NaN, counts as -100.
inline Floats exp2(Floats x) {
    constexpr float round = 0x1.8p23f;
    x = larger(x, Floats{} - 100.0f);
    const Floats whole = x + round, f = x - (whole - round);
    const Floats power = 1.0f + f * (0.69312420f + f * (0.24022349f + f * (0.05590643f + f * 0.00966637f)));
    return (Floats)((Ints)power + ((Ints)whole << 23));
}

}  // namespace
