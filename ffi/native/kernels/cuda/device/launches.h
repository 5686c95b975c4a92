// What the files of the CUDA library share.
#pragma once

#include "kernels/cuda/calls.h"

#include <cuda_runtime.h>

namespace pl {

// tiles.cu is compiled once for each width and kind of tile.
template <int32_t width, int32_t kind> cudaError_t launch_tiles(cudaStream_t stream, const AttentionCall &call);

cudaError_t launch_picks(cudaStream_t stream, const PickCall *calls, Picked *results, int32_t count);

}  // namespace pl
