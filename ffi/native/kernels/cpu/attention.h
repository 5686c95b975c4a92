#pragma once

#include <ggml.h>

#include <atomic>
#include <deque>
#include <map>
#include <vector>

namespace pl {

// An attention for the CPU that reads only each token's own cells. All sequences share one pool of cells, and ggml's
// kernel would test the mask of every one of them, for each token, head and layer. It serves one forward pass.
class SparseAttention {
  public:
    // Neighbouring tokens that see much the same cells, such as a prompt's, and so can share the reading of them.
    struct Group {
        int32_t first, tokens;
        std::vector<int32_t> cells;
        // For each token, a bit for each of `cells`.
        std::vector<uint64_t> sees;
    };

    // A node to run in place of this one, or null if it is not attention of a kind that is handled here.
    ggml_tensor *replace(const ggml_tensor *node);

  private:
    struct Layer {
        ggml_tensor node;
        float scale;
        const std::vector<Group> *groups;
        std::atomic<int32_t> taken = 0;

        void share(int threads);
        void attend(const Group &group, int32_t head, int32_t part, int32_t parts) const;
    };

    // Layers share their masks, so each is read once.
    std::map<const ggml_tensor *, std::vector<Group>> masks;
    std::deque<Layer> layers;
};

}  // namespace pl
