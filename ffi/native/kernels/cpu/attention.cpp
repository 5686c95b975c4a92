// Cuts an attention node into pieces, and shares them among the threads.
#include "attention.h"
#include "catalogue.h"
#include "room.h"
#include "simd/attend.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace {

// With no more queries than this to each head, a group's time goes on reading the cache.
constexpr int32_t few_queries = 16;
// A group's queries are not cut finer than one block of the prefill kernel.
constexpr int32_t query_block = 48;

int32_t divide_up(int32_t a, int32_t b) { return (a + b - 1) / b; }

float parameter(const ggml_tensor *node, int index) {
    float value;
    std::memcpy(&value, node->op_params + index, sizeof value);
    return value;
}

pl::CachedHead head_of(const ggml_tensor *cache, int64_t head) {
    const auto to_float = cache->type == GGML_TYPE_F16 ? nullptr : ggml_get_type_traits(cache->type)->to_float;
    return {static_cast<const char *>(cache->data) + head * cache->nb[2],
            cache->nb[1],
            cache->nb[2],
            ggml_row_size(cache->type, cache->ne[0]),
            static_cast<int32_t>(cache->ne[0]),
            to_float};
}

float *vector_at(const ggml_tensor *tensor, int64_t row, int64_t matrix) {
    return reinterpret_cast<float *>(static_cast<char *>(tensor->data) + row * tensor->nb[1] + matrix * tensor->nb[2]);
}

std::vector<pl::TokenGroup> groups_from(const ggml_tensor *mask, const pl::CellTables *tables) {
    return tables ? pl::token_groups(*tables) : pl::token_groups(mask);
}

// Share `index` of `count`.
struct Part {
    int32_t index, count;

    int32_t first_of(int32_t total) const { return total * index / count; }
    int32_t end_of(int32_t total) const { return total * (index + 1) / count; }
};

// One job: a part of a group's heads, of their queries and of its cells.
struct Piece {
    const pl::TokenGroup *group;
    Part heads, queries, cells;
};

struct Layer {
    const ggml_tensor *node;
    // If the cells are cut: for each row of the node and each part, a result and then its `log_total`.
    const pl::Room *partials;
    int32_t cell_parts;
    std::vector<Piece> pieces;

    // Many queries are cut by head and then by query. A few are cut by cell first, and keep their heads together as far
    // as the threads allow, since a cell's heads lie side by side in memory.
    void cut(const std::vector<pl::TokenGroup> &groups, int32_t threads) {
        const int32_t heads = node->src[1]->ne[2], sharing = node->ne[1] / heads, count = groups.size();
        const int32_t wanted = count % threads == 0 ? 1 : divide_up(count > 1 ? 2 * threads : threads, count);
        const int32_t query_parts = threads > 1 ? divide_up(4 * threads, count * heads) : 1;
        const bool is_short = node->ne[2] * sharing < count * 2 * query_block;
        cell_parts = is_short ? std::clamp<int32_t>(groups.back().cells.size() / pl::cell_step, 1, wanted) : 1;
        // Longer groups come last in a prompt. Each thread's run of pieces should have some of every length.
        for (int32_t head = 0; head < heads; head++) {
            for (auto group = groups.rbegin(); group != groups.rend(); group++) {
                const int32_t queries = group->tokens * sharing,
                              parts = std::clamp(queries / query_block, 1, query_parts);
                const int32_t head_parts =
                    queries > few_queries ? heads : std::min(heads, divide_up(wanted, cell_parts));
                for (int32_t i = 0; head < head_parts && i < parts * cell_parts; i++) {
                    pieces.push_back(
                        {&*group, {head, head_parts}, {i / cell_parts, parts}, {i % cell_parts, cell_parts}});
                }
            }
        }
    }

    float *partial(int64_t row, int32_t part) const {
        return reinterpret_cast<float *>(partials->data()) + (row * cell_parts + part) * (node->ne[0] + pl::width_step);
    }

    void operator()(const pl::Worker &worker) const {
        worker.share(pieces.size(), node->ne[2] > 1, [&](int32_t job) { attend(pieces[job]); });
    }

    void attend(const Piece &piece) const {
        thread_local pl::Room scratch;
        thread_local std::vector<pl::Query> queries;
        const pl::TokenGroup &group = *piece.group;
        const ggml_tensor *all = node->src[0], *keys = node->src[1], *values = node->src[2], *sinks = node->src[4];
        const int32_t heads = keys->ne[2], sharing = all->ne[2] / heads, count = group.tokens * sharing,
                      words = group.cells.size() / 64;
        const int32_t first_head = piece.heads.first_of(heads), first_word = piece.cells.first_of(words);
        queries.clear();
        for (int32_t head = first_head; head < piece.heads.end_of(heads); head++) {
            for (int32_t i = piece.queries.first_of(count); i < piece.queries.end_of(count); i++) {
                const int32_t token = group.first + i / sharing, own_head = head * sharing + i % sharing;
                const float sink = sinks && piece.cells.index == 0 ? vector_at(sinks, 0, 0)[own_head] : -INFINITY;
                float *result = cell_parts > 1 ? partial(token * node->ne[1] + own_head, piece.cells.index)
                                               : vector_at(node, own_head, token);
                queries.push_back({vector_at(all, token, own_head),
                                   group.sees.data() + i / sharing * words + first_word, sink, result,
                                   cell_parts > 1 ? result + node->ne[0] : nullptr});
            }
        }
        pl::Attention work{head_of(keys, first_head), head_of(values, first_head), parameter(node, 0)};
        work.cells = group.cells.data() + first_word * 64,
        work.cell_count = (piece.cells.end_of(words) - first_word) * 64;
        work.heads = piece.heads.end_of(heads) - first_head;
        work.queries = queries.data(), work.query_count = queries.size() / work.heads;
        scratch.reserve(scratch_floats(work) * sizeof(float));
        work.scratch = reinterpret_cast<float *>(scratch.data());
        pl::attention_kernel().attend(work);
    }

