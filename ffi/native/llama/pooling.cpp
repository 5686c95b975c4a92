// Forward passes whose final states are averaged into rows, and put through a model's head.
#include "kernels/cpu/packing.h"
#include "overrides/overrides.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

const ggml_tensor *find_tensor(const llama_model *model, std::string_view name) {
    for (const auto &[key, tensor] : pl::tensors_of(model)) {
        if (key == name) return tensor;
    }
    return nullptr;
}

std::vector<float> row_of(const ggml_tensor *tensor, int64_t row) {
    std::vector<float> values(tensor->ne[0]);
    pl::read_row(tensor, row, values.data());
    return values;
}

std::vector<float> row_difference(const ggml_tensor *tensor, int64_t first, int64_t second) {
    auto values = row_of(tensor, first);
    std::transform(values.begin(), values.end(), row_of(tensor, second).begin(), values.begin(), std::minus());
    return values;
}

// In the order of `headOperations` in ffi/pooler.ts.
enum class Operation { linear, norm, tanh, relu, gelu, silu };

// One step of a head. libllama's own heads have fixed activations, and take only one kind of pooling.
struct Step {
    Operation operation;
    // A linear step's are transposed, so that its inner loop needs no reordering to be vectorised.
    std::vector<float> weights, bias;
    double epsilon;

    void apply(std::vector<float> &values) const {
        if (operation == Operation::linear) return project(values);
        if (operation == Operation::norm) return normalize(values);
        for (float &x : values) {
            if (operation == Operation::tanh) x = std::tanh(x);
            else if (operation == Operation::relu) x = std::max(x, 0.0f);
            else if (operation == Operation::gelu) x *= 0.5f * (1 + std::erf(x * float(M_SQRT1_2)));
            else x /= 1 + std::exp(-x);
        }
    }

    void project(std::vector<float> &values) const {
        std::vector<float> sums = bias;
        const float *column = weights.data();
        for (const float value : values) {
            for (size_t row = 0; row < sums.size(); row++) sums[row] += value * column[row];
            column += sums.size();
        }
        values = std::move(sums);
    }

    void normalize(std::vector<float> &values) const {
        const float mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
        for (float &value : values) value -= mean;
        const double variance = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / values.size();
        const float scale = 1 / std::sqrt(variance + epsilon);
        for (size_t i = 0; i < values.size(); i++) values[i] *= scale * weights[i];
    }
};

}  // namespace

struct Pooler {
    std::unique_ptr<llama_context, decltype(&llama_free)> context{nullptr, llama_free};
    bool streams;
    const llama_model *model;
    // The widths of a token's embedding, of its final state, and of a result.
    int32_t hidden, state_width, width;
    // If it streams: the final states of the last pass's output tokens.
    std::vector<float> states;
    std::vector<Step> head;
    // libllama adds the first segment's embedding to every token. Adding this as well makes it the second's.
    std::vector<float> segment_shift;
    const ggml_tensor *token_embeddings;

    // Asked for embeddings, libllama runs a decoder's whole language-model head on every token. So a decoder is
    // asked for its last tokens' logits, and the pass is stopped at the node before that head.
    static bool tap(ggml_tensor *node, bool asking, void *self) {
        if (asking) return std::strcmp(node->name, "result_norm") == 0;
        auto &states = static_cast<Pooler *>(self)->states;
        states.resize(ggml_nelements(node));
        if (!states.empty()) ggml_backend_tensor_get(node, states.data(), 0, ggml_nbytes(node));
        return false;
    }

    std::vector<float> embed(int32_t count, const llama_token *tokens, const int8_t *segments) const {
        std::vector<float> rows(static_cast<size_t>(count) * hidden);
        for (int32_t i = 0; i < count; i++) {
            float *row = &rows[static_cast<size_t>(i) * hidden];
            pl::read_row(token_embeddings, tokens[i], row);
            if (segments[i]) std::transform(row, row + hidden, segment_shift.begin(), row, std::plus());
        }
        return rows;
    }

    // `index` counts only the tokens that are read.
    const float *state_of(int32_t token, size_t index) const {
        const bool tapped = streams && (index + 1) * state_width <= states.size();
        const float *state = tapped ? &states[index * state_width] : llama_get_embeddings_ith(context.get(), token);
        if (!state) throw std::runtime_error("the model's graph has no final states to pool");
        return state;
    }

    void write_results(int32_t count, const int32_t *rows, float *out) const {
        for (int32_t token = 0, index = 0; token < count;) {
            const int32_t row = rows[token], first = token;
            if (row < 0) {
                token++;
                continue;
            }
            std::vector<float> values(state_width);
            for (; token < count && rows[token] == row; token++) {
                std::transform(values.begin(), values.end(), state_of(token, index++), values.begin(), std::plus());
            }
            for (float &value : values) value /= token - first;
            for (const Step &step : head) step.apply(values);
            std::copy(values.begin(), values.end(), out + static_cast<size_t>(row) * width);
        }
    }
};

