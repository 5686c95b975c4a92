// Which tile multiplies each type. A few tokens read the packed weights `Direct`ly. For more, a stretch of the panel is
// first decoded into the L1 cache by `stage`, in `staged_bytes` for each 32 columns, and the `Staged` tile reads that.
#pragma once

#include "winograd.h"

namespace {

// Codes as whole bytes, then a float for each group's scale and min.
template <int group, int zero, bool has_min>
struct Decoded : Layout<32, 8 + 32 / group * (1 + has_min)>, Quantised<group, zero, has_min> {
    static PL_INLINE Words codes(Block b, int, int k) { return b.word(k); }
    static PL_INLINE Floats scale(Block b, int, int g) { return (Floats)b.word(8 + g); }
    static PL_INLINE Floats min(Block b, int, int g) { return (Floats)b.word(8 + 32 / group + g); }
};

constexpr int most_integer = lanes == 16 ? 6 : 4;

template <class Format, class Each> PL_INLINE void for_parts(const char *weights, int32_t parts, Each each) {
    constexpr int block_parts = Format::weights / 32;
    for (int32_t at = 0; at < parts; at += block_parts, weights += panel_rows * Format::bytes) {
        PL_UNROLL for (int part = 0; part < block_parts; part++) {
            PL_UNROLL for (int v = 0; v < panel_vectors; v++) each(block_at<Format>(weights, v), part, at + part, v);
        }
    }
}

template <class Format> struct ByteCodes {
    using Target = Decoded<Format::group, Format::zero, Format::has_min>;
    using Direct = IntegerTile<Format, 4>;
    using Staged = IntegerTile<Target, most_integer>;
    static constexpr int staged_bytes = panel_rows * Target::bytes, most_direct = 4, groups = 32 / Format::group;

    static void stage(const char *weights, int32_t parts, char *out) {
        for_parts<Format>(
            weights, parts, [=](Block b, int part, int32_t at, int v) __attribute__((always_inline)) {
                Words *words = reinterpret_cast<Words *>(out + at * staged_bytes) + v;
                PL_UNROLL for (int k = 0; k < 8; k++) words[k * panel_vectors] = Format::codes(b, part, k);
                PL_UNROLL for (int g = 0; g < groups; g++) {
                    words[(8 + g) * panel_vectors] = (Words)Format::scale(b, part, g);
                    if constexpr (Format::has_min)
                        words[(8 + groups + g) * panel_vectors] = (Words)Format::min(b, part, g);
                }
            });
    }
};

template <class Format> struct WideCodes {
    using Direct = WideTile<Format>;
    using Staged = StagedWideTile;
    static constexpr int staged_bytes = sizeof(WidePart), most_direct = Direct::most;

    static void stage(const char *weights, int32_t parts, char *out) {
        for_parts<Format>(
            weights, parts, [=](Block b, int part, int32_t at, int v) __attribute__((always_inline)) {
                WidePart &staged = reinterpret_cast<WidePart *>(out)[at];
                Words cross = {};
                PL_UNROLL for (int k = 0; k < 8; k++) {
                    const Words codes = Format::codes(b, part, k);
                    add_short_products(cross, staged.even[k][v] = even_bytes(codes),
                                       staged.odd[k][v] = odd_bytes(codes));
                }
                staged.start[v] = -cross, staged.scale[v] = Format::scale(b, part, 0);
            });
    }
};

template <class Format> struct Widened {
    using Direct = FloatTile<Format, WidenedStep<Format>>;
    using Staged = FloatTile<F32, WidenedStep<F32>>;
    static constexpr int staged_bytes = panel_rows * F32::bytes, most_direct = 3 * Direct::most;

    static void stage(const char *weights, int32_t parts, char *out) {
        for_parts<Format>(
            weights, parts, [=](Block b, int, int32_t at, int v) __attribute__((always_inline)) {
                Floats *values = reinterpret_cast<Floats *>(out + at * staged_bytes) + v;
                PL_UNROLL for (int k = 0; k < 32; k++) values[k * panel_vectors] = Format::value(b, k);
            });
    }
};

// For a type that needs no decoding.
template <class Format, class Kind> struct Unstaged {
    using Direct = Kind;
    using Staged = Kind;
    static constexpr int staged_bytes = panel_rows * Format::bytes, most_direct = INT32_MAX;
    static void stage(const char *, int32_t, char *) {}
};

template <class Format> auto method_for() {
    if constexpr (__is_same(Format, F32)) return Unstaged<F32, FloatTile<F32, WidenedStep<F32>>>{};
#ifdef __AVX512BF16__
    else if constexpr (__is_same(Format, BF16)) return Unstaged<BF16, FloatTile<BF16, Bf16Step>>{};
#endif
    else if constexpr (!Format::is_quantised) return Widened<Format>{};
    else if constexpr (Format::wide) return WideCodes<Format>{};
    else if constexpr (__is_same(Format, Q8_0)) return Unstaged<Q8_0, IntegerTile<Q8_0, most_integer>>{};
    else return ByteCodes<Format>{};
}

}  // namespace
