// Cuts an attention node into pieces, and shares them among the threads.
#include "attention.h"
#include "catalogue.h"
#include "room.h"
#include "simd/attend.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace {

// A list of cells is not cut finer than this.
constexpr int32_t shortest_part = 2 * pl::cell_step;

float parameter(const ggml_tensor *node, int index) {
    float value;
    std::memcpy(&value, node->op_params + index, sizeof value);
    return value;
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
    const bool is_plain = parameter(node, 1) == 0 && parameter(node, 2) == 0;
    const bool has_mask = mask && mask->op == GGML_OP_NONE && mask->type == GGML_TYPE_F16 && ggml_is_matrix(mask) &&
                          ggml_is_contiguous(mask) && mask->ne[1] == queries->ne[1];
    return is_plain && has_mask && queries->type == GGML_TYPE_F32 && queries->ne[3] == 1 &&
           keys->ne[2] == values->ne[2] && is_readable(keys) && is_readable(values);
}

float *vector_at(const ggml_tensor *tensor, int64_t row, int64_t matrix) {
    return reinterpret_cast<float *>(static_cast<char *>(tensor->data) + row * tensor->nb[1] + matrix * tensor->nb[2]);
}

// A whole is a group's queries to one head of the cache. If there are too few wholes for the threads, each is cut into
// parts: by its queries if it has many, and otherwise by its cells, so that no two threads read the same ones.
struct Layer {
    const ggml_tensor *node;
    const std::vector<pl::TokenGroup> *groups;
    int32_t query_parts, cell_parts;
    // If cut by cells: for each row of the node and each part, a result and then its `log_total`.
    const pl::Room *partials;

    float *partial(int64_t row, int32_t part) const {
        return reinterpret_cast<float *>(partials->data()) + (row * cell_parts + part) * (node->ne[0] + pl::width_step);
    }

    void operator()(const pl::Worker &worker) const {
        const int32_t heads = node->src[1]->ne[2], parts = query_parts * cell_parts, count = groups->size();
        // By head first, since a prompt's later groups take longer. Those go first.
        worker.share(heads * parts * count, ggml_nrows(node) > 512, [&](int32_t job) {
            attend((*groups)[count - 1 - job % count], job / count / parts, job / count % parts);
        });
    }

    void attend(const pl::TokenGroup &group, int32_t head, int32_t part) const {
        thread_local pl::Room scratch;
        thread_local std::vector<pl::Query> queries;
        const ggml_tensor *all = node->src[0], *keys = node->src[1], *values = node->src[2], *sinks = node->src[4];
        const int32_t sharing = all->ne[2] / keys->ne[2], count = group.tokens * sharing, words = group.cells.size() / 64;
        const int32_t query_part = part / cell_parts, cell_part = part % cell_parts;
        const int32_t first_word = words * cell_part / cell_parts, end_word = words * (cell_part + 1) / cell_parts;
        queries.clear();
        for (int32_t i = count * query_part / query_parts; i < count * (query_part + 1) / query_parts; i++) {
            const int32_t token = group.first + i / sharing, own_head = head * sharing + i % sharing;
            const float sink = sinks && cell_part == 0 ? vector_at(sinks, 0, 0)[own_head] : -INFINITY;
            float *result = cell_parts > 1 ? partial(token * node->ne[1] + own_head, cell_part) : vector_at(node, own_head, token);
            queries.push_back({vector_at(all, token, own_head), group.sees.data() + i / sharing * words + first_word, sink, result,
                               cell_parts > 1 ? result + node->ne[0] : nullptr});
        }
        if (queries.empty()) return;
        pl::Attention work{head_of(keys, head), head_of(values, head), parameter(node, 0)};
        work.cells = group.cells.data() + first_word * 64, work.cell_count = (end_word - first_word) * 64;
        work.queries = queries.data(), work.query_count = queries.size();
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

bool pl::SparseAttention::add(const ggml_tensor *node) {
    Kernel *kernel = enabled_kernel(Operation::attention);
    if (!kernel || !suits(node)) return false;
    const auto [mask, is_new] = masks.try_emplace(node->src[3]);
    if (is_new) mask->second = token_groups(mask->first);
    const auto &groups = mask->second;
    if (groups.empty()) return false;
    kernel->uses++;

    const int32_t wholes = groups.size() * node->src[1]->ne[2], queries = ggml_nrows(node) / wholes;
    auto parts_for = [&](int32_t pieces) { return (pieces + wholes - 1) / wholes; };
    Layer layer{node, &groups, std::clamp(queries / 48, 1, parts_for(threads > 1 ? 4 * threads : 1)), 1, &partials};
    const int32_t pieces = wholes * layer.query_parts;
    if (pieces < 4 * threads && pieces % threads != 0) {
        const int32_t even = std::min(threads / std::gcd(pieces, threads), (4 * threads + pieces - 1) / pieces);
        layer.cell_parts = std::clamp<int32_t>(groups.back().cells.size() / shortest_part, 1, even);
    }
    const Schedule::Reads reads = {whole(node->src[0]), whole(node->src[1]), whole(node->src[2]), node->src[4] ? whole(node->src[4]) : Access{}};
    if (layer.cell_parts == 1) return schedule.add_shared(whole(node), reads, layer), true;

    const Access parts = partials.reserve(ggml_nrows(node) * layer.cell_parts * (node->ne[0] + width_step) * sizeof(float));
    Access out = whole(node);
    out.stride = node->nb[2];
    schedule.add_shared(parts, reads, layer);
    schedule.add_by_item(node->ne[2], ggml_nelements(node), out, {parts}, [=](int32_t first, int32_t end) { layer.join(first, end); });
    return true;
}
