// What a context has if its attention reads cell tables: the tables, and on a GPU its kernels, graphs and sampler.
#pragma once

#include "cell-mirror.h"
#include "kernels/cuda/device-sampler.h"
#include "kernels/cuda/paged-attention.h"

#include <map>
#include <memory>

class llm_graph_result;

namespace pl {

class Paging final : AttentionRouter {
  public:
    // While one of these lives, the hooks on its thread serve this context. With null they call libllama's own.
    struct Scope {
        explicit Scope(Paging *paging);
        ~Scope();
    };
    static inline thread_local Paging *active = nullptr;

    // Null, with the reason reported, if some part of the model would need a mask. No sequence may have more than
    // `longest` cells. On a GPU, the library of kernels must have been opened.
    static llama_context *create(llama_model *model, const llama_context_params &parameters, int32_t longest);
    // Null if the context has a mask.
    static Paging *of(const llama_context *context);
    static void destroy(const llama_context *context);
    ~Paging();

    void note_added(llama_seq_id slot, llama_pos from);
    // A token below 0 stands for the result of pick number -1 - token, which the GPU may not have made yet.
    int32_t decode(const llama_batch &batch);
    // A token's row of the last pass, or null.
    float *logits(int32_t index) const;
    // See test_paged_attention.
    double self_test() const;

    size_t device_bytes = 0;
    // Only on a GPU.
    std::unique_ptr<DeviceSampler> sampler;

    // For the hooks.
    void adopt(const llama_kv_cache &cache);
    CellMirror *mirror_of(const llama_kv_cache &cache);
    const CellTables *tables_for(const ggml_tensor *node) const;
    std::unique_ptr<llm_graph_result> *graph_for(const llama_ubatch &pass);
    void prepare(llm_graph_result &graph, const llama_ubatch &pass);
    bool keep_logits(ggml_backend_t backend, const ggml_tensor *tensor, const void *destination);

    llama_context *context = nullptr;

  private:
    struct Cache {
        CellMirror mirror;
        std::optional<AttentionShape> shape;
        std::unique_ptr<PagedAttention> kernel;
    };
    struct LateToken {
        llama_pos position;
        int32_t pick;
    };

    int32_t longest;
    std::optional<Gpu> gpu;
    std::vector<std::unique_ptr<Cache>> caches;
    // By each layer's keys and values.
    std::map<const ggml_tensor *, Cache *> owners;
    std::map<uint32_t, std::unique_ptr<llm_graph_result>> decode_graphs;

    // Of the pass that is running.
    std::map<llama_seq_id, LateToken> late_tokens;
    const ggml_tensor *graph_logits = nullptr;
    bool decodes = false;
    int32_t tokens_left, reuses = 0;
    // The logits that libllama was spared from copying.
    float *rows = nullptr;
    uint32_t kept_rows;
    std::vector<int32_t> row_order;

    explicit Paging(int32_t longest);
    void start(llama_context *made);
    void start_gpu();
    void require_covered(ggml_cgraph *graph, bool is_placed);
    Cache *owner_of(const ggml_tensor *view) const;
    const PagedAttention *route(const ggml_tensor *node) override;
};

// Null if no library of kernels has been opened.
std::optional<Gpu> gpu_for(ggml_backend_t backend);

}  // namespace pl
