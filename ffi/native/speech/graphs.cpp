// Builds Whisper's graphs. models/convert/architectures/whisper.ts names and arranges the tensors.
#include "graphs.h"

#include <cmath>
#include <stdexcept>

namespace {

// CUDA's kernel for one query wants a cache of a multiple of this many cells.
constexpr int32_t cell_step = 256;
constexpr float norm_epsilon = 1e-5f;

std::string block_name(const char *side, int32_t layer) { return side + (".blk." + std::to_string(layer)) + "."; }

}  // namespace

pl::SpeechState::SpeechState(const SpeechShape &shape, ggml_backend_t backend)
    : tensors(ggml_init({(1 + 4 * shape.decoder_layers) * ggml_tensor_overhead(), nullptr, true})) {
    auto halves = [&](int32_t rows) { return ggml_new_tensor_2d(tensors.get(), GGML_TYPE_F16, shape.width, rows); };
    hidden = ggml_new_tensor_2d(tensors.get(), GGML_TYPE_F32, shape.width, shape.sound_positions);
    const int32_t cells = GGML_PAD(shape.text_positions, cell_step);
    for (int32_t layer = 0; layer < shape.decoder_layers; layer++) {
        sound.push_back({halves(shape.sound_positions), halves(shape.sound_positions)});
        text.push_back({halves(cells), halves(cells)});
    }
    buffer.reset(ggml_backend_alloc_ctx_tensors(tensors.get(), backend));
    if (!buffer) throw std::runtime_error("there is no room for its caches");
    // ggml multiplies hidden cells by zero, which would not hide a NaN.
    for (const auto [keys, values] : text) {
        for (ggml_tensor *cache : {keys, values}) ggml_backend_tensor_memset(cache, 0, 0, ggml_nbytes(cache));
    }
}

pl::SpeechGraph::SpeechGraph(const SpeechShape &shape, const GgufWeights &weights, const SpeechState &state)
    : shape(shape), weights(weights), state(state),
      arena(ggml_init(
          {most_nodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(most_nodes, false), nullptr, true})),
      c(arena.get()) {
    graph = ggml_new_graph_custom(c, most_nodes, false);
}

// Both convolutions are products, of rows that hold three frames each.
void pl::SpeechGraph::add_stem() {
    ggml_tensor *first = weights.get("enc.conv1.kernel");
    frames = input(GGML_TYPE_F32, first->ne[0], 2 * shape.sound_positions + 1);
    taps = input(GGML_TYPE_I32, 3 * shape.sound_positions, 1);
    ggml_tensor *x = ggml_gelu_erf(c, ggml_mul_mat(c, first, frames));
    x = ggml_reshape_2d(c, ggml_get_rows(c, x, taps), 3 * shape.width, shape.sound_positions);
    x = ggml_add(c, ggml_mul_mat(c, weights.get("enc.conv2.kernel"), x), weights.get("enc.conv2.bias"));
    store(ggml_add(c, ggml_gelu_erf(c, x), weights.get("enc.position_embd.weight")), state.hidden);
}

void pl::SpeechGraph::add_encoder_layer(int32_t layer) {
    const std::string block = block_name("enc", layer);
    ggml_tensor *x = state.hidden, *normed = norm(block + "attn_norm", x);
    auto halves = [&](const char *name) { return ggml_cast(c, by_head(linear(block + name, normed)), GGML_TYPE_F16); };
    ggml_tensor *mixed = attend(linear(block + "attn_q", normed), halves("attn_k"), halves("attn_v"), nullptr);
    x = feed_forward(block, ggml_add(c, linear(block + "attn_o", mixed), x));
    store(layer + 1 == shape.encoder_layers ? norm("enc.output_norm", x) : x, state.hidden);
}

void pl::SpeechGraph::add_sound_cache(int32_t layer) {
    const std::string block = block_name("dec", layer);
    store(linear(block + "cross_attn_k", state.hidden), state.sound[layer].keys);
    store(linear(block + "cross_attn_v", state.hidden), state.sound[layer].values);
}

