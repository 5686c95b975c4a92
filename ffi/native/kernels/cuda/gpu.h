// The GPU as the paged path uses it: our kernels, and memory and a stream that ggml's back end owns.
#pragma once

#include "calls.h"

#include <ggml-backend.h>
#include <ggml-cpp.h>

#include <stdexcept>

namespace pl {

struct Gpu {
    ggml_backend_t backend;
    const DeviceKernels &kernels;
    void *stream;

    // Takes what a kernel's function gave.
    static void require(const char *failure) {
        if (failure) throw std::runtime_error(failure);
    }
};

// Zeroed bytes on the GPU, or in host memory that it can copy to while the host goes on.
class Memory {
  public:
    Memory() = default;
    Memory(ggml_backend_buffer_type_t type, size_t bytes) : buffer(ggml_backend_buft_alloc_buffer(type, bytes)) {
        if (!buffer) throw std::runtime_error("there is no room for its buffers");
        ggml_backend_buffer_clear(buffer.get(), 0);
    }

    static Memory on(const Gpu &gpu, size_t bytes) {
        return {ggml_backend_get_default_buffer_type(gpu.backend), bytes};
    }
    static Memory beside(const Gpu &gpu, size_t bytes) {
        auto *pinned = ggml_backend_dev_host_buffer_type(ggml_backend_get_device(gpu.backend));
        return {pinned ? pinned : ggml_backend_cpu_buffer_type(), bytes};
    }

    size_t size() const { return buffer ? ggml_backend_buffer_get_size(buffer.get()) : 0; }
    template <class T> T *at(size_t offset = 0) const {
        return reinterpret_cast<T *>(static_cast<char *>(ggml_backend_buffer_get_base(buffer.get())) + offset);
    }

    // A tensor of the same shape as `model`, at `offset`.
    ggml_tensor like(const ggml_tensor &model, size_t offset) const {
        ggml_tensor tensor{model.type, buffer.get()};
        for (int i = 0; i < GGML_MAX_DIMS; i++) tensor.ne[i] = model.ne[i], tensor.nb[i] = model.nb[i];
        tensor.data = at<char>(offset);
        GGML_ASSERT(offset + ggml_nbytes(&tensor) <= size());
        return tensor;
    }

    // Both take their turn in the stream. CUDA has read memory that is not pinned by the time that `write` returns.
    void write(const Gpu &gpu, size_t offset, const void *from, size_t bytes) const {
        ggml_tensor tensor = all();
        ggml_backend_tensor_set_async(gpu.backend, &tensor, from, offset, bytes);
    }
    void read(const Gpu &gpu, size_t offset, void *to, size_t bytes) const {
        const ggml_tensor tensor = all();
        ggml_backend_tensor_get_async(gpu.backend, &tensor, to, offset, bytes);
    }

  private:
    ggml_backend_buffer_ptr buffer;

    ggml_tensor all() const {
        const size_t bytes = size();
        return like({GGML_TYPE_I8, nullptr, {static_cast<int64_t>(bytes), 1, 1, 1}, {1, bytes, bytes, bytes}}, 0);
    }
};

// Hands out the parts of one piece of memory in turn. With no base, it only measures.
struct Carver {
    char *base = nullptr;
    size_t used = 0;

    template <class T> T *take(size_t count) {
        const size_t offset = used;
        used += (count * sizeof(T) + 15) / 16 * 16;
        return base ? reinterpret_cast<T *>(base + offset) : nullptr;
    }
};

}  // namespace pl
