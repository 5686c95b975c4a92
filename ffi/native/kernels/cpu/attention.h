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

    // Whether the node is attention of a kind that is handled here.
    static bool suits(const ggml_tensor *node);

    // False if it is left to ggml. With `tables`, its mask is not read.
    bool add(const ggml_tensor *node, const CellTables *tables);
    // Reads the masks and tables again, for another run of the same graph. False if it would now be cut differently.
    bool refresh();

  private:
    Schedule &schedule;
    Room &partials;
    const int threads;
    struct Reading {
        const CellTables *tables;
        std::vector<TokenGroup> groups;
    };
    // Layers share their masks, so each is read once.
    std::map<const ggml_tensor *, Reading> masks;
    // For nodes with no mask, by their numbers of tokens and of cells.
    std::map<std::pair<int32_t, int32_t>, std::vector<TokenGroup>> unmasked;

    const std::vector<TokenGroup> &groups_for(const ggml_tensor *node, const CellTables *tables);
};

}  // namespace pl
