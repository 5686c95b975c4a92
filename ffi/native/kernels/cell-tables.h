// Which cells of one KV cache each token of a pass attends to. Our attention kernels read this in place of a mask,
// which has an element for every cell of the cache.
#pragma once

#include <cstdint>
#include <vector>

namespace pl {

// One slot's cells, in the order of their tokens.
struct CellTable {
    std::vector<int32_t> cells;
    // The entries before this one are as they were when a device last copied them.
    int32_t copied = 0;
};

// A token sees a run of its slot's table. That is so under every mask of libllama's: causal or not, with any kind of
// window, and where an image's cells share a position.
struct Sight {
    int32_t slot, begin, end;
};

struct CellTables {
    std::vector<CellTable> slots;
    std::vector<Sight> sights;

    // Where the run of one slot's tokens that starts at `first` ends.
    int32_t end_of_run(int32_t first) const {
        int32_t end = first;
        while (end < static_cast<int32_t>(sights.size()) && sights[end].slot == sights[first].slot) end++;
        return end;
    }

    // All that the tokens from `first` to `end`, of one slot, see between them.
    Sight joint_sight(int32_t first, int32_t end) const {
        Sight joint = sights[first];
        for (int32_t token = first; token < end; token++) {
            if (sights[token].begin < joint.begin) joint.begin = sights[token].begin;
            if (sights[token].end > joint.end) joint.end = sights[token].end;
        }
        return joint;
    }
};

}  // namespace pl
