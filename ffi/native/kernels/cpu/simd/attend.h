// Attention over a list of cells, for queries that share a head of the cache.
#pragma once

#include "sets.h"

#include <cstddef>
#include <cstdint>

namespace pl {

// A list of cells is a multiple of this long, and a head's width is a multiple of `width_step`.
constexpr int32_t cell_step = 64, width_step = 16;

// One head's keys, or its values.
struct CachedHead {
    const char *data;
    size_t stride, bytes;
    int32_t width;
    // Null for f16.
    void (*to_float)(const void *from, float *to, int64_t count);
};

struct Query {
    const float *values;
    // A bit for each entry in the list of cells.
    const uint64_t *sees;
    // A score that takes its share of the softmax and adds no value, or -infinity.
    float sink;
    float *result;
    // If not null, gets log2 of the softmax's denominator, by which results over parts of a list can be joined.
    float *log_total;
};

struct Attention {
    CachedHead keys, values;
    float scale;
    const int32_t *cells;
    int32_t cell_count;
    const Query *queries;
    int32_t query_count;
    // Room for `scratch_floats`, best on a cache line's boundary.
    float *scratch;
};

static inline size_t scratch_floats(const Attention &work) {
    const size_t width = work.keys.width + work.values.width + 2 * cell_step;
    return (2 * cell_step + work.query_count + 48) * width;
}

struct AttentionKernel {
    void (*attend)(const Attention &);
};

PL_DISPATCH(AttentionKernel, attention_kernel)

}  // namespace pl
