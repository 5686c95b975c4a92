// Keeps cell tables in step with one of libllama's KV caches.
#pragma once

#include "kernels/cell-tables.h"

#include <llama.h>

class llama_kv_cache;
struct llama_ubatch;

namespace pl {

// libllama has each slot's cells in a tree, and a walk of it for every pass would cost more than all else on the host.
// So a table takes only what is new. It must be told where cells were added, and finds out itself which have gone.
class CellMirror {
  public:
    // No table grows beyond `longest` entries, unless its slot has more cells than that.
    CellMirror(const llama_kv_cache &cache, int32_t longest);

    void note_added(llama_seq_id slot, llama_pos from);
    // Call it once the pass's tokens have their cells. Sets each one's sight to what libllama's mask would show it.
    void update(const llama_ubatch &pass, bool is_causal);

    const llama_kv_cache &cache;
    const int32_t longest;
    CellTables tables;

  private:
    struct Slot {
        // Of each entry of the table.
        std::vector<llama_pos> positions;
        // The entries before this one have slid out of the window, and out of the cache.
        int32_t first = 0;
        llama_pos added_from = 0;
    };
    std::vector<Slot> slots;

    void catch_up(llama_seq_id slot);
    void append_from(llama_seq_id slot, llama_pos from);
    Sight sight_of(const llama_ubatch &pass, int32_t token, bool is_causal, llama_pos span_start) const;
};

}  // namespace pl
