// Decodes an image and cuts its tiles on a thread of its own, since a large one takes longer than a step may.
#include "media/picture.h"
#include "plumbline.h"

#include <chrono>
#include <cstring>
#include <future>

struct Cutting {
    std::shared_future<std::vector<std::vector<uint8_t>>> tiles;
};

// Tile i has `counts[i]` of the cuts.
PL_EXPORT Cutting *pl_cutting_new(const uint8_t *file, int32_t bytes, const pl::Cut *cuts, const int32_t *counts,
                                  int32_t tiles) {
    return pl::guarded<Cutting *>(nullptr, [&] {
        std::vector<std::vector<pl::Cut>> plans;
        for (int32_t i = 0; i < tiles; cuts += counts[i++]) plans.emplace_back(cuts, cuts + counts[i]);
        auto cut = [copy = std::vector<uint8_t>(file, file + bytes), plans = std::move(plans)] {
            pl::Picture picture(copy.data(), copy.size());
            std::vector<std::vector<uint8_t>> made;
            for (const auto &plan : plans) made.push_back(picture.tile(plan));
            return made;
        };
        return new Cutting{std::async(std::launch::async, std::move(cut))};
    });
}

PL_EXPORT bool pl_cutting_is_over(const Cutting *cutting) {
    return cutting->tiles.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

PL_EXPORT bool pl_cutting_copy(const Cutting *cutting, int32_t tile, uint8_t *out, int32_t capacity) {
    return pl::guarded(false, [&] {
        const std::vector<uint8_t> &pixels = cutting->tiles.get().at(tile);
        std::memcpy(out, pixels.data(), std::min<size_t>(pixels.size(), capacity));
        return true;
    });
}

// Waits for the thread.
PL_EXPORT void pl_cutting_free(Cutting *cutting) { delete cutting; }
