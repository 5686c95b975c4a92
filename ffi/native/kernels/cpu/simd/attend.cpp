// The cells are gathered a tile at a time, as floats, and the softmax is kept up to date from tile to tile.
#include "attend.h"
#include "vectors.h"

namespace {

// A strip is as wide as a tile has cells. The sums of `most_rows` strips take three quarters of the registers.
constexpr int vectors = 4, tile = vectors * lanes, most_rows = lanes == 16 ? 6 : 3;
struct Strip {
    Floats part[vectors];
};

// Where a query's softmax stands, in powers of 2.
struct Softmax {
    Floats total;
    float top;
};

inline Floats from_halves(const char *halves) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(-1, _mm256_loadu_si256(reinterpret_cast<const __m256i *>(halves)));
#elif defined(__AVX2__)
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i *>(halves)));
#else
    using Halves = int16_t __attribute__((vector_size(lanes * 2), aligned(2), may_alias));
    const Ints bits = __builtin_convertvector(*reinterpret_cast<const Halves *>(halves), Ints);
    return (Floats)((bits & 0x7fff) << 13 | (bits & INT32_MIN)) * 0x1p112f;
#endif
}

inline void prefetch(const pl::CachedHead &head, int32_t cell) {
    for (size_t at = 0; at < head.bytes; at += 64) __builtin_prefetch(head.data + cell * head.stride + at);
}

inline void read(const pl::CachedHead &head, int32_t cell, Floats *out) {
    const char *row = head.data + cell * head.stride;
    if (head.to_float) return head.to_float(row, reinterpret_cast<float *>(out), head.width);
    for (int32_t i = 0; i < head.width / lanes; i++) out[i] = from_halves(row + i * lanes * 2);
}

inline void transpose(Floats (&square)[lanes]) {
    const Ints low = lane_numbers() / 2 + lane_numbers() % 2 * lanes, high = low + lanes / 2;
#pragma GCC unroll 4
    for (int done = 1; done < lanes; done *= 2) {
        Floats zipped[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; i++) {
            zipped[i] = __builtin_shuffle(square[i / 2], square[i / 2 + lanes / 2], i % 2 ? high : low);
        }
#pragma GCC unroll 16
        for (int i = 0; i < lanes; i++) square[i] = zipped[i];
    }
}

// sums[r] += the sum over i of factors[r][i] * strips[i * stride].
template <int rows>
[[gnu::always_inline]] inline void multiply(Strip (&sums)[rows], const float *(&factors)[rows], const Strip *strips,
                                            int32_t stride, int32_t count) {
    for (int32_t i = 0; i < count; i++, strips += stride) {
#pragma GCC unroll 8
        for (int r = 0; r < rows; r++) {
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++) sums[r].part[v] += strips->part[v] * factors[r][i];
        }
    }
}

class Pass {
  public:
    explicit Pass(const pl::Attention &attention)
        : work(attention), strips((work.values.width + tile - 1) / tile), keys(reinterpret_cast<Strip *>(work.scratch)),
          values(keys + work.keys.width), results(values + tile * strips),
          staged(reinterpret_cast<Floats *>(results + work.query_count * strips)),
          softmaxes(reinterpret_cast<Softmax *>(staged + work.keys.width)) {}

    void run() {
        if (work.values.width % tile != 0) __builtin_memset(values, 0, tile * strips * sizeof(Strip));
        __builtin_memset(results, 0, work.query_count * strips * sizeof(Strip));
        for (int32_t q = 0; q < work.query_count; q++) {
            const float sink = work.queries[q].sink;
            softmaxes[q] = sink > nothing ? Softmax{Floats{1}, sink * log2e} : Softmax{Floats{}, -1e30f};
        }
        for (int32_t start = 0; start < work.cell_count; start += tile) {
            gather(start);
            add_tile<most_rows>(start, 0);
        }
        for (int32_t q = 0; q < work.query_count; q++) {
            const float total = across<add>(softmaxes[q].total), share = total == 0 ? 0 : 1 / total;
            const float *sums = reinterpret_cast<float *>(results + q * strips);
            for (int32_t i = 0; i < work.values.width; i++) work.queries[q].result[i] = sums[i] * share;
        }
    }

