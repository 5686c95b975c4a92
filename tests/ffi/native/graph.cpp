// Allocates, fills, runs and reads the tensors of a test's graph.
#include "graph.h"

#include <ggml-impl.h>

#include <cstdlib>
#include <cstring>

namespace {

constexpr size_t most_nodes = 512;

}  // namespace

Graph::Graph() : c(ggml_init({most_nodes * 1024, nullptr, true})), context(c) {}

void Graph::place(ggml_tensor *tensor) {
    if (tensor->buffer) return;
    if (tensor->view_src) return place(tensor->view_src), void(ggml_backend_view_init(tensor));
    void *block;
    GGML_ASSERT(posix_memalign(&block, 32, ggml_nbytes(tensor)) == 0);
    blocks.emplace_back(std::memset(block, 0xff, ggml_nbytes(tensor)), std::free);
    buffers.emplace_back(ggml_backend_cpu_buffer_from_ptr(block, ggml_nbytes(tensor)));
    ggml_backend_tensor_alloc(buffers.back().get(), tensor, block);
}

ggml_tensor *Graph::blank(ggml_type type, const Shape &shape) {
    ggml_tensor *tensor = ggml_new_tensor(c, type, shape.size(), shape.data());
    place(tensor);
    return tensor;
}

ggml_tensor *Graph::noise(ggml_type type, const Shape &shape, float size) {
    ggml_tensor *tensor = blank(type, shape);
    std::vector<float> values(ggml_nelements(tensor));
    for (float &value : values) value = size * dice.real();
    ggml_quantize_chunk(type, values.data(), tensor->data, 0, ggml_nrows(tensor), shape[0], nullptr);
    return tensor;
}

ggml_tensor *Graph::spaced_noise(const Shape &shape, float size) {
    if (dice.one_in(2)) return noise(GGML_TYPE_F32, shape, size);
    const int gap = dice.between(1, 9);
    ggml_tensor *all = noise(GGML_TYPE_F32, {shape[0] + gap, shape[1] + dice.between(0, 1), shape[2]}, size);
    ggml_tensor *view = ggml_view_3d(c, all, shape[0], shape[1], shape[2], all->nb[1], all->nb[2], gap * sizeof(float));
    place(view);
    return view;
}

ggml_tensor *Graph::indices(ggml_type type, const Shape &shape, const std::function<int64_t(int64_t)> &value) {
    ggml_tensor *tensor = blank(type, shape);
    for (int64_t i = 0; i < ggml_nelements(tensor); i++) {
        if (type == GGML_TYPE_I32) static_cast<int32_t *>(tensor->data)[i] = value(i);
        else static_cast<int64_t *>(tensor->data)[i] = value(i);
    }
    return tensor;
}

void Graph::run(const std::vector<ggml_tensor *> &outputs, int threads, bool reuses) {
    graph = ggml_new_graph_custom(c, most_nodes, false);
    for (ggml_tensor *output : outputs) {
        ggml_set_output(output->view_src ? output->view_src : output);
        ggml_build_forward_expand(graph, output);
    }
    if (reuses) {
        allocator.reset(ggml_gallocr_new(ggml_backend_cpu_buffer_type()));
        GGML_ASSERT(ggml_gallocr_alloc_graph(allocator.get(), graph));
    }
    for (int i = 0; !reuses && i < ggml_graph_n_nodes(graph); i++) place(ggml_graph_node(graph, i));
    // As ggml's scheduler marks each graph that it has placed.
    static uint64_t placed = 0;
    graph->uid = ++placed, backend = pool_of(threads).backend;
    run_again();
}

void Graph::run_again() { GGML_ASSERT(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS); }

int64_t Graph::run_counting(const std::string &kernel, const std::vector<ggml_tensor *> &outputs) {
    const int threads = dice.between(1, most_threads);
    describe("%d threads", threads);
    const int64_t before = uses(kernel);
    run(outputs, threads);
    return uses(kernel) - before;
}

char *row_at(const ggml_tensor *tensor, int64_t row) {
    const int64_t each = tensor->ne[1];
    return static_cast<char *>(tensor->data) + row % each * tensor->nb[1] + row / each * tensor->nb[2];
}

std::vector<float> values_of(const ggml_tensor *tensor) {
    const int64_t width = tensor->ne[0];
    std::vector<float> values(ggml_nelements(tensor));
    for (int64_t row = 0; row < ggml_nrows(tensor); row++) {
        float *out = &values[row * width];
        if (tensor->type == GGML_TYPE_F32) std::memcpy(out, row_at(tensor, row), width * sizeof(float));
        else ggml_get_type_traits(tensor->type)->to_float(row_at(tensor, row), out, width);
    }
    return values;
}

std::string bytes_of(const ggml_tensor *tensor) { return {static_cast<char *>(tensor->data), ggml_nbytes(tensor)}; }
