// The inner loops of a matrix product. A tile multiplies a stretch of one panel by a few tokens, with its sums in
// registers. Each kind says what form of `Input` it reads, and the `most` tokens that it takes.
#pragma once

#include "formats.h"
#include "inputs.h"

namespace {

struct Tile {
    const char *weights;
    // The stretch, in parts of 32 weights.
    int32_t first_part, parts;
    const char *const *inputs;
    // A panel's worth for each token. Unless the stretch is the first, they hold the sums so far.
    Floats *sums;
    // Weights that a later tile needs: this many cache lines are prefetched beside each part.
    const char *ahead;
    int32_t lines;
};

// What every kind of tile does around its arithmetic.
template <class Input, int tokens> struct Walk {
    Floats sums[tokens][panel_vectors];
    const Input *inputs[tokens];
    const char *ahead;

    PL_INLINE explicit Walk(const Tile &tile) : ahead(tile.ahead) {
        PL_UNROLL for (int t = 0; t < tokens; t++) {
            inputs[t] = reinterpret_cast<const Input *>(tile.inputs[t]) + tile.first_part;
            PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
                sums[t][v] = tile.first_part > 0 ? tile.sums[t * panel_vectors + v] : Floats{};
            }
        }
    }

    PL_INLINE void prefetch(int32_t lines) {
        _Pragma("GCC unroll 1") for (int32_t i = 0; i < lines; i++, ahead += 64) __builtin_prefetch(ahead, 0, 2);
    }

    PL_INLINE void finish(const Tile &tile) {
        PL_UNROLL for (int t = 0; t < tokens; t++) {
            PL_UNROLL for (int v = 0; v < panel_vectors; v++) tile.sums[t * panel_vectors + v] = sums[t][v];
        }
    }
};

// Quantised weights, times inputs that are rounded to 8 bits.
template <class Format, int most_tokens> struct IntegerTile {
    using Input = Rounded<Format::group, Format::zero, Format::wide>;
    static constexpr int most = most_tokens, steps = Format::group / 4, block_parts = Format::weights / 32;

    template <int tokens> static void run(const Tile &tile) {
        Walk<Input, tokens> walk(tile);
        for (size_t at = 0, end = tile.parts; at < end; at++) {
            walk.prefetch(tile.lines);
            const char *block = tile.weights + at / block_parts * panel_rows * Format::bytes;
            PL_UNROLL for (int group = 0; group < 32 / Format::group; group++) add_group(walk, block, at, group);
        }
        walk.finish(tile);
    }

    template <int tokens> static PL_INLINE void add_group(Walk<Input, tokens> &walk, const char *block, size_t at, int group) {
        const int part = at % block_parts;
        Words dots[tokens][panel_vectors];
        PL_UNROLL for (int t = 0; t < tokens; t++) dots[t][0] = dots[t][1] = repeat_word(&walk.inputs[t][at].starts[group]);
        PL_UNROLL for (int k = group * steps; k < (group + 1) * steps; k++) {
            Words codes[panel_vectors];
            PL_UNROLL for (int v = 0; v < panel_vectors; v++) codes[v] = Format::codes(block_at<Format>(block, v), part, k);
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                const char *values = walk.inputs[t][at].values;
                PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
                    if (Format::wide) {
                        add_short_products(dots[t][v], even_bytes(codes[v]), repeat_word(values + 8 * k));
                        add_short_products(dots[t][v], odd_bytes(codes[v]), repeat_word(values + 8 * k + 4));
                    } else add_byte_products(dots[t][v], codes[v], repeat_word(values + 4 * k));
                }
            }
        }
        PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
            const Floats scale = Format::scale(block_at<Format>(block, v), part, group);
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                const Input &input = walk.inputs[t][at];
                walk.sums[t][v] += to_floats(Format::wide ? (Ints)dots[t][v] : total(dots[t][v])) * (scale * input.scale);
                if constexpr (Format::has_min) walk.sums[t][v] += Format::min(block_at<Format>(block, v), part, group) * input.sums[group];
            }
        }
    }
};

// Wide weights, staged: for each four, the even two and the odd two as 16-bit numbers.
struct WidePart {
    Words even[8][panel_vectors], odd[8][panel_vectors], start[panel_vectors];
    Floats scale[panel_vectors];
};

