// products FOLDER VARIANT SET TOKENS...: on one core, each type's product in Gop/s, ours and ggml's, and the core's
// peak.
#include "kernels/cpu/catalogue.h"
#include "kernels/cpu/packing.h"
#include "kernels/cpu/simd/matrix-unit.h"
#include "plumbline.h"

#include <ggml-alloc.h>
#include <ggml-cpp.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>

extern "C" {
void pl_init(bool);
int32_t pl_set_choose(int32_t);
bool pl_backend_load_cpu(const char *, const char *);
}

namespace {

// Qwen3-4B's query projection.
constexpr int64_t columns = 2560, rows = 4096, distinct_rows = 16;

template <class Work> double best_seconds(Work work) {
    double best = 1e9;
    for (int run = 0; run < 5; run++) {
        const auto began = std::chrono::steady_clock::now();
        work();
        best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    }
    return best;
}

// Of one accumulating instruction that makes `each` products in a lane, on registers alone.
template <class Sum, class Step> double peak(int each, Step step) {
    constexpr int chains = 12, rounds = 2'000'000;
    return 2e-9 * lanes * each * chains * rounds / best_seconds([&] {
               Sum sums[chains] = {};
               Words operand = 0x3c123c45 + Words{};
               for (int round = 0; round < rounds; round++) {
                   PL_UNROLL for (Sum &sum : sums) {
                       asm volatile("" : "+v"(operand));
                       step(sum, operand);
                   }
               }
               PL_UNROLL for (Sum &sum : sums) asm volatile("" : : "v"(sum));
           });
}

#ifdef __AMX_BF16__
double unit_peak() {
    constexpr int rounds = 500'000;
    const MatrixUnit unit;
    return 2e-9 * unit_tokens * lanes * 32 * 4 * rounds / best_seconds([] {
               for (int round = 0; round < rounds; round++) {
                   _tile_dpbf16ps(0, 4, 6);
                   _tile_dpbf16ps(1, 4, 7);
                   _tile_dpbf16ps(2, 5, 6);
                   _tile_dpbf16ps(3, 5, 7);
               }
           });
}
#endif

double peak_for(ggml_type type) {
    if (!has_vnni && (type == GGML_TYPE_Q8_0 || type == GGML_TYPE_IQ4_NL || type == GGML_TYPE_IQ4_XS)) {
        return peak<Words>(2, [](Words &sum, Words x) { add_short_products(sum, x, x); });
    }
    if (ggml_is_quantized(type)) return peak<Words>(4, [](Words &sum, Words x) { add_byte_products(sum, x, x); });
#ifdef __AMX_BF16__
    if (type == GGML_TYPE_BF16) return unit_peak();
#elif defined(__AVX512BF16__)
    if (type == GGML_TYPE_BF16) return peak<Floats>(2, [](Floats &sum, Words x) { add_bf16_products(sum, x, x); });
#endif
    return peak<Floats>(1, [](Floats &sum, Words x) { sum += (Floats)x * (Floats)x; });
}

// Where libllama would put these weights: in the first of ggml's own layouts that takes them.
ggml_backend_buffer_type_t stock_layout(ggml_tensor *product) {
    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    for (auto *type = pl::cpu_function<ggml_backend_dev_get_extra_bufts_t>("ggml_backend_dev_get_extra_bufts")(cpu);
         *type; type++) {
        const ggml_backend_buffer_ptr probe(product->src[0]->buffer = ggml_backend_buft_alloc_buffer(*type, 0));
        const bool takes = ggml_backend_dev_supports_op(cpu, product);
        product->src[0]->buffer = nullptr;
        if (takes) return *type;
    }
    return ggml_backend_cpu_buffer_type();
}

std::vector<float> noise(size_t count) {
    std::vector<float> values(count);
    std::generate(values.begin(), values.end(),
                  [random = std::minstd_rand()]() mutable { return random() % 2001 / 1000.0f - 1; });
    return values;
}

double rate(ggml_type type, int64_t tokens, bool ours) {
    for (pl::Kernel &kernel : pl::catalogue()) kernel.enabled = ours;
    const ggml_context_ptr model(ggml_init({1 << 12, nullptr, true})), pass(ggml_init({1 << 20, nullptr, true}));
    ggml_tensor *weights = ggml_new_tensor_2d(model.get(), type, columns, rows);
    ggml_tensor *inputs = ggml_new_tensor_2d(pass.get(), GGML_TYPE_F32, columns, tokens),
                *product = ggml_mul_mat(pass.get(), weights, inputs);
    ggml_backend_buffer_type_t host = ggml_backend_cpu_buffer_type();
    const ggml_backend_buffer_ptr stored(
        ggml_backend_alloc_ctx_tensors_from_buft(model.get(), ours ? host : stock_layout(product)));
    const ggml_backend_buffer_ptr working(ggml_backend_alloc_ctx_tensors_from_buft(pass.get(), host));

    std::vector<char> bytes(ggml_nbytes(weights));
    const size_t made = ggml_quantize_chunk(type, noise(distinct_rows * columns).data(), bytes.data(), 0, distinct_rows,
                                            columns, nullptr);
    for (size_t at = made; at < bytes.size(); at += made) std::memcpy(&bytes[at], bytes.data(), made);
    ggml_backend_tensor_set(weights, bytes.data(), 0, bytes.size());
    ggml_backend_tensor_set(inputs, noise(tokens * columns).data(), 0, ggml_nbytes(inputs));
    if (ours) pl::allow_packing(weights);

    ggml_cgraph *graph = ggml_new_graph(pass.get());
    ggml_build_forward_expand(graph, product);
    const ggml_backend_ptr backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
    pl::cpu_function<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads")(backend.get(), 1);
    return 2e-9 * columns * rows * tokens / best_seconds([&] { ggml_backend_graph_compute(backend.get(), graph); });
}

}  // namespace

int main(int count, char **words) {
    pl_init(false);
    pl_set_choose(atoi(words[3]));
    if (!pl_backend_load_cpu(words[1], words[2])) return 1;
    for (const pl::Kernel &kernel : pl::catalogue()) {
        if (!kernel.matrix) continue;
        printf("%s %f", kernel.name, peak_for(kernel.type));
        for (int i = 4; i < count; i++)
            printf(" %f %f", rate(kernel.type, atoi(words[i]), true), rate(kernel.type, atoi(words[i]), false));
        printf("\n");
    }
}
