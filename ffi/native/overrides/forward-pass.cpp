// Stands in for the steps of libllama's forward pass that differ with cell tables. For a context with a mask, each
// calls the original.
#include "original.h"
#include "overrides.h"
#include "paging.h"

#include <llama-context.h>
#include <llama-kv-cache.h>

#include <utility>

using pl::Paging;

bool pl::exchange_causal(llama_context *context, bool is_causal) {
    return std::exchange(context->cparams.causal_attn, is_causal);
}

// The width of the mask and of the views of the cache. It no longer follows the cells in use, so graphs keep their
// shape.
PL_OVERRIDE uint32_t llama_kv_cache_context::get_n_kv() const {
    constexpr int32_t least_width = 256;
    if (Paging::active) {
        Paging::active->adopt(*kv);
        const_cast<int32_t &>(n_kv) = std::min<int32_t>(least_width, kv->get_size());
    }
    return n_kv;
}

PL_OVERRIDE void llama_kv_cache::set_input_kq_mask(ggml_tensor *mask, const llama_ubatch *pass, bool is_causal) const {
    static const auto fill = pl::original<void(const llama_kv_cache *, ggml_tensor *, const llama_ubatch *, bool)>(
        "_ZNK14llama_kv_cache17set_input_kq_maskEP11ggml_tensorPK12llama_ubatchb");
    if (!Paging::active) fill(this, mask, pass, is_causal);
}

PL_OVERRIDE llm_graph_result *llama_context::process_ubatch(const llama_ubatch &pass, llm_graph_type type,
                                                            llama_memory_context_i *memory, ggml_status &status) {
    static const auto process = pl::original<llm_graph_result *(llama_context *, const llama_ubatch &, llm_graph_type,
                                                                llama_memory_context_i *, ggml_status &)>(
        "_ZN13llama_context14process_ubatchERK12llama_ubatch14llm_graph_typeP22llama_memory_context_iR11ggml_status");
    // A decode step's own graph is lent to libllama in place of the one that it keeps for all.
    struct Loan {
        llm_graph_result_ptr *own, &usual;
        ~Loan() {
            if (own) own->swap(usual);
        }
    } loan{Paging::active ? Paging::active->graph_for(pass) : nullptr, gf_res_prev[1]};
    if (loan.own) loan.own->swap(loan.usual);
    return process(this, pass, type, memory, status);
}

PL_OVERRIDE void llm_graph_result::set_inputs(const llama_ubatch *pass) {
    static const auto set = pl::original<void(llm_graph_result *, const llama_ubatch *)>(
        "_ZN16llm_graph_result10set_inputsEPK12llama_ubatch");
    if (Paging::active) Paging::active->prepare(*this, *pass);
    set(this, pass);
}

PL_OVERRIDE void ggml_backend_tensor_get_async(ggml_backend_t backend, const ggml_tensor *tensor, void *to,
                                               size_t offset, size_t bytes) {
    static const auto get = pl::original<decltype(ggml_backend_tensor_get_async)>("ggml_backend_tensor_get_async");
    if (!Paging::active || !Paging::active->keep_logits(backend, tensor, to)) get(backend, tensor, to, offset, bytes);
}
