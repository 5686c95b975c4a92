// Checks attention against the textbook's formula in double precision.
#include "checks.h"
#include "graph.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace {

struct Case {
    int tokens, cells, cache_heads, sharing, key_width, value_width;
    ggml_type key_type, value_type;
    // If not null, every element of the queries and the cache has this value, which makes the sums their largest.
    const float *constant;
    // With no mask, every token sees every cell.
    bool is_open;
};

void fill(ggml_tensor *tensor, float value) {
    const std::vector<float> values(ggml_nelements(tensor), value);
    ggml_quantize_chunk(tensor->type, values.data(), tensor->data, 0, ggml_nrows(tensor), tensor->ne[0], nullptr);
}

// For each token, whether it sees each cell.
std::vector<bool> random_mask(const Case &shape) {
    enum { causal, window, sequences, scattered, kinds };
    const int kind = dice.between(0, kinds - 1), reach = dice.between(1, 100), count = dice.between(2, 5);
    describe("mask %d", kind);
    std::vector<int> owners(shape.cells);
    for (int &owner : owners) owner = dice.between(0, count);
    std::vector<bool> sees;
    for (int token = 0; token < shape.tokens; token++) {
        const bool is_blind = dice.one_in(12);
        const int own = shape.cells - shape.tokens + token;
        for (int cell = 0; cell < shape.cells; cell++) {
            const bool is_near = kind != window || cell > own - reach;
            const bool is_ours = kind != sequences || owners[cell] == token * count / shape.tokens;
            sees.push_back(!is_blind && (kind == scattered ? dice.one_in(count) : cell <= own && is_near && is_ours));
        }
    }
    return sees;
}

// A cell holds all of its heads. One that no token sees may hold anything, and here it holds NaN.
ggml_tensor *random_cache(Graph &graph, ggml_type type, int width, const Case &shape, const std::vector<bool> &sees) {
    ggml_tensor *cache = graph.noise(type, {width, shape.cache_heads, shape.cells});
    if (shape.constant) fill(cache, *shape.constant);
    for (int cell = 0; cell < shape.cells; cell++) {
        bool is_seen = false;
        for (int token = 0; token < shape.tokens; token++) is_seen |= sees[token * shape.cells + cell];
        if (!is_seen) std::memset(row_at(cache, cell * shape.cache_heads), 0xff, cache->nb[2]);
    }
    return cache;
}

