// Plans one graph's attention, so that each token reads only its own cells. All sequences share one KV cache, and
// ggml's kernel would test the mask of every cell in it, for each token, head and layer.
#pragma once

#include "room.h"
#include "token-groups.h"

#include <map>

namespace pl {

class SparseAttention {
  public:
    SparseAttention(Schedule &schedule, Room &partials, int threads)
        : schedule(schedule), partials(partials), threads(threads) {}

    // False if the node is not attention of a kind that is handled here.
    bool add(const ggml_tensor *node);
    // Reads the masks again, for another run of the same graph. False if it would now be cut differently.
    bool refresh();

  private:
    Schedule &schedule;
    Room &partials;
    const int threads;
    // Layers share their masks, so each is read once.
    std::map<const ggml_tensor *, std::vector<TokenGroup>> masks;
};

}  // namespace pl
