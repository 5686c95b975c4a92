// What both attention kernels share: reading the KV cache a tile of cells at a time, and a softmax that is kept up to
// date from tile to tile, in powers of 2.
#pragma once

#include "attend.h"
#include "vectors.h"

namespace {

constexpr int tile = pl::cell_step;
// The top score of a query that has seen nothing.
constexpr float no_score = -1e30f;

// Tiny weights would lead to denormal numbers, which are slow.
PL_INLINE Floats weight_of(Floats below_top) { return below_top > -60 ? exp2(below_top) : Floats{}; }

inline float first_top(const pl::Query &query) { return query.sink > nothing ? query.sink * log2e : no_score; }
inline float first_total(const pl::Query &query) { return query.sink > nothing; }

// What a query's sums must be multiplied by.
inline float finish(const pl::Query &query, float top, float total) {
    if (query.log_total) *query.log_total = total == 0 ? no_score : top + __builtin_log2f(total);
    return total == 0 ? 0 : 1 / total;
}

// How many of a tile's cells, from its first, cover all those that are `seen`. A multiple of `step`.
inline int32_t extent(uint64_t seen, int32_t step) {
    return seen ? divide_up(64 - __builtin_clzll(seen), step) * step : 0;
}

inline const char *row_of(const pl::CachedHead &head, int32_t cell) { return head.data + cell * head.stride; }

inline pl::CachedHead later_head(pl::CachedHead first, int32_t index) {
    first.data += index * first.head_stride;
    return first;
}

PL_INLINE void prefetch(const char *row, size_t bytes) {
    PL_LOOP for (size_t at = 0; at < bytes; at += 64) __builtin_prefetch(row + at, 0, 2);
}

inline void read(const pl::CachedHead &head, int32_t cell, float *out) {
    const char *row = row_of(head, cell);
    if (head.to_float) return head.to_float(row, out, head.width);
    for (int32_t i = 0; i < head.width; i += lanes) *reinterpret_cast<Floats *>(out + i) = from_halves(row + 2 * i);
}

}  // namespace
