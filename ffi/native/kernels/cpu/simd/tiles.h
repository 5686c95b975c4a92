// The inner loops of a matrix product. A tile multiplies a stretch of one panel by a few tokens, with its sums in
// registers. Each kind says what form of `Input` it reads, and the `most` tokens that it takes.
#pragma once

#include "formats.h"
#include "inputs.h"

namespace {

// How many bytes ahead a tile prefetches in a panel that it alone reads.
constexpr int stream_lead = 256 * panel_rows;

// Stops the compiler from keeping what it has loaded for later, which takes more registers than there are.
PL_INLINE void forget_loads() { asm volatile("" ::: "memory"); }

struct Tile {
    const char *weights;
    // The stretch, in parts of 32 weights.
    int32_t first_part, parts;
    const char *const *inputs;
    // A panel's worth for each token, which hold the sums from one stretch to the next.
    Floats *sums;
    // If not null, the stretch is the last, and each token's sums go to its results, from `row` on.
    float *const *results;
    size_t row;
    // Weights that a later tile needs: this many cache lines are prefetched beside each part.
    const char *ahead;
    int32_t lines;
    // For a tile of several panels: how far apart they are, in bytes and in rows.
    size_t weights_apart, rows_apart;
};

// What every kind of tile does around its arithmetic.
template <class Input, int tokens, int panels = 1> struct Walk {
    static constexpr int vectors = panels * panel_vectors;
    const Tile tile;
    Floats sums[tokens][vectors];
    const Input *inputs[tokens];
    const char *ahead;

    PL_INLINE explicit Walk(const Tile &given) : tile(given), ahead(tile.ahead) {
        PL_UNROLL for (int t = 0; t < tokens; t++) {
            inputs[t] = reinterpret_cast<const Input *>(tile.inputs[t]) + tile.first_part;
            PL_UNROLL for (int v = 0; v < vectors; v++) sums[t][v] = tile.first_part > 0 ? kept(t, v) : Floats{};
            // The next panel's results. A store that misses the cache would hold up the tile after it.
            if (panels > 1 || !tile.results) continue;
            PL_UNROLL for (int row = panel_rows; row < 2 * panel_rows; row += 16)
                __builtin_prefetch(tile.results[t] + tile.row + row, 0, 2);
        }
    }

    // Only for one panel: a tile of several takes its rows in one stretch.
    PL_INLINE Floats &kept(int t, int v) const { return tile.sums[t * panel_vectors + v]; }

    PL_INLINE Floats &result(int t, int v) const {
        float *panel = tile.results[t] + tile.row + v / panel_vectors * tile.rows_apart;
        return reinterpret_cast<Floats *>(panel)[v % panel_vectors];
    }

    template <class Format> PL_INLINE Block block(size_t offset, int v) const {
        return block_at<Format>(tile.weights + v / panel_vectors * tile.weights_apart + offset, v % panel_vectors);
    }

    template <class Format> PL_INLINE void prefetch(size_t part) {
        if constexpr (panels == 1) {
            PL_LOOP for (int32_t i = 0; i < tile.lines; i++, ahead += 64) __builtin_prefetch(ahead, 0, 2);
        } else if constexpr (Format::is_quantised && (Format::bytes < Format::weights || (tokens > 1 && !has_vnni))) {
            // Decoding leaves the core no time to run ahead. Floats, and mostly Q8_0, are quicker without this.
            constexpr int bytes = panel_rows * Format::bytes * 32 / Format::weights;
            PL_UNROLL for (int at = 0; at < bytes; at += 64) {
                PL_UNROLL for (int p = 0; p < panels; p++)
                    __builtin_prefetch(tile.weights + p * tile.weights_apart + part * bytes + at + stream_lead, 0, 2);
            }
        }
    }

    PL_INLINE void finish() {
        PL_UNROLL for (int t = 0; t < tokens; t++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) (tile.results ? result(t, v) : kept(t, v)) = sums[t][v];
        }
    }
};

