// A ggml graph for a test. Each tensor is a heap block of exactly its size, so that a sanitizer sees any overrun.
#pragma once

#include "harness.h"

#include <ggml-cpp.h>

#include <memory>

using Shape = std::vector<int64_t>;

class Graph {
  public:
    ggml_context *const c;

    Graph();

    // Every byte is 0xff, which is a NaN in each float type.
    ggml_tensor *blank(ggml_type type, const Shape &shape);
    // Random values from -`size` to `size`.
    ggml_tensor *noise(ggml_type type, const Shape &shape, float size = 1);
    // Floats in three dimensions, at times as a view with gaps between its rows and its matrices.
    ggml_tensor *spaced_noise(const Shape &shape, float size = 1);
    ggml_tensor *indices(ggml_type type, const Shape &shape, const std::function<int64_t(int64_t)> &value);

    // If it `reuses`, ggml's graph allocator places the nodes, and a later one takes the memory of an earlier one.
    void run(const std::vector<ggml_tensor *> &outputs, int threads, bool reuses = false);
    // The last graph, with whatever its inputs hold now. Our kernels may keep their plan for it.
    void run_again();
    // On any number of threads. Gives how many times the named kernel was used.
    int64_t run_counting(const std::string &kernel, const std::vector<ggml_tensor *> &outputs);

  private:
    std::vector<std::unique_ptr<void, void (*)(void *)>> blocks;
    std::vector<ggml_backend_buffer_ptr> buffers;
    ggml_context_ptr context;
    ggml_gallocr_ptr allocator;
    ggml_cgraph *graph;
    ggml_backend_t backend;

    void place(ggml_tensor *tensor);
};

// Rows are counted through all of the outer dimensions.
char *row_at(const ggml_tensor *tensor, int64_t row);
// A tensor that is not packed, row after row, as ggml decodes it.
std::vector<float> values_of(const ggml_tensor *tensor);
std::string bytes_of(const ggml_tensor *tensor);
