// Checks matrix products, experts and packing for each type of weights, against sums in double precision.
#include "checks.h"
#include "graph.h"
#include "kernels/cpu/packing.h"
#include "kernels/cpu/simd/multiply.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace {

// Where a block of ggml's has its codes, and its scales in f16.
struct Format {
    ggml_type type;
    int codes_at, codes_end, halves_at, halves;
};

constexpr Format formats[] = {
    {GGML_TYPE_F32},                  {GGML_TYPE_F16},                    {GGML_TYPE_BF16},
    {GGML_TYPE_Q8_0, 2, 34, 0, 1},    {GGML_TYPE_Q4_0, 2, 18, 0, 1},      {GGML_TYPE_Q4_1, 4, 20, 0, 2},
    {GGML_TYPE_Q5_0, 2, 22, 0, 1},    {GGML_TYPE_Q5_1, 4, 24, 0, 2},      {GGML_TYPE_Q2_K, 16, 80, 80, 2},
    {GGML_TYPE_Q3_K, 0, 96, 108, 1},  {GGML_TYPE_Q4_K, 16, 144, 0, 2},    {GGML_TYPE_Q5_K, 16, 176, 0, 2},
    {GGML_TYPE_Q6_K, 0, 192, 208, 1}, {GGML_TYPE_MXFP4, 1, 17},           {GGML_TYPE_NVFP4, 4, 36},
    {GGML_TYPE_IQ4_NL, 2, 18, 0, 1},  {GGML_TYPE_IQ4_XS, 8, 136, 0, 1},
};

// With fewer for each matrix, weights that are not packed may be left to ggml.
constexpr int enough_tokens = 8;

// Random bytes reach codes that a quantiser never writes. In some rows every code is the least, or the greatest.
ggml_tensor *random_weights(Graph &graph, const Format &format, const Shape &shape) {
    if (!ggml_is_quantized(format.type)) return graph.noise(format.type, shape);
    ggml_tensor *weights = graph.blank(format.type, shape);
    constexpr uint8_t extremes[] = {0x00, 0xff, 0x7f, 0x80, 0x81, 0x77, 0x88};
    const size_t size = ggml_type_size(format.type);
    for (int64_t row = 0; row < ggml_nrows(weights); row++) {
        char *const first = row_at(weights, row);
        for (char *block = first; block < first + weights->nb[1]; block += size) {
            std::generate_n(block, size, [] { return dice.next(); });
            if (row % 3 == 0) std::fill(block + format.codes_at, block + format.codes_end, extremes[row % 7]);
            for (int i = 0; i < format.halves; i++) {
                const uint16_t half = 0x2000 | (dice.next() & 0x87ff);
                std::memcpy(block + format.halves_at + 2 * i, &half, 2);
            }
            if (format.type == GGML_TYPE_MXFP4) block[0] = dice.between(120, 124);
            for (int i = 0; format.type == GGML_TYPE_NVFP4 && i < 4; i++) block[i] &= 0x7f;
        }
    }
    return weights;
}

// Fills in inputs, and gives what they are once rounded for this type: to 8 bits in blocks of 32 if it is quantised.
// None is near a tie. Those for BF16 are exact in it, since only some instruction sets round them.
std::vector<float> fill_inputs(ggml_tensor *inputs, ggml_type type) {
    std::vector<float> rounded;
    for (int64_t row = 0; row < ggml_nrows(inputs); row++) {
        float *values = reinterpret_cast<float *>(row_at(inputs, row));
        const int extreme = dice.among({0, 0, 0, 0, 127, -127}), period = dice.among({1, 2, 32, 32});
        for (int64_t first = 0; first < inputs->ne[0]; first += 32) {
            const float power = dice.one_in(20) ? 0 : dice.among({0x1p-7f, 0x1p-6f, 0x1p-5f});
            const float scale = type == GGML_TYPE_BF16 ? power : power * (1 + dice.real() / 4);
            for (int i = 0, top = dice.between(0, 31); i < 32; i++) {
                int code = i == top ? dice.among({127, -127}) : dice.between(-126, 126);
                if (extreme) code = i / period % 2 ? -extreme : extreme;
                const float jitter = type == GGML_TYPE_BF16 || std::abs(code) == 127 ? 0 : 0.45f * dice.real();
                values[first + i] = (code + jitter) * scale;
                rounded.push_back(ggml_is_quantized(type) ? code * scale : values[first + i]);
            }
        }
    }
    return rounded;
}

