// Scratch memory that lasts from graph to graph, since fresh pages are slow.
#pragma once

#include "schedule.h"

namespace pl {

class Room {
  public:
    // On a cache line's boundary.
    char *data() const { return reinterpret_cast<char *>(lines.get()); }

    // The memory may move, and lose what it held. So a schedule knows it by an address that no tensor has.
    Access reserve(size_t bytes) {
        if (bytes > size) lines.reset(new Line[bytes / sizeof(Line) + 1]), size = bytes;
        return {name, bytes, 0};
    }

  private:
    struct alignas(64) Line {
        char bytes[64];
    };
    static inline std::atomic<uintptr_t> rooms = 0;

    const uintptr_t name = uintptr_t{1} << 63 | rooms++ << 40;
    std::unique_ptr<Line[]> lines;
    size_t size = 0;
};

}  // namespace pl
