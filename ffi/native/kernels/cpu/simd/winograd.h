// Tiles for weights that span a whole byte, on processors without VNNI, where they must be multiplied as 16-bit
// numbers.
//
// Winograd's inner product is w0 x0 + w1 x1 = (w0 + x1) (w1 + x0) - w0 w1 - x0 x1. The last two terms are shared by all
// tokens and by all rows, so half of the multiplications become additions, which more of a core's ports can do. It is
// exact.
#pragma once

#include "tiles.h"

namespace {

template <class Format> struct WideTile {
    using Input = Rounded<32, 128, true>;
    static constexpr int most = 8, block_parts = Format::weights / 32;

    template <int tokens, int panels = 1> static void run(const Tile &tile) {
        if constexpr (tokens <= 2) IntegerTile<Format, 2>::template run<tokens, panels>(tile);
        else run_winograd<tokens>(tile);
    }

    template <int tokens> static void run_winograd(const Tile &tile) {
        Walk<Input, tokens> walk(tile);
        for (size_t at = 0, end = tile.parts; at < end; at++) {
            walk.template prefetch<Format>(at);
            PL_LOOP for (int v = 0; v < panel_vectors; v++) {
                const Block block = block_at<Format>(tile.weights + at / block_parts * panel_rows * Format::bytes, v);
                forget_loads();
                Words dots[tokens], cross = {};
                PL_UNROLL for (int t = 0; t < tokens; t++) dots[t] = repeat_word(&walk.inputs[t][at].starts[1]);
                PL_UNROLL for (int k = 0; k < 8; k++) {
                    const Words codes = Format::codes(block, at % block_parts, k), even = even_bytes(codes),
                                odd = odd_bytes(codes);
                    add_short_products(cross, even, odd);
                    PL_UNROLL for (int t = 0; t < tokens; t++) {
                        const char *values = walk.inputs[t][at].values + 8 * k;
                        add_short_products(dots[t], add_shorts(even, repeat_word(values + 4)),
                                           add_shorts(odd, repeat_word(values)));
                    }
                }
                const Floats scale = Format::scale(block, at % block_parts, 0);
                PL_UNROLL for (int t = 0; t < tokens; t++) walk.sums[t][v] +=
                    to_floats((Ints)(dots[t] - cross)) * (scale * walk.inputs[t][at].scale);
            }
        }
        walk.finish();
    }
};

// Wide weights, staged: for each four, the even two and the odd two as 16-bit numbers; and minus the sum of w0 w1.
struct WidePart {
    Words even[8][panel_vectors], odd[8][panel_vectors], start[panel_vectors];
    Floats scale[panel_vectors];
};

struct StagedWideTile {
    using Input = Rounded<32, 128, true>;
    static constexpr int most = lanes == 16 ? 6 : 4;

    template <int tokens> static void run(const Tile &tile) {
        Walk<Input, tokens> walk(tile);
        for (size_t at = 0, end = tile.parts; at < end; at++) {
            walk.template prefetch<Q8_0>(at);
            const WidePart &part = reinterpret_cast<const WidePart *>(tile.weights)[at];
            Words dots[tokens][panel_vectors];
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                PL_UNROLL for (int v = 0; v < panel_vectors; v++) dots[t][v] =
                    part.start[v] + repeat_word(&walk.inputs[t][at].starts[1]);
            }
            PL_UNROLL for (int k = 0; k < 8; k++) {
                PL_UNROLL for (int t = 0; t < tokens; t++) {
                    const char *values = walk.inputs[t][at].values + 8 * k;
                    const Words even = repeat_word(values), odd = repeat_word(values + 4);
                    PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
                        add_short_products(dots[t][v], add_shorts(part.even[k][v], odd),
                                           add_shorts(part.odd[k][v], even));
                    }
                }
            }
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
                    walk.sums[t][v] += to_floats((Ints)dots[t][v]) * (part.scale[v] * walk.inputs[t][at].scale);
                }
            }
        }
        walk.finish();
    }
};

}  // namespace
