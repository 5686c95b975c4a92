// One KV cache's attention on a GPU: keeps the cell tables there, sends each pass's plan, and launches each layer.
#include "paged-attention.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace {

// More new entries than this in one table get a copy of their own. The rest travel with the plan.
constexpr int32_t most_changes = 64;

float parameter(const ggml_tensor *node, int index) {
    float value;
    std::memcpy(&value, node->op_params + index, sizeof value);
    return value;
}

// What stays in place from pass to pass. Gives the room for a plan and the changes that follow it.
char *lay_out(const pl::AttentionShape &shape, pl::Carver &memory, pl::AttentionCall &call) {
    const pl::Tiling largest(shape, shape.batch, false);
    const size_t vector = shape.heads.count * shape.heads.width;
    call.narrow_queries = memory.take<uint16_t>(shape.batch * vector);
    call.partials = memory.take<uint16_t>(largest.most_rows() * vector);
    call.log_totals = memory.take<float>(largest.most_rows() * shape.heads.count);
    call.counting = memory.take<int32_t>(largest.most_tiles());
    call.zeros = memory.take<int32_t>(largest.most_tiles());
    call.table = memory.take<int32_t>(int64_t{shape.slots} * shape.longest);
    const size_t lists = pl::tile_kinds * 6 * (largest.most_tiles() + 8) * sizeof(int32_t);
    return memory.take<char>(shape.batch * sizeof(pl::TokenPlan) + lists +
                             shape.slots * most_changes * sizeof(pl::TableChange));
}

}  // namespace

std::optional<pl::Heads> pl::PagedAttention::heads_of(const ggml_tensor *node) {
    if (node->op != GGML_OP_FLASH_ATTN_EXT) return {};
    const ggml_tensor *queries = node->src[0], *sinks = node->src[4];
    const Heads heads{static_cast<int32_t>(queries->ne[2]), static_cast<int32_t>(node->src[1]->ne[2]),
                      static_cast<int32_t>(queries->ne[0])};
    auto is_plain_cache = [&](const ggml_tensor *cache) {
        const size_t head_bytes = heads.width * sizeof(uint16_t);
        return cache->type == GGML_TYPE_F16 && cache->ne[0] == heads.width && cache->ne[2] == heads.kv_count &&
               cache->nb[2] == head_bytes && cache->nb[1] == heads.kv_count * head_bytes;
    };
    const bool has_alibi = parameter(node, 1) != 0;
    const bool suits = !has_alibi && queries->type == GGML_TYPE_F32 && queries->nb[0] == sizeof(float) &&
                       queries->ne[3] == 1 && is_plain_cache(node->src[1]) && is_plain_cache(node->src[2]) &&
                       (!sinks || sinks->type == GGML_TYPE_F32) && heads.group() <= tile_queries(1, heads.width);
    return suits ? std::optional(heads) : std::nullopt;
}

size_t pl::PagedAttention::bytes_for(const AttentionShape &shape) {
    Carver measure;
    AttentionCall call;
    lay_out(shape, measure, call);
    return measure.used;
}

pl::PagedAttention::PagedAttention(const Gpu &gpu, const AttentionShape &shape)
    : gpu(gpu), shape(shape), memory(Memory::on(gpu, bytes_for(shape))) {
    Carver parts{memory.at<char>()};
    plan_room = lay_out(shape, parts, call);
    staging.resize(parts.used - offset_of(plan_room));
    std::vector<int32_t> numbers(Tiling(shape, shape.batch, false).most_tiles());
    std::iota(numbers.begin(), numbers.end(), 0);
    memory.write(gpu, offset_of(call.counting), numbers.data(), numbers.size() * sizeof(int32_t));
}

void pl::PagedAttention::prepare(CellTables &tables, bool decodes) {
    const Tiling tiling(shape, tables.sights.size(), decodes);
    Carver here{staging.data()}, there{plan_room};
    AttentionCall staged;
    tiling.lay_out(here, staged), tiling.lay_out(there, call);
    tiling.plan(tables, staged);

    TableChange *changes = here.take<TableChange>(0);
    int32_t count = 0;
    for (const Sight &sight : tables.sights) {
        auto &[cells, copied] = tables.slots[sight.slot];
        const int32_t size = cells.size(), base = sight.slot * shape.longest;
        if (size > shape.longest) throw std::runtime_error("a sequence is longer than its cell table");
        if (size - copied > most_changes) {
            memory.write(gpu, offset_of(call.table + base + copied), &cells[copied], (size - copied) * sizeof(int32_t));
            copied = size;
        }
        for (; copied < size; copied++) changes[count++] = {base + copied, cells[copied]};
    }
    memory.write(gpu, offset_of(plan_room), staging.data(), here.used + count * sizeof(TableChange));
    if (count > 0)
        Gpu::require(gpu.kernels.change_table(gpu.stream, call.table, there.take<TableChange>(count), count));
}

void pl::PagedAttention::launch(const ggml_tensor *node) const {
    const ggml_tensor *queries = node->src[0], *sinks = node->src[4];
    GGML_ASSERT(queries->ne[1] == call.tokens);
    AttentionCall layer = call;
    layer.scale = parameter(node, 0), layer.cap = parameter(node, 2);
    layer.queries = static_cast<const float *>(queries->data);
    layer.query_token_step = queries->nb[1] / sizeof(float), layer.query_head_step = queries->nb[2] / sizeof(float);
    layer.keys = static_cast<uint16_t *>(node->src[1]->data),
    layer.values = static_cast<uint16_t *>(node->src[2]->data);
    layer.sinks = sinks ? static_cast<const float *>(sinks->data) : nullptr;
    layer.result = static_cast<float *>(node->data);
    Gpu::require(gpu.kernels.attend(gpu.stream, layer));
}
