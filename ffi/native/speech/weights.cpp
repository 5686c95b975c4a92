// Reads the tensors of a GGUF file whose graph libllama does not have.
#include "weights.h"
#include "kernels/cpu/packing.h"

#include <algorithm>
#include <fstream>
#include <stdexcept>
#include <vector>

pl::GgufWeights::GgufWeights(const char *path, ggml_backend_t backend, bool packs) {
    ggml_context *listed = nullptr;
    const gguf_context_ptr header(gguf_init_from_file(path, {true, &listed}));
    if (!header) throw std::runtime_error("its header cannot be read");
    tensors.reset(listed);
    buffer.reset(ggml_backend_alloc_ctx_tensors(listed, backend));
    if (!buffer) throw std::runtime_error("there is no room for its weights");
    ggml_backend_buffer_set_usage(buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);

    std::ifstream file(path, std::ios::binary);
    std::vector<char> piece(4 << 20);
    for (int64_t index = 0; index < gguf_get_n_tensors(header.get()); index++) {
        ggml_tensor *tensor = get(gguf_get_tensor_name(header.get(), index));
        file.seekg(gguf_get_data_offset(header.get()) + gguf_get_tensor_offset(header.get(), index));
        for (size_t at = 0, end = ggml_nbytes(tensor); at < end; at += piece.size()) {
            const size_t size = std::min(piece.size(), end - at);
            if (!file.read(piece.data(), size)) throw std::runtime_error("it is cut short");
            ggml_backend_tensor_set(tensor, piece.data(), at, size);
        }
        if (packs) allow_packing(tensor);
    }
}

ggml_tensor *pl::GgufWeights::get(const std::string &name) const {
    if (ggml_tensor *tensor = find(name)) return tensor;
    throw std::runtime_error("it has no tensor " + name);
}
