// What libllama knows of a model and a context, and does not offer in its public header.
#include "overrides.h"
#include "paging.h"

#include <llama-context.h>
#include <llama-ext.h>
#include <llama-model.h>

#include <algorithm>
#include <map>

void pl::read_missing_keys(llama_model *model) {
    const auto epsilon = model->gguf_kv.find("qwen2vl.attention.layer_norm_rms_epsilon");
    if (epsilon != model->gguf_kv.end()) model->hparams.f_norm_rms_eps = std::stof(epsilon->second);
}

// libllama picks LongRoPE's factors by the size of the whole cache. Plain factors, where a layer has them, come first.
PL_EXPORT void pl_model_use_short_rope(llama_model *model) {
    for (llama_layer &layer : model->layers) {
        if (layer.rope_short) layer.rope_freqs = layer.rope_short;
    }
}

const std::vector<std::pair<std::string, ggml_tensor *>> &pl::tensors_of(const llama_model *model) {
    return llama_internal_get_tensor_map(model);
}

// The bytes that the weights, the cache and the work buffers take on a GPU, or in host memory if `gpu` is null.
PL_EXPORT double pl_context_bytes(const llama_context *context, ggml_backend_dev_t gpu, bool with_weights) {
    const pl::Paging *paging = pl::Paging::of(context);
    double bytes = paging && gpu ? paging->device_bytes : 0;
    for (const auto &[type, use] : llama_get_memory_breakdown(context)) {
        ggml_backend_dev_t device = ggml_backend_buft_get_device(type);
        const bool host =
            ggml_backend_buft_is_host(type) || !device || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
        if ((host ? nullptr : device) == gpu) bytes += use.total() - (with_weights ? 0 : use.model);
    }
    return bytes;
}

// From now on each pass keeps the rows that an MTP head reads: for every token, or for those that give logits.
PL_EXPORT void pl_context_keep_hidden(llama_context *context, bool of_every_token) {
    llama_set_embeddings_nextn(context, true, !of_every_token);
}

// Those of the last pass, in the order of its batch, which had these `slots`. Reading logits first may move them.
PL_EXPORT bool pl_hidden_rows(llama_context *context, int32_t count, const llama_seq_id *slots, float *out, int32_t width) {
    llama_synchronize(context);
    if (pl::slots_as_run.size() != size_t(count) || context->embd_nextn.size < size_t(count) * width) return false;
    std::map<llama_seq_id, std::vector<int32_t>> places;
    for (int32_t i = count; i-- > 0;) places[slots[i]].push_back(i);
    for (int32_t i = 0; i < count; i++) {
        auto &left = places[pl::slots_as_run[i]];
        if (left.empty()) return false;
        std::copy_n(context->embd_nextn.data + size_t(i) * width, width, out + size_t(left.back()) * width);
        left.pop_back();
    }
    return true;
}
