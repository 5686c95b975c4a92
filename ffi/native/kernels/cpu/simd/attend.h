// Attention over a list of cells, for the queries to one or more neighbouring heads of the KV cache.
#pragma once

#include "sets.h"

#include <cstddef>
#include <cstdint>

namespace pl {

// A list of cells is a multiple of this long, and a head's width is a multiple of `width_step`.
constexpr int32_t cell_step = 64, width_step = 16;

// The first head's keys, or its values.
struct CachedHead {
    const char *data;
    // From cell to cell, from head to head, and the size of one head in one cell.
    size_t stride, head_stride, bytes;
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
    // `query_count` for each head in turn.
    const Query *queries;
    int32_t query_count, heads;
    // Room for `scratch_floats`, best on a cache line's boundary.
    float *scratch;
};

static inline size_t scratch_floats(const Attention &work) {
    const size_t width = work.keys.width + work.values.width + 2 * cell_step;
    return (2 * cell_step + work.query_count * work.heads + 48) * width;
}

struct AttentionKernel {
    void (*attend)(const Attention &);
};

PL_DISPATCH(AttentionKernel, attention_kernel)

}  // namespace pl
