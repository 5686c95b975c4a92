// LoRA adapters: filling one a pair at a time, putting its products in the graph, and changing a context's.
#include "kernels/cpu/low-rank.h"
#include "original.h"
#include "paging.h"
#include "plumbline.h"

#include <ggml-impl.h>
#include <llama-context.h>
#include <llama-model.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace {

constexpr char embeddings[] = "token_embd.weight", head[] = "output.weight";
// An adapted matrix adds up to four nodes and two leaves.
constexpr uint32_t nodes_for_a_pair = 6;

bool expects_adapters = false;
char packed_mark;

// Its scale is already in B. libllama's own loader reads a whole file in one go, and cannot adapt a tied head.
struct Adapter : llama_adapter_lora {
    using llama_adapter_lora::llama_adapter_lora;
    std::map<ggml_backend_buffer_type_t, ggml_context *> arenas;
};

bool has_gpu(const llama_context *context) {
    return std::any_of(context->backend_ptrs.begin(), context->backend_ptrs.end(), [](ggml_backend_t backend) {
        const auto type = ggml_backend_dev_type(ggml_backend_get_device(backend));
        return type != GGML_BACKEND_DEVICE_TYPE_CPU && type != GGML_BACKEND_DEVICE_TYPE_ACCEL;
    });
}

}  // namespace

PL_OVERRIDE uint32_t llama_context::graph_max_nodes(uint32_t tokens) const {
    static const auto count =
        pl::original<uint32_t(const llama_context *, uint32_t)>("_ZNK13llama_context15graph_max_nodesEj");
    return count(this, tokens) + (expects_adapters ? nodes_for_a_pair * model.n_tensors() : 0);
}

PL_OVERRIDE ggml_tensor *llm_graph_context::build_lora_mm(ggml_tensor *weights, ggml_tensor *inputs,
                                                          ggml_tensor *scale) const {
    ggml_tensor *product = ggml_mul_mat(ctx0, weights, inputs);
    ggml_tensor *result = scale ? ggml_mul(ctx0, product, scale) : product;
    for (const auto &[adapter, _] : *loras) {
        // A tied head has the name of the embeddings.
        const auto pair = adapter->ab_map.find(std::strcmp(weights->name, embeddings) == 0 ? head : weights->name);
        if (pair == adapter->ab_map.end()) continue;
        // libllama asks this of the node that it is given, which is no longer the product.
        if (arch == LLM_ARCH_GLM4 || arch == LLM_ARCH_GLM4_MOE || arch == LLM_ARCH_JAIS2)
            ggml_prec_set_acc(product, GGML_PREC_F32);
        const auto [a, b] = pair->second;
        if (b->extra == &packed_mark) result = pl::build_low_rank(ctx0, result, a, b, inputs);
        else result = ggml_add(ctx0, result, ggml_mul_mat(ctx0, b, ggml_mul_mat(ctx0, a, inputs)));
    }
    return result;
}

// Contexts that are made from now on have room in their graphs for an adapter.
PL_EXPORT void pl_adapters_expect() { expects_adapters = true; }

PL_EXPORT Adapter *pl_adapter_new(llama_model *model) {
    auto *adapter = new Adapter(model);
    adapter->alpha = 0;
    return adapter;
}

// Adds a pair of f16 matrices, on the device of the weights that they adapt. There may be up to `pairs` in all.
PL_EXPORT bool pl_adapter_declare(Adapter *adapter, const char *name, int32_t rank, int32_t pairs) {
    return pl::guarded(false, [&] {
        const ggml_tensor *weights =
            std::strcmp(name, head) == 0 ? adapter->model->output : adapter->model->get_tensor(name);
        pl::require(weights, "the engine has not loaded that tensor");
        ggml_backend_dev_t device = ggml_backend_buft_get_device(ggml_backend_buffer_get_type(weights->buffer));
        const bool on_host = !device || ggml_backend_buffer_is_host(weights->buffer);
        ggml_context *&c =
            adapter->arenas[on_host ? ggml_backend_cpu_buffer_type() : ggml_backend_dev_buffer_type(device)];
        if (!c) adapter->ctxs.emplace_back(c = ggml_init({2 * pairs * ggml_tensor_overhead(), nullptr, true}));
        const int64_t *size = weights->ne;
        auto make = [&](int64_t width, int64_t rows) {
            return ggml_new_tensor_3d(c, GGML_TYPE_F16, width, rows, size[2]);
        };
        auto &pair = adapter->ab_map[name];
        if (std::strcmp(name, embeddings) == 0) pair = {make(rank, size[1]), make(rank, size[0])};
        else pair = {make(size[0], rank), make(rank, size[1])};
        return true;
    });
}

PL_EXPORT bool pl_adapter_allocate(Adapter *adapter) {
    for (const auto &[type, c] : adapter->arenas) {
        ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(c, type);
        if (!buffer) return false;
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        adapter->bufs.emplace_back(buffer);
    }
    return true;
}

// False if the sizes, in bytes, are not the pair's.
PL_EXPORT bool pl_adapter_fill(Adapter *adapter, const llama_context *context, const char *name, const uint16_t *a_rows,
                               double a_bytes, const uint16_t *b_rows, double b_bytes) {
    const auto [a, b] = adapter->ab_map.at(name);
    if (a_bytes != ggml_nbytes(a) || b_bytes != ggml_nbytes(b)) return false;
    ggml_backend_tensor_set(a, a_rows, 0, a_bytes);
    const bool packs = !has_gpu(context) && std::strcmp(name, embeddings) != 0 && pl::suits_low_rank(a, b);
    if (packs) pl::pack_low_rank(b, b_rows), b->extra = &packed_mark;
    else ggml_backend_tensor_set(b, b_rows, 0, b_bytes);
    return true;
}

// It must not be on a context.
PL_EXPORT void pl_adapter_free(Adapter *adapter) { delete adapter; }

// Null is the model alone. libllama's own switch would also make a new scheduler and new work buffers. Planning the
// largest graph again is enough: no earlier graph, nor the places of its tensors, is used after that.
PL_EXPORT bool pl_context_adapt(llama_context *context, Adapter *adapter) {
    return pl::guarded(false, [&] {
        const pl::Paging::Scope scope(pl::Paging::of(context));
        context->synchronize();
        context->loras->clear();
        if (adapter) context->loras->emplace(adapter, 1.0f);
        const auto &limits = context->cparams;
        const uint32_t tokens = std::min(limits.n_ctx, limits.n_ubatch);
        const auto memory = context->memory ? context->memory->init_full() : nullptr;
        const ggml_cgraph *graph =
            context->graph_reserve(tokens, limits.n_seq_max, std::min(tokens, limits.n_outputs_max), memory.get());
        pl::require(graph, "there is no memory for its work buffers");
        if (!adapter) return true;
        const std::set<const ggml_tensor *> leaves(graph->leafs, graph->leafs + graph->n_leafs);
        for (const auto &[name, pair] : adapter->ab_map) {
            if (!leaves.count(pair.b)) throw std::runtime_error("this model's graph takes no adapter on " + name);
        }
        return true;
    });
}
