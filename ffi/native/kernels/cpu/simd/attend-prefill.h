// Attention for many queries to one head. Each lane is a query, so both products broadcast the cache's numbers, and the
// softmax never looks across lanes.
#pragma once

#include "softmax.h"

namespace {

class PrefillAttention {
  public:
    explicit PrefillAttention(const pl::Attention &attention)
        : work(attention), keys(work.scratch), values(keys + tile * work.keys.width),
          scores(reinterpret_cast<Floats *>(values + tile * work.values.width)), states(scores + tile * most_vectors) {}

    void run() {
        for (int32_t first = 0; first < work.query_count; first += most_vectors * lanes) begin(block_at(first));
        for (int32_t start = 0; start < work.cell_count; start += tile) {
            for (int32_t i = 0; i < tile; i++) {
                read(work.keys, work.cells[start + i], keys + i * work.keys.width);
                read(work.values, work.cells[start + i], values + i * work.values.width);
                if (start + tile == work.cell_count) continue;
                prefetch(row_of(work.keys, work.cells[start + tile + i]), work.keys.bytes);
                prefetch(row_of(work.values, work.cells[start + tile + i]), work.values.bytes);
            }
            for (int32_t first = 0; first < work.query_count; first += most_vectors * lanes) {
                const Block block = block_at(first);
                if (block.vectors == 3) add_tile<3>(block, start);
                else if (block.vectors == 2) add_tile<2>(block, start);
                else add_tile<1>(block, start);
            }
        }
        for (int32_t first = 0; first < work.query_count; first += most_vectors * lanes) end(block_at(first));
    }

  private:
    static constexpr int most_vectors = 3;

    // The queries that go through a tile together. Each array has `vectors` for each of its elements.
    struct Block {
        const pl::Query *queries;
        int32_t count, vectors;
        Floats *inputs, *sums, *top, *total;
    };

    const pl::Attention work;
    float *const keys, *const values;
    Floats *const scores, *const states;

    Block block_at(int32_t first) const {
        const int32_t count = least(work.query_count - first, most_vectors * lanes), vectors = divide_up(count, lanes);
        Floats *inputs = states + first / lanes * (work.keys.width + work.values.width + 2);
        Floats *sums = inputs + work.keys.width * vectors, *top = sums + work.values.width * vectors;
        return {work.queries + first, count, vectors, inputs, sums, top, top + vectors};
    }

    // Spare lanes repeat the last query.
    void begin(const Block &block) const {
        const int32_t padded = block.vectors * lanes;
        const float scale = work.scale * log2e;
        for (int32_t q = 0; q < padded; q++) {
            const pl::Query query = block.queries[least(q, block.count - 1)];
            float *inputs = reinterpret_cast<float *>(block.inputs) + q;
            for (int32_t i = 0; i < work.keys.width; i++) inputs[i * padded] = query.values[i] * scale;
            block.top[q / lanes][q % lanes] = first_top(query), block.total[q / lanes][q % lanes] = first_total(query);
        }
        __builtin_memset(block.sums, 0, work.values.width * padded * sizeof(float));
    }

    void end(const Block &block) const {
        for (int32_t q = 0; q < block.count; q++) {
            const pl::Query query = block.queries[q];
            const float share = finish(query, block.top[q / lanes][q % lanes], block.total[q / lanes][q % lanes]);
            const float *sums = reinterpret_cast<float *>(block.sums) + q;
            for (int32_t i = 0; i < work.values.width; i++) query.result[i] = sums[i * block.vectors * lanes] * share;
        }
    }

    // sums[r] += the sum over i of factors[r * across + i * along] * columns[i].
    template <int rows, int vectors>
    static PL_INLINE void multiply(Floats (&sums)[rows][vectors], const Floats *columns, const float *factors,
                                   size_t across, size_t along, int32_t count) {
        PL_UNROLL_TWICE for (int32_t i = 0; i < count; i++, columns += vectors, factors += along) {
            Floats column[vectors];
            PL_UNROLL for (int v = 0; v < vectors; v++) column[v] = in_register(columns[v]);
            PL_UNROLL for (int r = 0; r < rows; r++) {
                PL_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] += column[v] * factors[r * across];
            }
        }
    }

    template <int vectors> [[gnu::noinline]] void add_tile(const Block &block, int32_t start) const {
        // The sums take at most three quarters of the registers.
        constexpr int rows = lanes == 16 || vectors == 1 ? 8 : 4;
        const int32_t key_width = work.keys.width, value_width = work.values.width;
        uint64_t by_any = 0, by_all = -1;
        for (int32_t q = 0; q < block.count; q++)
            by_any |= block.queries[q].sees[start / 64], by_all &= block.queries[q].sees[start / 64];
        const int32_t cells = extent(by_any, rows);
        if (cells == 0) return;
        for (int32_t cell = 0; cell < cells; cell += rows) {
            Floats sums[rows][vectors] = {};
            multiply(sums, block.inputs, keys + cell * key_width, key_width, 1, key_width);
            PL_UNROLL for (int r = 0; r < rows; r++) {
                PL_UNROLL for (int v = 0; v < vectors; v++) scores[(cell + r) * vectors + v] = sums[r][v];
            }
        }
        if (~by_all) hide(block, start, cells);
        Floats shrinks[vectors];
        weigh(block, cells, shrinks);
        for (int32_t i = 0; i < value_width; i += rows) {
            Floats sums[rows][vectors], *kept = block.sums + i * vectors;
            PL_UNROLL for (int r = 0; r < rows; r++) {
                PL_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = kept[r * vectors + v] * shrinks[v];
            }
            multiply(sums, scores, values + i, 1, value_width, cells);
            PL_UNROLL for (int r = 0; r < rows; r++) {
                PL_UNROLL for (int v = 0; v < vectors; v++) kept[r * vectors + v] = sums[r][v];
            }
        }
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

    // Turns the scores into weights, and says by how much the earlier sums shrink.
    template <int vectors> PL_INLINE void weigh(const Block &block, int32_t cells, Floats (&shrinks)[vectors]) const {
        Floats top[vectors], total[vectors], *const all = scores;
        PL_UNROLL for (int v = 0; v < vectors; v++) top[v] = block.top[v];
        for (int32_t cell = 0; cell < cells; cell++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) top[v] = larger(all[cell * vectors + v], top[v]);
        }
        PL_UNROLL for (int v = 0; v < vectors; v++) total[v] =
            block.total[v] * (shrinks[v] = weight_of(block.top[v] - top[v]));
        for (int32_t cell = 0; cell < cells; cell++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) total[v] += all[cell * vectors + v] =
                weight_of(all[cell * vectors + v] - top[v]);
        }
        PL_UNROLL for (int v = 0; v < vectors; v++) block.top[v] = top[v], block.total[v] = total[v];
    }
};

}  // namespace
