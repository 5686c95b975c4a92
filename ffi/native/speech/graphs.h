// Whisper's encoder and decoder as ggml graphs, and the state that they pass on.
#pragma once

#include "graphs/weights.h"

#include <vector>

namespace pl {

// `SpeechShape` in ffi/speech.ts, in its order.
struct SpeechShape {
    int32_t bands, width, heads, encoder_layers, decoder_layers, sound_positions, text_positions;
};

// All that is known of one window of sound.
struct SpeechState {
    struct Cache {
        ggml_tensor *keys, *values;
    };

    ggml_tensor *hidden;
    // For each of the decoder's layers: of the sound, and of the tokens so far.
    std::vector<Cache> sound, text;

    SpeechState(const SpeechShape &shape, ggml_backend_t backend);

  private:
    ggml_context_ptr tensors;
    ggml_backend_buffer_ptr buffer;
};

struct AlignmentHead {
    int32_t layer, head;
};

class SpeechGraph {
  public:
    ggml_cgraph *graph;
    // Of the stem: a row for each frame, with its neighbours, and which of the results each position reads.
    ggml_tensor *frames = nullptr, *taps = nullptr;
    // Of the decoder: a row for each token, its cell in the cache, and the cells that it sees.
    ggml_tensor *embedded = nullptr, *cells = nullptr, *mask = nullptr;
    std::vector<ggml_tensor *> outputs;

    static constexpr size_t most_nodes = 8192;
    SpeechGraph(const SpeechShape &shape, const GgufWeights &weights, const SpeechState &state);

    // The encoder is cut into these stages, so that work can stop between them.
    void add_stem();
    void add_encoder_layer(int32_t layer);
    void add_sound_cache(int32_t layer);
    // Gives the last token's logits, or else each of the `heads`' attention to the sound.
    void add_decoder(int32_t tokens, const std::vector<AlignmentHead> &heads);

  private:
    const SpeechShape &shape;
    const GgufWeights &weights;
    const SpeechState &state;
    const ggml_context_ptr arena;
    ggml_context *const c;

    ggml_tensor *input(ggml_type type, int64_t columns, int64_t rows);
    void output(ggml_tensor *result);
    void store(ggml_tensor *result, ggml_tensor *place);
    ggml_tensor *linear(const std::string &name, ggml_tensor *x);
    ggml_tensor *norm(const std::string &name, ggml_tensor *x);
    ggml_tensor *by_head(ggml_tensor *x);
    ggml_tensor *attend(ggml_tensor *queries, ggml_tensor *keys, ggml_tensor *values, ggml_tensor *sees);
    ggml_tensor *feed_forward(const std::string &block, ggml_tensor *x);
    float score_scale() const;
};

}  // namespace pl
