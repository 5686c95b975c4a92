// Builds and runs small graphs, one after another, over the weights of a GGUF file on one device.
#pragma once

#include "llama/threads.h"
#include "weights.h"

#include <vector>

namespace pl {

// Its methods throw if a tensor is absent or has the wrong shape.
class Network {
  public:
    // On the CPU if `gpu` is null.
    Network(const char *path, ggml_backend_dev_t gpu, const Threads &threads, bool packs, const GgufWeights::Pads &pads);

    ggml_tensor *find(const std::string &name) const { return weights.find(name); }
    ggml_tensor *weight(const std::string &name) const { return weights.get(name); }
    // Gives the tensors of `arena` room on the device, where they keep their values between graphs.
    ggml_backend_buffer_ptr allocate(ggml_context *arena) const;

    // Starts a graph, whose nodes are to be made in the arena that is returned.
    ggml_context *begin();
    // `data` must last until `run`.
    ggml_tensor *input(ggml_type type, int64_t width, int64_t rows, const void *data);
    // NAME.weight, then NAME.bias if there is one.
    ggml_tensor *linear(const std::string &name, ggml_tensor *x);
    ggml_tensor *product(ggml_tensor *matrix, ggml_tensor *x);
    // A LayerNorm if it is `centred`, and otherwise an RMSNorm. Then NAME.weight and NAME.bias, if there are such.
    ggml_tensor *norm(const std::string &name, ggml_tensor *x, bool centred, float epsilon);
    // Applies ggml_add or its like to every row of `x` and the named vector, if there is one.
    ggml_tensor *with(decltype(ggml_add) operation, ggml_tensor *x, const std::string &name);
    // Copies a matrix to the rows of `kept` from `first` on.
    void store(ggml_tensor *x, ggml_tensor *kept, int64_t first);
    // Computes all that was stored, and `result` into `out`.
    void run(ggml_tensor *result = nullptr, float *out = nullptr);

  private:
    ggml_backend_ptr gpu;
    ggml_backend_t backend;
    const GgufWeights weights;
    ggml_backend_sched_ptr scheduler;

    ggml_context_ptr arena;
    ggml_cgraph *graph = nullptr;
    std::vector<std::pair<ggml_tensor *, const void *>> inputs;
};

// `count` rows of a matrix, from `first` on.
inline ggml_tensor *rows_of(ggml_context *arena, ggml_tensor *matrix, int64_t first, int64_t count) {
    return ggml_view_2d(arena, matrix, matrix->ne[0], count, matrix->nb[1], first * matrix->nb[1]);
}

}  // namespace pl
