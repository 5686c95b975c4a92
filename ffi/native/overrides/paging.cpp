// What a context has if its attention reads cell tables: the tables, and on a GPU its kernels, graphs and sampler.
#include "paging.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/catalogue.h"
#include "plumbline.h"

#include <llama-context.h>
#include <llama-kv-cache.h>
#include <llama-model.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <typeinfo>
#include <utility>

namespace {

// Each takes megabytes of host memory. Padded sizes up to 256 come to 35.
constexpr size_t most_decode_graphs = 40;

thread_local std::map<const llama_context *, pl::Paging *> pagings;

// In these, set_input_kq_mask makes every mask, and each cache has cells of its own.
bool is_plain_memory(const llama_memory_i *memory) {
    const std::set<std::string> plain = {"14llama_kv_cache", "19llama_kv_cache_iswa", "19llama_memory_hybrid",
                                         "24llama_memory_hybrid_iswa"};
    return memory && plain.count(typeid(*memory).name());
}

bool cpu_attention_is_on() {
    return pl::enabled_kernel(pl::Operation::barrier) && pl::enabled_kernel(pl::Operation::attention);
}

}  // namespace

pl::Paging::Scope::Scope(Paging *paging) { active = paging, AttentionRouter::current = paging; }
pl::Paging::Scope::~Scope() { active = nullptr, AttentionRouter::current = nullptr; }

llama_context *pl::Paging::create(llama_model *model, const llama_context_params &parameters, int32_t longest) {
    // The paging goes first, since its memory is the context's back end's.
    std::unique_ptr<llama_context> made;
    std::unique_ptr<Paging> paging(new Paging(longest));
    const Scope scope(paging.get());
    made.reset(llama_init_from_model(model, parameters));
    if (!made) return nullptr;
    paging->start(made.get());
    pagings[made.get()] = paging.release();
    return made.release();
}

pl::Paging *pl::Paging::of(const llama_context *context) {
    const auto found = pagings.find(context);
    return found == pagings.end() ? nullptr : found->second;
}

void pl::Paging::destroy(const llama_context *context) {
    delete of(context);
    pagings.erase(context);
}

pl::Paging::Paging(int32_t longest) : longest(longest) {}
pl::Paging::~Paging() = default;

void pl::Paging::adopt(const llama_kv_cache &cache) {
    if (mirror_of(cache)) return;
    caches.emplace_back(new Cache{{cache, longest}});
    for (const auto &layer : cache.layers) owners[layer.k] = owners[layer.v] = caches.back().get();
    owners.erase(nullptr);
}

void pl::Paging::start(llama_context *made) {
    context = made;
    require(is_plain_memory(context->memory.get()) && !caches.empty(), "the model has another kind of cache");
    for (const auto &cache : caches) require(!cache->mirror.cache.other, "the model shares another's cache");
    for (ggml_backend_t backend : context->backend_ptrs) {
        const auto type = ggml_backend_dev_type(ggml_backend_get_device(backend));
        if (type == GGML_BACKEND_DEVICE_TYPE_CPU || type == GGML_BACKEND_DEVICE_TYPE_ACCEL) continue;
        require(!gpu, "the model is on several GPUs");
        const auto found = gpu_for(backend);
        require(found.has_value(), "its kernels are not loaded");
        gpu.emplace(*found);
    }
    require(gpu || cpu_attention_is_on(), "our attention kernel is off");
    require_covered(context->gf_res_reserve->get_gf(), false);
    if (gpu) start_gpu();
}

