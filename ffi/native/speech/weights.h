// The tensors of a GGUF file, read into one buffer of a device.
#pragma once

#include <ggml-cpp.h>

#include <string>

namespace pl {

class GgufWeights {
  public:
    // If it `packs`, our CPU kernels may rearrange the matrices.
    GgufWeights(const char *path, ggml_backend_t backend, bool packs);

    ggml_tensor *find(const std::string &name) const { return ggml_get_tensor(tensors.get(), name.c_str()); }
    ggml_tensor *get(const std::string &name) const;

  private:
    ggml_context_ptr tensors;
    ggml_backend_buffer_ptr buffer;
};

}  // namespace pl
