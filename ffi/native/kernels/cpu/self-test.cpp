// Compares each kernel with ggml's on a small graph, so that a fault in one, or a change in ggml, turns it off at
// start.
#include "catalogue.h"
#include "packing.h"
#include "plumbline.h"

#include <ggml-alloc.h>
#include <ggml-cpp.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace {

using pl::Operation;

class Trial {
  public:
    ggml_context *const c;

    Trial() : c(ggml_init({1 << 16, nullptr, true})), context(c), graph(ggml_new_graph_custom(c, 64, false)) {}

    // `value` gives each element from its index. Quantising is slow, so a matrix repeats after a few rows.
    ggml_tensor *tensor(ggml_type type, std::vector<int64_t> shape, std::function<float(int64_t)> value) {
        ggml_tensor *made = ggml_new_tensor(c, type, shape.size(), shape.data());
        const int64_t width = made->ne[0],
                      rows = std::min<int64_t>(ggml_nrows(made), ggml_is_quantized(type) ? 3 : 1000);
        std::vector<float> values(width * rows);
        for (size_t i = 0; i < values.size(); i++) values[i] = value(i);
        std::vector<char> bytes(ggml_nbytes(made));
        if (type == GGML_TYPE_I32) std::copy(values.begin(), values.end(), reinterpret_cast<int32_t *>(bytes.data()));
        else if (type == GGML_TYPE_I64)
            std::copy(values.begin(), values.end(), reinterpret_cast<int64_t *>(bytes.data()));
        else ggml_quantize_chunk(type, values.data(), bytes.data(), 0, rows, width, nullptr);
        for (int64_t row = rows; row < ggml_nrows(made); row++)
            std::copy_n(&bytes[row % rows * made->nb[1]], made->nb[1], &bytes[row * made->nb[1]]);
        inputs.emplace_back(made, std::move(bytes));
        return made;
    }

    ggml_tensor *noise(ggml_type type, std::vector<int64_t> shape) {
        return tensor(type, shape, [&](int64_t) { return static_cast<int>(random() % 2001) / 1000.0f - 1; });
    }

    // Whole numbers with 127 in every block, which every way of rounding inputs leaves as they are.
    ggml_tensor *exact(std::vector<int64_t> shape) {
        return tensor(GGML_TYPE_F32, shape,
                      [&](int64_t i) { return i % 32 == 5 ? 127 : static_cast<int>(random() % 253) - 126; });
    }

    ggml_tensor *indices(ggml_type type, std::vector<int64_t> shape, int64_t step, int64_t limit) {
        return tensor(type, shape, [=](int64_t i) { return i * step % limit; });
    }

    void check(ggml_tensor *result) { ggml_build_forward_expand(graph, outputs.emplace_back(result)); }

    // Each output's values. If `packs`, the graph's matrices may be packed.
    std::vector<std::vector<float>> run(int threads, bool packs) {
        if (!buffer) buffer.reset(ggml_backend_alloc_ctx_tensors_from_buft(c, ggml_backend_cpu_buffer_type()));
        ggml_backend_buffer_clear(buffer.get(), 0);
        for (auto &[tensor, bytes] : inputs) {
            ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
            if (packs) pl::allow_packing(tensor);
        }
        const ggml_backend_ptr backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
        pl::cpu_function<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads")(backend.get(), threads);
        ggml_backend_graph_compute(backend.get(), graph);
        std::vector<std::vector<float>> results;
        for (const ggml_tensor *output : outputs) {
            float *values = results.emplace_back(ggml_nelements(output)).data();
            for (int64_t row = 0; row < ggml_nrows(output); row++)
                pl::read_row(output, row, values + row * output->ne[0]);
        }
        return results;
    }

  private:
    ggml_context_ptr context;
    ggml_cgraph *graph;
    ggml_backend_buffer_ptr buffer;
    std::minstd_rand random;
    std::vector<std::pair<ggml_tensor *, std::vector<char>>> inputs;
    std::vector<ggml_tensor *> outputs;
};