// A pooler that `streams` takes an input over several passes, through a cache.
PL_EXPORT Pooler *pl_pooler_new(llama_model *model, bool streams, int32_t cells, int32_t slots, int32_t batch) {
    return pl::guarded<Pooler *>(nullptr, [&] {
        auto pooler = std::make_unique<Pooler>();
        pooler->streams = streams;
        pooler->model = model;
        pooler->hidden = llama_model_n_embd(model);
        pooler->width = pooler->state_width = streams ? pooler->hidden : llama_model_n_embd_out(model);
        pooler->token_embeddings = find_tensor(model, "token_embd.weight");
        if (const auto *types = find_tensor(model, "token_types.weight"); types && types->ne[1] > 1) {
            pooler->segment_shift = row_difference(types, 1, 0);
        }

        auto parameters = llama_context_default_params();
        parameters.n_ctx = cells;
        parameters.n_seq_max = slots;
        parameters.n_batch = parameters.n_ubatch = batch;
        parameters.kv_unified = parameters.no_perf = true;
        parameters.swa_full = false;
        parameters.embeddings = !streams;
        parameters.pooling_type = LLAMA_POOLING_TYPE_NONE;
        if (streams) {
            parameters.n_outputs_max = slots;
            parameters.cb_eval = Pooler::tap;
            parameters.cb_eval_user_data = pooler.get();
        }
        pooler->context.reset(llama_init_from_model(model, parameters));
        return pooler->context ? pooler.release() : nullptr;
    });
}

// Adds a step to the head. A linear one and a norm have their weights in the tensors `name`.weight and `name`.bias.
PL_EXPORT bool pl_pooler_add_step(Pooler *pooler, Operation operation, const char *name, double epsilon) {
    return pl::guarded(false, [&] {
        Step step{operation, {}, {}, epsilon};
        if (operation == Operation::linear || operation == Operation::norm) {
            const auto *weights = find_tensor(pooler->model, name + std::string(".weight"));
            const auto *bias = find_tensor(pooler->model, name + std::string(".bias"));
            if (!weights || weights->ne[0] != pooler->width || (bias && bias->ne[0] != weights->ne[1])) {
                throw std::runtime_error("its weights are missing, or of the wrong shape");
            }
            const int64_t rows = weights->ne[1];
            step.weights.resize(rows * pooler->width);
            for (int64_t row = 0; row < rows; row++) {
                const auto values = row_of(weights, row);
                for (size_t i = 0; i < values.size(); i++) step.weights[i * rows + row] = values[i];
            }
            step.bias = bias ? row_of(bias, 0) : std::vector<float>(rows);
            if (operation == Operation::linear) pooler->width = rows;
        }
        pooler->head.push_back(std::move(step));
        return true;
    });
}

PL_EXPORT llama_context *pl_pooler_context(const Pooler *pooler) { return pooler->context.get(); }

PL_EXPORT int32_t pl_pooler_width(const Pooler *pooler) { return pooler->width; }

// `results` has the row of `out` that each token's state is averaged into, or -1. A row's tokens are neighbours.
PL_EXPORT bool pl_pool(Pooler *pooler, int32_t count, llama_token *tokens, llama_pos *positions, llama_seq_id *slots,
                       const int8_t *segments, const int32_t *results, float *out) {
    return pl::guarded(false, [&] {
        llama_context *context = pooler->context.get();
        // libllama would abort.
        if (count > static_cast<int32_t>(llama_n_ubatch(context))) throw std::length_error("the pass is too large");
        std::vector<int32_t> ones(count, 1);
        std::vector<llama_seq_id *> slot_lists(count);
        std::iota(slot_lists.begin(), slot_lists.end(), slots);
        std::vector<int8_t> outputs(count);
        for (int32_t i = 0; i < count; i++) outputs[i] = !pooler->streams || results[i] >= 0;
        llama_batch batch{count, tokens, nullptr, positions, ones.data(), slot_lists.data(), outputs.data()};
        std::vector<float> rows;
        if (!pooler->segment_shift.empty() && std::count(segments, segments + count, 1) > 0) {
            rows = pooler->embed(count, tokens, segments);
            batch.token = nullptr;
            batch.embd = rows.data();
        }
        pooler->states.clear();
        if (llama_decode(context, batch) != 0) return false;
        llama_synchronize(context);
        pooler->write_results(count, results, out);
        return true;
    });
}
