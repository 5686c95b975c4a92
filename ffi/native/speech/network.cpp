// Runs Whisper's graphs on the CPU or on one GPU, for one window of sound at a time.
#include "graphs.h"
#include "kernels/cpu/packing.h"
#include "llama/threads.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

namespace {

template <class Value> void fill(ggml_tensor *input, const std::vector<Value> &values) {
    ggml_backend_tensor_set(input, values.data(), 0, ggml_nbytes(input));
}

// A graph, and the work buffers in which it is placed.
class Runner {
  public:
    std::optional<pl::SpeechGraph> current;
    const char *fallback = nullptr;

    explicit Runner(std::vector<ggml_backend_t> backends)
        : scheduler(ggml_backend_sched_new(backends.data(), nullptr, backends.size(), pl::SpeechGraph::most_nodes,
                                           false, true)) {}

    void place() {
        ggml_backend_sched_reset(scheduler.get());
        if (!ggml_backend_sched_alloc_graph(scheduler.get(), current->graph)) {
            current.reset();
            throw std::runtime_error("there is no room for its work buffers");
        }
        const ggml_backend_t first = ggml_backend_sched_get_backend(scheduler.get(), 0);
        for (int i = 0; i < ggml_graph_n_nodes(current->graph); i++) {
            ggml_tensor *node = ggml_graph_node(current->graph, i);
            if (ggml_backend_sched_get_tensor_backend(scheduler.get(), node) != first) fallback = ggml_op_desc(node);
        }
    }

    // Writes the graph's outputs one after another.
    void run(float *out) {
        if (ggml_backend_sched_graph_compute(scheduler.get(), current->graph) != GGML_STATUS_SUCCESS)
            throw std::runtime_error("its graph failed");
        for (const ggml_tensor *output : current->outputs) {
            ggml_backend_tensor_get(output, out, 0, ggml_nbytes(output));
            out += ggml_nelements(output);
        }
    }

  private:
    const ggml_backend_sched_ptr scheduler;
};

}  // namespace

struct SpeechNetwork {
    const pl::SpeechShape shape;
    const ggml_backend_ptr gpu;
    // The first holds the weights, and the last is the CPU.
    const std::vector<ggml_backend_t> backends;
    const pl::GgufWeights weights;
    const pl::SpeechState state;
    // The graph for one token never changes, so it keeps its place, and with that its plan or its CUDA graph.
    Runner one_token, others;

    SpeechNetwork(const char *path, const pl::SpeechShape &shape, ggml_backend_t own, ggml_backend_t cpu, bool packs)
        : shape(shape), gpu(own), backends(own ? std::vector{own, cpu} : std::vector{cpu}),
          weights(path, backends[0], packs), state(shape, backends[0]), one_token(backends), others(backends) {}

    pl::SpeechGraph &begin(Runner &runner) { return runner.current.emplace(shape, weights, state); }

    // The first row is all zeros, the 1 that adds the bias included. So it stays zero, and pads the second convolution.
    void fill_stem(const pl::SpeechGraph &graph, const float *features) const {
        const int32_t frames = 2 * shape.sound_positions, bands = shape.bands, width = graph.frames->ne[0];
        std::vector<float> rows(ggml_nelements(graph.frames));
        for (int32_t frame = 0; frame < frames; frame++) {
            const int32_t first = std::max(frame - 1, 0), end = std::min(frame + 2, frames);
            float *row = &rows[(frame + 1) * width];
            std::copy(features + first * bands, features + end * bands, row + (first - frame + 1) * bands);
            row[3 * bands] = 1;
        }
        std::vector<int32_t> taps(3 * shape.sound_positions);
        for (size_t i = 0; i < taps.size(); i++) taps[i] = i / 3 * 2 + i % 3;
        fill(graph.frames, rows), fill(graph.taps, taps);
    }

    // Tokens are looked up here, since a GPU cannot do so in every type of matrix.
    void fill_decoder(const pl::SpeechGraph &graph, const int32_t *tokens, int32_t count, int32_t first) const {
        const ggml_tensor *words = weights.get("token_embd.weight"), *places = weights.get("dec.position_embd.weight");
        const int32_t span = graph.mask->ne[0];
        std::vector<float> rows(count * shape.width), place(shape.width);
        std::vector<int64_t> cells(count);
        std::vector<ggml_fp16_t> mask(count * span, ggml_fp32_to_fp16(-INFINITY));
        for (int32_t i = 0; i < count; i++) {
            if (tokens[i] < 0 || tokens[i] >= words->ne[1]) throw std::out_of_range("a token is not the model's");
            float *row = &rows[i * shape.width];
            pl::read_row(words, tokens[i], row), pl::read_row(places, cells[i] = first + i, place.data());
            std::transform(place.begin(), place.end(), row, row, std::plus());
            std::fill_n(&mask[i * span], first + i + 1, 0);
        }
        fill(graph.embedded, rows), fill(graph.cells, cells), fill(graph.mask, mask);
    }
};

// `gpu` is null for the CPU.
PL_EXPORT SpeechNetwork *pl_speech_load(const char *path, const pl::SpeechShape *shape, ggml_backend_dev_t gpu,
                                        pl::Threads *threads, bool packs) {
    return pl::guarded<SpeechNetwork *>(nullptr, [&] {
        ggml_backend_t own = gpu ? ggml_backend_dev_init(gpu, nullptr) : nullptr;
        if (gpu && !own) throw std::runtime_error("the GPU did not start");
        return new SpeechNetwork(path, *shape, own, threads->backend, packs && !gpu);
    });
}

// The name of an operation that the GPU has left to the CPU so far, if there is one.
PL_EXPORT int32_t pl_speech_fallback(const SpeechNetwork *network, char *out, int32_t capacity) {
    const char *name = network->others.fallback ? network->others.fallback : network->one_token.fallback;
    return name ? pl::copy_out(name, out, capacity) : -1;
}

// The stages are the stem, which reads `features`, then the encoder's layers, and then one for each of the decoder's.
PL_EXPORT bool pl_speech_encode(SpeechNetwork *network, int32_t stage, const float *features) {
    return pl::guarded(false, [&] {
        pl::SpeechGraph &graph = network->begin(network->others);
        const int32_t layers = network->shape.encoder_layers;
        if (stage == 0) graph.add_stem();
        else if (stage <= layers) graph.add_encoder_layer(stage - 1);
        else graph.add_sound_cache(stage - 1 - layers);
        network->others.place();
        if (stage == 0) network->fill_stem(graph, features);
        network->others.run(nullptr);
        return true;
    });
}

// Feeds tokens from the position `first` on. Writes the last one's logits, or if there are `heads`, for each of those a
// row for each token of its attention to the sound.
PL_EXPORT bool pl_speech_decode(SpeechNetwork *network, const int32_t *tokens, int32_t count, int32_t first,
                                const pl::AlignmentHead *heads, int32_t head_count, float *out) {
    return pl::guarded(false, [&] {
        if (count < 1 || first + count > network->shape.text_positions) throw std::length_error("too many tokens");
        Runner &runner = count == 1 && head_count == 0 ? network->one_token : network->others;
        if (&runner == &network->others || !runner.current) {
            network->begin(runner).add_decoder(count, {heads, heads + head_count});
            runner.place();
        }
        network->fill_decoder(*runner.current, tokens, count, first);
        runner.run(out);
        return true;
    });
}