// `route` gives the matrix and the row of inputs for each row of the result.
void expect_product(const ggml_tensor *result, const std::vector<float> &weights, const std::vector<float> &inputs,
                    const std::function<std::pair<int64_t, int64_t>(int64_t)> &route) {
    const int64_t rows = result->ne[0], columns = result->src[0]->ne[0];
    const auto got = values_of(result);
    expect(std::all_of(got.begin(), got.end(), [](float value) { return std::isfinite(value); }), "a result is unset");
    // A scale and a min may cancel, which leaves their rounding.
    const double least = 0.05 * std::abs(weights[weights.size() / 2]) + 0.05 * std::abs(weights.back()) + 0.01;
    // A low effort checks a sample, which falls on other rows for each token.
    int64_t step = 1 + got.size() * columns / (2e7 * effort);
    while (std::gcd(step, 2 * rows) > 1) step++;
    for (size_t at = 0; at < got.size(); at += step) {
        const auto [matrix, token] = route(at / rows);
        const float *weight = &weights[(matrix * rows + at % rows) * columns], *input = &inputs[token * columns];
        double due = 0, size = 0;
        for (int64_t i = 0; i < columns; i++) {
            due += double{weight[i]} * input[i], size += (std::abs(weight[i]) + least) * std::abs(input[i]);
        }
        expect_near(got[at], due, 1e-5 * size, at);
    }
}

int64_t columns_up_to(int most, ggml_type type) {
    const int block = std::max<int>(32, ggml_blck_size(type));
    return block * dice.between(1, std::max(1, most / block));
}

int64_t rows_up_to(int panels) {
    const int panel = pl::matrix_kernels().panel_rows;
    return panel * dice.between(1, panels) + (dice.one_in(4) ? 0 : dice.between(1, panel - 1));
}

void check_dense(const Format &format, const Shape &shape, const std::vector<int> &token_counts, bool packs) {
    describe("%ld columns, %ld rows, %s", shape[0], shape[1], packs ? "packed" : "not packed");
    Graph graph;
    ggml_tensor *weights = random_weights(graph, format, shape);
    const auto values = values_of(weights);
    const auto bytes = bytes_of(weights);
    if (packs) pl::allow_packing(weights);
    for (int tokens : token_counts) {
        describe("%d tokens", tokens);
        Graph pass;
        const int matrices = tokens % 3 == 0 && dice.one_in(2) ? 3 : 1;
        ggml_tensor *inputs = pass.spaced_noise({shape[0], tokens / matrices, matrices});
        const auto rounded = fill_inputs(inputs, format.type);
        ggml_tensor *result = ggml_mul_mat(pass.c, weights, inputs);
        const bool ran = pass.run_counting(ggml_type_name(format.type), {result}) == 1;
        expect(ran || (!packs && tokens < enough_tokens), "the kernel did not run");
        if (ran) expect_product(result, values, rounded, [](int64_t row) { return std::pair{int64_t{0}, row}; });
    }
    expect(packs ? bytes_of(weights) != bytes : bytes_of(weights) == bytes, "only packing changes the weights");
}

// One of the three lengths is long in each run.
void check_ragged(const Format &format, int run) {
    const int kind = run % 3;
    const Shape shape = {columns_up_to(kind == 0 ? 10240 : 256, format.type), rows_up_to(kind == 1 ? 40 : 2)};
    check_dense(format, shape, {dice.between(1, 4), dice.between(5, kind == 2 ? 300 : 30)}, !dice.one_in(3));
}

void check_experts(const Format &format, int run) {
    const int experts = dice.between(3, 7), each = dice.between(1, experts - 1), idle = dice.between(0, experts - 1);
    const bool packs = run % 3 != 1, shares = run % 2;
    const int fewest = packs ? 1 : enough_tokens * experts;
    const int tokens = fewest + dice.between(0, dice.among({0, 5, effort < 1 ? 20 : 200}));
    const Shape shape = {columns_up_to(256, format.type), rows_up_to(5), experts};
    describe("%ld columns, %ld rows, %d of %d experts, %d tokens", shape[0], shape[1], each, experts, tokens);
    Graph graph;
    ggml_tensor *weights = random_weights(graph, format, shape);
    const auto values = values_of(weights);
    const auto bytes = bytes_of(weights);
    if (packs) pl::allow_packing(weights);
    ggml_tensor *inputs = graph.spaced_noise({shape[0], shares ? 1 : each, tokens});
    const auto rounded = fill_inputs(inputs, format.type);
    // As in a model, the choices are the start of each token's ranking. One expert gets one token, or none.
    std::vector<int> ranks;
    for (int token = 0; token < tokens; token++) {
        const int turn = dice.between(0, experts);
        for (int i = 0; i < experts - 1; i++) ranks.push_back((idle + 1 + (turn + i) % (experts - 1)) % experts);
        ranks.push_back(idle);
        if (token == 0 && run % 4 < 2) std::swap(ranks.front(), ranks.back());
    }
    ggml_tensor *ranking = graph.indices(GGML_TYPE_I32, {experts, tokens}, [&](int64_t i) { return ranks[i]; });
    ggml_tensor *choices = ggml_view_2d(graph.c, ranking, each, tokens, ranking->nb[1], 0);
    ggml_tensor *result = ggml_mul_mat_id(graph.c, weights, inputs, choices);
    expect(graph.run_counting("experts", {result}) == 1, "the kernel did not run");
    expect_product(result, values, rounded, [&](int64_t row) {
        return std::pair<int64_t, int64_t>{ranks[row / each * experts + row % each], shares ? row / each : row};
    });
    graph.run({ggml_dup(graph.c, weights)}, dice.between(1, most_threads));
    expect(bytes_of(weights) == bytes, "the experts were not unpacked to the same bytes");
}

