// Rearranges a model's matrices into panels, in place, when a product first uses them.
//
// Rows past the last whole panel stay as they are. A matrix that a graph uses in any way that our kernels do not cover
// is unpacked for good, so ggml never sees a packed one. The state is kept in the tensor's `extra`.
#pragma once

#include "schedule.h"

namespace pl {

// For a tensor in writable host memory, which only CPU graphs and `read_row` will read.
void allow_packing(ggml_tensor *weights);
bool may_pack(const ggml_tensor *weights);
bool is_packed(const ggml_tensor *weights);
// How many rows of each of its matrices are in panels.
int32_t packed_rows(const ggml_tensor *weights);

// These add steps if there is anything to do.
void pack(ggml_tensor *weights, Schedule &schedule);
void forbid_packing(ggml_tensor *weights, Schedule &schedule);

// A row of any matrix, on any device, as floats.
void read_row(const ggml_tensor *tensor, int64_t row, float *out);
// The same for one in host memory, whose first `packed` rows are in panels.
void read_host_row(const ggml_tensor *tensor, int32_t packed, int64_t row, float *out);

}  // namespace pl
