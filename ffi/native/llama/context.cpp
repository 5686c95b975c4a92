// A model's KV cache, and the forward pass.
#include "overrides/overrides.h"
#include "overrides/paging.h"
#include "plumbline.h"

#include <memory>
#include <vector>

using pl::Paging;

static int32_t decode(llama_context *context, llama_batch batch, llama_seq_id *slots) {
    return pl::guarded(-100, [&] {
        std::vector<int32_t> ones(batch.n_tokens, 1);
        std::vector<llama_seq_id *> slot_lists(batch.n_tokens);
        for (int32_t i = 0; i < batch.n_tokens; i++) slot_lists[i] = slots + i;
        batch.n_seq_id = ones.data(), batch.seq_id = slot_lists.data();
        pl::slots_as_run.clear();
        return Paging::of(context) ? Paging::of(context)->decode(batch) : llama_decode(context, batch);
    });
}

// libllama reads these keys for few architectures, and Kimi K2 sets them. -1 leaves its default.
static float yarn_key(const llama_model *model, const char *name) {
    char text[64] = "";
    llama_model_meta_val_str(model, "general.architecture", text, sizeof text);
    const std::string key = text + std::string(".rope.scaling.yarn_") + name;
    return llama_model_meta_val_str(model, key.c_str(), text, sizeof text) > 0 ? std::stof(text) : -1;
}

// With `longest` above 0, attention reads cell tables, for sequences of up to that length. If it cannot, that fails.
PL_EXPORT llama_context *pl_context_new(llama_model *model, int32_t cells, int32_t slots, int32_t batch, int32_t rows,
                                        int32_t rollback, int32_t cache_type, int32_t flash_attention,
                                        bool is_head, int32_t longest) {
    auto parameters = llama_context_default_params();
    parameters.n_ctx = cells;
    parameters.n_seq_max = slots;
    parameters.n_batch = parameters.n_ubatch = batch;
    parameters.n_outputs_max = rows;
    parameters.n_outputs_max_per_seq = 0;
    parameters.n_rs_seq = rollback;
    parameters.type_k = parameters.type_v = static_cast<ggml_type>(cache_type);
    parameters.flash_attn_type = static_cast<llama_flash_attn_type>(flash_attention);
    parameters.ctx_type = is_head ? LLAMA_CONTEXT_TYPE_MTP : LLAMA_CONTEXT_TYPE_DEFAULT;
    parameters.kv_unified = true;
    parameters.swa_full = false;
    parameters.no_perf = true;
    parameters.yarn_beta_fast = yarn_key(model, "beta_fast");
    parameters.yarn_beta_slow = yarn_key(model, "beta_slow");
    return pl::guarded<llama_context *>(nullptr, [&] {
        return longest > 0 ? Paging::create(model, parameters, longest) : llama_init_from_model(model, parameters);
    });
}

PL_EXPORT void pl_context_free(llama_context *context) {
    Paging::destroy(context);
    llama_free(context);
}

// Null unless the logits stay on a GPU.
PL_EXPORT pl::DeviceSampler *pl_context_sampler(const llama_context *context) {
    return Paging::of(context) ? Paging::of(context)->sampler.get() : nullptr;
}

// For a context with a sampler: how far its attention kernel is from ggml's, or -1 if the test could not be run.
PL_EXPORT double pl_context_test_kernel(const llama_context *context) {
    return pl::guarded(-1.0, [&] { return Paging::of(context)->self_test(); });
}

PL_EXPORT void pl_context_use_threads(llama_context *context, ggml_threadpool_t pool, int32_t threads) {
    llama_attach_threadpool(context, pool, pool);
    llama_set_n_threads(context, threads, threads);
}

// How many tokens of a recurrent state can be taken back. Not every architecture grants what was asked for.
PL_EXPORT int32_t pl_context_rollback(const llama_context *context) { return llama_n_rs_seq(context); }

// A GPU may still be running the pass when this returns.
PL_EXPORT int32_t pl_decode(llama_context *context, int32_t count, llama_token *tokens, llama_pos *positions,
                            llama_seq_id *slots, int8_t *wants_logits) {
    return decode(context, {count, tokens, nullptr, positions, nullptr, nullptr, wants_logits}, slots);
}

// The same, with a row for each token: an image's in its place, or for an MTP head a hidden row beside it.
PL_EXPORT int32_t pl_decode_rows(llama_context *context, int32_t count, llama_token *tokens, llama_pos *positions,
                                 llama_seq_id *slots, int8_t *wants_logits, float *rows, bool is_image,
                                 bool bidirectional) {
    if (is_image) tokens = nullptr;
    const bool was_causal = pl::exchange_causal(context, !bidirectional);
    const int32_t status = decode(context, {count, tokens, rows, positions, nullptr, nullptr, wants_logits}, slots);
    pl::exchange_causal(context, was_causal);
    return status;
}

PL_EXPORT void pl_context_wait(llama_context *context) { llama_synchronize(context); }

// Valid until the next decode.
PL_EXPORT float *pl_logits(llama_context *context, int32_t index) {
    return Paging::of(context) ? Paging::of(context)->logits(index) : llama_get_logits_ith(context, index);
}

PL_EXPORT void pl_slot_share(llama_context *context, llama_seq_id from, llama_seq_id to, llama_pos start, llama_pos end) {
    const Paging::Scope scope(Paging::of(context));
    if (Paging::active) Paging::active->note_added(to, start);
    llama_memory_seq_cp(llama_get_memory(context), from, to, start, end);
}

PL_EXPORT bool pl_slot_remove(llama_context *context, llama_seq_id slot, llama_pos start, llama_pos end) {
    const Paging::Scope scope(Paging::of(context));
    return llama_memory_seq_rm(llama_get_memory(context), slot, start, end);
}

struct Snapshot {
    llama_state_seq_flags flags;
    size_t size;
    std::unique_ptr<uint8_t[]> bytes;
};

static llama_state_seq_flags flags_for(bool state_only) { return state_only ? LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY : 0; }

PL_EXPORT double pl_snapshot_size(llama_context *context, llama_seq_id slot, bool state_only) {
    return llama_state_seq_get_size_ext(context, slot, flags_for(state_only));
}

PL_EXPORT Snapshot *pl_snapshot_take(llama_context *context, llama_seq_id slot, bool state_only, double bytes) {
    return pl::guarded<Snapshot *>(nullptr, [&] {
        const size_t size = bytes;
        std::unique_ptr<Snapshot> snapshot(
            new Snapshot{flags_for(state_only), size, std::unique_ptr<uint8_t[]>(new uint8_t[size])});
        const size_t written = llama_state_seq_get_data_ext(context, snapshot->bytes.get(), size, slot, snapshot->flags);
        return written == size ? snapshot.release() : nullptr;
    });
}

PL_EXPORT bool pl_snapshot_load(llama_context *context, llama_seq_id slot, const Snapshot *snapshot) {
    const Paging::Scope scope(Paging::of(context));
    if (Paging::active) Paging::active->note_added(slot, 0);
    return llama_state_seq_set_data_ext(context, snapshot->bytes.get(), snapshot->size, slot, snapshot->flags) != 0;
}

PL_EXPORT void pl_snapshot_free(Snapshot *snapshot) { delete snapshot; }
