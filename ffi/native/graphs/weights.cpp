// The tensors of a GGUF file whose graph libllama does not have, read into one buffer of a device.
#include "weights.h"
#include "kernels/cpu/packing.h"

#include <algorithm>
#include <fstream>
#include <vector>

namespace {

constexpr int64_t rows_at_once = 1024;

void reshape(ggml_tensor *tensor, int64_t width, int64_t rows) {
    tensor->ne[0] = width, tensor->ne[1] = rows, tensor->ne[2] = tensor->ne[3] = 1;
    tensor->nb[1] = ggml_row_size(tensor->type, width), tensor->nb[2] = tensor->nb[3] = tensor->nb[1] * rows;
}

void read_padded(std::ifstream &file, const ggml_tensor &stored, ggml_tensor *tensor) {
    std::vector<char> piece;
    for (int64_t first = 0; first < tensor->ne[1]; first += rows_at_once) {
        piece.assign(std::min(rows_at_once, tensor->ne[1] - first) * tensor->nb[1], 0);
        for (int64_t row = 0; row < std::min(rows_at_once, stored.ne[1] - first); row++) {
            pl::require(file.read(piece.data() + row * tensor->nb[1], stored.nb[1]).good(), "it is cut short");
        }
        ggml_backend_tensor_set(tensor, piece.data(), first * tensor->nb[1], piece.size());
    }
}

}  // namespace

pl::GgufWeights::GgufWeights(const char *path, ggml_backend_t backend, bool packs, const Pads &pads) {
    require(backend, "the GPU did not start");
    ggml_context *listed = nullptr;
    const gguf_context_ptr header(gguf_init_from_file(path, {true, &listed}));
    require(header != nullptr, "its header cannot be read");
    tensors.reset(listed);
    std::vector<ggml_tensor> stored;
    for (auto *each = ggml_get_first_tensor(listed); each; each = ggml_get_next_tensor(listed, each)) {
        require(!ggml_is_empty(each), std::string(each->name) + " is empty");
        const int64_t width = each->ne[3] > 1 ? ggml_nelements(each) / each->ne[3] : each->ne[0];
        reshape(each, width, ggml_nelements(each) / width);
        stored.push_back(*each);
        auto size = [&](int axis) { return pads && pads(each, axis) ? GGML_PAD(each->ne[axis], 32) : each->ne[axis]; };
        reshape(each, size(0), size(1));
    }
    buffer.reset(ggml_backend_alloc_ctx_tensors(listed, backend));
    require(buffer != nullptr, "there is no room for its weights");
    ggml_backend_buffer_set_usage(buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);

    std::ifstream file(path, std::ios::binary);
    for (const ggml_tensor &source : stored) {
        const int64_t index = gguf_find_tensor(header.get(), source.name);
        file.seekg(gguf_get_data_offset(header.get()) + gguf_get_tensor_offset(header.get(), index));
        read_padded(file, source, get(source.name));
        if (packs) allow_packing(get(source.name));
    }
}

ggml_tensor *pl::GgufWeights::get(const std::string &name) const {
    ggml_tensor *found = find(name);
    require(found, "it has no tensor " + name);
    return found;
}