    // Weighs each part's result by its share of the softmax.
    void join(int32_t first_token, int32_t end_token) const {
        const int32_t width = node->ne[0];
        for (int64_t row = first_token * node->ne[1]; row < end_token * node->ne[1]; row++) {
            float top = -INFINITY, total = 0, *out = static_cast<float *>(node->data) + row * width;
            for (int32_t part = 0; part < cell_parts; part++) top = std::max(top, partial(row, part)[width]);
            std::fill_n(out, width, 0);
            for (int32_t part = 0; part < cell_parts; part++) {
                const float *result = partial(row, part), weight = std::exp2(result[width] - top);
                total += weight;
                for (int32_t i = 0; i < width; i++) out[i] += weight * result[i];
            }
            for (int32_t i = 0; i < width; i++) out[i] /= total;
        }
    }
};

}  // namespace

// The rest stays with ggml: ALiBi, capped scores, and masks that the graph computes, which are not ready in advance.
bool pl::SparseAttention::suits(const ggml_tensor *node) {
    if (node->op != GGML_OP_FLASH_ATTN_EXT) return false;
    const ggml_tensor *queries = node->src[0], *keys = node->src[1], *values = node->src[2], *mask = node->src[3];
    auto is_readable = [](const ggml_tensor *cache) {
        return cache->ne[0] % width_step == 0 && ggml_get_type_traits(cache->type)->to_float;
    };
    const bool is_plain = parameter(node, 1) == 0 && parameter(node, 2) == 0;
    const bool has_mask = mask && mask->op == GGML_OP_NONE && mask->type == GGML_TYPE_F16 && ggml_is_matrix(mask) &&
                          ggml_is_contiguous(mask) && mask->ne[1] == queries->ne[1];
    return is_plain && (has_mask || !mask) && queries->type == GGML_TYPE_F32 && queries->ne[3] == 1 &&
           keys->ne[2] == values->ne[2] && is_readable(keys) && is_readable(values);
}

const std::vector<pl::TokenGroup> &pl::SparseAttention::groups_for(const ggml_tensor *node, const CellTables *tables) {
    if (!node->src[3]) {
        const auto [open, is_new] = unmasked.try_emplace({node->src[0]->ne[1], node->src[1]->ne[1]});
        if (is_new) open->second = token_groups(open->first.first, open->first.second);
        return open->second;
    }
    const auto [mask, is_new] = masks.try_emplace(node->src[3]);
    if (is_new) mask->second = {tables, groups_from(mask->first, tables)};
    return mask->second.groups;
}

bool pl::SparseAttention::add(const ggml_tensor *node, const CellTables *tables) {
    Kernel *kernel = enabled_kernel(Operation::attention);
    if (!kernel || !suits(node)) return false;
    const auto &groups = groups_for(node, tables);
    if (groups.empty()) return false;
    kernel->uses++;

    Layer layer{node, &partials};
    layer.cut(groups, threads);
    // A table's cells may lie beyond the node's view of the cache.
    auto cache = [=](const ggml_tensor *view) { return whole(tables ? view->view_src : view); };
    const Schedule::Reads reads = {whole(node->src[0]), cache(node->src[1]), cache(node->src[2]),
                                   node->src[4] ? whole(node->src[4]) : Access{}};
    if (layer.cell_parts == 1) return schedule.add_shared(whole(node), reads, layer), true;

    const Access parts =
        partials.reserve(ggml_nrows(node) * layer.cell_parts * (node->ne[0] + width_step) * sizeof(float));
    Access out = whole(node);
    out.stride = node->nb[2];
    schedule.add_shared(parts, reads, layer);
    schedule.add_by_item(node->ne[2], ggml_nelements(node), out, {parts},
                         [=](int32_t first, int32_t end) { layer.join(first, end); });
    return true;
}

bool pl::SparseAttention::refresh() {
    for (auto &[mask, reading] : masks) {
        auto &groups = reading.groups;
        auto fresh = groups_from(mask, reading.tables);
        auto same_shape = [](const TokenGroup &a, const TokenGroup &b) { return a.tokens == b.tokens; };
        if (!std::equal(fresh.begin(), fresh.end(), groups.begin(), groups.end(), same_shape)) return false;
        if (!fresh.empty() && fresh.back().cells.size() != groups.back().cells.size()) return false;
        // Pieces point to the groups, so those stay where they are.
        std::move(fresh.begin(), fresh.end(), groups.begin());
    }
    return true;
}
