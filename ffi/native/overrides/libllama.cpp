// What libllama knows of a model and a context, and does not offer in its public header.
#include "overrides.h"
#include "paging.h"

#include <llama-ext.h>
#include <llama-model.h>

void pl::read_missing_keys(llama_model *model) {
    const auto epsilon = model->gguf_kv.find("qwen2vl.attention.layer_norm_rms_epsilon");
    if (epsilon != model->gguf_kv.end()) model->hparams.f_norm_rms_eps = std::stof(epsilon->second);
}

const std::vector<std::pair<std::string, ggml_tensor *>> &pl::tensors_of(const llama_model *model) {
    return llama_internal_get_tensor_map(model);
}

// The bytes that the weights, the cache and the work buffers take on a GPU, or in host memory if `gpu` is null.
PL_EXPORT double pl_context_bytes(const llama_context *context, ggml_backend_dev_t gpu) {
    const pl::Paging *paging = pl::Paging::of(context);
    double bytes = paging && gpu ? paging->device_bytes : 0;
    for (const auto &[type, use] : llama_get_memory_breakdown(context)) {
        ggml_backend_dev_t device = ggml_backend_buft_get_device(type);
        const bool host =
            ggml_backend_buft_is_host(type) || !device || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
        if ((host ? nullptr : device) == gpu) bytes += use.total();
    }
    return bytes;
}
