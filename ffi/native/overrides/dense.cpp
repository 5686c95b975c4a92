#include "dense.h"

#include <ggml-impl.h>

#include <algorithm>
#include <vector>

namespace {

using Column = pl::DenseLayers::Column;
constexpr int64_t panel = pl::DenseLayers::panel;
// Six tokens' sums, for a few vectors of outputs, take three quarters of the registers.
constexpr int tile_tokens = 6;

template <int lanes, int vectors>
[[gnu::always_inline]] inline void multiply(ggml_tensor *node, int thread, int threads, const Column *packed) {
    typedef float Vector __attribute__((vector_size(4 * lanes), aligned(4), may_alias));
    const int64_t inputs = node->src[1]->ne[0], outputs = node->ne[0], tokens = node->ne[1];
    const int64_t tiles = (tokens + tile_tokens - 1) / tile_tokens, all = tiles * (outputs / (lanes * vectors));
    for (int64_t at = all * thread / threads; at < all * (thread + 1) / threads; at++) {
        const int64_t output = at / tiles * lanes * vectors;
        const Column *columns = packed + output / panel * inputs;
        // The last tile repeats the last token, if it has too few.
        auto token = [&](int row) { return std::min(at % tiles * tile_tokens + row, tokens - 1); };
        const float *rows[tile_tokens];
        for (int r = 0; r < tile_tokens; r++) rows[r] = static_cast<float *>(node->src[1]->data) + token(r) * inputs;

        Vector sums[tile_tokens][vectors] = {};
        for (int64_t input = 0; input < inputs; input++) {
            const Vector *weights = reinterpret_cast<const Vector *>(columns[input].weights + output % panel);
#pragma GCC unroll 8
            for (int r = 0; r < tile_tokens; r++) {
#pragma GCC unroll 8
                for (int v = 0; v < vectors; v++) sums[r][v] += weights[v] * rows[r][input];
            }
        }
#pragma GCC unroll 8
        for (int r = 0; r < tile_tokens; r++) {
            Vector *out = reinterpret_cast<Vector *>(static_cast<float *>(node->data) + token(r) * outputs + output);
#pragma GCC unroll 8
            for (int v = 0; v < vectors; v++) out[v] = sums[r][v];
        }
    }
}

#ifdef __x86_64__
[[gnu::target("avx512f,fma")]] void multiply_avx512(ggml_tensor *node, int thread, int threads, void *packed) {
    multiply<16, 4>(node, thread, threads, static_cast<Column *>(packed));
}

[[gnu::target("avx2,fma")]] void multiply_avx2(ggml_tensor *node, int thread, int threads, void *packed) {
    multiply<8, 2>(node, thread, threads, static_cast<Column *>(packed));
}
#endif

// Null where ggml's own is all there is.
ggml_custom_op_t best_kernel() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return multiply_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_avx2;
#endif
    return nullptr;
}

bool is_dense_layer(const ggml_tensor *node) {
    if (node->op != GGML_OP_MUL_MAT) return false;
    const ggml_tensor *weights = node->src[0], *input = node->src[1];
    const bool is_stored = weights->buffer && ggml_backend_buffer_is_host(weights->buffer) &&
                           ggml_backend_buffer_get_usage(weights->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    return is_stored && !weights->view_src && (weights->type == GGML_TYPE_F32 || weights->type == GGML_TYPE_F16) &&
           weights->ne[1] % panel == 0 && input->type == GGML_TYPE_F32 && ggml_is_matrix(input) &&
           ggml_is_contiguous(input);
}

}  // namespace

void pl::read_row(const ggml_tensor *tensor, int64_t row, float *out) {
    const size_t size = tensor->nb[1];
    if (tensor->type == GGML_TYPE_F32) return ggml_backend_tensor_get(tensor, out, row * size, size);
    std::vector<uint8_t> bytes(size);
    ggml_backend_tensor_get(tensor, bytes.data(), row * size, size);
    ggml_get_type_traits(tensor->type)->to_float(bytes.data(), out, tensor->ne[0]);
}

Column *pl::DenseLayers::columns_of(const ggml_tensor *weights) {
    auto &columns = packed[weights];
    if (columns) return columns.get();
    const int64_t inputs = weights->ne[0], outputs = weights->ne[1];
    columns.reset(new Column[outputs / panel * inputs]);
    std::vector<float> row(inputs);
    for (int64_t output = 0; output < outputs; output++) {
        read_row(weights, output, row.data());
        for (int64_t i = 0; i < inputs; i++) columns[output / panel * inputs + i].weights[output % panel] = row[i];
    }
    return columns.get();
}

bool pl::DenseLayers::take_over(ggml_tensor *node, bool, void *self) {
    static const ggml_custom_op_t kernel = best_kernel();
    if (kernel && is_dense_layer(node)) {
        Column *columns = static_cast<DenseLayers *>(self)->columns_of(node->src[0]);
        const ggml_custom_op_params call{kernel, GGML_N_TASKS_MAX, columns};
        node->op = GGML_OP_CUSTOM;
        ggml_set_op_params(node, &call, sizeof call);
    }
    // No node's result is wanted, so the graph still runs in one piece.
    return false;
}
