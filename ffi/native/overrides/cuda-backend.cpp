// Opens the library of CUDA kernels, and stands in for two functions that ggml's CUDA back end calls.
#include "original.h"
#include "paging.h"
#include "plumbline.h"

struct ggml_backend_cuda_context;

namespace {

const pl::DeviceKernels *kernels = nullptr;

ggml_backend_dev_t first_gpu() { return ggml_backend_reg_dev_get(ggml_backend_reg_by_name("CUDA"), 0); }

auto stream_finder() {
    return pl::original<void *(void *, int device, int stream)>(first_gpu(),
                                                                "_ZN25ggml_backend_cuda_context6streamEii");
}

}  // namespace

// Call it once the CUDA back end is loaded.
PL_EXPORT bool pl_cuda_kernels_open(const char *path) {
    return pl::guarded(false, [&] {
        void *library = dlopen(path, RTLD_NOW);
        const auto list =
            library ? reinterpret_cast<decltype(&pl_device_kernels)>(dlsym(library, "pl_device_kernels")) : nullptr;
        if (!list) throw std::runtime_error(dlerror());
        if (list()->version != pl::calls_version) throw std::runtime_error("it is of another version");
        if (!stream_finder()) throw std::runtime_error("the CUDA back end does not show its stream");
        kernels = list();
        return true;
    });
}

std::optional<pl::Gpu> pl::gpu_for(ggml_backend_t backend) {
    if (!kernels || ggml_backend_get_device(backend) != first_gpu()) return {};
    return Gpu{backend, *kernels, stream_finder()(backend->context, 0, 0)};
}

PL_OVERRIDE void ggml_cuda_flash_attn_ext(ggml_backend_cuda_context &context, ggml_tensor *node) {
    static const auto attend = pl::original<decltype(ggml_cuda_flash_attn_ext)>(
        first_gpu(), "_Z24ggml_cuda_flash_attn_extR25ggml_backend_cuda_contextP11ggml_tensor");
    const pl::PagedAttention *ours = pl::AttentionRouter::current ? pl::AttentionRouter::current->route(node) : nullptr;
    ours ? ours->launch(node) : attend(context, node);
}

// The back end drops a graph that it has not replayed for 10 s. Ours are few, and each should be captured only once.
PL_OVERRIDE int64_t ggml_time_us() {
    static const auto now = pl::original<decltype(ggml_time_us)>("ggml_time_us");
    return pl::Paging::active && pl::Paging::active->sampler ? 0 : now();
}
