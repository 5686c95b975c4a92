// A ggml back end that calls itself CUDA and has two devices, with PRETEND_BYTES each. It computes on the CPU, but
// its buffers are its own, so libllama places, measures and copies tensors as it would with real GPUs.
#include "stream.h"

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

// The names are those of the real back end, for the hooks to find.
struct ggml_backend_cuda_context {
    struct Graph {
        std::string nodes;
        bool is_captured;
        std::vector<pl::AttentionCall> calls;
    };

    ggml_backend_t cpu;
    Stream work;
    std::map<const ggml_tensor *, Graph> graphs;
    const ggml_cgraph *running;

    void *stream(int, int);

    void run(ggml_tensor **nodes, int count) {
        ggml_cgraph part = *running;
        part.nodes = nodes, part.n_nodes = count;
        if (count > 0) ggml_backend_graph_compute(cpu, &part);
    }
};

void *ggml_backend_cuda_context::stream(int, int) { return &work; }

void ggml_cuda_flash_attn_ext(ggml_backend_cuda_context &context, ggml_tensor *node) { context.run(&node, 1); }

namespace {

ggml_backend_reg registry;
ggml_backend_device devices[2];
ggml_backend_buffer_type types[2];
size_t used[2];

size_t capacity() { return atoll(getenv("PRETEND_BYTES")); }
const char *name_at(long index) { return index == 0 ? "CUDA0" : "CUDA1"; }
ggml_backend_dev_t cpu() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
    if (used[type - types] + size > capacity()) return nullptr;
    used[type - types] += size;
    void *memory = aligned_alloc(64, size + 64 - size % 64);
    ggml_backend_buffer_t buffer = ggml_backend_cpu_buffer_from_ptr(memory, size);
    buffer->buft = type;
    buffer->iface.free_buffer = [](ggml_backend_buffer_t self) {
        used[self->buft - types] -= self->size;
        free(self->context);
    };
    return buffer;
}

ggml_backend_cuda_context &context_of(ggml_backend_t backend) {
    return *static_cast<ggml_backend_cuda_context *>(backend->context);
}

// As with CUDA, a graph is captured when it is seen a second time. From then on its kernels get the arguments that
// they had then, and the code that launched them does not run.
ggml_status compute(ggml_backend_t backend, ggml_cgraph *graph) {
    ggml_backend_cuda_context &context = context_of(backend);
    context.work.drain();
    context.running = graph;
    std::string nodes;
    for (int i = 0; i < graph->n_nodes; i++)
        nodes.append(reinterpret_cast<char *>(graph->nodes[i]), sizeof(ggml_tensor));
    auto &known = context.graphs[graph->nodes[0]];
    const bool repeats = nodes == known.nodes, replays = repeats && known.is_captured && !known.calls.empty();
    if (!replays) known = {nodes, repeats};
    context.work.captured = repeats && !replays ? &known.calls : nullptr;
    int first = 0, call = 0;
    for (int i = 0; i < graph->n_nodes; i++) {
        if (graph->nodes[i]->op != GGML_OP_FLASH_ATTN_EXT) continue;
        context.run(graph->nodes + first, i - first);
        replays ? attend(known.calls.at(call++)) : ggml_cuda_flash_attn_ext(context, graph->nodes[i]);
        first = i + 1;
    }
    context.run(graph->nodes + first, graph->n_nodes - first);
    return GGML_STATUS_SUCCESS;
}

ggml_backend_t start(ggml_backend_dev_t device, const char *) {
    static ggml_guid guid = {1};
    auto *backend =
        new ggml_backend{&guid, {}, device, new ggml_backend_cuda_context{ggml_backend_dev_init(cpu(), nullptr)}};
    auto set_threads =
        ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(cpu()), "ggml_backend_set_n_threads");
    reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(context_of(backend).cpu, 1);
    backend->iface.get_name = [](ggml_backend_t self) { return name_at(self->device - devices); };
    backend->iface.free = [](ggml_backend_t self) { ggml_backend_free(context_of(self).cpu); };
    backend->iface.graph_compute = compute;
    backend->iface.synchronize = [](ggml_backend_t self) { context_of(self).work.drain(); };
    backend->iface.get_tensor_async = [](ggml_backend_t self, const ggml_tensor *tensor, void *to, size_t offset,
                                         size_t size) {
        context_of(self).work.queue.push_back(
            [=, from = static_cast<char *>(tensor->data)] { memcpy(to, from + offset, size); });
    };
    return backend;
}

}  // namespace

extern "C" ggml_backend_reg_t ggml_backend_init() {
    registry.api_version = GGML_BACKEND_API_VERSION;
    registry.iface.get_name = [](ggml_backend_reg_t) { return "CUDA"; };
    registry.iface.get_device_count = [](ggml_backend_reg_t) { return size_t{2}; };
    registry.iface.get_device = [](ggml_backend_reg_t, size_t index) { return devices + index; };
    for (int index = 0; index < 2; index++) {
        types[index].device = devices + index;
        auto &type = types[index].iface;
        type.get_name = [](ggml_backend_buffer_type_t self) { return name_at(self - types); };
        type.alloc_buffer = allocate;
        type.get_alignment = [](ggml_backend_buffer_type_t) { return size_t{64}; };

        devices[index].reg = &registry;
        auto &device = devices[index].iface;
        device.get_name = device.get_description = [](ggml_backend_dev_t self) { return name_at(self - devices); };
        device.get_memory = [](ggml_backend_dev_t self, size_t *free, size_t *total) {
            *total = capacity(), *free = *total - used[self - devices];
        };
        device.get_type = [](ggml_backend_dev_t) {
            return getenv("PRETEND_INTEGRATED") ? GGML_BACKEND_DEVICE_TYPE_IGPU : GGML_BACKEND_DEVICE_TYPE_GPU;
        };
        device.get_props = [](ggml_backend_dev_t self, ggml_backend_dev_props *props) {
            props->name = props->description = name_at(self - devices);
            props->type = ggml_backend_dev_type(self);
        };
        device.init_backend = start;
        device.get_buffer_type = [](ggml_backend_dev_t self) { return types + (self - devices); };
        device.supports_op = [](ggml_backend_dev_t, const ggml_tensor *) { return true; };
        device.supports_buft = [](ggml_backend_dev_t self, ggml_backend_buffer_type_t type) {
            return type->device == self;
        };
    }
    return &registry;
}
