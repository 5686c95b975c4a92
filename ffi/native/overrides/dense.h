#pragma once

#include "plumbline.h"

#include <map>
#include <memory>

namespace pl {

// A row of any tensor, as floats.
void read_row(const ggml_tensor *tensor, int64_t row, float *out);

// Runs an encoder's F32 and F16 dense layers on the CPU, which is most of its time. ggml takes a dot product for each
// output, and its prebuilt kernel keeps the sums in memory. Weights that are laid out by column need neither.
class DenseLayers {
  public:
    // The weights of `panel` neighbouring outputs for one input.
    static constexpr int64_t panel = 64;
    struct alignas(64) Column {
        float weights[panel];
    };

    // A ggml_backend_sched_eval_callback. It sees each node before it runs, and makes a dense layer's a custom one.
    static bool take_over(ggml_tensor *node, bool asking, void *self);

  private:
    std::map<const ggml_tensor *, std::unique_ptr<Column[]>> packed;

    Column *columns_of(const ggml_tensor *weights);
};

}  // namespace pl
