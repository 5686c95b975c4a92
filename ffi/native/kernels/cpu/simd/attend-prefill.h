// Attention for many queries to one head. Each lane is a query, so both products broadcast the cache's numbers, and the
// softmax never looks across lanes.
#pragma once

#include "shorts.h"

namespace {

template <bool in_shorts> auto zero_sum() {
    if constexpr (in_shorts) return Words{};
    else return Floats{};
}

PL_INLINE void add_product(Floats &sums, Floats a, Floats b) { sums += a * b; }

template <bool in_shorts> class PrefillAttention {
  public:
    explicit PrefillAttention(const pl::Attention &attention)
        : work(attention),
          keys(work.scratch),
          values(keys + tile * work.keys.width),
          scores(reinterpret_cast<Floats *>(values + tile * work.values.width)),
          value_units(scores + tile * most_vectors),
          states(value_units + work.values.width / lanes) {}

    // Gives up, with nothing written, if 16 bits are too few.
    bool run() {
        Floats query_units = {};
        for (int32_t first = 0; first < work.query_count; first += most_vectors * lanes) {
            const Block block = block_at(first);
            begin(block);
            for (int32_t v = 0; in_shorts && v < block.vectors; v++) query_units = larger(block.units[v], query_units);
        }
        for (int32_t start = 0; start < work.cell_count; start += tile) {
            for (int32_t i = 0; i < tile; i++) {
                read(work.keys, work.cells[start + i], keys + i * work.keys.width);
                read(work.values, work.cells[start + i], values + i * work.values.width);
                if (start + tile == work.cell_count) continue;
                prefetch(row_of(work.keys, work.cells[start + tile + i]), work.keys.bytes);
                prefetch(row_of(work.values, work.cells[start + tile + i]), work.values.bytes);
            }
            if constexpr (in_shorts) {
                shorten_keys(keys, work.keys.width, key_units);
                for (const Floats &units : key_units) {
                    if (!are_fine_enough(query_units, units)) return false;
                }
                shorten_values(values, work.values.width, value_units);
            }
            for (int32_t first = 0; first < work.query_count; first += most_vectors * lanes) {
                const Block block = block_at(first);
                if (block.vectors == 3) add_tile<3>(block, start);
                else if (block.vectors == 2) add_tile<2>(block, start);
                else add_tile<1>(block, start);
            }
        }
        for (int32_t first = 0; first < work.query_count; first += most_vectors * lanes) end(block_at(first));
        return true;
    }

  private:
    static constexpr int most_vectors = 3;
    using Sum = decltype(zero_sum<in_shorts>());

    // The queries that go through a tile together. Each array has `vectors` for each of its elements.
    struct Block {
        const pl::Query *queries;
        int32_t count, vectors;
        Floats *inputs, *sums, *top, *total, *units;
    };

    const pl::Attention work;
    float *const keys, *const values;
    Floats *const scores, *const value_units, *const states;
    Floats key_units[tile / lanes];

    Block block_at(int32_t first) const {
        const int32_t count = least(work.query_count - first, most_vectors * lanes), vectors = divide_up(count, lanes);
        Floats *inputs = states + first / lanes * (work.keys.width + work.values.width + 3);
        Floats *sums = inputs + work.keys.width * vectors, *top = sums + work.values.width * vectors;
        return {work.queries + first, count, vectors, inputs, sums, top, top + vectors, top + 2 * vectors};
    }

    // Spare lanes repeat the last query.
    void begin(const Block &block) const {
        for (int32_t v = 0; v < block.vectors; v++) {
            const float *rows[lanes];
            for (int lane = 0; lane < lanes; lane++) {
                const pl::Query &query = block.queries[least(v * lanes + lane, block.count - 1)];
                rows[lane] = query.values;
                block.top[v][lane] = first_top(query), block.total[v][lane] = first_total(query);
            }
            for (int32_t i = 0; i < work.keys.width; i += lanes) {
                Floats square[lanes];
                PL_UNROLL for (int k = 0; k < lanes; k++) square[k] = *reinterpret_cast<const Floats *>(rows[k] + i);
                transpose(square);
                const float scale = work.scale * log2e;
                PL_UNROLL for (int k = 0; k < lanes; k++) block.inputs[(i + k) * block.vectors + v] = square[k] * scale;
            }
        }
        if constexpr (in_shorts) shorten_queries(block.inputs, work.keys.width, block.vectors, block.units);
        __builtin_memset(block.sums, 0, work.values.width * block.vectors * sizeof(Floats));
    }

    void end(const Block &block) const {
        for (int32_t v = 0; v < block.vectors; v++) {
            const pl::Query *queries = block.queries + v * lanes;
            const int32_t count = least(block.count - v * lanes, lanes);
            Floats shares = {};
            for (int32_t q = 0; q < count; q++) shares[q] = finish(queries[q], block.top[v][q], block.total[v][q]);
            for (int32_t i = 0; i < work.values.width; i += lanes) {
                Floats square[lanes];
                PL_UNROLL for (int k = 0; k < lanes; k++) square[k] = block.sums[(i + k) * block.vectors + v] * shares;
                transpose(square);
                for (int32_t q = 0; q < count; q++) *reinterpret_cast<Floats *>(queries[q].result + i) = square[q];
            }
        }
    }

    // sums[r] += the sum over i of factors[r * across + i * along] * columns[i]. Either `across` or `along` is 1.
#ifdef PL_NEON
    // NEON multiplies by any one lane of a register, so a load brings four factors, and none is broadcast.
    template <int rows, int vectors>
    static PL_INLINE void multiply(Sum (&sums)[rows][vectors], const Floats *columns, const float *factors,
                                   size_t across, size_t along, int32_t count) {
        auto four = [](const float *first) { return in_register(*reinterpret_cast<const Floats *>(first)); };
        if (across == 1) {
            PL_LOOP for (int32_t i = 0; i < count; i++, columns += vectors, factors += along) {
                Floats quads[rows / lanes];
                PL_UNROLL for (int r = 0; r < rows; r += lanes) quads[r / lanes] = four(factors + r);
                PL_UNROLL for (int v = 0; v < vectors; v++) {
                    const Floats column = in_register(columns[v]);
                    PL_UNROLL for (int r = 0; r < rows; r++) sums[r][v] += column * quads[r / lanes][r % lanes];
                }
            }
            return;
        }
        // Each row holds a register of factors, so only four rows fit beside their sums.
        PL_UNROLL for (int first = 0; first < rows; first += 4) {
            PL_LOOP for (int32_t i = 0; i < count; i += lanes) {
                Floats quads[4];
                PL_UNROLL for (int r = 0; r < 4; r++) quads[r] = four(factors + (first + r) * across + i);
                PL_UNROLL for (int lane = 0; lane < lanes; lane++) {
                    PL_UNROLL for (int v = 0; v < vectors; v++) {
                        const Floats column = in_register(columns[(i + lane) * vectors + v]);
                        PL_UNROLL for (int r = 0; r < 4; r++) sums[first + r][v] += column * quads[r][lane];
                    }
                }
            }
        }
    }
#else
    template <int rows, int vectors>
    static PL_INLINE void multiply(Sum (&sums)[rows][vectors], const Floats *columns, const float *factors,
                                   size_t across, size_t along, int32_t count) {
        // Without VNNI, the products need the third column's register.
        constexpr int held = least(vectors, in_shorts && !has_vnni ? 2 : most_vectors);
        PL_UNROLL_TWICE for (int32_t i = 0; i < count; i++, columns += vectors, factors += along) {
            Floats column[vectors];
            PL_UNROLL for (int v = 0; v < held; v++) column[v] = in_register(columns[v]);
            PL_UNROLL for (int r = 0; r < rows; r++) {
                const auto factor = (Floats)repeat_word(factors + r * across);
                PL_UNROLL for (int v = 0; v < held; v++) add_product(sums[r][v], column[v], factor);
                PL_UNROLL for (int v = held; v < vectors; v++) add_product(sums[r][v], columns[v], factor);
            }
        }
    }
#endif

    template <int vectors> [[gnu::noinline]] void add_tile(const Block &block, int32_t start) const {
        // The sums take at most three quarters of the registers.
        constexpr int rows = registers == 32 || vectors == 1 ? 8 : 4;
        uint64_t by_any = 0, by_all = -1;
        for (int32_t q = 0; q < block.count; q++)
            by_any |= block.queries[q].sees[start / 64], by_all &= block.queries[q].sees[start / 64];
        const int32_t cells = extent(by_any, rows);
        if (cells == 0) return;
        for (int32_t cell = 0; cell < cells; cell += rows) score<rows, vectors>(block, cell);
        if (~by_all) hide(block, start, cells);
        Floats shrinks[vectors], totals[vectors], units[vectors];
        weigh(block, cells, shrinks, totals);
        if constexpr (in_shorts) shorten_columns(scores, cells, vectors, units, [&](int32_t v) { return totals[v]; });
        for (int32_t i = 0; i < work.values.width; i += rows) add_values<rows>(block, i, cells, shrinks, units);
    }

    template <int rows, int vectors> PL_INLINE void score(const Block &block, int32_t cell) const {
        const int32_t words = work.keys.width / (in_shorts ? 2 : 1);
        Floats *const out = scores + cell * vectors;
        Sum sums[rows][vectors] = {};
        multiply(sums, block.inputs, keys + cell * words, words, 1, words);
        PL_UNROLL for (int r = 0; r < rows; r++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) {
                if constexpr (!in_shorts) out[r * vectors + v] = sums[r][v];
                else out[r * vectors + v] = to_floats((Ints)sums[r][v]) * block.units[v] * lane_of(key_units, cell + r);
            }
        }
    }

