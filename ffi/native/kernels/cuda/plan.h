// Cuts a pass's attention into tiles for the GPU.
#pragma once

#include "gpu.h"
#include "kernels/cell-tables.h"

namespace pl {

// What one cache's attention is like in every pass.
struct AttentionShape {
    Heads heads;
    // Slot n's table starts at entry n * longest.
    int32_t slots, longest;
    // The most tokens in a pass.
    int32_t batch;
    int32_t multiprocessors;
};

// A CUDA graph replays with the grids and addresses that it was recorded with. So those follow from these arguments
// alone, and the rest of a plan is data.
class Tiling {
  public:
    // A pass that `decodes` has only a few tokens of each slot, and launches nothing for large tiles.
    Tiling(const AttentionShape &shape, int32_t tokens, bool decodes);

    // Points the call to the parts of a plan.
    void lay_out(Carver &memory, AttentionCall &call) const;
    // Fills a plan that is laid out in host memory.
    void plan(const CellTables &tables, const AttentionCall &call) const;

    int32_t most_tiles() const;
    int32_t most_rows() const;

  private:
    AttentionShape shape;
    int32_t tokens;
    // How many more tiles of each kind there may be, from cutting the cells, so that few tokens still fill the GPU.
    int32_t spare;
    // A run of one slot's tokens takes small tiles if it is no longer than this.
    int32_t longest_small;
    int32_t tile_tokens[tile_kinds], capacity[tile_kinds];
};

}  // namespace pl
