// The pool of threads that runs forward passes and sampling.
#pragma once

#include "plumbline.h"

namespace pl {

// ggml's compute threads. Sampling borrows them, since they are still spinning when a forward pass ends, and a
// second pool would have to fight them for the cores.
struct Threads {
    ggml_threadpool_t pool;
    ggml_backend_t backend;
    ggml_context *arena;
    ggml_cgraph *graph;
    const std::function<void()> *work;

    // Calls `each` for every index below `count`, in parallel.
    void for_each(int32_t count, const std::function<void(int32_t)> &each);
};

}  // namespace pl
