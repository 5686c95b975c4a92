// Builds and runs small graphs, one after another, over the weights of a GGUF file on one device.
#include "network.h"

namespace {

constexpr size_t most_nodes = 2048;

}  // namespace

pl::Network::Network(const char *path, ggml_backend_dev_t device, const Threads &threads, bool packs,
                     const GgufWeights::Pads &pads)
    : gpu(device ? ggml_backend_dev_init(device, nullptr) : nullptr), backend(device ? gpu.get() : threads.backend),
      weights(path, backend, packs && !device, pads) {
    // The CPU takes any operation that the GPU lacks.
    ggml_backend_t backends[] = {backend, threads.backend};
    scheduler.reset(ggml_backend_sched_new(backends, nullptr, gpu ? 2 : 1, most_nodes, false, true));
}

ggml_backend_buffer_ptr pl::Network::allocate(ggml_context *tensors) const {
    ggml_backend_buffer_ptr made(ggml_backend_alloc_ctx_tensors(tensors, backend));
    require(made != nullptr, "there is not enough memory");
    return made;
}

ggml_context *pl::Network::begin() {
    ggml_backend_sched_reset(scheduler.get());
    if (arena) ggml_reset(arena.get());
    else arena.reset(ggml_init({most_nodes * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true}));
    graph = ggml_new_graph(arena.get());
    inputs.clear();
    return arena.get();
}

ggml_tensor *pl::Network::input(ggml_type type, int64_t width, int64_t rows, const void *data) {
    ggml_tensor *tensor = ggml_new_tensor_2d(arena.get(), type, width, rows);
    ggml_set_input(tensor);
    inputs.emplace_back(tensor, data);
    return tensor;
}

ggml_tensor *pl::Network::product(ggml_tensor *matrix, ggml_tensor *x) {
    require(matrix->ne[0] == x->ne[0], std::string(matrix->name) + " has the wrong shape");
    return ggml_mul_mat(arena.get(), matrix, x);
}

ggml_tensor *pl::Network::linear(const std::string &name, ggml_tensor *x) {
    return with(ggml_add, product(weight(name + ".weight"), x), name + ".bias");
}

ggml_tensor *pl::Network::norm(const std::string &name, ggml_tensor *x, bool centred, float epsilon) {
    x = (centred ? ggml_norm : ggml_rms_norm)(arena.get(), x, epsilon);
    return with(ggml_add, with(ggml_mul, x, name + ".weight"), name + ".bias");
}

ggml_tensor *pl::Network::with(decltype(ggml_add) operation, ggml_tensor *x, const std::string &name) {
    ggml_tensor *vector = find(name);
    if (!vector) return x;
    require(ggml_can_repeat(vector, x), name + " has the wrong shape");
    if (vector->type != GGML_TYPE_F32) vector = ggml_cast(arena.get(), vector, GGML_TYPE_F32);
    return operation(arena.get(), x, vector);
}

void pl::Network::store(ggml_tensor *x, ggml_tensor *kept, int64_t first) {
    require(ggml_nelements(x) % kept->ne[0] == 0, "a layer's result has the wrong shape");
    ggml_tensor *rows = rows_of(arena.get(), kept, first, ggml_nelements(x) / kept->ne[0]);
    ggml_build_forward_expand(graph, ggml_cpy(arena.get(), x, rows));
}

void pl::Network::run(ggml_tensor *result, float *out) {
    if (result) ggml_set_output(result), ggml_build_forward_expand(graph, result);
    require(ggml_backend_sched_alloc_graph(scheduler.get(), graph), "there is not enough memory");
    for (const auto &[tensor, data] : inputs) {
        if (tensor->buffer) ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
    }
    require(ggml_backend_sched_graph_compute(scheduler.get(), graph) == GGML_STATUS_SUCCESS, "its graph failed");
    if (result) ggml_backend_tensor_get(result, out, 0, ggml_nbytes(result));
}