void pl::Paging::start_gpu() {
    const llama_model &model = context->model;
    const int32_t vocabulary = model.vocab.n_tokens(), rows = context->cparams.n_outputs_max;
    require(vocabulary <= largest_vocabulary, "the vocabulary is too large for its sampler");
    require(model.dev_output() == ggml_backend_get_device(gpu->backend), "the output layer is on the CPU");
    require(model.hparams.ple_n_heads == 0, "the model reads earlier tokens from its cache");
    for (const auto &[storage, _] : owners) {
        const auto *type = ggml_backend_buffer_get_type(storage->buffer);
        require(type == ggml_backend_get_default_buffer_type(gpu->backend), "a layer of attention is on the CPU");
    }
    const bool allocates = !model.hparams.no_alloc;
    for (const auto &cache : caches) {
        if (!cache->shape) continue;
        Gpu::require(gpu->kernels.check(cache->shape->heads.width, &cache->shape->multiprocessors));
        device_bytes += PagedAttention::bytes_for(*cache->shape);
        if (allocates) cache->kernel = std::make_unique<PagedAttention>(*gpu, *cache->shape);
    }
    device_bytes += DeviceSampler::bytes_for(vocabulary, rows);
    if (allocates) sampler = std::make_unique<DeviceSampler>(*gpu, vocabulary, rows);
}

pl::Paging::Cache *pl::Paging::owner_of(const ggml_tensor *view) const {
    const auto found = view && view->view_src ? owners.find(view->view_src) : owners.end();
    return found == owners.end() ? nullptr : found->second;
}

// The masks are not filled, and the views of the caches are short. So whatever else read them would be wrong.
void pl::Paging::require_covered(ggml_cgraph *graph, bool is_placed) {
    std::set<const ggml_tensor *> masks;
    std::vector<const ggml_tensor *> others;
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        ggml_tensor *node = ggml_graph_node(graph, i);
        Cache *cache = node->op == GGML_OP_FLASH_ATTN_EXT ? owner_of(node->src[1]) : nullptr;
        if (!cache) {
            others.push_back(node);
            continue;
        }
        const ggml_tensor *mask = node->src[3];
        require(owner_of(node->src[2]) == cache && mask && mask->op == GGML_OP_NONE, "the model computes its own mask");
        masks.insert(mask);
        const auto heads = PagedAttention::heads_of(node);
        require(gpu ? heads.has_value() : SparseAttention::suits(node), "the kernel lacks this kind of attention");
        if (!gpu) continue;
        const auto &limits = context->cparams;
        if (!cache->shape)
            cache->shape = {*heads, int32_t(limits.n_seq_max), cache->mirror.longest, int32_t(limits.n_ubatch)};
        const Heads usual = cache->shape->heads;
        require(heads->count == usual.count && heads->kv_count == usual.kv_count && heads->width == usual.width,
                "the layers' heads differ");
        require(!is_placed || ggml_backend_sched_get_tensor_backend(context->sched.get(), node) == gpu->backend,
                "a layer of attention is on the CPU");
    }
    for (const ggml_tensor *node : others) {
        // Views of a cache, and writes to it.
        if (owner_of(node)) continue;
        for (const ggml_tensor *source : node->src) {
            if (!source) break;
            require(!owner_of(source) && !masks.count(source), "the model's attention is not fused");
        }
    }
}

pl::CellMirror *pl::Paging::mirror_of(const llama_kv_cache &cache) {
    for (const auto &each : caches) {
        if (&each->mirror.cache == &cache) return &each->mirror;
    }
    return nullptr;
}

const pl::CellTables *pl::Paging::tables_for(const ggml_tensor *node) const {
    const Cache *cache = node->op == GGML_OP_FLASH_ATTN_EXT ? owner_of(node->src[1]) : nullptr;
    return cache ? &cache->mirror.tables : nullptr;
}

const pl::PagedAttention *pl::Paging::route(const ggml_tensor *node) {
    const Cache *cache = owner_of(node->src[1]);
    return cache ? cache->kernel.get() : nullptr;
}

void pl::Paging::note_added(llama_seq_id slot, llama_pos from) {
    for (const auto &cache : caches) cache->mirror.note_added(slot, from);
}

double pl::Paging::self_test() const {
    double worst = 0;
    for (const auto &cache : caches) {
        if (const auto &shape = cache->shape) {
            worst = std::max(worst, test_paged_attention(*gpu, shape->heads, shape->multiprocessors));
        }
    }
    return worst;
}

