// Packs panels, and walks a job's panels and tokens in an order that suits the caches.
#include "multiply.h"

#ifdef __AVX2__
#include "matrix-unit.h"
#include "staging.h"

namespace {

// A stretch of a panel stays in the L1 cache while every token passes it. The inputs for a slab of stretches stay in
// the L2 cache while every panel passes them.
constexpr int32_t stretch_bytes = 20 << 10, slab_bytes = 192 << 10;

template <class Format> void pack(const char *rows, size_t stride, int32_t count, int32_t columns, char *panel) {
    const char *from[panel_rows];
    for (int row = 0; row < panel_rows; row++) from[row] = rows + least(row, count - 1) * stride;
    for (size_t at = 0, end = columns / Format::weights * Format::bytes; at < end; at += Format::bytes) {
        for (int field = 0; field < Format::fields; field++) {
            for (int row = 0; row < panel_rows; row++, panel += Format::field_bytes) {
                __builtin_memcpy(panel, from[row] + at + Format::fields_at + field * Format::field_bytes,
                                 Format::field_bytes);
            }
        }
        for (int v = 0; v < panel_vectors; v++) {
            for (int word = 0; word < Format::words; word++) {
                Words words = {};
                PL_UNROLL for (int lane = 0; lane < lanes; lane++) {
                    uint32_t value;
                    __builtin_memcpy(&value, from[v * lanes + lane] + at + Format::words_at + 4 * word, 4);
                    words[lane] = value;
                }
                reinterpret_cast<Words *>(panel)[word * panel_vectors + v] = Format::arrange(words);
            }
        }
        panel += Format::words * panel_rows * 4;
    }
}

template <class Format> void unpack(const char *panel, int32_t row, int32_t columns, char *out) {
    for (int32_t done = 0; done < columns; done += Format::weights, out += Format::bytes) {
        for (int field = 0; field < Format::fields; field++, panel += panel_rows * Format::field_bytes) {
            __builtin_memcpy(out + Format::fields_at + field * Format::field_bytes, panel + row * Format::field_bytes,
                             Format::field_bytes);
        }
        for (int word = 0; word < Format::words; word++, panel += panel_rows * 4) {
            const uint32_t value = Format::restore(panel + row / lanes * lanes * 4, row % lanes);
            __builtin_memcpy(out + Format::words_at + 4 * word, &value, 4);
        }
    }
}

template <class Kind, int tokens = Kind::most> PL_INLINE void run_tile(const Tile &tile, int32_t count) {
    if (count == tokens) Kind::template run<tokens>(tile);
    else if constexpr (tokens > 1) run_tile<Kind, tokens - 1>(tile, count);
}

// Splits the tokens evenly among tiles, each of which prefetches its share of the next stretch.
template <class Kind> [[gnu::noinline]] void run_tiles(Tile tile, int32_t tokens) {
    const int32_t tiles = divide_up(tokens, Kind::most), fewest = tokens / tiles, larger = tokens % tiles;
    const char *const end = tile.ahead + tile.lines * tile.parts * 64;
    tile.lines = divide_up(tile.lines, tiles);
    for (int32_t i = 0; i < tiles; i++) {
        const int32_t count = fewest + (i < larger);
        run_tile<Kind>(tile, count);
        tile.inputs += count, tile.sums += count * panel_vectors, tile.ahead += tile.lines * tile.parts * 64;
        if (tile.results) tile.results += count;
        if (tile.ahead >= end) tile.lines = 0;
    }
}

// Tiles write whole panels only, so the rows after the last are copied from their sums.
void write_ragged_end(const pl::Job &job) {
    const int32_t count = job.rows % panel_rows, first = job.rows - count;
    for (int32_t token = 0; count > 0 && token < job.tokens; token++) {
        const float *sums = job.scratch->sums + first * job.tokens + token * panel_rows;
        __builtin_memcpy(job.results[token] + job.first_row + first, sums, count * sizeof(float));
    }
}

// One or two tokens only wait for memory, which a core reads faster from several places at once. So equal shares of the
// job's rows, from `first` on, go through a tile side by side. Gives the first row that is left.
template <class Format, class Kind, int tokens, int streams>
int32_t multiply_streams(const pl::Job &job, int32_t first) {
    const int32_t length = (least(job.rows, job.packed_rows) - first) / (streams * panel_rows);
    if (job.tokens != tokens || length <= 0) return first;
    const size_t row_bytes = size_t{Format::bytes} * (job.columns / Format::weights);
    Tile tile{job.weights + first * row_bytes, 0, job.columns / 32, job.inputs,
              reinterpret_cast<Floats *>(job.scratch->sums + first * tokens)};
    tile.results = job.results, tile.row = job.first_row + first;
    tile.rows_apart = length * panel_rows, tile.weights_apart = tile.rows_apart * row_bytes;
    for (int32_t i = 0; i < length; i++, tile.weights += panel_rows * row_bytes, tile.row += panel_rows) {
        Kind::template run<tokens, streams>(tile);
    }
    return first + length * streams * panel_rows;
}

#ifdef __AMX_BF16__
// Here a slab is as many inputs as can be gathered, and the tokens of a panel's sums are rounded up to a register's.
void multiply_on_unit(const pl::Job &job) {
    constexpr int32_t part_bytes = panel_rows * BF16::bytes, longest = 16;
    static_assert(longest * part_bytes <= int32_t{sizeof job.scratch->packed});
    const int32_t parts = job.columns / 32, groups = divide_up(job.tokens, unit_tokens);
    const int32_t room = sizeof job.scratch->gathered / sizeof(UnitInputs) / groups;
    const int32_t slab = divide_up(parts, divide_up(parts, room));
    const size_t row_bytes = size_t{BF16::bytes} * parts;
    auto *const gathered = reinterpret_cast<UnitInputs *>(job.scratch->gathered);
    const MatrixUnit unit;
    for (int32_t begin = 0; begin < parts; begin += slab) {
        const int32_t length = least(slab, parts - begin), end = begin + length;
        const int32_t stretch = divide_up(length, divide_up(length, longest));
        gather(job.inputs, job.tokens, begin, length, gathered);
        for (int32_t row = 0; row < job.rows; row += panel_rows) {
            const char *panel = job.weights + row * row_bytes;
            const int32_t rows = least(job.rows - row, panel_rows);
            float *const sums = job.scratch->sums + row * groups * unit_tokens;
            for (int32_t at = begin; at < end; at += stretch) {
                Tile tile{panel + at * part_bytes, at, least(stretch, end - at)};
                tile.sums = reinterpret_cast<Floats *>(sums), tile.lines = part_bytes / 64;
                tile.ahead = panel + (at + tile.parts < end ? at + tile.parts : parts + begin) * part_bytes;
                if (row >= job.packed_rows) {
                    pack<BF16>(panel + at * BF16::bytes, row_bytes, rows, tile.parts * 32, job.scratch->packed);
                    tile.weights = job.scratch->packed, tile.ahead = panel + (parts + at) * part_bytes;
                }
                run_units(tile, gathered + at - begin, length, job.tokens);
            }
            for (int32_t token = 0; end == parts && token < job.tokens; token++) {
                float *const to = job.results[token] + job.first_row + row, *const from = sums + token * panel_rows;
                if (rows == panel_rows) __builtin_memcpy(to, from, panel_rows * sizeof(float));
                else __builtin_memcpy(to, from, rows * sizeof(float));
            }
        }
    }
}
#endif

template <class Format> void multiply(const pl::Job &job) {
#ifdef __AMX_BF16__
    if (__is_same(Format, BF16) && job.tokens > 2) return multiply_on_unit(job);
#endif
    using Method = decltype(method_for<Format>());
    using Direct = typename Method::Direct;
    int32_t first_row = 0;
    // With panels of 32 rows, two streams are quicker than four.
    if constexpr (lanes < 16) first_row = multiply_streams<Format, Direct, 1, 4>(job, first_row);
    first_row = multiply_streams<Format, Direct, 1, 2>(job, first_row);
    first_row = multiply_streams<Format, Direct, 2, 2>(job, first_row);
    if (first_row == job.rows) return;
    // Lengths along a row are in blocks.
    constexpr int32_t block_parts = Format::weights / 32,
                      longest = divide_up(stretch_bytes / Method::staged_bytes, block_parts);
    static_assert(longest * block_parts * Method::staged_bytes <= int32_t{sizeof job.scratch->staged});
    static_assert(longest * panel_rows * Format::bytes <= int32_t{sizeof job.scratch->packed});
    const int32_t blocks = job.columns / Format::weights, stretch = divide_up(blocks, divide_up(blocks, longest));
    const int32_t input_bytes = job.tokens * stretch * block_parts * sizeof(typename Direct::Input);
    const int32_t slab = stretch * (input_bytes < slab_bytes ? slab_bytes / input_bytes : 1);
    const size_t row_bytes = size_t{Format::bytes} * blocks;

    for (int32_t begin = 0; begin < blocks; begin += slab) {
        const int32_t end = least(begin + slab, blocks);
        for (int32_t row = first_row; row < job.rows; row += panel_rows) {
            const char *panel = job.weights + row * row_bytes;
            for (int32_t at = begin; at < end; at += stretch) {
                const int32_t count = least(stretch, end - at), next = at + count < end ? at + count : blocks + begin;
                Tile tile{panel + at * panel_rows * Format::bytes, at * block_parts, count * block_parts, job.inputs};
                tile.sums = reinterpret_cast<Floats *>(job.scratch->sums + row * job.tokens);
                if (at + count == blocks && row + panel_rows <= job.rows)
                    tile.results = job.results, tile.row = job.first_row + row;
                tile.ahead = panel + next * panel_rows * Format::bytes;
                tile.lines = divide_up(panel_rows * Format::bytes, 64 * block_parts);
                if (row >= job.packed_rows) {
                    const int32_t rows = least(job.rows - row, panel_rows);
                    pack<Format>(panel + at * Format::bytes, row_bytes, rows, count * Format::weights,
                                 job.scratch->packed);
                    tile.weights = job.scratch->packed;
                    tile.ahead = panel + (blocks + at) * panel_rows * Format::bytes;
                }
                if (job.tokens <= Method::most_direct) {
                    run_tiles<Direct>(tile, job.tokens);
                } else {
                    Method::stage(tile.weights, tile.parts, job.scratch->staged);
                    tile.weights = job.scratch->staged;
                    run_tiles<typename Method::Staged>(tile, job.tokens);
                }
            }
        }
    }
    write_ragged_end(job);
}

template <class Format> constexpr pl::MatrixKernel kernel(const char *type) {
    using Input = typename decltype(method_for<Format>())::Direct::Input;
    return {type, pack<Format>, unpack<Format>, prepare<Input>, sizeof(Input), multiply<Format>};
}

constexpr pl::MatrixKernel kernels[] = {
    kernel<BF16>("bf16"),     kernel<F16>("f16"),     kernel<F32>("f32"),     kernel<Q8_0>("q8_0"),
    kernel<Q4_0>("q4_0"),     kernel<Q4_1>("q4_1"),   kernel<Q5_0>("q5_0"),   kernel<Q5_1>("q5_1"),
    kernel<Q2_K>("q2_K"),     kernel<Q3_K>("q3_K"),   kernel<Q4_K>("q4_K"),   kernel<Q5_K>("q5_K"),
    kernel<Q6_K>("q6_K"),     kernel<MXFP4>("mxfp4"), kernel<NVFP4>("nvfp4"), kernel<IQ4_NL>("iq4_nl"),
    kernel<IQ4_XS>("iq4_xs"),
};

}  // namespace

const pl::MatrixKernels pl::PL_OWN(matrix_kernels) = {panel_rows, sizeof kernels / sizeof *kernels, kernels};
#else
const pl::MatrixKernels pl::PL_OWN(matrix_kernels) = {};
#endif