void check(const Case &shape) {
    const auto [tokens, cells, cache_heads, sharing, key_width, value_width, key_type, value_type, constant, is_open] =
        shape;
    describe("%d tokens, %d cells, %d x %d heads, %s keys of %d, %s values of %d", tokens, cells, cache_heads, sharing,
             ggml_type_name(key_type), key_width, ggml_type_name(value_type), value_width);
    const int heads = cache_heads * sharing;
    auto sees = is_open ? std::vector<bool>(tokens * cells, true) : random_mask(shape);
    Graph graph;
    ggml_tensor *mask = graph.blank(GGML_TYPE_F16, {cells, tokens});
    auto write_mask = [&] {
        for (size_t i = 0; i < sees.size(); i++) static_cast<uint16_t *>(mask->data)[i] = sees[i] ? 0 : 0xfc00;
    };
    write_mask();
    // The largest make one cell take nearly all of the weight.
    const float size = dice.among({1.0f, 8.0f, 50.0f, 100.0f, 3000.0f}), scale = 1 / std::sqrt(key_width);
    ggml_tensor *queries = constant ? graph.blank(GGML_TYPE_F32, {key_width, heads, tokens})
                                    : graph.spaced_noise({key_width, heads, tokens}, size);
    if (constant) fill(queries, *constant), describe("all %g", *constant);
    // A score's rounding grows with its size. In 16 bits, prefill also rounds 64 weights to half of 1 in 32,760, and
    // goes back to floats before its scores are off by 1%.
    const bool may_round = attends_in_shorts && tokens * sharing > 5;
    const double tolerance =
        1e-5 + 1e-6 * size + may_round * (1e-3 + std::min(2e-5 * size * std::sqrt(key_width), 0.01));
    ggml_tensor *keys = random_cache(graph, key_type, key_width, shape, sees);
    ggml_tensor *values = random_cache(graph, value_type, value_width, shape, sees);
    ggml_tensor *sinks = dice.one_in(2) ? graph.noise(GGML_TYPE_F32, {heads}, 2 * size) : nullptr;
    auto by_head = [&](ggml_tensor *tensor) { return ggml_permute(graph.c, tensor, 0, 2, 1, 3); };
    ggml_tensor *result = ggml_flash_attn_ext(graph.c, by_head(queries), by_head(keys), by_head(values),
                                              is_open ? nullptr : mask, scale, 0, 0);
    if (sinks) ggml_flash_attn_ext_add_sinks(result, sinks), describe("sinks");
    expect(graph.run_counting("attention", {result}) == 1, "the kernel did not run");
    // Decoding repeats a graph with a mask that has changed a little, or much.
    if (!is_open && dice.one_in(2)) {
        const int rarity = dice.among({2, 30});
        for (auto seen : sees) seen = seen && !dice.one_in(rarity);
        write_mask(), describe("repeated"), graph.run_again();
    }

    const auto q = values_of(queries), k = values_of(keys), v = values_of(values), got = values_of(result);
    // A low effort checks a sample of the queries.
    const int step = 1 + 2 * static_cast<int>(1.0 * tokens * heads * cells * key_width / (4e7 * effort));
    for (int row = 0; row < tokens * heads; row += step) {
        auto cached = [&, each = cache_heads, own = row % heads / sharing](int cell) { return cell * each + own; };
        std::vector<double> scores(cells, -INFINITY), sums(value_width);
        const double sink = sinks ? values_of(sinks)[row % heads] : -INFINITY;
        for (int cell = 0; cell < cells; cell++) {
            if (!sees[row / heads * cells + cell]) continue;
            double dot = 0;
            for (int i = 0; i < key_width; i++) dot += double{q[row * key_width + i]} * k[cached(cell) * key_width + i];
            scores[cell] = dot * scale;
        }
        const double top = std::max({sink, *std::max_element(scores.begin(), scores.end()), -1e30});
        double total = std::exp(sink - top);
        for (int cell = 0; cell < cells; cell++) {
            if (std::isinf(scores[cell])) continue;
            const double weight = std::exp(scores[cell] - top);
            total += weight;
            for (int i = 0; i < value_width; i++) sums[i] += weight * v[cached(cell) * value_width + i];
        }
        for (int i = 0, at = row * value_width; i < value_width; i++, at++) {
            expect_near(got[at], total > 0 ? sums[i] / total : 0, tolerance, at);
        }
    }
}

Case random_case(int run, int tokens, int most_cells, int most_cache_heads) {
    constexpr ggml_type types[] = {GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_F16, GGML_TYPE_Q8_0};
    const ggml_type key_type = types[run % 4], value_type = dice.one_in(5) ? types[dice.between(0, 3)] : key_type;
    auto width = [](ggml_type type) {
        return type == GGML_TYPE_Q8_0 ? dice.among({32, 64, 96, 128}) : dice.among({16, 48, 64, 80, 128, 256});
    };
    const int cells = tokens + dice.between(0, most_cells), cache_heads = dice.between(1, most_cache_heads);
    return {tokens, cells, cache_heads, dice.between(1, 8), width(key_type), width(value_type), key_type, value_type};
}

}  // namespace

void check_attention() {
    repeat("attention of a few tokens", 100, 16, [](int run) { check(random_case(run, dice.between(1, 5), 150, 6)); });
    repeat("attention of a prompt", 40, 8,
           [](int run) { check(random_case(run, dice.between(6, effort < 1 ? 80 : 300), 150, 2)); });
    repeat("attention of equal elements", 12, 6, [](int run) {
        static constexpr float constants[] = {1, -1, 0};
        Case shape = random_case(run, dice.between(16, 60), 150, 2);
        shape.constant = constants + run % 3;
        check(shape);
    });
    // An encoder's, and a decoder's to an encoder. Over 384 tokens make several groups.
    repeat("attention with no mask", 16, 4, [](int run) {
        Case shape = random_case(run, run % 4 == 0 ? dice.between(385, 440) : dice.among({1, 3, 50}), 0, 2);
        shape.cells = dice.between(1, shape.tokens > 50 ? 100 : 700), shape.sharing = dice.between(1, 2);
        shape.is_open = true;
        check(shape);
    });
    // With fewer heads than threads, the threads share a head's cells.
    repeat("attention to many cells", 40, 8,
           [](int run) { check(random_case(run, dice.among({1, 1, 2, 9}), effort < 1 ? 900 : 3000, 1)); });
}
