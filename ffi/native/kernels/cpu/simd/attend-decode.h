// Attention for a few queries, where reading the cache is the cost. Lanes run along a head, so an f16 cache is
// multiplied where it lies. Other types are first turned into floats, a tile at a time.
#pragma once

#include "softmax.h"

namespace {

// Lane i gets the sum of the lanes of vectors[i], for `count` = `lanes`.
template <int count> PL_INLINE Floats totals_of(const Floats *vectors) {
    if constexpr (count == 1) return *vectors;
    else {
        const Floats a = totals_of<count / 2>(vectors), b = totals_of<count / 2>(vectors + count / 2);
        const Ints second = (lane_numbers() & count / 2) != 0;
        return (second ? b : a) + __builtin_shuffle(second ? a : b, lane_numbers() ^ count / 2);
    }
}

template <bool in_place> class DecodeAttention {
  public:
    explicit DecodeAttention(const pl::Attention &attention)
        : work(attention), converted(work.scratch), sums(converted + tile * (work.keys.width + work.values.width)),
          softmaxes(reinterpret_cast<Softmax *>(sums + work.query_count * work.values.width)) {}

    void run() {
        __builtin_memset(sums, 0, work.query_count * work.values.width * sizeof(float));
        for (int32_t q = 0; q < work.query_count; q++) softmaxes[q] = {Floats{first_total(work.queries[q])}, first_top(work.queries[q])};
        for (int32_t i = 0; i < least(lead, work.cell_count); i++) prefetch_cell(i);
        for (int32_t start = 0; start < work.cell_count; start += tile) {
            uint64_t seen = 0;
            for (int32_t q = 0; q < work.query_count; q++) seen |= work.queries[q].sees[start / 64];
            const int32_t cells = extent(seen, lanes);
            locate(start, cells);
            for (int32_t first = 0, left; (left = work.query_count - first) > 0;) {
                if (left >= 4 && left != 5 && left != 6) add_tile<4>(first, start, cells), first += 4;
                else if (left >= 3) add_tile<3>(first, start, cells), first += 3;
                else if (left == 2) add_tile<2>(first, start, cells), first += 2;
                else add_tile<1>(first, start, cells), first += 1;
            }
        }
        for (int32_t q = 0; q < work.query_count; q++) {
            const float share = finish(work.queries[q], softmaxes[q].top, across<add>(softmaxes[q].total));
            for (int32_t i = 0; i < work.values.width; i++) work.queries[q].result[i] = sums[q * work.values.width + i] * share;
        }
    }

  private:
    // How many cells ahead the prefetches run.
    static constexpr int32_t lead = 32;

    struct Softmax {
        Floats total;
        float top;
    };

    const pl::Attention work;
    float *const converted, *const sums;
    Softmax *const softmaxes;
    const char *keys[tile], *values[tile];

    static PL_INLINE Floats load(const char *row, size_t at) {
        return in_place ? from_halves(row + 2 * at) : *reinterpret_cast<const Floats *>(row + 4 * at);
    }

    PL_INLINE void prefetch_cell(int32_t index) const {
        if (index < work.cell_count) prefetch(work.keys, work.cells[index]), prefetch(work.values, work.cells[index]);
    }

    void locate(int32_t start, int32_t cells) {
        for (int32_t i = 0; i < cells; i++) {
            const int32_t cell = work.cells[start + i];
            if (in_place) {
                keys[i] = row_of(work.keys, cell), values[i] = row_of(work.values, cell);
                continue;
            }
            float *key = converted + i * work.keys.width, *value = converted + tile * work.keys.width + i * work.values.width;
            prefetch_cell(start + i + lead);
            read(work.keys, cell, key), read(work.values, cell, value);
            keys[i] = reinterpret_cast<char *>(key), values[i] = reinterpret_cast<char *>(value);
        }
    }

    template <int count> [[gnu::noinline]] void add_tile(int32_t first, int32_t start, int32_t cells) {
        constexpr int together = count == 4 && lanes < 16 ? 2 : 4;
        Floats weights[count][tile / lanes];
        const float *inputs[count];
        PL_UNROLL for (int q = 0; q < count; q++) inputs[q] = work.queries[first + q].values;
        for (int32_t base = 0; base < cells; base += lanes) {
            Floats products[count][lanes];
            _Pragma("GCC unroll 1") for (int cell = 0; cell < lanes; cell += together) {
                for (int c = 0; in_place && first == 0 && c < together; c++) prefetch_cell(start + base + cell + c + lead);
                Floats dots[count][together] = {};
                for (size_t i = 0, width = work.keys.width; i < width; i += lanes) {
                    PL_UNROLL for (int c = 0; c < together; c++) {
                        const Floats key = load(keys[base + cell + c], i);
                        PL_UNROLL for (int q = 0; q < count; q++) dots[q][c] += key * *reinterpret_cast<const Floats *>(inputs[q] + i);
                    }
                }
                PL_UNROLL for (int q = 0; q < count; q++) {
                    PL_UNROLL for (int c = 0; c < together; c++) products[q][cell + c] = dots[q][c];
                }
            }
            PL_UNROLL for (int q = 0; q < count; q++) {
                const uint64_t sees = work.queries[first + q].sees[start / 64];
                weights[q][base / lanes] = where(sees >> base, totals_of<lanes>(products[q]) * (work.scale * log2e));
            }
        }
        float shrinks[count];
        for (int q = 0; q < count; q++) shrinks[q] = weigh(softmaxes[first + q], weights[q], cells / lanes);
        int32_t at = 0;
        for (; at + together * lanes <= work.values.width; at += together * lanes) add_values<count, together>(first, at, cells, weights, shrinks);
        for (; at < work.values.width; at += lanes) add_values<count, 1>(first, at, cells, weights, shrinks);
    }

    // Turns a query's scores into weights, and says by how much its earlier sums shrink.
    static float weigh(Softmax &softmax, Floats *scores, int32_t vectors) {
        Floats tops = repeat(softmax.top);
        for (int32_t v = 0; v < vectors; v++) tops = larger(scores[v], tops);
        const float top = across<larger>(tops), shrink = weight_of(repeat(softmax.top - top))[0];
        Floats total = softmax.total * shrink;
        for (int32_t v = 0; v < vectors; v++) total += scores[v] = weight_of(scores[v] - top);
        softmax = {total, top};
        return shrink;
    }

    template <int count, int vectors>
    PL_INLINE void add_values(int32_t first, size_t at, int32_t cells, const Floats (&weights)[count][tile / lanes], const float *shrinks) {
        auto kept = [&](int q) { return reinterpret_cast<Floats *>(sums + (first + q) * work.values.width + at); };
        Floats strip[count][vectors];
        PL_UNROLL for (int q = 0; q < count; q++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) strip[q][v] = kept(q)[v] * shrinks[q];
        }
        for (int32_t cell = 0; cell < cells; cell++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) {
                const Floats value = load(values[cell], at + v * lanes);
                PL_UNROLL for (int q = 0; q < count; q++) strip[q][v] += value * reinterpret_cast<const float *>(weights[q])[cell];
            }
        }
        PL_UNROLL for (int q = 0; q < count; q++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) kept(q)[v] = strip[q][v];
        }
    }
};

}  // namespace
