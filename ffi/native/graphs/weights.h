// The tensors of a GGUF file whose graph libllama does not have, read into one buffer of a device.
#pragma once

#include "plumbline.h"

#include <ggml-cpp.h>

namespace pl {

// Every tensor becomes a matrix: a convolution's kernel has a row for each output, and a stack of tables is one table.
class GgufWeights {
  public:
    // Whether a tensor may be padded with zeros along an axis. The fast kernels take only multiples of 32.
    using Pads = std::function<bool(const ggml_tensor *, int axis)>;

    // If it `packs`, our CPU kernels may rearrange the matrices.
    GgufWeights(const char *path, ggml_backend_t backend, bool packs, const Pads &pads = {});

    // Null if there is none.
    ggml_tensor *find(const std::string &name) const { return ggml_get_tensor(tensors.get(), name.c_str()); }
    ggml_tensor *get(const std::string &name) const;

  private:
    ggml_context_ptr tensors;
    ggml_backend_buffer_ptr buffer;
};

}  // namespace pl