// Tied embeddings are looked up both before and after they are packed. Any other use unpacks them for good.
void check_other_uses(const Format &format, int run) {
    const Shape shape = {columns_up_to(512, format.type), rows_up_to(3)};
    describe("%ld columns, %ld rows", shape[0], shape[1]);
    Graph graph;
    ggml_tensor *weights = random_weights(graph, format, shape), *inputs = graph.blank(GGML_TYPE_F32, {shape[0], 9});
    const auto values = values_of(weights), rounded = fill_inputs(inputs, format.type);
    const auto bytes = bytes_of(weights);
    pl::allow_packing(weights);
    ggml_tensor *all = graph.indices(GGML_TYPE_I32, {shape[1]}, [](int64_t i) { return i; });
    auto look_up = [&] { return ggml_get_rows(graph.c, weights, all); };
    auto multiply = [&] { return ggml_mul_mat(graph.c, weights, inputs); };
    ggml_tensor *before = look_up(), *after = look_up();
    graph.run_counting("barrier", {before, multiply(), after});
    expect(pl::is_packed(weights), "a lookup kept the weights from being packed");
    expect(values_of(before) == values && values_of(after) == values, "a lookup gave other values");
    std::vector<float> read(values.size());
    for (int64_t row = 0; row < shape[1]; row++) pl::read_row(weights, row, &read[row * shape[0]]);
    expect(read == values, "read_row gave other values");

    ggml_tensor *view = ggml_view_2d(graph.c, weights, shape[0], shape[1], weights->nb[1], 0);
    ggml_tensor *other = run % 2 ? ggml_dup(graph.c, weights) : ggml_get_rows(graph.c, view, all);
    ggml_tensor *packed = multiply(), *unpacked = multiply();
    expect(graph.run_counting(ggml_type_name(format.type), {packed, other, unpacked}) == 2, "the kernel did not run");
    expect(values_of(other) == values, "ggml saw packed weights");
    expect(bytes_of(weights) == bytes, "the weights were not unpacked to the same bytes");
    for (const ggml_tensor *result : {packed, unpacked}) {
        expect_product(result, values, rounded, [](int64_t row) { return std::pair{int64_t{0}, row}; });
    }
}

#ifdef __x86_64__
// Beside a GPU, ggml's AMX products may share a thread with ours, and count on the shapes that they set at first.
void check_unit_is_put_back() {
    Graph graph;
    ggml_tensor *weights = graph.noise(GGML_TYPE_BF16, {64, 32});
    ggml_tensor *product = ggml_mul_mat(graph.c, weights, graph.noise(GGML_TYPE_F32, {64, 9}));
    pl::allow_packing(weights);
    std::array<uint8_t, 64> set = {1}, found;
    set[16] = 32, set[48] = 8;
    asm volatile("ldtilecfg %0" : : "m"(set));
    graph.run({product}, 1);
    asm volatile("sttilecfg %0; tilerelease" : "=m"(found));
    expect(pl::is_packed(weights) && found == set, "the matrix unit has other shapes");
}
#endif

}  // namespace

void check_products() {
#ifdef __x86_64__
    if (&pl::matrix_kernels() == &pl::matrix_kernels_amx)
        repeat("the matrix unit's shapes", 1, 1, [](int) { check_unit_is_put_back(); });
#endif
    for (const Format &format : formats) {
        const std::string name = ggml_type_name(format.type);
        const int64_t block = std::max<int64_t>(32, ggml_blck_size(format.type));
        // Each number of tokens has a tile of its own, or is split among tiles in its own way.
        repeat(name + " in every tile", 2, 1, [&](int run) {
            std::vector<int> counts(effort < 1 ? 9 : 33);
            std::iota(counts.begin(), counts.end(), 1);
            counts.push_back(49);
            check_dense(format, {block * (run + 1), rows_up_to(1)}, counts, run % 2 == 0);
        });
        // Inputs that outgrow the caches are taken in several slabs.
        repeat(name + " with many inputs", 1, 1, [&](int run) {
            const int64_t columns = effort < 1 ? 2304 : 10240 - block * dice.between(0, 3);
            check_dense(format, {columns, rows_up_to(1)}, {effort < 1 ? 100 : dice.between(100, 300)}, run % 2 == 0);
        });
        repeat(name + " in ragged shapes", 12, 3, [&](int run) { check_ragged(format, run); });
        repeat(name + " experts", 8, 2, [&](int run) { check_experts(format, run); });
        repeat(name + " in other uses", 2, 2, [&](int run) { check_other_uses(format, run); });
    }
}
