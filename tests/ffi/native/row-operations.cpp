// Checks residuals, norms, activations, RoPE, casts and writes to the KV cache against their formulas in double precision.
#include "checks.h"
#include "graph.h"

#include <cmath>
#include <cstring>

namespace {

// Both a few elements, which one thread takes, and many.
Shape random_shape(int step) {
    const Shape shape = {step * dice.between(1, 9), dice.among({1, 3, 8, 33}), dice.among({1, 1, 2, 7, 19})};
    describe("%ld x %ld x %ld", shape[0], shape[1], shape[2]);
    return shape;
}

// Runs a node, which must change nothing in the gaps of a view. `due` gives each element from its index.
void expect_node(Graph &graph, const char *kernel, ggml_tensor *node, double tolerance,
                 const std::function<double(int64_t)> &due) {
    const ggml_tensor *whole = node->src[0]->view_src ? node->src[0]->view_src : node->src[0];
    const auto before = values_of(whole);
    expect(graph.run_counting(kernel, {node}) == 1, "the kernel did not run");
    const auto got = values_of(node), after = values_of(whole);
    for (size_t i = 0; i < got.size(); i++) expect_near(got[i], due(i), tolerance * (1 + std::abs(got[i])), i);
    std::vector<bool> may_change(before.size());
    for (int64_t row = 0; node->view_src && row < ggml_nrows(node); row++) {
        const size_t first = (row_at(node, row) - row_at(whole, 0)) / sizeof(float);
        std::fill_n(may_change.begin() + first, node->ne[0], true);
    }
    for (size_t i = 0; i < before.size(); i++) expect(may_change[i] || after[i] == before[i], "an input changed");
}

void check_arithmetic(int run) {
    Graph graph;
    const Shape shape = random_shape(16);
    ggml_tensor *first = graph.spaced_noise(shape);
    ggml_tensor *second = graph.spaced_noise(dice.one_in(2) ? shape : Shape{shape[0], 1, 1});
    const auto a = values_of(first), b = values_of(second);
    constexpr decltype(&ggml_add) operations[] = {ggml_add, ggml_mul, ggml_add_inplace, ggml_mul_inplace};
    expect_node(graph, "arithmetic", operations[run % 4](graph.c, first, second), 1e-7, [&](int64_t i) {
        return run % 2 ? double{a[i]} * b[i % b.size()] : double{a[i]} + b[i % b.size()];
    });
}

void check_swiglu(int) {
    Graph graph;
    const Shape shape = random_shape(16);
    // ggml wants evenly spaced rows here.
    auto operand = [&](float size) {
        ggml_tensor *all = graph.noise(GGML_TYPE_F32, {shape[0] + dice.among({0, 5}), shape[1], shape[2]}, size);
        return ggml_view_3d(graph.c, all, shape[0], shape[1], shape[2], all->nb[1], all->nb[2], 0);
    };
    ggml_tensor *gates = operand(dice.among({1, 10, 300})), *ups = operand(1);
    const auto gate = values_of(gates), up = values_of(ups);
    expect_node(graph, "swiglu", ggml_swiglu_split(graph.c, gates, ups), 1e-5, [&](int64_t i) {
        return gate[i] / (1 + std::exp(-double{gate[i]})) * up[i];
    });
}

void check_gelu(int run) {
    Graph graph;
    const Shape shape = random_shape(16);
    ggml_tensor *rows = graph.noise(GGML_TYPE_F32, shape, dice.among({1e-3f, 1.0f, 6.0f, 1e4f}));
    const auto in = values_of(rows);
    constexpr decltype(&ggml_gelu) kinds[] = {ggml_gelu_erf, ggml_gelu, ggml_gelu_erf_inplace, ggml_gelu_inplace};
    expect_node(graph, "gelu", kinds[run % 4](graph.c, rows), 3e-6, [&](int64_t i) {
        const double x = in[i];
        const double cubic = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
        return x / 2 * (1 + (run % 2 ? std::tanh(cubic) : std::erf(x / M_SQRT2)));
    });
}

void check_cast(int run) {
    Graph graph;
    ggml_tensor *rows = graph.spaced_noise(random_shape(16), dice.among({1e-5f, 1.0f, 6e4f}));
    if (run % 2) rows = ggml_permute(graph.c, rows, 0, 2, 1, 3);
    const auto in = values_of(rows);
    expect_node(graph, "cast", ggml_cast(graph.c, rows, GGML_TYPE_F16), 0,
                [&](int64_t i) { return ggml_fp16_to_fp32(ggml_fp32_to_fp16(in[i])); });
}

void check_norm(int run) {
    Graph graph;
    const Shape shape = random_shape(dice.among({16, 16, 80}));
    ggml_tensor *rows = graph.spaced_noise(shape, dice.among({0.0f, 1e-3f, 1.0f, 1e4f}));
    const float epsilon = dice.among({1e-12f, 1e-5f});
    const auto in = values_of(rows);
    std::vector<double> due;
    for (const float *row = in.data(); row < in.data() + in.size(); row += shape[0]) {
        double mean = 0, variance = 0;
        for (int i = 0; run % 2 && i < shape[0]; i++) mean += double{row[i]} / shape[0];
        for (int i = 0; i < shape[0]; i++) variance += (row[i] - mean) * (row[i] - mean) / shape[0];
        for (int i = 0; i < shape[0]; i++) due.push_back((row[i] - mean) / std::sqrt(variance + epsilon));
    }
    constexpr decltype(&ggml_norm) norms[] = {ggml_rms_norm, ggml_norm, ggml_rms_norm_inplace, ggml_norm_inplace};
    expect_node(graph, "norm", norms[run % 4](graph.c, rows, epsilon), 2e-6, [&](int64_t i) { return due[i]; });
}

// Which of a token's four positions turns a pair. The sections are 3, 3, 2 and 1 pairs long.
int axis_of(int mode, int pair) {
    if (mode == GGML_ROPE_TYPE_MROPE) return "000111223"[pair % 9] - '0';
    return mode == GGML_ROPE_TYPE_IMROPE ? "012012013"[pair % 9] - '0' : 0;
}

void check_rope(int run) {
    constexpr int modes[] = {GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX, GGML_ROPE_TYPE_MROPE, GGML_ROPE_TYPE_IMROPE};
    Graph graph;
    Shape shape = random_shape(32);
    const int mode = modes[run % 4], rotated = shape[0], half = rotated / 2, width = shape[0] += dice.among({0, 0, 48});
    const bool in_place = run / 4 % 2, has_axes = mode & GGML_ROPE_TYPE_MROPE;
    describe("mode %d, in heads of %d", mode, width);
    ggml_tensor *rows = graph.spaced_noise(shape);
    // ggml takes angles in single precision, so large ones are too rough to judge by.
    ggml_tensor *positions =
        graph.indices(GGML_TYPE_I32, {shape[2] * (has_axes ? 4 : 1)}, [](int64_t) { return dice.between(0, 30); });
    ggml_tensor *factors = dice.one_in(2) ? graph.blank(GGML_TYPE_F32, {half}) : nullptr;
    for (int i = 0; factors && i < half; i++) static_cast<float *>(factors->data)[i] = 2 + dice.real();
    const float base = 10000, slowing = dice.among({1.0f, 0.25f}), gain = dice.among({1.0f, 1.3f});
    int sections[] = {3, 3, 2, 1};
    const auto with_axes = in_place ? ggml_rope_multi_inplace : ggml_rope_multi;
    const auto without = in_place ? ggml_rope_ext_inplace : ggml_rope_ext;
    ggml_context *c = graph.c;
    ggml_tensor *node =
        has_axes ? with_axes(c, rows, positions, factors, rotated, sections, mode, 0, base, slowing, 0, gain, 0, 0)
                 : without(c, rows, positions, factors, rotated, mode, 0, base, slowing, 0, gain, 0, 0);

    const auto in = values_of(rows);
    std::vector<double> due(in.begin(), in.end());
    for (int token = 0; token < shape[2]; token++) {
        for (int pair = 0; pair < half; pair++) {
            const int position = static_cast<int32_t *>(positions->data)[axis_of(mode, pair) * shape[2] + token];
            const double factor = factors ? static_cast<float *>(factors->data)[pair] : 1;
            const double angle = position * slowing * std::pow(base, -1.0 * pair / half) / factor;
            const double cosine = gain * std::cos(angle), sine = gain * std::sin(angle);
            for (int row = token * shape[1]; row < (token + 1) * shape[1]; row++) {
                const bool is_adjacent = mode == GGML_ROPE_TYPE_NORMAL;
                const int a = row * width + (is_adjacent ? 2 * pair : pair), b = a + (is_adjacent ? 1 : half);
                due[a] = in[a] * cosine - in[b] * sine, due[b] = in[a] * sine + in[b] * cosine;
            }
        }
    }
    expect_node(graph, "rope", node, 3e-5, [&](int64_t i) { return due[i]; });
}

void check_cache_write(int) {
    Graph graph;
    const int width = 16 * dice.between(1, 40), tokens = dice.among({1, 2, 7, 60}), cells = 67;
    describe("%d tokens of %d", tokens, width);
    ggml_tensor *cache = graph.noise(GGML_TYPE_F16, {width, cells});
    ggml_tensor *rows = graph.spaced_noise({width, tokens, 1}, dice.among({1e-5f, 1.0f, 1e5f}));
    auto cell_of = [step = dice.between(1, cells - 1)](int64_t token) { return (token * step + 5) % cells; };
    auto due = bytes_of(cache);
    for (int token = 0; token < tokens; token++) {
        auto *cell = reinterpret_cast<ggml_fp16_t *>(&due[cell_of(token) * cache->nb[1]]);
        ggml_fp32_to_fp16_row(reinterpret_cast<float *>(row_at(rows, token)), cell, width);
    }
    ggml_tensor *node = ggml_set_rows(graph.c, cache, rows, graph.indices(GGML_TYPE_I64, {tokens}, cell_of));
    expect(graph.run_counting("cache-write", {node}) == 1, "the kernel did not run");
    expect(bytes_of(cache) == due, "the cache holds other bytes");
}

}  // namespace

void check_row_operations() {
    repeat("arithmetic", 60, 8, check_arithmetic);
    repeat("swiglu", 30, 4, check_swiglu);
    repeat("gelu", 32, 8, check_gelu);
    repeat("cast", 20, 4, check_cast);
    repeat("norm", 60, 8, check_norm);
    repeat("rope", 80, 8, check_rope);
    repeat("cache write", 30, 4, check_cache_write);
}
