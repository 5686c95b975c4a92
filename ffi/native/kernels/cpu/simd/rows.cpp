// The small operations of a transformer layer, on one row at a time.
#include "rows.h"

#ifdef __AVX2__
#include "vectors.h"

namespace {

PL_INLINE Floats &at(const float *row, int32_t index) {
    return *reinterpret_cast<Floats *>(const_cast<float *>(row + index));
}

template <Floats (*combine)(Floats, Floats)> void each(float *out, const float *a, const float *b, int32_t count) {
    for (int32_t i = 0; i < count; i += lanes) at(out, i) = combine(at(a, i), at(b, i));
}

template <Floats (*map)(Floats)> void each(float *out, const float *in, int32_t count) {
    for (int32_t i = 0; i < count; i += lanes) at(out, i) = map(at(in, i));
}

inline Floats multiply(Floats a, Floats b) { return a * b; }

inline Floats swiglu(Floats gate, Floats up) {
    const Floats small = exp2((Floats)((Words)gate | 1u << 31) * log2e);
    return gate * (gate < 0 ? small : repeat(1)) / (1 + small) * up;
}

// The normal distribution's tail is formula 7.1.26 of Abramowitz and Stegun, which is within 1e-7.
inline Floats gelu_erf(Floats x) {
    const Floats size = (Floats)((Words)x & INT32_MAX), t = 1 / (1 + 0.23164189f * size);
    const Floats series =
        t * (0.12741479f + t * (-0.14224837f + t * (0.71070687f + t * (-0.72657601f + t * 0.53070271f))));
    return (x < 0 ? Floats{} : x) - size * series * exp2(x * x * (-0.5f * log2e));
}

inline Floats gelu_tanh(Floats x) {
    const Floats small = exp2((Floats)((Words)x | 1u << 31) * (1.59576912f + 0.07135482f * x * x) * log2e);
    return x * (x < 0 ? small : repeat(1)) / (1 + small);
}

inline Floats rotate_neighbours(Floats pairs, Floats angles) {
    const Floats cosines = __builtin_shuffle(angles, lane_numbers() & ~1),
                 sines = __builtin_shuffle(angles, lane_numbers() | 1);
    const Floats swapped = __builtin_shuffle(pairs, lane_numbers() ^ 1);
    return pairs * cosines + (lane_numbers() % 2 != 0 ? swapped : -swapped) * sines;
}

void rotate_halves(float *out, const float *in, const float *angles, int32_t count) {
    for (int32_t i = 0, half = count / 2; i < half; i += lanes) {
        const Floats a = at(in, i), b = at(in, half + i), cosine = at(angles, i), sine = at(angles, half + i);
        at(out, i) = a * cosine - b * sine, at(out, half + i) = a * sine + b * cosine;
    }
}

template <class Map> PL_INLINE float mean_of(const float *row, int32_t count, Map map) {
    Floats sums[2] = {};
    int32_t i = 0;
    for (; i + 2 * lanes <= count; i += 2 * lanes) sums[0] += map(at(row, i)), sums[1] += map(at(row, i + lanes));
    if (i < count) sums[0] += map(at(row, i));
    return across<add>(sums[0] + sums[1]) / count;
}

void normalise(float *out, const float *in, int32_t count, float epsilon, bool centres) {
    const float mean = centres ? mean_of(in, count, [](Floats v) { return v; }) : 0;
    const float scale =
        1 / __builtin_sqrtf(mean_of(in, count, [=](Floats v) { return (v - mean) * (v - mean); }) + epsilon);
    for (int32_t i = 0; i < count; i += lanes) at(out, i) = (at(in, i) - mean) * scale;
}

void to_halves(void *out, const float *in, int32_t count) {
    for (int32_t i = 0; i < count / 8; i++) {
        _mm_storeu_si128(static_cast<__m128i_u *>(out) + i,
                         _mm256_cvtps_ph(_mm256_loadu_ps(in + 8 * i), _MM_FROUND_TO_NEAREST_INT));
    }
}

}  // namespace

const pl::RowKernels pl::PL_OWN(row_kernels) = {
    each<::add>, each<::multiply>, each<::swiglu>,   each<::rotate_neighbours>, ::rotate_halves,
    ::normalise, ::to_halves,      each<::gelu_erf>, each<::gelu_tanh>};
#else
const pl::RowKernels pl::PL_OWN(row_kernels) = {};
#endif
