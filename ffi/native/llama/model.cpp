// Loading a model, asking about it, and quantising one.
#include "kernels/cpu/packing.h"
#include "overrides/overrides.h"

#include <ggml-cpp.h>

#include <sstream>
#include <vector>

namespace {

// `paths` has a line for each part of the model. Given the first alone, libllama finds the others by its name.
llama_model *load(const char *paths, llama_model_params parameters) {
    // The tokenizer must give back exactly the bytes that it was given, so the caller adds any leading space.
    llama_model_kv_override overrides[2] = {};
    overrides[0].tag = LLAMA_KV_OVERRIDE_TYPE_BOOL;
    pl::copy_out("tokenizer.ggml.add_space_prefix", overrides[0].key, sizeof overrides[0].key);
    parameters.kv_overrides = overrides;
    parameters.progress_callback = [](float, void *) { return true; };
    return pl::guarded<llama_model *>(nullptr, [&] {
        std::vector<std::string> parts;
        std::vector<const char *> names;
        std::istringstream lines(paths);
        for (std::string line; std::getline(lines, line);) parts.push_back(line);
        for (const auto &part : parts) names.push_back(part.c_str());
        if (names.size() < 2) return llama_model_load_from_file(paths, parameters);
        return llama_model_load_from_splits(names.data(), names.size(), parameters);
    });
}

}  // namespace

// `gpus` ends with a null. Tensors whose names match `on_cpu` stay in host memory.
// A `dry` model allocates nothing, and serves to measure contexts.
PL_EXPORT llama_model *pl_model_load(const char *path, ggml_backend_dev_t *gpus, int32_t gpu_layers, const char *on_cpu,
                                     bool gpu_embeds, bool maps, bool dry, bool ggml_repacks) {
    std::vector<llama_model_tensor_buft_override> placements;
    if (*on_cpu) placements.push_back({on_cpu, ggml_backend_cpu_buffer_type()});
    if (gpu_embeds) placements.push_back({"^token_embd\\.weight$", ggml_backend_dev_buffer_type(gpus[0])});
    placements.push_back({});
    auto parameters = llama_model_default_params();
    parameters.devices = gpus;
    parameters.n_gpu_layers = gpu_layers;
    if (placements.size() > 1) parameters.tensor_buft_overrides = placements.data();
    parameters.no_alloc = dry;
    parameters.use_extra_bufts = ggml_repacks;
    if (!maps) parameters.load_mode = LLAMA_LOAD_MODE_NONE;
    llama_model *model = load(path, parameters);
    if (model) pl::read_missing_keys(model);
    return model;
}

// Whether the GPU has a kernel that looks tokens up in this model's embeddings.
PL_EXPORT bool pl_model_can_embed_on(const llama_model *model, ggml_backend_dev_t gpu) {
    for (const auto &[name, tensor] : pl::tensors_of(model)) {
        if (name != "token_embd.weight") continue;
        const ggml_context_ptr arena(ggml_init({1 << 12, nullptr, true}));
        ggml_tensor *table = ggml_dup_tensor(arena.get(), tensor),
                    *tokens = ggml_new_tensor_1d(arena.get(), GGML_TYPE_I32, 8);
        return ggml_backend_dev_supports_op(gpu, ggml_get_rows(arena.get(), table, tokens));
    }
    return false;
}

// Lets our kernels rearrange the weights of a model that is all in host memory, and not mapped.
PL_EXPORT void pl_model_allow_packing(llama_model *model) {
    // libllama maps a huge embedding table whatever it is asked. That has another type of buffer, as ggml's repacking
    // has.
    for (const auto &[name, tensor] : pl::tensors_of(model)) {
        if (ggml_backend_buffer_get_type(tensor->buffer) == ggml_backend_cpu_buffer_type()) pl::allow_packing(tensor);
    }
}

PL_EXPORT llama_model *pl_model_load_vocabulary(const char *path) {
    auto parameters = llama_model_default_params();
    parameters.vocab_only = true;
    return load(path, parameters);
}

PL_EXPORT void pl_model_free(llama_model *model) { llama_model_free(model); }

PL_EXPORT void pl_model_facts(const llama_model *model, int32_t *out) {
    *out++ = llama_model_n_ctx_train(model);
    *out++ = llama_model_n_layer(model);
    *out++ = llama_model_n_swa(model);
    *out++ = llama_model_is_recurrent(model) || llama_model_is_hybrid(model);
    *out++ = llama_model_has_decoder(model) && !llama_model_has_encoder(model) && !llama_model_is_diffusion(model);
    *out++ = llama_model_n_embd_inp(model);
    *out++ = llama_model_rope_type(model) == LLAMA_ROPE_TYPE_MROPE || llama_model_rope_type(model) == LLAMA_ROPE_TYPE_IMROPE;
}

// Returns -1 for a key that the file lacks.
PL_EXPORT int32_t pl_model_metadata(const llama_model *model, const char *key, char *out, int32_t capacity) {
    return llama_model_meta_val_str(model, key, out, capacity);
}

PL_EXPORT bool pl_quantize(const char *source, const char *target, int32_t file_type) {
    auto parameters = llama_model_quantize_default_params();
    parameters.ftype = static_cast<llama_ftype>(file_type);
    parameters.allow_requantize = true;
    parameters.max_buf_size = size_t{256} << 20;
    return pl::guarded(false, [&] { return llama_model_quantize(source, target, &parameters) == 0; });
}
