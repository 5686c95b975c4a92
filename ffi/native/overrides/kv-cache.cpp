// Stands in for the operations in which libllama's KV cache looks at every cell. These have the same results, in a time
// that does not grow with the cache. For a context with a mask, each calls the original.
#include "original.h"
#include "paging.h"

#include <llama-kv-cache.h>

#include <algorithm>

namespace {

bool is_paged(const llama_kv_cache &cache) { return pl::Paging::active && pl::Paging::active->mirror_of(cache); }

// A negative `start` or `end` is no limit.
std::vector<uint32_t> cells_between(const llama_kv_cells &cells, llama_seq_id slot, llama_pos start, llama_pos end) {
    const auto &tree = cells.seq_pos[slot];
    std::vector<uint32_t> found;
    for (auto node = tree.lower_bound({start, 0}); node != tree.end() && (end < 0 || node->first < end); node++) {
        found.push_back(node->second);
    }
    return found;
}

}  // namespace

PL_OVERRIDE bool llama_kv_cache::seq_rm(llama_seq_id slot, llama_pos start, llama_pos end) {
    static const auto remove =
        pl::original<bool(llama_kv_cache *, llama_seq_id, llama_pos, llama_pos)>("_ZN14llama_kv_cache6seq_rmEiii");
    if (!is_paged(*this) || slot < 0) return remove(this, slot, start, end);
    for (const uint32_t cell : cells_between(v_cells[0], slot, start, end)) {
        if (v_cells[0].seq_rm(cell, slot)) v_heads[0] = std::min(v_heads[0], cell);
    }
    return true;
}

PL_OVERRIDE void llama_kv_cache::seq_cp(llama_seq_id from, llama_seq_id to, llama_pos start, llama_pos end) {
    static const auto share = pl::original<void(llama_kv_cache *, llama_seq_id, llama_seq_id, llama_pos, llama_pos)>(
        "_ZN14llama_kv_cache6seq_cpEiiii");
    if (!is_paged(*this) || from == to) return share(this, from, to, start, end);
    for (const uint32_t cell : cells_between(v_cells[0], from, start, end)) v_cells[0].seq_add(cell, to);
}

// The original asks of each cell that it passes whether it has left a window, even where there is none.
PL_OVERRIDE llama_kv_cache::slot_info llama_kv_cache::find_slot(const llama_ubatch &pass, bool contiguous) const {
    static const auto find = pl::original<slot_info(const llama_kv_cache *, const llama_ubatch &, bool)>(
        "_ZNK14llama_kv_cache9find_slotERK12llama_ubatchb");
    if (!is_paged(*this) || contiguous || swa_type != LLAMA_SWA_TYPE_NONE) return find(this, pass, contiguous);
    const llama_kv_cells &cells = v_cells[0];
    if (cells.size() - cells.get_used() < pass.n_tokens) return {};
    slot_info found{0, 0, {0}, {{}}};
    auto next = cells.pos.begin() + (v_heads[0] > cells.get_used() + 2 * pass.n_tokens ? 0 : v_heads[0]);
    while (found.idxs[0].size() < pass.n_tokens) {
        next = std::find(next, cells.pos.end(), -1);
        if (next == cells.pos.end()) next = cells.pos.begin();
        else found.idxs[0].push_back(next++ - cells.pos.begin());
    }
    return found;
}

// The original tries each pass's cells out and takes them back, which only a later pass of the same batch needs.
PL_OVERRIDE llama_kv_cache::slot_info_vec_t llama_kv_cache::prepare(const std::vector<llama_ubatch> &passes) {
    static const auto try_out = pl::original<slot_info_vec_t(llama_kv_cache *, const std::vector<llama_ubatch> &)>(
        "_ZN14llama_kv_cache7prepareERKSt6vectorI12llama_ubatchSaIS1_EE");
    if (!is_paged(*this) || passes.size() != 1) return try_out(this, passes);
    const slot_info found = find_slot(passes[0], false);
    return found.empty() ? slot_info_vec_t{} : slot_info_vec_t{found};
}
