// Plans the operations that work on each token's own rows: residuals, norms, SwiGLU, RoPE and writes to the KV cache.
// They are no quicker than ggml's one by one, but a chain of them needs no barrier, and RoPE's sines are taken once.
#pragma once

#include "schedule.h"

namespace pl {

// Gives the cosines and sines that a RoPE node applies: a row for each token, as RowKernels reads them.
using AngleSource = std::function<const float *(const ggml_tensor *rope)>;

// False if the node is not of a kind that is handled here.
bool add_row_operation(const ggml_tensor *node, Schedule &schedule, const AngleSource &angles);

}  // namespace pl
