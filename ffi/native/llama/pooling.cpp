// Forward passes that give one vector, or one score, for each input.
#include "kernels/cpu/packing.h"
#include "overrides/overrides.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <stdexcept>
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

}  // namespace

struct Pooler {
    std::unique_ptr<llama_context, decltype(&llama_free)> context{nullptr, llama_free};
    bool streams;
    int32_t hidden;
    int32_t width;
    // If it streams: the final states of the last pass's output tokens, and the weights that make a score of one.
    std::vector<float> states, head;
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

    void write_result(size_t index, llama_seq_id slot, float *out) const {
        const bool tapped = streams && (index + 1) * hidden <= states.size();
        const float *values = tapped ? &states[index * hidden] : llama_get_embeddings_seq(context.get(), slot);
        if (!values) throw std::runtime_error("the model's graph has no final states to pool");
        if (head.empty()) std::copy_n(values, width, out);
        else *out = std::inner_product(head.begin(), head.end(), values, 0.0);
    }
};

// `pooling` is a llama_pooling_type. A pooler that `streams` takes an input over several passes, through a cache.
PL_EXPORT Pooler *pl_pooler_new(llama_model *model, int32_t pooling, bool streams, int32_t cells, int32_t slots,
                                int32_t batch) {
    return pl::guarded<Pooler *>(nullptr, [&] {
        auto pooler = std::make_unique<Pooler>();
        const bool scores = pooling == LLAMA_POOLING_TYPE_RANK;
        pooler->streams = streams;
        pooler->hidden = llama_model_n_embd(model);
        pooler->width = scores ? 1 : llama_model_n_embd_out(model);
        pooler->token_embeddings = find_tensor(model, "token_embd.weight");
        if (const auto *types = find_tensor(model, "token_types.weight"); types && types->ne[1] > 1) {
            pooler->segment_shift = row_difference(types, 1, 0);
        }
        if (scores && streams) {
            const auto *head = find_tensor(model, "cls.output.weight");
            if (!head) throw std::runtime_error("the model has no cls.output.weight to score with");
            // Two rows are the logits of "yes" and "no".
            pooler->head = head->ne[1] == 2 ? row_difference(head, 0, 1) : row_of(head, 0);
        }

        auto parameters = llama_context_default_params();
        parameters.n_ctx = cells;
        parameters.n_seq_max = slots;
        parameters.n_batch = parameters.n_ubatch = batch;
        parameters.kv_unified = parameters.no_perf = true;
        parameters.swa_full = false;
        parameters.embeddings = !streams;
        parameters.pooling_type = streams ? LLAMA_POOLING_TYPE_NONE : static_cast<enum llama_pooling_type>(pooling);
        if (streams) {
            parameters.n_outputs_max = slots;
            parameters.cb_eval = Pooler::tap;
            parameters.cb_eval_user_data = pooler.get();
        }
        pooler->context.reset(llama_init_from_model(model, parameters));
        return pooler->context ? pooler.release() : nullptr;
    });
}

PL_EXPORT llama_context *pl_pooler_context(const Pooler *pooler) { return pooler->context.get(); }

PL_EXPORT int32_t pl_pooler_width(const Pooler *pooler) { return pooler->width; }

// Writes a result for each token that `ends` an input, in their order.
PL_EXPORT bool pl_pool(Pooler *pooler, int32_t count, llama_token *tokens, llama_pos *positions, llama_seq_id *slots,
                       const int8_t *segments, int8_t *ends, float *out) {
    return pl::guarded(false, [&] {
        llama_context *context = pooler->context.get();
        // libllama would abort.
        if (count > static_cast<int32_t>(llama_n_ubatch(context))) throw std::length_error("the pass is too large");
        std::vector<int32_t> ones(count, 1);
        std::vector<llama_seq_id *> slot_lists(count);
        std::iota(slot_lists.begin(), slot_lists.end(), slots);
        int8_t *outputs = pooler->streams ? ends : nullptr;
        llama_batch batch{count, tokens, nullptr, positions, ones.data(), slot_lists.data(), outputs};
        std::vector<float> rows;
        if (!pooler->segment_shift.empty() && std::count(segments, segments + count, 1) > 0) {
            rows = pooler->embed(count, tokens, segments);
            batch.token = nullptr;
            batch.embd = rows.data();
        }
        pooler->states.clear();
        if (llama_decode(context, batch) != 0) return false;
        llama_synchronize(context);
        for (int32_t i = 0, done = 0; i < count; i++) {
            if (!ends[i]) continue;
            pooler->write_result(done, slots[i], out + static_cast<size_t>(done) * pooler->width);
            done++;
        }
        return true;
    });
}