void pl::SpeechGraph::add_decoder(int32_t tokens, const std::vector<AlignmentHead> &heads) {
    ggml_tensor *x = embedded = input(GGML_TYPE_F32, shape.width, tokens);
    cells = input(GGML_TYPE_I64, tokens, 1);
    mask = input(GGML_TYPE_F16, state.text[0].keys->ne[1], tokens);
    for (int32_t layer = 0; layer < shape.decoder_layers; layer++) {
        const std::string block = block_name("dec", layer);
        const auto [text, sound] = std::pair(state.text[layer], state.sound[layer]);
        ggml_tensor *normed = norm(block + "attn_norm", x);
        ggml_tensor *own[] = {linear(block + "attn_q", normed), linear(block + "attn_k", normed),
                              linear(block + "attn_v", normed)};
        for (ggml_tensor *each : own) ggml_build_forward_expand(graph, each);
        ggml_build_forward_expand(graph, ggml_set_rows(c, text.keys, own[1], cells));
        ggml_build_forward_expand(graph, ggml_set_rows(c, text.values, own[2], cells));
        x = ggml_add(c, linear(block + "attn_o", attend(own[0], by_head(text.keys), by_head(text.values), mask)), x);

        ggml_tensor *queries = linear(block + "cross_attn_q", norm(block + "cross_attn_norm", x));
        for (const auto [wanted, head] : heads) {
            if (wanted != layer) continue;
            auto part = [&, head = head](ggml_tensor *all) {
                const int64_t size = shape.width / shape.heads;
                return ggml_cont(c, ggml_view_2d(c, all, size, all->ne[1], all->nb[1], head * size * all->nb[0]));
            };
            output(ggml_soft_max_ext(c, ggml_mul_mat(c, part(sound.keys), part(queries)), nullptr, score_scale(), 0));
        }
        ggml_tensor *heard = attend(queries, by_head(sound.keys), by_head(sound.values), nullptr);
        x = feed_forward(block, ggml_add(c, linear(block + "cross_attn_o", heard), x));
    }
    if (!heads.empty()) return;
    ggml_tensor *last = ggml_view_2d(c, x, shape.width, 1, x->nb[1], (tokens - 1) * x->nb[1]);
    ggml_tensor *head = weights.find("output.weight");
    output(ggml_mul_mat(c, head ? head : weights.get("token_embd.weight"), norm("dec.output_norm", last)));
}

ggml_tensor *pl::SpeechGraph::input(ggml_type type, int64_t columns, int64_t rows) {
    ggml_tensor *made = ggml_new_tensor_2d(c, type, columns, rows);
    ggml_set_input(made);
    return made;
}

void pl::SpeechGraph::output(ggml_tensor *result) {
    ggml_set_output(result);
    ggml_build_forward_expand(graph, outputs.emplace_back(result));
}

void pl::SpeechGraph::store(ggml_tensor *result, ggml_tensor *place) {
    ggml_build_forward_expand(graph, ggml_cpy(c, result, place));
}

ggml_tensor *pl::SpeechGraph::linear(const std::string &name, ggml_tensor *x) {
    ggml_tensor *product = ggml_mul_mat(c, weights.get(name + ".weight"), x), *bias = weights.find(name + ".bias");
    return bias ? ggml_add(c, product, bias) : product;
}

ggml_tensor *pl::SpeechGraph::norm(const std::string &name, ggml_tensor *x) {
    x = ggml_mul(c, ggml_norm(c, x, norm_epsilon), weights.get(name + ".weight"));
    return ggml_add(c, x, weights.get(name + ".bias"));
}

ggml_tensor *pl::SpeechGraph::by_head(ggml_tensor *x) {
    return ggml_permute(c, ggml_reshape_3d(c, x, shape.width / shape.heads, shape.heads, x->ne[1]), 0, 2, 1, 3);
}

ggml_tensor *pl::SpeechGraph::attend(ggml_tensor *queries, ggml_tensor *keys, ggml_tensor *values, ggml_tensor *sees) {
    ggml_tensor *mixed = ggml_flash_attn_ext(c, by_head(queries), keys, values, sees, score_scale(), 0, 0);
    ggml_flash_attn_ext_set_prec(mixed, GGML_PREC_F32);
    return ggml_reshape_2d(c, mixed, shape.width, queries->ne[1]);
}

ggml_tensor *pl::SpeechGraph::feed_forward(const std::string &block, ggml_tensor *x) {
    ggml_tensor *inner = ggml_gelu_erf(c, linear(block + "ffn_up", norm(block + "ffn_norm", x)));
    return ggml_add(c, linear(block + "ffn_down", inner), x);
}

float pl::SpeechGraph::score_scale() const { return 1 / std::sqrt(static_cast<float>(shape.width / shape.heads)); }
