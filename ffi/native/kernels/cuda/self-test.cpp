// Compares the paged kernel with ggml's, on the GPU, over scattered cells.
#include "paged-attention.h"

#include <ggml-alloc.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace {

constexpr int32_t cells = 1024, slots = 4;

struct Run {
    int32_t tokens, length;
    // A window of 0 is none. Tokens that are not causal see all of their run.
    int32_t window;
    bool is_causal;
};

struct Trial {
    Run runs[slots];
    bool decodes, has_sinks;
    float cap;
};

constexpr Trial trials[] = {
    {{{1, 700, 0, true}, {1, 1, 0, true}, {5, 140, 0, true}, {1, 150, 32, true}}, true, false, 0},
    {{{150, 500, 0, true}, {1, 300, 0, true}, {70, 70, 24, true}, {35, 100, 0, false}}, false, true, 0},
    {{{40, 300, 0, true}, {2, 2, 0, true}, {1, 600, 0, true}, {21, 21, 0, true}}, false, false, 2},
};

pl::CellTables tables_for(const Trial &trial, std::mt19937 &random) {
    std::vector<int32_t> order(cells);
    std::iota(order.begin(), order.end(), 0);
    pl::CellTables tables;
    for (const auto [tokens, length, window, is_causal] : trial.runs) {
        std::shuffle(order.begin(), order.end(), random);
        const int32_t slot = tables.slots.size();
        tables.slots.push_back({{order.begin(), order.begin() + length}});
        for (int32_t end = length - tokens + 1; end <= length; end++) {
            tables.sights.push_back({slot, window > 0 ? std::max(0, end - window) : 0, is_causal ? end : length});
        }
    }
    return tables;
}

void fill(ggml_tensor *tensor, const std::vector<float> &values) {
    std::vector<ggml_fp16_t> halves(values.size());
    ggml_fp32_to_fp16_row(values.data(), halves.data(), values.size());
    const void *data = tensor->type == GGML_TYPE_F16 ? static_cast<const void *>(halves.data()) : values.data();
    ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
}

struct OneNode : pl::AttentionRouter {
    const ggml_tensor *node;
    const pl::PagedAttention *kernel;
    int32_t routed = 0;

    OneNode(const ggml_tensor *node, const pl::PagedAttention *kernel) : node(node), kernel(kernel) { current = this; }
    ~OneNode() { current = nullptr; }
    const pl::PagedAttention *route(const ggml_tensor *asked) override {
        return asked == node ? (routed++, kernel) : nullptr;
    }
};

double difference_in(const Trial &trial, const pl::Gpu &gpu, pl::Heads heads, int32_t multiprocessors) {
    std::mt19937 random(1);
    pl::CellTables tables = tables_for(trial, random);
    const int32_t tokens = tables.sights.size();
    const ggml_context_ptr owner(ggml_init({1 << 18, nullptr, true}));
    ggml_context *arena = owner.get();
    ggml_tensor *queries = ggml_new_tensor_3d(arena, GGML_TYPE_F32, heads.width, heads.count, tokens),
                *keys = ggml_new_tensor_3d(arena, GGML_TYPE_F16, heads.width, heads.kv_count, cells),
                *values = ggml_dup_tensor(arena, keys), *sinks = ggml_new_tensor_1d(arena, GGML_TYPE_F32, heads.count),
                *mask = ggml_new_tensor_2d(arena, GGML_TYPE_F16, cells, tokens), *nodes[2];
    ggml_cgraph *graph = ggml_new_graph_custom(arena, 32, false);
    // ggml's CUDA kernels cap scores only in wider heads.
    const float cap = heads.width >= 128 ? trial.cap : 0;
    for (ggml_tensor *&node : nodes) {
        auto by_head = [&](ggml_tensor *tensor) { return ggml_permute(arena, tensor, 0, 2, 1, 3); };
        node = ggml_flash_attn_ext(arena, by_head(queries), by_head(keys), by_head(values), mask,
                                   1 / std::sqrt(heads.width), 0, cap);
        ggml_flash_attn_ext_add_sinks(node, trial.has_sinks ? sinks : nullptr);
        ggml_prec_set_acc(node, GGML_PREC_F32);
        ggml_build_forward_expand(graph, node);
    }
    const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(arena, gpu.backend));
    if (!buffer) throw std::runtime_error("there is no room for its self-test");
    ggml_backend_buffer_clear(buffer.get(), 0);

    // Scores spread widely enough that a few cells have most of the weight, so that one wrong cell shows.
    for (const auto &[tensor, spread] : {std::pair(queries, 6.0f), {keys, 1.7f}, {values, 1.0f}, {sinks, 8.0f}}) {
        std::vector<float> numbers(ggml_nelements(tensor));
        for (float &number : numbers) number = spread * (random() * 0x1p-31f - 1);
        fill(tensor, numbers);
    }
    std::vector<float> hidden(cells * tokens, -INFINITY);
    for (int32_t token = 0; token < tokens; token++) {
        const auto [slot, begin, end] = tables.sights[token];
        for (int32_t entry = begin; entry < end; entry++) hidden[token * cells + tables.slots[slot].cells[entry]] = 0;
    }
    fill(mask, hidden);

    pl::PagedAttention kernel(gpu, {heads, slots, cells, tokens, multiprocessors});
    kernel.prepare(tables, trial.decodes);
    OneNode router(nodes[1], &kernel);
    if (ggml_backend_graph_compute(gpu.backend, graph) != GGML_STATUS_SUCCESS || router.routed != 1) return INFINITY;

    std::vector<float> due(ggml_nelements(nodes[0])), got(due.size());
    ggml_backend_tensor_get(nodes[0], due.data(), 0, ggml_nbytes(nodes[0]));
    ggml_backend_tensor_get(nodes[1], got.data(), 0, ggml_nbytes(nodes[1]));
    double largest = 0, gap = 0;
    for (size_t i = 0; i < due.size(); i++) {
        if (!std::isfinite(due[i] + got[i])) return INFINITY;
        largest = std::max<double>(largest, std::abs(due[i])), gap = std::max<double>(gap, std::abs(due[i] - got[i]));
    }
    return largest > 0 ? gap / largest : INFINITY;
}

}  // namespace

double pl::test_paged_attention(const Gpu &gpu, Heads heads, int32_t multiprocessors) {
    double worst = 0;
    for (const Trial &trial : trials) worst = std::max(worst, difference_in(trial, gpu, heads, multiprocessors));
    return worst;
}
