// The sampler's vector passes over a row of logits.
#include "scan.h"
#include "vectors.h"

namespace {

constexpr int vectors = pl::block_size / lanes;

template <Floats (*combine)(Floats, Floats), class Map> inline float reduce(const Floats *block, Map map) {
    Floats a = map(block[0]), b = map(block[1]), c = map(block[2]), d = map(block[3]);
#pragma GCC unroll 4
    for (int i = 4; i < vectors; i += 4) {
        a = combine(map(block[i]), a), b = combine(map(block[i + 1]), b);
        c = combine(map(block[i + 2]), c), d = combine(map(block[i + 3]), d);
    }
    return across<combine>(combine(combine(a, b), combine(c, d)));
}

inline uint32_t lanes_reaching(Floats v, float floor) {
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(v, _mm512_set1_ps(floor), _CMP_GE_OQ);
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)(v >= floor));
#elif defined(PL_NEON)
    return vaddvq_s32((v >= floor) & (1 << lane_numbers()));
#else
    const Ints bits = (v >= floor) & (1 << lane_numbers());
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// The last block is padded with -infinity.
template <class Each> inline void for_blocks(const float *logits, int32_t size, Each each) {
    float padded[pl::block_size];
    for (int32_t start = 0; start < size; start += pl::block_size) {
        const float *block = logits + start;
        if (start + pl::block_size > size) {
            for (int32_t i = 0; i < pl::block_size; i++) padded[i] = start + i < size ? block[i] : nothing;
            block = padded;
        }
        each(start / pl::block_size, reinterpret_cast<const Floats *>(block));
    }
}

inline float largest(const Floats *block) {
    // The hardware's prefetcher stops at the end of each page.
    for (int line = 0; line < pl::block_size * 4; line += 64) {
        __builtin_prefetch(reinterpret_cast<const char *>(block) + 4096 + line);
    }
    return reduce<larger>(block, [](Floats v) { return v; });
}

void maxima(const float *logits, int32_t size, float *maxima) {
    for_blocks(logits, size, [=](int32_t index, const Floats *block) { maxima[index] = largest(block); });
}

// Read as a float, the integer (x + 127) * 2^23 is on the straight line between the powers of 2 around 2^x.
inline Floats rough_weight(Floats v, float top, float scale) {
    const Ints bits = __builtin_convertvector((v - top) * (scale * log2e * 0x1p23f) + 127 * 0x1p23f, Ints);
    return (Floats)(bits > 1 << 23 ? bits : 1 << 23);
}

void maxima_and_bounds(const float *logits, int32_t size, float scale, float *maxima, float *bounds) {
    auto bound = [=](int32_t index, const Floats *block) {
        bounds[index] = reduce<add>(block, [=, top = maxima[index]](Floats v) { return rough_weight(v, top, scale); });
    };
    // A block behind, so that it never waits for a maximum.
    const Floats *previous = nullptr;
    for_blocks(logits, size, [&](int32_t index, const Floats *block) {
        maxima[index] = largest(block);
        if (previous) bound(index - 1, previous);
        if ((index + 1) * pl::block_size >= size) bound(index, block);
        previous = block;
    });
}

void bounds_above(const float *logits, int32_t size, float scale, const float *maxima, float floor, float *bounds) {
    for_blocks(logits, size, [=](int32_t index, const Floats *block) {
        auto weight = [=, top = maxima[index]](Floats v) { return v > floor ? rough_weight(v, top, scale) : Floats{}; };
        bounds[index] = maxima[index] > floor ? reduce<add>(block, weight) : 0;
    });
}

inline Floats weight_above(Floats v, float scale, float top, float floor) {
    return v > floor ? exp2((v - top) * (scale * log2e)) : Floats{};
}

float sum_above(const float *logits, int32_t size, float scale, float top, float floor) {
    float total = 0;
    auto weight = [=](Floats v) { return weight_above(v, scale, top, floor); };
    for_blocks(logits, size, [&](int32_t, const Floats *block) { total += reduce<add>(block, weight); });
    return total;
}

void weigh(const float *values, int32_t count, float scale, float top, float *weights) {
    for (int32_t i = 0; i < count; i += lanes) {
        const Floats v = *reinterpret_cast<const Floats *>(values + i);
        *reinterpret_cast<Floats *>(weights + i) = weight_above(v, scale, top, nothing);
    }
}

int32_t find(const float *values, int32_t count, float floor, int32_t *indices) {
    int32_t found = 0, i = 0;
    for (; i + lanes <= count; i += lanes) {
        uint32_t bits = lanes_reaching(*reinterpret_cast<const Floats *>(values + i), floor);
        for (; bits != 0; bits &= bits - 1) indices[found++] = i + __builtin_ctz(bits);
    }
    for (; i < count; i++) {
        if (values[i] >= floor) indices[found++] = i;
    }
    return found;
}

void mask(float *logits, int32_t size, const uint32_t *bits) {
    int32_t i = 0;
    for (; i + lanes <= size; i += lanes) {
        auto &v = *reinterpret_cast<Floats *>(logits + i);
        v = where(bits[i / 32] >> i % 32, v);
    }
    for (; i < size; i++) {
        if (!(bits[i / 32] >> i % 32 & 1)) logits[i] = nothing;
    }
}

}  // namespace

const pl::Scans pl::PL_OWN(scans) = {maxima, maxima_and_bounds, bounds_above, sum_above, weigh, find, mask};
