// BF16 products on Intel's matrix unit (AMX). Its registers are 16 vectors each, and a part of a BF16 panel already
// lies as two of them. Registers 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7 weights.
#pragma once

#include "tiles.h"

#ifdef __AMX_BF16__
namespace {

constexpr int unit_tokens = 16, vector_bytes = sizeof(Words), panel_stride = panel_vectors * vector_bytes;

// One part of 16 tokens' inputs. Places past the last token hold anything, which reaches only their own sums.
struct UnitInputs {
    RoundedToBf16 tokens[unit_tokens];
};

// While this lives, the registers have our shapes. ggml sets its own only once for each thread, so they are put back.
struct MatrixUnit {
    struct alignas(64) Shapes {
        uint8_t palette, reserved[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } before;

    MatrixUnit() {
        static constexpr Shapes ours = {1, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
        asm volatile("sttilecfg %0" : "=m"(before));
        asm volatile("ldtilecfg %0" : : "m"(ours));
    }
    ~MatrixUnit() { asm volatile("ldtilecfg %0" : : "m"(before)); }
};

// The unit loads rows that are evenly spaced, which an expert's tokens are not. Each 16 tokens get `parts` in a row.
inline void gather(const char *const *inputs, int32_t tokens, int32_t first_part, int32_t parts, UnitInputs *out) {
    for (int32_t token = 0; token < tokens; token++) {
        const auto *from = reinterpret_cast<const RoundedToBf16 *>(inputs[token]) + first_part;
        UnitInputs *to = out + token / unit_tokens * parts;
        for (int32_t part = 0; part < parts; part++) to[part].tokens[token % unit_tokens] = from[part];
    }
}

// Adds a stretch of a panel times 16 tokens to the tile's sums, and times the 16 of `second` too if there are `both`.
template <bool both> void run_unit(const Tile &tile, const UnitInputs *first, const UnitInputs *second) {
    Floats *const upper = tile.sums, *const lower = upper + unit_tokens * panel_vectors;
    // The compiler does not know that the unit's loads and stores touch memory.
    forget_loads();
    if (tile.first_part == 0) {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
    } else {
        _tile_loadd(0, upper, panel_stride);
        _tile_loadd(1, upper + 1, panel_stride);
        if (both) _tile_loadd(2, lower, panel_stride);
        if (both) _tile_loadd(3, lower + 1, panel_stride);
    }
    const char *weights = tile.weights, *ahead = tile.ahead;
    for (int32_t part = 0; part < tile.parts; part++, weights += panel_rows * BF16::bytes) {
        PL_LOOP for (int32_t i = 0; i < tile.lines; i++, ahead += 64) __builtin_prefetch(ahead, 0, 2);
        // Inputs pass by without pushing the stretch out of the L1 cache.
        _tile_stream_loadd(4, first + part, vector_bytes);
        _tile_loadd(6, weights, panel_stride);
        _tile_dpbf16ps(0, 4, 6);
        _tile_loadd(7, weights + vector_bytes, panel_stride);
        _tile_dpbf16ps(1, 4, 7);
        if (!both) continue;
        _tile_stream_loadd(5, second + part, vector_bytes);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, upper, panel_stride);
    _tile_stored(1, upper + 1, panel_stride);
    if (both) _tile_stored(2, lower, panel_stride);
    if (both) _tile_stored(3, lower + 1, panel_stride);
    forget_loads();
}

// Every token passes the stretch, and each pass prefetches its share of the next. `apart` is what `gather` was given.
inline void run_units(Tile tile, const UnitInputs *inputs, int32_t apart, int32_t tokens) {
    tile.lines = divide_up(tile.lines, divide_up(tokens, 2 * unit_tokens));
    for (; tokens > 0; tokens -= 2 * unit_tokens, inputs += 2 * apart) {
        if (tokens > unit_tokens) run_unit<true>(tile, inputs, inputs + apart);
        else run_unit<false>(tile, inputs, nullptr);
        tile.sums += 2 * unit_tokens * panel_vectors, tile.ahead += tile.lines * tile.parts * 64;
    }
}

}  // namespace
#endif
