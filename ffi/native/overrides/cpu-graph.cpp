// Swaps some nodes of a forward pass, on its way to the CPU, for quicker ones that write the same results.
#include "kernels/cpu/attention.h"
#include "plumbline.h"

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

#include <utility>

namespace {

// ggml's tiled Q8_0 product takes three times as long for two tokens as its plain one takes for one, and catches up
// at eight. It is chosen by the number of rows. Weights that were repacked have `extra`, and kernels of their own.
bool is_narrow_product(const ggml_tensor *node) {
    if (node->op != GGML_OP_MUL_MAT || node->ne[1] < 2 || node->ne[1] > 7) return false;
    const ggml_tensor *weights = node->src[0];
    return weights->type == GGML_TYPE_Q8_0 && !weights->extra && ggml_is_matrix(weights) && ggml_is_matrix(node);
}

// The same matrix, as a stack of matrices of one row.
ggml_tensor stacked(ggml_tensor matrix) {
    matrix.ne[2] = std::exchange(matrix.ne[1], 1);
    matrix.nb[2] = matrix.nb[1];
    return matrix;
}

decltype(ggml_backend_i::graph_compute) ggml_compute;

ggml_status compute(ggml_backend_t backend, ggml_cgraph *graph) {
    pl::SparseAttention attention;
    std::deque<ggml_tensor> stacks;
    std::vector<ggml_tensor *> nodes(graph->nodes, graph->nodes + graph->n_nodes);
    for (ggml_tensor *&node : nodes) {
        if (ggml_tensor *sparse = attention.replace(node)) node = sparse;
        else if (is_narrow_product(node)) {
            node = &stacks.emplace_back(stacked(*node));
            node->src[1] = &stacks.emplace_back(stacked(*node->src[1]));
        }
    }
    ggml_cgraph changed = *graph;
    changed.nodes = nodes.data();
    return ggml_compute(backend, &changed);
}

}  // namespace

void pl::tune_graphs(ggml_backend_dev_t cpu) {
    static const auto open = cpu->iface.init_backend;
    cpu->iface.init_backend = [](ggml_backend_dev_t device, const char *parameters) {
        ggml_backend_t backend = open(device, parameters);
        if (backend) ggml_compute = std::exchange(backend->iface.graph_compute, compute);
        return backend;
    };
}
