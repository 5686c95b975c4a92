// Shares an adapter's two products among the threads: by tokens if there are enough, and otherwise by rows.
#include "low-rank.h"
#include "simd/low-rank.h"
#include "catalogue.h"

#include <algorithm>
#include <cstring>

namespace {

using pl::low_rank_panel, pl::rank_step, pl::TokenRows;

constexpr int32_t tile_tokens = 6;

struct Span {
    int32_t first, count;
};

Span part_of(int32_t total, int32_t unit, int thread, int threads) {
    const int64_t units = (total + unit - 1) / unit;
    const int32_t first = units * thread / threads * unit;
    return {first, std::min<int32_t>(total, units * (thread + 1) / threads * unit) - first};
}

struct Part {
    Span tokens, rows;

    Part(const ggml_tensor *node, int32_t unit, int thread, int threads)
        : tokens{0, int32_t(ggml_nrows(node))}, rows{0, int32_t(node->ne[0])} {
        if (tokens.count >= tile_tokens * threads) tokens = part_of(tokens.count, tile_tokens, thread, threads);
        else rows = part_of(rows.count, unit, thread, threads);
    }

    TokenRows of(const ggml_tensor *tensor, int32_t column) const {
        const size_t stride = tensor->ne[0];
        return {static_cast<float *>(tensor->data) + tokens.first * stride + column, stride};
    }

    const uint16_t *matrix(const ggml_tensor *weights) const {
        return static_cast<const uint16_t *>(weights->data) + rows.first * weights->ne[0];
    }
};

void shrink(ggml_tensor *node, int thread, int threads, void *) {
    const ggml_tensor *a = node->src[0], *inputs = node->src[1];
    const Part part(node, rank_step, thread, threads);
    pl::low_rank_kernels().shrink(part.of(node, part.rows.first), part.matrix(a), part.of(inputs, 0), part.tokens.count,
                                  part.rows.count, a->ne[0]);
}

void expand(ggml_tensor *node, int thread, int threads, void *) {
    const ggml_tensor *b = node->src[1], *inputs = node->src[2];
    const Part part(node, low_rank_panel, thread, threads);
    pl::low_rank_kernels().expand(part.of(node, part.rows.first), part.matrix(b), part.of(inputs, 0), part.tokens.count,
                                  b->ne[0], part.rows.count);
}

}  // namespace

bool pl::suits_low_rank(const ggml_tensor *a, const ggml_tensor *b) {
    return enabled_kernel(GGML_TYPE_F16) && ggml_is_matrix(a) && a->ne[1] % rank_step == 0 &&
           a->ne[0] % low_rank_panel == 0 && b->ne[1] % low_rank_panel == 0;
}

void pl::pack_low_rank(ggml_tensor *b, const uint16_t *rows) {
    auto *out = static_cast<uint16_t *>(b->data);
    for (int64_t first = 0, rank = b->ne[0]; first < b->ne[1]; first += low_rank_panel) {
        for (int64_t r = 0; r < rank; r++) {
            for (int64_t row = first; row < first + low_rank_panel; row++) *out++ = rows[row * rank + r];
        }
    }
}

ggml_tensor *pl::build_low_rank(ggml_context *c, ggml_tensor *product, ggml_tensor *a, ggml_tensor *b,
                                ggml_tensor *inputs) {
    ggml_tensor *first[] = {a, ggml_is_contiguous(inputs) ? inputs : ggml_cont(c, inputs)};
    ggml_tensor *second[] = {b, ggml_custom_4d(c, GGML_TYPE_F32, a->ne[1], ggml_nrows(inputs), 1, 1, first, 2, shrink,
                                               GGML_N_TASKS_MAX, nullptr)};
    return ggml_custom_inplace(c, product, second, 2, expand, GGML_N_TASKS_MAX, nullptr);
}

bool pl::add_low_rank(ggml_tensor *node, Schedule &schedule) {
    ggml_custom_op_t run;
    std::memcpy(&run, node->op_params, sizeof run);
    if (node->op != GGML_OP_CUSTOM || (run != shrink && run != expand)) return false;
    schedule.add_shared(whole(node), {whole(node->src[run == shrink ? 1 : 2])},
                        [=](const Worker &worker) { run(node, worker.thread, worker.threads, nullptr); });
    return true;
}
