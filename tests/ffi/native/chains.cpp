// Checks random chains of nodes that reuse each other's memory, where a barrier that was wrongly left out shows.
#include "checks.h"
#include "graph.h"
#include "kernels/cpu/packing.h"

#include <algorithm>
#include <cmath>

namespace {

constexpr int head = 32;

// Every value is a matrix of `tokens` rows of `width`, whose elements stay near 1 in size.
class Chain {
  public:
    Graph graph;
    std::vector<ggml_tensor *> outputs;
    bool attends = false;

    explicit Chain(bool quantises) : quantises(quantises) {
        values = {graph.noise(GGML_TYPE_F32, {width, tokens})};
        for (int steps = dice.between(4, 16); steps > 0; steps--) values.push_back(step());
        outputs.push_back(ggml_add(c, values.back(), any()));
    }

    // Doing it twice restores them.
    void reverse_inputs() {
        std::reverse(static_cast<float *>(values[0]->data), static_cast<float *>(values[0]->data) + width * tokens);
        std::reverse(static_cast<int32_t *>(positions->data), static_cast<int32_t *>(positions->data) + tokens);
    }

  private:
    ggml_context *const c = graph.c;
    const bool quantises;
    const int heads = dice.among({1, 2, 4}), width = heads * head;
    const int tokens = dice.among({1, 3, 7, 40, effort < 1 ? 70 : 150});
    ggml_tensor *const positions = graph.indices(GGML_TYPE_I32, {tokens}, [](int64_t) { return dice.next() % 9999; });
    std::vector<ggml_tensor *> values;

    ggml_tensor *any() { return values[values.size() - 1 - dice.next() % std::min<size_t>(values.size(), 4)]; }
    ggml_tensor *in_heads(ggml_tensor *value) { return ggml_reshape_3d(c, value, head, heads, tokens); }
    ggml_tensor *flat(ggml_tensor *value) { return ggml_reshape_2d(c, value, width, tokens); }

    ggml_tensor *weights(const Shape &shape) {
        const auto type = dice.among({GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_1});
        ggml_tensor *made = graph.noise(quantises ? type : GGML_TYPE_F32, shape, std::sqrt(3.0f / shape[0]));
        if (!dice.one_in(4)) pl::allow_packing(made);
        return made;
    }

    ggml_tensor *project(ggml_tensor *value, int rows) { return ggml_mul_mat(c, weights({value->ne[0], rows}), value); }

    ggml_tensor *rope(ggml_tensor *value) {
        const int mode = dice.among({GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX}), yarn = dice.between(0, 1);
        return ggml_rope_ext(c, in_heads(value), positions, nullptr, head, mode, 4096, 1e4f, 0.25f, yarn, 1, 32, 1);
    }

    ggml_tensor *attend(ggml_tensor *value) {
        attends = true;
        const int cells = tokens + dice.among({0, 400});
        ggml_tensor *own = graph.indices(GGML_TYPE_I64, {tokens}, [&](int64_t i) { return cells - 1 - i; });
        ggml_tensor *mask = graph.noise(GGML_TYPE_F16, {cells, tokens}, 0);
        for (int i = 0; i < cells * tokens; i++) static_cast<uint16_t *>(mask->data)[i] = i % 7 == 3 ? 0xfc00 : 0;
        auto cached = [&](ggml_type type, ggml_tensor *rows) {
            ggml_tensor *cache = ggml_set_rows(c, graph.noise(type, {width, cells}), rows, own);
            return ggml_permute(c, ggml_reshape_3d(c, cache, head, heads, cells), 0, 2, 1, 3);
        };
        ggml_tensor *queries = ggml_permute(c, rope(value), 0, 2, 1, 3);
        ggml_tensor *keys = cached(GGML_TYPE_F16, flat(rope(any())));
        // ggml would sum f16 values in f16.
        return flat(ggml_flash_attn_ext(c, queries, keys, cached(GGML_TYPE_BF16, any()), mask, 0.1f, 0, 0));
    }

