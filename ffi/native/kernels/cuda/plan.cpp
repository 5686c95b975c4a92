// Cuts a pass's attention into tiles for the GPU.
#include "plan.h"

#include <algorithm>

namespace {

// FlashInfer reads up to this many cells at a time, so a part is a multiple of it.
constexpr int32_t part_step = 128;
// Two blocks fit on a multiprocessor, and a second round evens out their lengths.
constexpr int32_t blocks_per_multiprocessor = 4;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Span {
    int32_t first, tokens;
    pl::Sight sight;
};

}  // namespace

pl::Tiling::Tiling(const AttentionShape &shape, int32_t tokens, bool decodes)
    : shape(shape), tokens(tokens),
      spare(divide_up(blocks_per_multiprocessor * shape.multiprocessors, shape.heads.kv_count)) {
    for (int32_t kind = 0; kind < tile_kinds; kind++) {
        tile_tokens[kind] = tile_queries(kind, shape.heads.width) / shape.heads.group();
    }
    const bool has_small = tile_tokens[0] > 0, has_large = !has_small || !decodes;
    longest_small = has_large ? 2 * tile_tokens[0] : tokens;
    const int32_t large_runs = std::min(shape.slots, tokens / (longest_small + 1));
    capacity[0] = has_small ? (has_large ? std::min(tokens, 2 * shape.slots) : tokens) + spare : 0;
    capacity[1] = large_runs > 0 ? tokens / tile_tokens[1] + large_runs + spare : 0;
}

int32_t pl::Tiling::most_tiles() const { return 2 * tokens + spare; }
int32_t pl::Tiling::most_rows() const { return tokens + spare * (tile_tokens[0] + tile_tokens[1]); }

void pl::Tiling::lay_out(Carver &memory, AttentionCall &call) const {
    call.heads = shape.heads, call.tokens = tokens;
    call.token_plans = memory.take<TokenPlan>(tokens);
    for (int32_t kind = 0; kind < tile_kinds; kind++) {
        Tiles &tiles = call.tiles[kind];
        tiles.capacity = capacity[kind];
        for (int32_t **list :
             {&tiles.first_token, &tiles.tokens, &tiles.first_entry, &tiles.entries, &tiles.first_row}) {
            *list = memory.take<int32_t>(tiles.capacity + 1);
        }
        tiles.is_used = memory.take<bool>(tiles.capacity);
    }
}

void pl::Tiling::plan(const CellTables &tables, const AttentionCall &call) const {
    std::vector<Span> spans[tile_kinds];
    int64_t entries[tile_kinds] = {};
    for (int32_t first = 0, end; first < tokens; first = end) {
        end = tables.end_of_run(first);
        const int32_t kind = end - first > longest_small;
        // Backwards, since a prompt's last tokens see the most, and should start first.
        for (int32_t last = end; last > first; last -= tile_tokens[kind]) {
            const int32_t start = std::max(first, last - tile_tokens[kind]);
            const Sight sight = tables.joint_sight(start, last);
            spans[kind].push_back({start, last - start, sight});
            entries[kind] += sight.end - sight.begin;
        }
    }
    int32_t row = 0;
    for (int32_t kind = 0; kind < tile_kinds; kind++) {
        const Tiles &tiles = call.tiles[kind];
        const int32_t part_size = divide_up(divide_up(entries[kind], spare), part_step) * part_step;
        int32_t tile = 0;
        for (const auto [first, count, sight] : spans[kind]) {
            const int32_t base = sight.slot * shape.longest, parts = divide_up(sight.end - sight.begin, part_size);
            if (tile + parts > tiles.capacity) throw std::runtime_error("a slot's tokens are scattered in the batch");
            for (int32_t i = 0; i < count; i++) {
                const Sight own = tables.sights[first + i];
                call.token_plans[first + i] = {base + own.begin, own.end - own.begin, row + i, count, parts};
            }
            for (int32_t begin = sight.begin; begin < sight.end; begin += part_size, tile++, row += count) {
                tiles.first_token[tile] = first, tiles.tokens[tile] = count, tiles.first_row[tile] = row;
                tiles.first_entry[tile] = base + begin, tiles.entries[tile] = std::min(part_size, sight.end - begin);
            }
        }
        for (int32_t i = 0; i < tiles.capacity; i++) tiles.is_used[i] = i < tile;
        tiles.first_entry[tiles.capacity] = shape.slots * shape.longest;
    }
}