// Quantised weights, times inputs that are rounded to 8 bits.
template <class Format, int most_tokens> struct IntegerTile {
    using Input = Rounded<Format::group, Format::zero, Format::wide>;
    static constexpr int most = most_tokens, steps = Format::group / 4, block_parts = Format::weights / 32;

    template <int tokens, int panels = 1> static void run(const Tile &tile) {
        if constexpr (tokens == 1 && block_parts > 2) return run_by_block(tile, panels);
        Walk<Input, tokens, panels> walk(tile);
        for (size_t at = 0, offset = 0, end = tile.parts; at < end; offset += panel_rows * Format::bytes) {
            PL_LOOP for (int part = 0; part < block_parts; part++) add_part(walk, offset, at++, part);
        }
        walk.finish();
    }

    // One token's time goes on decoding, which is much shorter when the part is a constant. That makes a long block's
    // code too large to repeat for each panel, so the panels take turns. Prefetches still go to all of them at once.
    [[gnu::noinline, gnu::noclone]] static void run_by_block(const Tile &tile, int panels) {
        constexpr int bytes = panel_rows * Format::bytes, lines = divide_up(bytes / block_parts, 4 * 64) * 4;
        size_t places[lines];
        for (int i = 0; i < lines; i++) places[i] = i % panels * tile.weights_apart + i / panels * 64;
        const char *ahead = tile.weights + stream_lead;
        const size_t advance = bytes / block_parts / panels;
        for (int32_t at = 0; at < tile.parts; at += block_parts) {
            for (int p = 0; p < panels; p++) {
                const char *block = tile.weights + p * tile.weights_apart + at / block_parts * bytes;
                Floats *sums = tile.sums + p * tile.rows_apart / lanes;
                Walk<Input, 1> walk({block, tile.first_part + at, block_parts, tile.inputs, sums});
                PL_UNROLL for (int part = 0; part < block_parts; part++) {
                    PL_UNROLL for (size_t place : places) __builtin_prefetch(ahead + place, 0, 2);
                    ahead += advance;
                    add_part(walk, 0, part, part);
                    forget_loads();
                }
                walk.finish();
            }
        }
        for (size_t row = 0, p = 0; tile.results && p < static_cast<size_t>(panels); p++, row += tile.rows_apart)
            __builtin_memcpy(tile.results[0] + tile.row + row, tile.sums + row / lanes, panel_rows * sizeof(float));
    }

    template <int tokens, int panels>
    static PL_INLINE void add_part(Walk<Input, tokens, panels> &walk, size_t offset, size_t at, int part) {
        constexpr int vectors = panels * panel_vectors;
        walk.template prefetch<Format>(at);
        Block blocks[vectors];
        PL_UNROLL for (int v = 0; v < vectors; v++) blocks[v] = walk.template block<Format>(offset, v);
        PL_UNROLL for (int group = 0; group < 32 / Format::group; group++) {
            Words dots[tokens][vectors];
            PL_UNROLL for (int t = 0; t < tokens; t++) {
                const Words start = Format::zero ? repeat_word(&walk.inputs[t][at].starts[group]) : Words{};
                PL_UNROLL for (int v = 0; v < vectors; v++) dots[t][v] = start;
            }
            PL_UNROLL for (int k = group * steps; k < (group + 1) * steps; k++) {
                Words codes[vectors];
                PL_UNROLL for (int v = 0; v < vectors; v++) codes[v] = Format::codes(blocks[v], part, k);
                PL_UNROLL for (int t = 0; t < tokens; t++) {
                    PL_UNROLL for (int v = 0; v < vectors; v++) add_step(dots[t][v], codes[v], walk.inputs[t][at], k);
                }
            }
            PL_UNROLL for (int v = 0; v < vectors; v++) {
                const Floats scale = Format::scale(blocks[v], part, group);
                PL_UNROLL for (int t = 0; t < tokens; t++) {
                    const Input &input = walk.inputs[t][at];
                    Floats &sum = walk.sums[t][v];
                    sum += to_floats(Format::wide ? (Ints)dots[t][v] : total(dots[t][v])) * (scale * input.scale);
                    if constexpr (Format::has_min) sum += Format::min(blocks[v], part, group) * input.sums[group];
                }
            }
        }
    }

    static PL_INLINE void add_step(Words &dots, Words codes, const Input &input, int k) {
        if (!Format::wide) return add_byte_products(dots, codes, repeat_word(input.values + 4 * k));
        add_short_products(dots, even_bytes(codes), repeat_word(input.values + 8 * k));
        add_short_products(dots, odd_bytes(codes), repeat_word(input.values + 8 * k + 4));
    }
};

// Float weights. A `Step` adds the products of one of a part's `Step::count` slices.
template <class Format, class Step> struct FloatTile {
    using Input = typename Step::Input;
    static constexpr int most = lanes == 16 ? 8 : 6;

    template <int tokens, int panels = 1> static void run(const Tile &tile) {
        constexpr int vectors = panels * panel_vectors;
        Walk<Input, tokens, panels> walk(tile);
        for (size_t at = 0, end = tile.parts; at < end; at++) {
            walk.template prefetch<Format>(at);
            PL_LOOP for (size_t first = 0; first < Step::count; first += 8) {
                const size_t offset = (at * Step::count + first) * (panel_rows * Format::bytes / Step::count);
                PL_UNROLL for (int k = 0; k < 8; k++) {
                    Words weights[vectors];
                    PL_UNROLL for (int v = 0; v < vectors; v++) weights[v] =
                        Step::weights(walk.template block<Format>(offset, v), k);
                    PL_UNROLL for (int t = 0; t < tokens; t++) {
                        PL_UNROLL for (int v = 0; v < vectors; v++)
                            Step::add(walk.sums[t][v], weights[v], walk.inputs[t][at], first + k);
                    }
                }
            }
        }
        walk.finish();
    }
};

template <class Format> struct WidenedStep {
    using Input = Unrounded;
    static constexpr int count = 32;
    static PL_INLINE Words weights(Block b, int k) { return (Words)Format::value(b, k); }
    static PL_INLINE void add(Floats &sums, Words weights, const Input &input, size_t k) {
        sums += (Floats)weights * input.values[k];
    }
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
