#include "attention.h"
#include "simd/attend.h"

#include <ggml-impl.h>

#include <algorithm>
#include <cmath>

namespace {

using Group = pl::SparseAttention::Group;

constexpr int32_t largest_group = 64;
// Reading a cell takes about as long as this many tokens' arithmetic on it.
constexpr double reading_cost = 1.5;
constexpr uint16_t hidden = 0xfc00;  // -infinity in f16

const uint16_t *row_of(const ggml_tensor *mask, int32_t token) {
    return reinterpret_cast<const uint16_t *>(static_cast<const char *>(mask->data) + token * mask->nb[1]);
}

Group group_from(const ggml_tensor *mask, int32_t first) {
    const int32_t span = mask->ne[0], end = mask->ne[1];
    Group group{first, 0};
    // A mask that hides the cells that none of the group sees.
    std::vector<uint16_t> joint(span, hidden);
    for (double cells = 0; first + group.tokens < end && group.tokens < largest_group; group.tokens++) {
        const uint16_t *row = row_of(mask, first + group.tokens);
        int32_t own = 0, together = 0;
        for (int32_t i = 0; i < span; i++) own += row[i] != hidden, together += (row[i] & joint[i]) != hidden;
        if ((group.tokens + 1.0) * together > group.tokens * cells + (1 + reading_cost) * own) break;
        for (int32_t i = 0; i < span; i++) joint[i] &= row[i];
        cells = together;
    }
    for (int32_t i = 0; i < span; i++) {
        if (joint[i] != hidden) group.cells.push_back(i);
    }
    const size_t count = group.cells.size(), words = (count + pl::cell_step - 1) / pl::cell_step;
    group.sees.resize(group.tokens * words);
    for (int32_t token = 0; token < group.tokens; token++) {
        const uint16_t *row = row_of(mask, first + token);
        uint64_t *bits = group.sees.data() + token * words;
        for (size_t i = 0; i < count; i++) bits[i / 64] |= uint64_t{row[group.cells[i]] != hidden} << i % 64;
    }
    if (count > 0) group.cells.resize(words * pl::cell_step, group.cells.back());
    return group;
}

// Empty if the mask does more than hide cells.
std::vector<Group> groups_of(const ggml_tensor *mask) {
    uint16_t is_biased = 0;
    const uint16_t *all = row_of(mask, 0);
    for (int64_t i = 0, end = ggml_nelements(mask); i < end; i++) is_biased |= (all[i] != 0) & (all[i] != hidden);
    std::vector<Group> groups;
    for (int32_t first = 0; !is_biased && first < mask->ne[1]; first += groups.back().tokens) {
        groups.push_back(group_from(mask, first));
    }
    return groups;
}

pl::CachedHead head_of(const ggml_tensor *cache, int64_t head) {
    const auto to_float = cache->type == GGML_TYPE_F16 ? nullptr : ggml_get_type_traits(cache->type)->to_float;
    return {static_cast<const char *>(cache->data) + head * cache->nb[2], cache->nb[1],
            ggml_row_size(cache->type, cache->ne[0]), static_cast<int32_t>(cache->ne[0]), to_float};
}

// The rest stays with ggml: ALiBi, capped scores, and masks that the graph computes, which are not ready in advance.
bool suits(const ggml_tensor *node) {
    if (node->op != GGML_OP_FLASH_ATTN_EXT) return false;
    const ggml_tensor *queries = node->src[0], *keys = node->src[1], *values = node->src[2], *mask = node->src[3];
    auto is_readable = [](const ggml_tensor *cache) {
        return cache->ne[0] % pl::width_step == 0 && ggml_get_type_traits(cache->type)->to_float;
    };
    const bool is_plain = ggml_get_op_params_f32(node, 1) == 0 && ggml_get_op_params_f32(node, 2) == 0;
    const bool has_mask = mask && mask->op == GGML_OP_NONE && mask->type == GGML_TYPE_F16 && ggml_is_matrix(mask) &&
                          ggml_is_contiguous(mask) && mask->ne[1] == queries->ne[1];
    return is_plain && has_mask && queries->type == GGML_TYPE_F32 && queries->ne[3] == 1 &&
           keys->ne[2] == values->ne[2] && is_readable(keys) && is_readable(values);
}

float *vector_at(const ggml_tensor *tensor, int64_t row, int64_t matrix) {
    return reinterpret_cast<float *>(static_cast<char *>(tensor->data) + row * tensor->nb[1] + matrix * tensor->nb[2]);
}

}  // namespace

ggml_tensor *pl::SparseAttention::replace(const ggml_tensor *node) {
    if (!suits(node)) return nullptr;
    const auto [mask, is_new] = masks.try_emplace(node->src[3]);
    if (is_new) mask->second = groups_of(mask->first);
    if (mask->second.empty()) return nullptr;

    Layer &layer = layers.emplace_back();
    layer.node = *node, layer.scale = ggml_get_op_params_f32(node, 0), layer.groups = &mask->second;
    auto call = [](ggml_tensor *, int, int threads, void *self) { static_cast<Layer *>(self)->share(threads); };
    const ggml_custom_op_params parameters{call, GGML_N_TASKS_MAX, &layer};
    layer.node.op = GGML_OP_CUSTOM;
    ggml_set_op_params(&layer.node, &parameters, sizeof parameters);
    return &layer.node;
}

// A piece of work is a group's queries to one head of the cache, or a part of them if threads would be left idle.
void pl::SparseAttention::Layer::share(int threads) {
    const int32_t heads = node.src[1]->ne[2], wholes = groups->size() * heads, queries = ggml_nrows(&node) / wholes;
    auto parts_for = [&](int32_t pieces) { return (pieces + wholes - 1) / wholes; };
    const int32_t parts = std::max(parts_for(threads), std::min(parts_for(4 * threads), queries / 32));
    // A prompt's last tokens take longest, so they go first.
    for (int32_t piece; (piece = wholes * parts - 1 - taken++) >= 0;) {
        attend((*groups)[piece / parts / heads], piece / parts % heads, piece % parts, parts);
    }
}

void pl::SparseAttention::Layer::attend(const Group &group, int32_t head, int32_t part, int32_t parts) const {
    struct alignas(64) Line {
        float floats[16];
    };
    thread_local std::vector<Line> scratch;
    thread_local std::vector<Query> queries;
    const ggml_tensor *all = node.src[0], *keys = node.src[1], *values = node.src[2], *sinks = node.src[4];
    const int32_t sharing = all->ne[2] / keys->ne[2], count = group.tokens * sharing;
    queries.clear();
    for (int32_t i = count * part / parts; i < count * (part + 1) / parts; i++) {
        const int32_t token = group.first + i / sharing, own_head = head * sharing + i % sharing;
        const uint64_t *sees = group.sees.data() + i / sharing * (group.cells.size() / 64);
        const float sink = sinks ? vector_at(sinks, 0, 0)[own_head] : -INFINITY;
        queries.push_back({vector_at(all, token, own_head), sees, sink, vector_at(&node, own_head, token)});
    }
    if (queries.empty()) return;
    Attention work{head_of(keys, head), head_of(values, head), scale};
    work.cells = group.cells.data(), work.cell_count = group.cells.size();
    work.queries = queries.data(), work.query_count = queries.size();
    scratch.resize(std::max(scratch.size(), scratch_floats(work) / 16));
    work.scratch = scratch.data()->floats;
    PL_BEST(pl::attend)(work);
}
