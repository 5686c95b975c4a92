// The weights of a GGUF file that libllama does not run, on one device, and the graphs that use them.
#include "network.h"
#include "kernels/cpu/packing.h"

#include <fstream>

namespace {

constexpr size_t most_nodes = 2048;

void reshape(ggml_tensor *tensor, int64_t width, int64_t rows) {
    tensor->ne[0] = width, tensor->ne[1] = rows, tensor->ne[2] = tensor->ne[3] = 1;
    tensor->nb[1] = ggml_row_size(tensor->type, width), tensor->nb[2] = tensor->nb[3] = tensor->nb[1] * rows;
}

}  // namespace

pl::Network::Network(const char *path, ggml_backend_dev_t device, const Threads &threads, bool packs, const Pads &pads)
    : gpu(device ? ggml_backend_dev_init(device, nullptr) : nullptr), backend(device ? gpu.get() : threads.backend) {
    require(backend, "the GPU cannot be opened");
    ggml_context *tensors = nullptr;
    const gguf_context_ptr header(gguf_init_from_file(path, {true, &tensors}));
    require(header != nullptr, "its header cannot be read");
    weights.reset(tensors);
    // Each tensor as it is in the file.
    std::vector<ggml_tensor> stored;
    for (auto *each = ggml_get_first_tensor(tensors); each; each = ggml_get_next_tensor(tensors, each)) {
        require(!ggml_is_empty(each), std::string(each->name) + " is empty");
        const int64_t width = each->ne[3] > 1 ? ggml_nelements(each) / each->ne[3] : each->ne[0];
        reshape(each, width, ggml_nelements(each) / width);
        stored.push_back(*each);
        auto size = [&](int axis) { return pads && pads(each, axis) ? GGML_PAD(each->ne[axis], 32) : each->ne[axis]; };
        reshape(each, size(0), size(1));
    }
    buffer = allocate(tensors);
    ggml_backend_buffer_set_usage(buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);

    std::ifstream file(path, std::ios::binary);
    std::vector<char> staging;
    for (const ggml_tensor &source : stored) {
        ggml_tensor *tensor = weight(source.name);
        const int64_t index = gguf_find_tensor(header.get(), source.name);
        file.seekg(gguf_get_data_offset(header.get()) + gguf_get_tensor_offset(header.get(), index));
        staging.assign(ggml_nbytes(tensor), 0);
        for (int64_t row = 0; row < source.ne[1]; row++) file.read(staging.data() + row * tensor->nb[1], source.nb[1]);
        require(file.good(), "it is cut short");
        ggml_backend_tensor_set(tensor, staging.data(), 0, staging.size());
        if (packs && !gpu) allow_packing(tensor);
    }
    // The CPU takes any operation that the GPU lacks.
    ggml_backend_t backends[] = {backend, threads.backend};
    scheduler.reset(ggml_backend_sched_new(backends, nullptr, gpu ? 2 : 1, most_nodes, false, true));
}

ggml_tensor *pl::Network::weight(const std::string &name) const {
    ggml_tensor *found = find(name);
    require(found, "it has no tensor " + name);
    return found;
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
