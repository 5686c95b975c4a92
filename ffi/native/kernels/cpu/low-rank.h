// The nodes that add a LoRA adapter's part to a product, on our CPU kernels.
#pragma once

#include "schedule.h"

namespace pl {

// Whether the kernels are on, and take this pair of f16 matrices.
bool suits_low_rank(const ggml_tensor *a, const ggml_tensor *b);
// Copies B's rows into `b`, in the order in which the kernel reads them. ggml cannot use it after that.
void pack_low_rank(ggml_tensor *b, const uint16_t *rows);
// product + B A inputs, in the place of `product`, where B is packed.
ggml_tensor *build_low_rank(ggml_context *c, ggml_tensor *product, ggml_tensor *a, ggml_tensor *b, ggml_tensor *inputs);
// Takes a node if `build_low_rank` made it.
bool add_low_rank(ggml_tensor *node, Schedule &schedule);

}  // namespace pl