// Winograd's inner product: w0 x0 + w1 x1 = (w0 + x1) (w1 + x0) - w0 w1 - x0 x1. The last two terms are known in
// advance, so half of the multiplications become additions, which more of a core's ports can do. It is exact.
struct WinogradTile {
    using Input = Rounded<32, 128, true>;
    static constexpr int most = lanes == 16 ? 6 : 4;

    template <int tokens> static void run(const Tile &tile) {
        Walk<Input, tokens> walk(tile);
        for (size_t at = 0, end = tile.parts; at < end; at++) {
            walk.prefetch(tile.lines);
            const WidePart &part = reinterpret_cast<const WidePart *>(tile.weights)[at];
            Words dots[tokens][panel_vectors];
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                PL_UNROLL for (int v = 0; v < panel_vectors; v++) dots[t][v] = part.start[v] + repeat_word(&walk.inputs[t][at].starts[1]);
            }
            PL_UNROLL for (int k = 0; k < 8; k++) {
                PL_UNROLL for (int t = 0; t < tokens; t++) {
                    const char *values = walk.inputs[t][at].values + 8 * k;
                    const Words even = repeat_word(values), odd = repeat_word(values + 4);
                    PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
                        add_short_products(dots[t][v], add_shorts(part.even[k][v], odd), add_shorts(part.odd[k][v], even));
                    }
                }
            }
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                PL_UNROLL for (int v = 0; v < panel_vectors; v++) {
                    walk.sums[t][v] += to_floats((Ints)dots[t][v]) * (part.scale[v] * walk.inputs[t][at].scale);
                }
            }
        }
        walk.finish(tile);
    }
};

// Float weights. A `Step` adds the products of one of a part's `Step::count` slices.
template <class Format, class Step> struct FloatTile {
    using Input = typename Step::Input;
    static constexpr int most = lanes == 16 ? 8 : 6;

    template <int tokens> static void run(const Tile &tile) {
        // An addition takes several cycles, so a few tokens need more than one chain of them.
        constexpr int chains = tokens == 1 ? 4 : tokens <= most / 2 ? 2 : 1;
        Walk<Input, tokens> walk(tile);
        Floats others[chains][tokens][panel_vectors] = {};
        for (size_t at = 0, end = tile.parts; at < end; at++) {
            walk.prefetch(tile.lines);
            const char *block = tile.weights + at * panel_rows * Format::bytes;
            _Pragma("GCC unroll 1") for (size_t first = 0; first < Step::count; first += 8) {
                PL_UNROLL for (int k = 0; k < 8; k++) {
                    const char *slice = block + first * panel_rows * Format::bytes / Step::count;
                    const Words weights[] = {Step::weights(block_at<Format>(slice, 0), k), Step::weights(block_at<Format>(slice, 1), k)};
                    PL_UNROLL for (int t = 0; t < tokens; t++) {
                        Floats(&sums)[panel_vectors] = k % chains ? others[k % chains][t] : walk.sums[t];
                        PL_UNROLL for (int v = 0; v < panel_vectors; v++) Step::add(sums[v], weights[v], walk.inputs[t][at], first + k);
                    }
                }
            }
        }
        PL_UNROLL for (int chain = 1; chain < chains; chain++) {
            PL_UNROLL for (int t = 0; t < tokens; t++) walk.sums[t][0] += others[chain][t][0], walk.sums[t][1] += others[chain][t][1];
        }
        walk.finish(tile);
    }
};

template <class Format> struct WidenedStep {
    using Input = Unrounded;
    static constexpr int count = 32;
    static PL_INLINE Words weights(Block b, int k) { return (Words)Format::value(b, k); }
    static PL_INLINE void add(Floats &sums, Words weights, const Input &input, size_t k) { sums += (Floats)weights * input.values[k]; }
};

#ifdef __AVX512BF16__
struct Bf16Step {
    using Input = RoundedToBf16;
    static constexpr int count = 16;
    static PL_INLINE Words weights(Block b, int k) { return b.word(k); }
    static PL_INLINE void add(Floats &sums, Words weights, const Input &input, size_t k) {
        add_bf16_products(sums, weights, repeat_word(input.pairs + k));
    }
};
#endif

}  // namespace