    ggml_tensor *experts(ggml_tensor *value) {
        ggml_tensor *choices = graph.indices(GGML_TYPE_I32, {2, tokens}, [](int64_t i) { return i % 3; });
        ggml_tensor *shared = ggml_reshape_3d(c, value, width, 1, tokens);
        ggml_tensor *both = ggml_mul_mat_id(c, weights({width, width, 3}), shared, choices);
        auto choice = [&](int index) { return ggml_view_2d(c, both, width, tokens, both->nb[2], index * both->nb[1]); };
        return ggml_add(c, choice(0), choice(1));
    }

    // The same bytes, cut into other items.
    ggml_tensor *regrouped(ggml_tensor *value) {
        const auto shape =
            dice.among<Shape>({{head, heads * tokens, 1}, {head, tokens, heads}, {head, heads, tokens}});
        return flat(ggml_rms_norm(c, ggml_reshape_3d(c, value, shape[0], shape[1], shape[2]), 1e-5f));
    }

    // Two products of one tensor, which is overwritten between them.
    ggml_tensor *overwritten(ggml_tensor *value) {
        ggml_tensor *own = ggml_add(c, value, value), *before = project(own, width);
        ggml_tensor *changed = ggml_add_inplace(c, own, before);
        return ggml_rms_norm(c, ggml_add(c, changed, project(own, width)), 1e-5f);
    }

    ggml_tensor *step() {
        ggml_tensor *value = dice.one_in(3) ? any() : values.back();
        switch (dice.between(0, 13)) {
        case 0: return ggml_add(c, value, any());
        case 1: return ggml_mul(c, ggml_rms_norm(c, value, 1e-5f), graph.noise(GGML_TYPE_F32, {width}, 2));
        case 2: return ggml_norm(c, value, 1e-5f);
        case 3: return project(value, width);
        case 4: {
            ggml_tensor *normal = ggml_rms_norm(c, value, 1e-5f), *gate = project(normal, 96);
            return project(ggml_swiglu_split(c, gate, project(normal, 96)), width);
        }
        case 5: return flat(rope(value));
        case 6: return quantises ? regrouped(value) : attend(value);
        case 7: return experts(value);
        case 8: return regrouped(value);
        case 9: return overwritten(value);
        // Every token reads the last one's row.
        case 10: return ggml_add(c, ggml_dup(c, value), ggml_view_1d(c, any(), width, (tokens - 1) * value->nb[1]));
        case 11: return ggml_add(c, value, ggml_view_1d(c, ggml_norm(c, any(), 1e-5f), width, 0));
        // These two are ggml's.
        case 12: return ggml_tanh(c, value);
        default: return flat(ggml_cont(c, ggml_transpose(c, value)));
        }
    }
};

// ggml rounds the inputs of quantised weights in its own way, and a chain magnifies that. So a chain with such weights
// is compared with our own kernels on one thread, where no barrier matters.
void check(int run) {
    const bool quantises = run % 3 == 2 && has_kernel("q8_0");
    const Random start = dice;
    Chain plain(quantises);
    enable_kernels(quantises);
    plain.graph.run(plain.outputs, 1);
    enable_kernels(true);
    const auto due = values_of(plain.outputs[0]);
    float largest = 0;
    for (float value : due) largest = std::max(largest, std::abs(value));

    dice = start;
    Chain chain(quantises);
    const int threads = 1 + (run + 1) % most_threads;
    const int64_t graphs = uses("barrier");
    describe("%d threads", threads);
    chain.graph.run(chain.outputs, threads, true);
    expect(uses("barrier") == graphs + 1, "the graph did not end at our barrier");
    // A chain magnifies the rounding of its KV cache.
    const double tolerance = (chain.attends ? 0.01 : 0.005) * largest;
    auto expect_due = [&] {
        const auto got = values_of(chain.outputs[0]);
        for (size_t i = 0; i < got.size(); i++) expect_near(got[i], due[i], tolerance, i);
    };
    expect_due();
    // The first run has packed the weights, so it is the second one's plan that the third may keep.
    describe("repeated");
    for (int i = 0; i < 2; i++) chain.reverse_inputs(), chain.graph.run_again();
    expect_due();
}

}  // namespace

void check_chains() { repeat("a chain", 300, 12, check); }