void build(Trial &t, const pl::Kernel &kernel) {
    constexpr ggml_type f32 = GGML_TYPE_F32, f16 = GGML_TYPE_F16;
    ggml_context *c = t.c;
    auto rows = [&] { return t.noise(f32, {64, 2, 5}); };
    switch (kernel.operation) {
    case Operation::product: {
        ggml_tensor *weights = t.noise(kernel.type, {256, 37});
        for (int64_t tokens : {1, 4, 25}) t.check(ggml_mul_mat(c, weights, t.exact({256, tokens})));
        return t.check(ggml_get_rows(c, weights, t.indices(GGML_TYPE_I32, {6}, 7, 37)));
    }
    case Operation::experts:
        return t.check(
            ggml_mul_mat_id(c, t.noise(f32, {32, 37, 3}), t.exact({32, 1, 5}), t.indices(GGML_TYPE_I32, {2, 5}, 2, 3)));
    case Operation::attention:
        for (int64_t tokens : {1, 8}) {
            ggml_tensor *mask = t.tensor(f16, {80, tokens}, [](int64_t i) { return i % 7 == 3 ? -INFINITY : 0; });
            // ggml sums an f16 cache's values in f16, which is too rough to judge by.
            ggml_tensor *values = t.noise(GGML_TYPE_BF16, {32, 80, 1});
            t.check(ggml_flash_attn_ext(c, t.noise(f32, {32, tokens, 2}), t.noise(f16, {32, 80, 1}), values, mask, 0.2f,
                                        0, 0));
        }
        return;
    case Operation::arithmetic: return t.check(ggml_mul(c, ggml_add(c, rows(), rows()), t.noise(f32, {64})));
    case Operation::norm: return t.check(ggml_rms_norm(c, rows(), 1e-5f)), t.check(ggml_norm(c, rows(), 1e-5f));
    case Operation::swiglu: return t.check(ggml_swiglu_split(c, rows(), rows()));
    case Operation::gelu: return t.check(ggml_gelu_erf(c, rows())), t.check(ggml_gelu(c, rows()));
    case Operation::cast: return t.check(ggml_cast(c, ggml_permute(c, rows(), 0, 2, 1, 3), f16));
    case Operation::rope:
        for (int mode : {GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX})
            t.check(ggml_rope(c, rows(), t.indices(GGML_TYPE_I32, {5}, 9, 99), 32, mode));
        return;
    case Operation::cache_write:
        return t.check(
            ggml_set_rows(c, t.noise(f16, {64, 7}), t.noise(f32, {64, 5}), t.indices(GGML_TYPE_I64, {5}, 3, 7)));
    case Operation::barrier: return t.check(ggml_cont(c, ggml_transpose(c, ggml_cont(c, ggml_transpose(c, rows())))));
    }
}

}  // namespace

double pl::self_test(Kernel &kernel) {
    Trial trial;
    build(trial, kernel);
    std::vector<bool> were_enabled;
    for (Kernel &each : catalogue()) were_enabled.push_back(std::exchange(each.enabled, false));
    const auto due = trial.run(1, false);
    for (Kernel &each : catalogue()) {
        each.enabled = &each == &kernel || each.operation == Operation::barrier ||
                       (kernel.operation == Operation::experts && each.matrix);
    }
    const int64_t uses = kernel.uses;
    const auto got = trial.run(kernel.operation == Operation::barrier ? 2 : 1, true);
    for (size_t i = 0; i < were_enabled.size(); i++) catalogue()[i].enabled = were_enabled[i];

    double error = kernel.uses > uses ? 0 : INFINITY;
    for (size_t output = 0; output < due.size(); output++) {
        float largest = 0, gap = 0;
        for (size_t i = 0; i < due[output].size(); i++) {
            const float difference = std::abs(got[output][i] - due[output][i]);
            largest = std::max(largest, std::abs(due[output][i])),
            gap = std::isnan(difference) ? INFINITY : std::max(gap, difference);
        }
        error = std::max<double>(error, gap / largest);
    }
    return error;
}