  private:
    const pl::Attention work;
    // How many strips a value takes.
    const int32_t strips;
    // A strip for each element of a key, `strips` for each cell, and `strips` for each query.
    Strip *const keys, *const values, *const results;
    Floats *const staged;
    Softmax *const softmaxes;

    // The cells may lie anywhere, so the hardware's prefetcher is no help.
    void gather(int32_t start) {
        const int32_t *cells = work.cells + start, across_key = work.keys.width / lanes;
        for (int v = 0; v < vectors; v++) {
            for (int i = 0; i < lanes; i++) {
                prefetch(work.values, cells[v * lanes + i]);
                read(work.keys, cells[v * lanes + i], staged + i * across_key);
            }
            for (int32_t column = 0; column < across_key; column++) {
                Floats square[lanes];
                for (int i = 0; i < lanes; i++) square[i] = staged[i * across_key + column];
                transpose(square);
                for (int i = 0; i < lanes; i++) keys[column * lanes + i].part[v] = square[i];
            }
        }
        for (int i = 0; i < tile; i++) {
            if (start + tile < work.cell_count) prefetch(work.keys, cells[tile + i]);
            read(work.values, cells[i], reinterpret_cast<Floats *>(values + i * strips));
        }
    }

    // Turns a query's scores into weights, and says by how much its earlier sums shrink.
    float weigh(int32_t q, int32_t start, Strip &scores) {
        Softmax &softmax = softmaxes[q];
        const uint64_t bits = work.queries[q].sees[start / 64] >> start % 64;
        Floats tops = Floats{} + softmax.top;
        for (int v = 0; v < vectors; v++) {
            tops = larger(scores.part[v] = where(bits >> v * lanes, scores.part[v] * (work.scale * log2e)), tops);
        }
        const float top = across<larger>(tops), shrink = exp2(Floats{} + (softmax.top - top))[0];
        softmax = {softmax.total * shrink, top};
        // Tiny weights would lead to denormal numbers, which are slow.
        for (Floats &score : scores.part) softmax.total += score = score < top - 60 ? Floats{} : exp2(score - top);
        return shrink;
    }

    // Adds the gathered tile to the queries from `first` on.
    template <int rows> void add_tile(int32_t start, int32_t first) {
        for (; first + rows <= work.query_count; first += rows) {
            const float *factors[rows];
            Strip scores[rows] = {}, weights[rows];
            float shrinks[rows];
            for (int r = 0; r < rows; r++) factors[r] = work.queries[first + r].values;
            multiply(scores, factors, keys, 1, work.keys.width);
#pragma GCC unroll 8
            for (int r = 0; r < rows; r++) {
                for (int v = 0; v < vectors; v++) weights[r].part[v] = scores[r].part[v];
            }
            for (int r = 0; r < rows; r++) {
                shrinks[r] = weigh(first + r, start, weights[r]);
                factors[r] = reinterpret_cast<float *>(weights + r);
            }
            for (int32_t strip = 0; strip < strips; strip++) {
                Strip sums[rows] = {};
                multiply(sums, factors, values + strip, strips, tile);
#pragma GCC unroll 8
                for (int r = 0; r < rows; r++) {
                    Strip &result = results[(first + r) * strips + strip];
                    for (int v = 0; v < vectors; v++) result.part[v] = result.part[v] * shrinks[r] + sums[r].part[v];
                }
            }
        }
        if constexpr (rows > 1) add_tile<rows - 1>(start, first);
    }
};

}  // namespace

void pl::PL_OWN(attend)(const Attention &work) { Pass(work).run(); }
