// Attention for a few queries, where reading the cache is the cost. Lanes run along a head, so an f16 cache is
// multiplied where it lies. Other types are first turned into floats, a tile at a time.
#pragma once

#include "softmax.h"

namespace {

// Prefetches a run of cells in the order of memory, every head of one cell before the next cell, a head at a time.
class Lookahead {
  public:
    Lookahead() = default;
    Lookahead(const pl::Attention &work, const pl::CachedHead &head, int32_t start)
        : cache(head), cell(work.cells + least(start, work.cell_count)),
          end(work.cells + least(start + tile, work.cell_count)), heads(work.heads) {}

    PL_INLINE void step() {
        if (cell == end) return;
        prefetch(row_of(cache, *cell) + head * cache.head_stride, cache.bytes);
        if (++head == heads) head = 0, cell++;
    }

  private:
    pl::CachedHead cache;
    const int32_t *cell, *end;
    int32_t heads, head = 0;
};

template <bool in_place> class DecodeAttention {
  public:
    explicit DecodeAttention(const pl::Attention &attention)
        : work(attention), queries(work.query_count * work.heads), converted(work.scratch),
          sums(converted + tile * (work.keys.width + work.values.width)),
          softmaxes(reinterpret_cast<Softmax *>(sums + queries * work.values.width)) {}

    void run() {
        __builtin_memset(sums, 0, queries * work.values.width * sizeof(float));
        for (int32_t q = 0; q < queries; q++)
            softmaxes[q] = {Floats{first_total(work.queries[q])}, first_top(work.queries[q])};
        next_keys = {work, work.keys, 0}, next_values = {work, work.values, 0};
        for (int32_t i = 0; i < tile * work.heads; i++) next_keys.step(), next_values.step();
        for (int32_t start = 0; start < work.cell_count; start += tile) {
            next_keys = {work, work.keys, start + tile}, next_values = {work, work.values, start + tile};
            for (int32_t head = 0; head < work.heads; head++) add_head(head, start);
        }
        for (int32_t q = 0; q < queries; q++) {
            const float share = finish(work.queries[q], softmaxes[q].top, across<add>(softmaxes[q].total));
            for (int32_t i = 0; i < work.values.width; i++)
                work.queries[q].result[i] = sums[q * work.values.width + i] * share;
        }
    }

  private:
    struct Softmax {
        Floats total;
        float top;
    };

    const pl::Attention work;
    const int32_t queries;
    float *const converted, *const sums;
    Softmax *const softmaxes;
    const char *keys[tile], *values[tile];
    Lookahead next_keys, next_values;

    static PL_INLINE Floats load(const char *row, size_t at) {
        return in_place ? from_halves(row + 2 * at) : *reinterpret_cast<const Floats *>(row + 4 * at);
    }

    void add_head(int32_t head, int32_t start) {
        const int32_t begin = head * work.query_count, end = begin + work.query_count;
        uint64_t seen = 0;
        for (int32_t q = begin; q < end; q++) seen |= work.queries[q].sees[start / 64];
        const int32_t cells = extent(seen, lanes);
        locate(later_head(work.keys, head), start, cells, converted, keys);
        locate(later_head(work.values, head), start, cells, converted + tile * work.keys.width, values);
        for (int32_t first = begin, left; (left = end - first) > 0;) {
            if (left >= 4 && left != 5 && left != 6) add_tile<4>(first, start, cells), first += 4;
            else if (left >= 3) add_tile<3>(first, start, cells), first += 3;
            else if (left == 2) add_tile<2>(first, start, cells), first += 2;
            else add_tile<1>(first, start, cells), first += 1;
        }
    }

    void locate(const pl::CachedHead head, int32_t start, int32_t cells, float *room, const char **rows) const {
        for (int32_t i = 0; i < cells; i++) {
            if (!in_place) read(head, work.cells[start + i], room + i * head.width);
            rows[i] = in_place ? row_of(head, work.cells[start + i]) : reinterpret_cast<char *>(room + i * head.width);
        }
    }

    template <int count> [[gnu::noinline]] void add_tile(int32_t first, int32_t start, int32_t cells) {
        constexpr int together = count == 4 && registers < 32 ? 2 : 4;
        Floats weights[count][tile / lanes];
        const float *inputs[count];
        PL_UNROLL for (int q = 0; q < count; q++) inputs[q] = work.queries[first + q].values;
        for (int32_t base = 0; base < cells; base += lanes) {
            Floats products[count][lanes];
            PL_LOOP for (int cell = 0; cell < lanes; cell += together) {
                for (int c = 0; c < together; c++) next_keys.step();
                Floats dots[count][together] = {};
                for (size_t i = 0, width = work.keys.width; i < width; i += lanes) {
                    PL_UNROLL for (int c = 0; c < together; c++) {
                        const Floats key = load(keys[base + cell + c], i);
                        PL_UNROLL for (int q = 0; q < count; q++) dots[q][c] +=
                            key * *reinterpret_cast<const Floats *>(inputs[q] + i);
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
        for (; at + together * lanes <= work.values.width; at += together * lanes)
            add_values<count, together>(first, at, cells, weights, shrinks);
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
    PL_INLINE void add_values(int32_t first, size_t at, int32_t cells, const Floats (&weights)[count][tile / lanes],
                              const float *shrinks) {
        auto kept = [&](int q) { return reinterpret_cast<Floats *>(sums + (first + q) * work.values.width + at); };
        Floats strip[count][vectors];
        PL_UNROLL for (int q = 0; q < count; q++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) strip[q][v] = kept(q)[v] * shrinks[q];
        }
        Lookahead ahead = next_values;
        for (int32_t cell = 0; cell < cells; cell++) {
            if (at == 0) ahead.step();
            PL_UNROLL for (int v = 0; v < vectors; v++) {
                const Floats value = load(values[cell], at + v * lanes);
                PL_UNROLL for (int q = 0; q < count; q++) strip[q][v] +=
                    value * reinterpret_cast<const float *>(weights[q])[cell];
            }
        }
        next_values = ahead;
        PL_UNROLL for (int q = 0; q < count; q++) {
            PL_UNROLL for (int v = 0; v < vectors; v++) kept(q)[v] = strip[q][v];
        }
    }
};

}  // namespace
