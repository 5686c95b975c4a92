// A float tensor as a list of items, usually tokens, each of which is one or more rows.
#pragma once

#include "schedule.h"

namespace pl {

struct TensorRows {
    char *data;
    int32_t width, items, rows_each;
    size_t item_stride, row_stride;

    static bool suits(const ggml_tensor *tensor) {
        return tensor->type == GGML_TYPE_F32 && tensor->nb[0] == sizeof(float) && tensor->ne[3] == 1;
    }

    explicit TensorRows(const ggml_tensor *tensor)
        : data(static_cast<char *>(tensor->data)), width(tensor->ne[0]), items(tensor->ne[tensor->ne[2] > 1 ? 2 : 1]),
          rows_each(tensor->ne[2] > 1 ? tensor->ne[1] : 1), item_stride(tensor->nb[tensor->ne[2] > 1 ? 2 : 1]),
          row_stride(tensor->nb[1]) {}

    float *row(int32_t item, int32_t index) const {
        return reinterpret_cast<float *>(data + item * item_stride + index * row_stride);
    }
    int64_t elements() const { return int64_t{width} * items * rows_each; }

    Access access() const {
        const size_t item_bytes = (rows_each - 1) * row_stride + width * sizeof(float);
        return {reinterpret_cast<uintptr_t>(data), (items - 1) * item_stride + item_bytes,
                item_bytes <= item_stride ? item_stride : 0};
    }

    // Calls `each(item, index)` for the rows of the items from `first` to `end`.
    template <class Each> void for_rows(int32_t first, int32_t end, Each each) const {
        for (int32_t item = first; item < end; item++) {
            for (int32_t index = 0; index < rows_each; index++) each(item, index);
        }
    }
};

}  // namespace pl
