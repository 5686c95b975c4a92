// Decodes a picture, and cuts tiles from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace pl {

// As `packCuts` in ffi/picture.ts writes it.
struct Cut {
    int32_t left, top, box_width, box_height, width, height, filter;
};

// Any one thread may use it at a time. Its methods throw std::runtime_error.
class Picture {
  public:
    // The file may be freed afterwards. Its size is not limited here: the input workers have done that.
    Picture(const uint8_t *file, size_t bytes);
    ~Picture();

    // Rows of RGB bytes, of the last cut's size. Tiles that begin with the same cuts share that work.
    std::vector<uint8_t> tile(const std::vector<Cut> &cuts);

  private:
    struct State;
    std::unique_ptr<State> state;
};

}  // namespace pl
