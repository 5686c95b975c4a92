// Keeps cell tables in step with one of libllama's KV caches.
#include "cell-mirror.h"

#include <llama-batch.h>
#include <llama-hparams.h>
#include <llama-kv-cache.h>

#include <algorithm>

namespace {

constexpr llama_pos never = INT32_MAX;

// The first index from `begin` at which `holds` fails, given that it then fails up to `end`. The ends are tried first.
template <class Test> int32_t first_failing(int32_t begin, int32_t end, Test holds) {
    if (begin == end || !holds(begin)) return begin;
    if (holds(end - 1)) return end;
    while (begin < end) {
        const int32_t middle = begin + (end - begin) / 2;
        holds(middle) ? begin = middle + 1 : end = middle;
    }
    return begin;
}

}  // namespace

pl::CellMirror::CellMirror(const llama_kv_cache &cache, int32_t longest)
    : cache(cache), longest(std::min<int32_t>(longest, cache.get_size())), slots(cache.n_seq_max) {
    tables.slots.resize(slots.size());
}

void pl::CellMirror::note_added(llama_seq_id slot, llama_pos from) {
    slots.at(slot).added_from = std::min(slots.at(slot).added_from, std::max(from, 0));
}

void pl::CellMirror::append_from(llama_seq_id id, llama_pos from) {
    const llama_kv_cells &cells = cache.get_cells(id);
    auto &[positions, first, added_from] = slots[id];
    auto &[table, copied] = tables.slots[id];
    int32_t kept =
        first_failing(first, positions.size(), [&](int32_t entry) { return slots[id].positions[entry] < from; });
    if (kept == first) kept = first = 0;
    positions.resize(kept), table.resize(kept), copied = std::min(copied, kept);

    const auto &tree = cells.seq_pos[id];
    auto node = tree.end();
    while (node != tree.begin() && std::prev(node)->first >= from) node--;
    for (; node != tree.end(); node++) positions.push_back(node->first), table.push_back(node->second);
    // The cells of an image share a position, and go by row and column.
    auto precedes = [&](int32_t a, int32_t b) {
        return cells.ext_get(b).is_2d_gt(cells.ext_get(a).x, cells.ext_get(a).y);
    };
    for (size_t begin = kept, end = kept; begin < table.size(); begin = end) {
        while (end < table.size() && positions[end] == positions[begin]) end++;
        if (end - begin > 1) std::stable_sort(table.begin() + begin, table.begin() + end, precedes);
    }
    added_from = never;
}

// The table then has every cell of the slot's, so if it has no more than those, it is right.
void pl::CellMirror::catch_up(llama_seq_id id) {
    Slot &slot = slots[id];
    const auto &tree = cache.get_cells(id).seq_pos[id];
    append_from(id, slot.added_from);
    const int32_t size = slot.positions.size();
    slot.first =
        first_failing(slot.first, size, [&](int32_t entry) { return slot.positions[entry] < tree.begin()->first; });
    if (size > longest || static_cast<size_t>(size - slot.first) != tree.size()) append_from(id, 0);
}

pl::Sight pl::CellMirror::sight_of(const llama_ubatch &pass, int32_t token, bool is_causal,
                                   llama_pos span_start) const {
    const llama_seq_id id = pass.seq_id[token][0];
    const Slot &slot = slots[id];
    const llama_pos own = pass.pos[token];
    auto is_seen = [&](int32_t entry) {
        const llama_pos position = slot.positions[entry];
        if (is_causal && position > own) return false;
        if (is_causal && position == own && pass.is_pos_2d()) {
            const llama_kv_cell_ext &place = cache.get_cells(id).ext_get(tables.slots[id].cells[entry]);
            if (place.is_2d_gt(pass.pos[token + 2 * pass.n_tokens], pass.pos[token + pass.n_tokens])) return false;
        }
        return position >= span_start || !llama_hparams::is_masked_swa(cache.n_swa, cache.swa_type, position, own);
    };
    const int32_t size = slot.positions.size();
    const int32_t begin =
        first_failing(slot.first, size, [&](int32_t entry) { return slot.positions[entry] < own && !is_seen(entry); });
    return {id, begin, first_failing(begin, size, is_seen)};
}

void pl::CellMirror::update(const llama_ubatch &pass, bool is_causal) {
    const auto spans = cache.hparams.non_causal_type;
    if (!is_causal && spans == LLAMA_NON_CAUSAL_TYPE_SWA_ONLY) is_causal = cache.swa_type == LLAMA_SWA_TYPE_NONE;
    std::vector<llama_pos> starts(slots.size(), never);
    for (uint32_t token = 0; token < pass.n_tokens; token++) {
        llama_pos &start = starts.at(pass.seq_id[token][0]);
        start = std::min(start, pass.pos[token]);
    }
    for (uint32_t i = 0; i < pass.n_seqs_unq; i++) {
        note_added(pass.seq_id_unq[i], starts[pass.seq_id_unq[i]]);
        catch_up(pass.seq_id_unq[i]);
    }
    // Some models let the tokens of a span see each other across the window.
    const bool opens_spans = !is_causal && spans == LLAMA_NON_CAUSAL_TYPE_SWA_FULL;
    tables.sights.clear();
    for (uint32_t token = 0; token < pass.n_tokens; token++) {
        tables.sights.push_back(sight_of(pass, token, is_causal, opens_spans ? starts[pass.seq_id[token][0]] : never));
    }
}
