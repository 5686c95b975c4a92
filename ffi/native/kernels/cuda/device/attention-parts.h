// Our own arithmetic around FlashInfer's kernel, an element at a time. It compiles for the host too, where it is
// tested.
#pragma once

#include "kernels/cuda/calls.h"

namespace pl {

constexpr float log2_of_e = 1.44269504088896341f;

PL_ANYWHERE int64_t element_count(const AttentionCall &call) {
    return int64_t{call.tokens} * call.heads.count * call.heads.width;
}

// `at` counts by token, head and element.
template <class Half> PL_ANYWHERE void narrow_query(const AttentionCall &call, int32_t at) {
    const int32_t vector = at / call.heads.width, token = vector / call.heads.count, head = vector % call.heads.count;
    const float *query = call.queries + token * call.query_token_step + head * call.query_head_step;
    reinterpret_cast<Half *>(call.narrow_queries)[at] = static_cast<Half>(query[at % call.heads.width]);
}

// How one tile scores and hides its entries.
struct TileView {
    const TokenPlan *plans;
    int32_t tokens, first_entry, entries;
    // A product of a query and a key is capped by tanh(product * inner), if at all, and then multiplied by `outer`.
    float inner, outer;

    PL_ANYWHERE TileView(const Tiles &tiles, int32_t tile, const TokenPlan *all, float scale, float cap)
        : plans(all + tiles.first_token[tile]), tokens(tiles.tokens[tile]), first_entry(tiles.first_entry[tile]),
          entries(tiles.entries[tile]), inner(cap > 0 ? scale / cap : 0), outer((cap > 0 ? cap : scale) * log2_of_e) {}

    // A tile's spare rows are asked about too.
    PL_ANYWHERE bool sees(int32_t token, int32_t entry) const {
        const TokenPlan &plan = plans[token < tokens ? token : 0];
        return static_cast<uint32_t>(first_entry + entry - plan.first_entry) < static_cast<uint32_t>(plan.entries);
    }
};

// Weighs each part's result by its share of the softmax. A sink takes its share once, and adds no value.
template <class Half> PL_ANYWHERE void join_parts(const AttentionCall &call, int32_t at) {
    const Heads heads = call.heads;
    const int32_t vector = at / heads.width, head = vector % heads.count;
    const TokenPlan plan = call.token_plans[vector / heads.count];
    const int64_t first = int64_t{plan.first_row} * heads.count + head, step = int64_t{plan.row_step} * heads.count;
    const float sink = call.sinks ? call.sinks[head] * log2_of_e : -INFINITY;
    float top = sink;
    for (int32_t part = 0; part < plan.parts; part++) top = fmaxf(top, call.log_totals[first + part * step]);
    float total = exp2f(sink - top), sum = 0;
    for (int32_t part = 0; part < plan.parts; part++) {
        const int64_t row = first + part * step;
        // A token may see none of a part.
        if (call.log_totals[row] == -INFINITY) continue;
        const float weight = exp2f(call.log_totals[row] - top);
        const Half value = reinterpret_cast<const Half *>(call.partials)[row * heads.width + at % heads.width];
        total += weight, sum += weight * static_cast<float>(value);
    }
    call.result[at] = sum / total;
}

}  // namespace pl
