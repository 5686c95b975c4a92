// The library of CUDA kernels, for the host. Our own arithmetic is the very code that nvcc compiles. FlashInfer's
// kernel is a plain loop that reads and writes what tiles.cu tells it to. PRETEND_FAULT breaks one part.
#include "kernels/cuda/device/attention-parts.h"
#include "kernels/cuda/device/row-picker.h"
#include "stream.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

namespace {

bool has_fault(const std::string &name) { return getenv("PRETEND_FAULT") && name == getenv("PRETEND_FAULT"); }

// Lanes run in a scrambled order, so that one that leans on another's work goes wrong.
template <int32_t count> struct Lanes {
    static constexpr int32_t lanes = count;

    bool leads() const { return true; }
    template <class Work> void each(Work work) const {
        for (int32_t i = 0; i < lanes; i++) work((i * 37 + 11) % lanes);
    }
    template <class Total, class Work> Total gather(const Total &zero, Work work) const {
        Total all = zero;
        each([&](int32_t lane) {
            Total own = zero;
            work(lane, own);
            all.merge(own);
        });
        return all;
    }
    template <class Work> void each_warp(int32_t items, Work work) const {
        for (int32_t index = items - 1; index >= 0; index--) work(index, Lanes<pl::warp_lanes>());
    }
};

void attend_tile(const pl::AttentionCall &call, const pl::Tiles &tiles, int32_t tile, int32_t queries) {
    const auto [heads, kv_heads, width] = call.heads;
    const pl::TileView view(tiles, tile, call.token_plans, call.scale, call.cap);
    if (view.tokens * call.heads.group() > queries ||
        view.first_entry + view.entries > tiles.first_entry[tiles.capacity])
        abort();
    auto halves = [](uint16_t *data) { return reinterpret_cast<_Float16 *>(data); };
    std::vector<float> scores(view.entries), sum(width);
    for (int32_t vector = 0; vector < view.tokens * heads; vector++) {
        const int32_t token = vector / heads, kv_head = vector % heads / call.heads.group();
        const _Float16 *query = halves(call.narrow_queries) + (tiles.first_token[tile] * heads + vector) * width;
        auto cached = [&](uint16_t *cache, int32_t entry) {
            return halves(cache) + (int64_t{call.table[view.first_entry + entry]} * kv_heads + kv_head) * width;
        };
        for (int32_t entry = 0; entry < view.entries; entry++) {
            float product = 0;
            const _Float16 *key = cached(call.keys, entry);
            for (int32_t i = 0; i < width; i++) product += float(query[i]) * float(key[i]);
            if (view.inner > 0) product = std::tanh(product * view.inner);
            scores[entry] = view.sees(token, entry) ? product * view.outer : -INFINITY;
        }
        const float top = *std::max_element(scores.begin(), scores.end());
        float total = 0;
        std::fill(sum.begin(), sum.end(), 0);
        for (int32_t entry = 0; entry < view.entries; entry++) {
            const float weight = std::exp2(scores[entry] - top);
            const _Float16 *value = cached(call.values, has_fault("kernel") && entry == 5 ? 4 : entry);
            for (int32_t i = 0; i < width; i++) sum[i] += weight * float(value[i]);
            total += weight;
        }
        // A token that sees none of the tile gets NaNs, which nothing may read.
        const int64_t row = int64_t{tiles.first_row[tile]} * heads + vector;
        for (int32_t i = 0; i < width; i++) halves(call.partials)[row * width + i] = sum[i] / total;
        call.log_totals[row] = top == -INFINITY ? top : top + std::log2(total);
    }
}

const char *enqueue(void *stream, std::function<void()> work) {
    static_cast<Stream *>(stream)->queue.push_back(work);
    return nullptr;
}

const pl::DeviceKernels kernels = {
    pl::calls_version,
    [](int32_t width, int32_t *multiprocessors) -> const char * {
        *multiprocessors = 6;
        return width == 64 || width == 128 || width == 256 ? nullptr : "no kernel has heads of that width";
    },
    [](void *stream, int32_t *table, const pl::TableChange *changes, int32_t count) {
        return enqueue(stream, [=] {
            for (int32_t i = 0; i < count; i++) table[changes[i].entry] = changes[i].cell;
        });
    },
    [](void *stream, const pl::AttentionCall &call) -> const char * {
        // No test or warm-up has a pass of this size.
        if (has_fault("crash") || (has_fault("later") && call.tokens == 22)) abort();
        if (has_fault("launch")) return "too many resources requested for launch";
        if (auto *captured = static_cast<Stream *>(stream)->captured) captured->push_back(call);
        // Only the model's own passes have fewer tokens than this.
        if (!has_fault("decode") || call.tokens > 4) attend(call);
        return nullptr;
    },
    [](void *stream, const pl::PickCall *calls, pl::Picked *results, int32_t count) {
        return enqueue(stream, [=] {
            const auto summary = std::make_unique<pl::RowSummary>();
            for (int32_t i = 0; i < count; i++) {
                pl::PickCall call = calls[i];
                call.key += has_fault("sampler");
                pl::RowPicker<Lanes<128>>({}, *summary, call).run(results[i]);
            }
        });
    },
};

}  // namespace

void attend(const pl::AttentionCall &call) {
    for (int32_t at = 0; at < element_count(call); at++) pl::narrow_query<_Float16>(call, at);
    for (int32_t kind = 0; kind < pl::tile_kinds; kind++) {
        const pl::Tiles &tiles = call.tiles[kind];
        for (int32_t block = 0; block < tiles.capacity; block++) {
            if (call.zeros[block] != 0) abort();
            if (tiles.is_used[block])
                attend_tile(call, tiles, call.counting[block], pl::tile_queries(kind, call.heads.width));
        }
    }
    for (int32_t at = 0; at < element_count(call); at++) pl::join_parts<_Float16>(call, at);
}

const pl::DeviceKernels *pl_device_kernels() { return &kernels; }
