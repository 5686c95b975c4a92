// One KV cache's attention on a GPU: keeps the cell tables there, sends each pass's plan, and launches each layer.
#pragma once

#include "plan.h"

#include <optional>

namespace pl {

class PagedAttention {
  public:
    // Its heads, if the node is attention of a kind that the kernel computes.
    static std::optional<Heads> heads_of(const ggml_tensor *node);
    static size_t bytes_for(const AttentionShape &shape);

    PagedAttention(const Gpu &gpu, const AttentionShape &shape);

    // Call it before each pass, outside of any graph.
    void prepare(CellTables &tables, bool decodes);
    void launch(const ggml_tensor *node) const;

  private:
    const Gpu gpu;
    const AttentionShape shape;
    const Memory memory;
    // All but a layer's own part.
    AttentionCall call{};
    char *plan_room;
    std::vector<char> staging;

    size_t offset_of(const void *part) const { return static_cast<const char *>(part) - memory.at<char>(); }
};

// Runs both kernels on scattered cells. Gives the largest difference from ggml's, as a share of the largest result.
double test_paged_attention(const Gpu &gpu, Heads heads, int32_t multiprocessors);

// If this is not null, ggml's CUDA back end gives it every attention node, and computes those for which it gives null.
// overrides/cuda-backend.cpp sees to that.
struct AttentionRouter {
    virtual const PagedAttention *route(const ggml_tensor *node) = 0;
    static inline thread_local AttentionRouter *current = nullptr;
};

}  // namespace pl
