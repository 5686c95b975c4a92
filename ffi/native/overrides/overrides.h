// What the rest of the native layer may ask of llama.cpp's internals. README.md lists what each part relies on.
#pragma once

#include "plumbline.h"

#include <vector>

namespace pl {

// Makes our ggml_graph_compute and ggml_barrier visible to the modules that are opened from now on.
void publish_overrides();

// From now on, host buffers get huge pages and whole cache lines, and are cleared lazily.
void tune_host_buffers();

// Gives the old setting. libllama's own switch would reserve its graphs again, though only the mask changes.
bool exchange_causal(llama_context *context, bool is_causal);

// libllama never reads the epsilon of Qwen2.5-VL's norms.
void read_missing_keys(llama_model *model);

const std::vector<std::pair<std::string, ggml_tensor *>> &tensors_of(const llama_model *model);

}  // namespace pl
