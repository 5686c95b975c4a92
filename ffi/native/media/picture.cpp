// Wraps the Rust decoder of pictures, for the engine and for the input workers.
#include "picture.h"

#include "plumbline.h"

#include <algorithm>
#include <mutex>
#include <stdexcept>

extern "C" {
using Complain = void (*)(void *reason, const char *text, size_t bytes);
bool rust_picture_measure(const uint8_t *file, size_t bytes, double *facts, Complain, void *reason);
bool rust_picture_decode(const uint8_t *file, size_t bytes, void **picture, Complain, void *reason);
bool rust_picture_tile(void *picture, const pl::Cut *cuts, size_t count, uint8_t *out, size_t bytes, Complain,
                       void *reason);
void rust_picture_free(void *picture);
}

namespace {

template <class Function, class... Arguments> void call(Function function, Arguments... arguments) {
    std::string reason;
    const Complain keep = [](void *to, const char *text, size_t bytes) {
        static_cast<std::string *>(to)->assign(text, bytes);
    };
    if (!function(arguments..., keep, &reason)) throw std::runtime_error(reason);
}

}  // namespace

struct pl::Picture::State {
    void *picture = nullptr;
};

pl::Picture::Picture(const uint8_t *file, size_t bytes) : state(std::make_unique<State>()) {
    if (bytes == 0) throw std::runtime_error("the file is empty");
    call(rust_picture_decode, file, bytes, &state->picture);
}

pl::Picture::~Picture() { rust_picture_free(state->picture); }

std::vector<uint8_t> pl::Picture::tile(const std::vector<Cut> &cuts) {
    if (cuts.empty() || cuts.back().width < 1 || cuts.back().height < 1) throw std::runtime_error("the tile is empty");
    std::vector<uint8_t> rgb(size_t{3} * cuts.back().width * cuts.back().height);
    call(rust_picture_tile, state->picture, cuts.data(), cuts.size(), rgb.data(), rgb.size());
    return rgb;
}

// Writes the width, the height and the bytes that decoding takes.
PL_EXPORT bool pl_picture_measure(const uint8_t *file, int32_t bytes, double *facts) {
    return pl::guarded(false, [&] {
        call(rust_picture_measure, file, bytes, facts);
        return true;
    });
}

// Calls that are `alone` take turns. The lock is here because a JavaScript thread can be ended while it holds one.
PL_EXPORT bool pl_picture_check(const uint8_t *file, int32_t bytes, bool alone) {
    static std::mutex turn;
    return pl::guarded(false, [&] {
        std::unique_lock lock(turn, std::defer_lock);
        if (alone) lock.lock();
        pl::Picture picture(file, bytes);
        return true;
    });
}

// Writes the tiles one after another. `counts` has the number of cuts in each.
PL_EXPORT bool pl_picture_tiles(const uint8_t *file, int32_t bytes, const pl::Cut *cuts, const int32_t *counts,
                                int32_t tiles, uint8_t *out) {
    return pl::guarded(false, [&] {
        pl::Picture picture(file, bytes);
        for (int32_t tile = 0; tile < tiles; cuts += counts[tile++]) {
            const auto rgb = picture.tile({cuts, cuts + counts[tile]});
            out = std::copy(rgb.begin(), rgb.end(), out);
        }
        return true;
    });
}
