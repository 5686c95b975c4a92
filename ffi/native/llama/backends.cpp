// Loads ggml's back ends, and describes their devices.
#include "overrides/overrides.h"

#include <unistd.h>

namespace {

ggml_backend_reg_t loaded = nullptr;

// ggml itself loads a back end that GGML_BACKEND_PATH names.
ggml_backend_reg_t gpu_backend() { return loaded ? loaded : ggml_backend_reg_by_name("CUDA"); }

}  // namespace

// Loads the CPU module at `variant`, or if that is empty or absent, the best one in `folder`.
PL_EXPORT bool pl_backend_load_cpu(const char *folder, const char *variant) {
    return pl::guarded(false, [&] {
        pl::publish_overrides();
        if (access(variant, R_OK) != 0 || !ggml_backend_load(variant)) ggml_backend_load_all_from_path(folder);
        else if (const char *other = getenv("GGML_BACKEND_PATH")) ggml_backend_load(other);
        llama_backend_init();
        if (!ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)) return false;
        pl::tune_host_buffers();
        return true;
    });
}

// Loads a GPU's back end, whose devices are then the ones that are listed.
PL_EXPORT bool pl_backend_load(const char *path) {
    return pl::guarded(false, [&] { return (loaded = ggml_backend_load(path)) != nullptr; });
}

// -1 if no GPU's back end is loaded.
PL_EXPORT int32_t pl_gpu_count() {
    return gpu_backend() ? static_cast<int32_t>(ggml_backend_reg_dev_count(gpu_backend())) : -1;
}

PL_EXPORT ggml_backend_dev_t pl_gpu(int32_t index) { return ggml_backend_reg_dev_get(gpu_backend(), index); }

// `facts` receives the free and the total memory, and whether that memory is the host's.
PL_EXPORT int32_t pl_gpu_describe(ggml_backend_dev_t gpu, double *facts, char *name, int32_t capacity) {
    size_t free = 0, total = 0;
    ggml_backend_dev_memory(gpu, &free, &total);
    facts[0] = free, facts[1] = total, facts[2] = ggml_backend_dev_type(gpu) == GGML_BACKEND_DEVICE_TYPE_IGPU;
    return pl::copy_out(ggml_backend_dev_description(gpu), name, capacity);
}