int32_t pl::Paging::decode(const llama_batch &batch) {
    require(gpu || cpu_attention_is_on(), "our attention kernel was turned off under a context that needs it");
    late_tokens.clear();
    for (int32_t i = 0; sampler && batch.token && i < batch.n_tokens; i++) {
        if (batch.token[i] >= 0) continue;
        late_tokens[batch.seq_id[i][0]] = {batch.pos[i], -1 - batch.token[i]};
        batch.token[i] = 0;
    }
    tokens_left = batch.n_tokens, kept_rows = 0, rows = nullptr;
    const Scope scope(this);
    if (const int32_t status = llama_decode(context, batch)) return status;
    const bool has_all_rows = kept_rows == context->n_outputs;
    require(tokens_left == 0 && (has_all_rows || !sampler), "libllama did not call a hook");
    // libllama would put a hybrid's rows in order on the host, when one is first asked for.
    row_order.resize(kept_rows);
    std::iota(row_order.begin(), row_order.end(), 0);
    for (size_t i = 0; rows && i < context->output_swaps.size(); i++) {
        std::swap(row_order[context->output_swaps[i].i0], row_order[context->output_swaps[i].i1]);
    }
    return 0;
}

float *pl::Paging::logits(int32_t index) const {
    if (!rows) return llama_get_logits_ith(context, index);
    const int32_t row = context->output_ids.at(index);
    return row < 0 ? nullptr : rows + int64_t{row_order[row]} * context->model.vocab.n_tokens();
}

// ggml knows a CUDA graph by the address of its first node, so each size needs its nodes in a place of their own.
std::unique_ptr<llm_graph_result> *pl::Paging::graph_for(const llama_ubatch &pass) {
    const bool has_room = decode_graphs.size() < most_decode_graphs || decode_graphs.count(pass.n_tokens);
    decodes = gpu && pass.n_tokens == context->n_outputs && has_room;
    if (!decodes) return nullptr;
    auto &graph = decode_graphs[pass.n_tokens];
    if (!graph) graph = std::make_unique<llm_graph_result>(context->graph_max_nodes(pass.n_tokens));
    return &graph;
}

void pl::Paging::prepare(llm_graph_result &graph, const llama_ubatch &pass) {
    const bool is_new = std::exchange(reuses, context->n_reused) == context->n_reused;
    if (is_new) require_covered(graph.get_gf(), true);
    for (const auto &cache : caches) {
        cache->mirror.update(pass, context->cparams.causal_attn);
        if (cache->kernel) cache->kernel->prepare(cache->mirror.tables, decodes);
    }
    tokens_left -= pass.n_tokens, graph_logits = graph.get_logits();
    if (!sampler) return;
    // Up to here the host has worked while the GPU ran the last pass.
    const Picked *picked = sampler->results();
    for (uint32_t i = 0; !late_tokens.empty() && i < pass.n_tokens; i++) {
        const auto late = late_tokens.find(pass.seq_id[i][0]);
        if (late == late_tokens.end() || late->second.position != pass.pos[i]) continue;
        pass.token[i] = std::max(0, picked[late->second.pick].token);
    }
}

bool pl::Paging::keep_logits(ggml_backend_t backend, const ggml_tensor *tensor, const void *destination) {
    if (tensor != graph_logits) return false;
    const int32_t first_row = (static_cast<const float *>(destination) - context->logits.data) / tensor->ne[0];
    if (sampler) {
        require(backend == gpu->backend, "the output layer is on the CPU");
        sampler->keep(tensor, first_row);
        rows = sampler->row(0);
    } else {
        // On the CPU they can stay where they were computed, if they are all there and no graph follows.
        if (first_row > 0 || tokens_left > 0) return false;
        rows = static_cast<float *>(tensor->data);
    }
    kept_rows += tensor->ne[1];
    return true;
}