    // Adds a tile's share to the results' elements from `first` on. Inlined, it would run out of registers.
    template <int rows, int vectors>
    [[gnu::noinline]] void add_values(const Block &block, int32_t first, int32_t cells,
                                      const Floats (&shrinks)[vectors], const Floats (&units)[vectors]) const {
        Floats *const kept = block.sums + first * vectors;
        Sum sums[rows][vectors] = {};
        multiply(sums, scores, values + first, 1, work.values.width, cells / (in_shorts ? 2 : 1));
        PL_UNROLL for (int r = 0; r < rows; r++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) {
                Floats &sum = kept[r * vectors + v];
                if constexpr (!in_shorts) sum = sum * shrinks[v] + sums[r][v];
                else sum = sum * shrinks[v] + to_floats((Ints)sums[r][v]) * units[v] * lane_of(value_units, first + r);
            }
        }
    }

    static PL_INLINE float lane_of(const Floats *vectors, int32_t index) {
        return reinterpret_cast<const float *>(vectors)[index];
    }

    void hide(const Block &block, int32_t start, int32_t cells) const {
        for (int32_t v = 0; v < block.vectors; v++) {
            Words sees[2] = {};
            for (int lane = 0; lane < lanes; lane++) {
                const uint64_t bits = block.queries[least(v * lanes + lane, block.count - 1)].sees[start / 64];
                sees[0][lane] = bits, sees[1][lane] = bits >> 32;
            }
            for (int32_t cell = 0; cell < cells; cell++) {
                Floats &score = scores[cell * block.vectors + v];
                score = (sees[cell / 32] & 1u << cell % 32) != 0 ? score : repeat(nothing);
            }
        }
    }

    // Turns the scores into weights. Gives their totals, and by how much the earlier sums shrink.
    template <int vectors>
    PL_INLINE void weigh(const Block &block, int32_t cells, Floats (&shrinks)[vectors],
                         Floats (&total)[vectors]) const {
        Floats top[vectors], *const all = scores;
        PL_UNROLL for (int v = 0; v < vectors; v++) top[v] = block.top[v];
        for (int32_t cell = 0; cell < cells; cell++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) top[v] = larger(all[cell * vectors + v], top[v]);
        }
        PL_UNROLL for (int v = 0; v < vectors; v++) total[v] = Floats{}, shrinks[v] = weight_of(block.top[v] - top[v]);
        for (int32_t cell = 0; cell < cells; cell++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) total[v] += all[cell * vectors + v] =
                weight_of(all[cell * vectors + v] - top[v]);
        }
        PL_UNROLL for (int v = 0; v < vectors; v++) {
            block.top[v] = top[v], block.total[v] = block.total[v] * shrinks[v] + total[v];
        }
    }
};

}  // namespace
