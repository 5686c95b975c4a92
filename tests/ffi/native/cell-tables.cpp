// Gives the same random operations to a context with a mask and to one with cell tables. Every token must attend to the
// very same cells in both, and come to the same logits.
#include "checks.h"
#include "exports.h"
#include "harness.h"
#include "kernels/cpu/token-groups.h"
#include "overrides/paging.h"

#include <llama-model.h>

#include <algorithm>
#include <cmath>

namespace {

constexpr int slots = 4, longest = 120, batch = 96;

// For each attention node and token in turn.
using Seen = std::vector<std::vector<int32_t>>;

void add_groups(Seen &seen, const std::vector<pl::TokenGroup> &groups) {
    for (const auto &[first, tokens, cells, sees] : groups) {
        for (int32_t token = 0; token < tokens; token++) {
            auto &own = seen.emplace_back();
            for (size_t i = 0; i < cells.size(); i++) {
                if (sees[(token * cells.size() + i) / 64] >> i % 64 & 1) own.push_back(cells[i]);
            }
            std::sort(own.begin(), own.end());
        }
    }
}

void add_mask(Seen &seen, const ggml_tensor *mask) {
    for (int64_t token = 0; token < mask->ne[1]; token++) {
        auto &own = seen.emplace_back();
        for (int32_t cell = 0; cell < mask->ne[0]; cell++) {
            if (static_cast<const uint16_t *>(mask->data)[token * mask->ne[0] + cell] == 0) own.push_back(cell);
        }
    }
}

struct Side {
    llama_context *context;
    Seen seen;

    Side(llama_model *model, bool has_tables) {
        auto parameters = llama_context_default_params();
        parameters.n_ctx = 512, parameters.n_seq_max = slots, parameters.n_batch = parameters.n_ubatch = batch;
        parameters.kv_unified = true, parameters.swa_full = false,
        parameters.n_threads = parameters.n_threads_batch = 1;
        parameters.cb_eval_user_data = this;
        parameters.cb_eval = [](ggml_tensor *node, bool asks, void *self) {
            if (!asks || node->op != GGML_OP_FLASH_ATTN_EXT) return !asks;
            Seen &seen = static_cast<Side *>(self)->seen;
            if (pl::Paging::active) add_groups(seen, pl::token_groups(*pl::Paging::active->tables_for(node)));
            else add_mask(seen, node->src[3]);
            return false;
        };
        context =
            has_tables ? pl::Paging::create(model, parameters, longest) : llama_init_from_model(model, parameters);
    }
    ~Side() { pl_context_free(context); }

    int32_t decode(const llama_batch &tokens) {
        seen.clear();
        return pl::Paging::of(context) ? pl::Paging::of(context)->decode(tokens) : llama_decode(context, tokens);
    }
};

struct Trial {
    llama_model *model;
    Side sides[2] = {{model, false}, {model, true}};
    const bool is_recurrent = llama_model_is_hybrid(model), is_stateful = is_recurrent || llama_model_n_swa(model) > 0;
    const bool has_rows_and_columns = model->hparams.n_pos_per_embd() > 1;
    // Each slot's next position, and at least as many as its cells.
    int32_t next[slots] = {}, cells[slots] = {};

    template <class Work> void on_both(Work work) {
        for (Side &side : sides) work(side.context);
    }

    int32_t after_last(int slot) { return llama_memory_seq_pos_max(llama_get_memory(sides[0].context), slot) + 1; }

    void empty(int slot) {
        on_both([&](auto *context) { pl_slot_remove(context, slot, 0, -1); });
        next[slot] = cells[slot] = 0;
    }

    void run(std::vector<llama_seq_id> owners, std::vector<llama_pos> positions, bool is_image) {
        const int32_t count = owners.size();
        std::vector<llama_token> tokens(count);
        std::vector<float> pixels(count * llama_model_n_embd_inp(model));
        for (auto &token : tokens) token = dice.between(97, 122);
        for (auto &pixel : pixels) pixel = dice.real();
        std::vector<int32_t> ones(count, 1);
        std::vector<llama_seq_id *> lists;
        for (auto &owner : owners) lists.push_back(&owner);
        std::vector<int8_t> wanted(count);
        wanted.back() = 1;
        for (Side &side : sides) {
            const llama_batch all{count,
                                  is_image ? nullptr : tokens.data(),
                                  is_image ? pixels.data() : nullptr,
                                  positions.data(),
                                  ones.data(),
                                  lists.data(),
                                  wanted.data()};
            if (side.decode(all) != 0) return expect(false, "a pass failed");
        }
        expect(!sides[0].seen.empty() && sides[0].seen == sides[1].seen, "a token's cells are not those of its mask");
        const float *due = pl_logits(sides[0].context, count - 1), *got = pl_logits(sides[1].context, count - 1);
        for (int token = 97; token <= 122; token++) expect_near(got[token], due[token], 0.5, token);
    }

    void add_text() {
        std::vector<llama_seq_id> owners;
        std::vector<llama_pos> positions;
        for (int i = 0, first = dice.between(0, slots - 1), count = dice.between(1, slots); i < count; i++) {
            const int slot = (first + i) % slots, tokens = dice.among({1, 1, 3, dice.between(1, batch / slots)});
            if (cells[slot] + tokens > longest) empty(slot);
            for (int j = 0; j < tokens; j++, cells[slot]++) owners.push_back(slot), positions.push_back(next[slot]++);
        }
        run(owners, positions, false);
    }

    // Where the model has rows and columns, the whole image has one position.
    void add_image(int slot) {
        const int rows = dice.between(1, 7), columns = dice.between(1, 7), count = rows * columns;
        if (cells[slot] + count > longest) empty(slot);
        std::vector<llama_pos> positions(4 * count);
        for (int i = 0; i < count; i++) {
            positions[i] = next[slot] + (has_rows_and_columns ? 0 : i);
            positions[count + i] = next[slot] + i / columns, positions[2 * count + i] = next[slot] + i % columns;
        }
        next[slot] += has_rows_and_columns ? std::max(rows, columns) : count, cells[slot] += count;
        const bool is_causal = dice.one_in(2);
        describe(" %s", is_causal ? "image" : "span");
        on_both([&](auto *context) { llama_set_causal_attn(context, is_causal); });
        run(std::vector<llama_seq_id>(count, slot), positions, true);
        on_both([](auto *context) { llama_set_causal_attn(context, true); });
    }

    void copy(int from, int to, bool through_host) {
        empty(to);
        const int32_t end = is_stateful || through_host ? next[from] : dice.between(1, next[from]);
        describe(" %s", through_host ? "snapshot" : "share");
        on_both([&](auto *context) {
            if (!through_host) return pl_slot_share(context, from, to, 0, end);
            Snapshot *snapshot = pl_snapshot_take(context, from, false, pl_snapshot_size(context, from, false));
            expect(pl_snapshot_load(context, to, snapshot), "a snapshot did not load");
            pl_snapshot_free(snapshot);
        });
        next[to] = through_host ? end : after_last(to), cells[to] = cells[from];
    }

    // From the start, the middle or the end.
    void remove(int slot) {
        const int32_t start = dice.between(is_stateful ? std::max(0, next[slot] - 3) : 0, next[slot] - 1);
        const int32_t end = is_stateful || dice.one_in(2) ? next[slot] : dice.between(start, next[slot] - 1);
        const int32_t first = end < next[slot] && dice.one_in(2) ? 0 : start;
        describe(" remove %d-%d", first, end);
        on_both([&](auto *context) { pl_slot_remove(context, slot, first, end); });
        next[slot] = after_last(slot);
    }

    void step() {
        const int slot = dice.between(0, slots - 1), other = (slot + dice.between(1, slots - 1)) % slots;
        const int choice = next[slot] == 0 ? dice.between(3, 9) : dice.between(0, 9);
        if (choice == 0) is_recurrent ? empty(slot) : remove(slot);
        else if (choice <= 2) copy(slot, other, choice == 1 || is_stateful);
        else if (choice == 3) add_image(slot);
        else add_text();
    }
};

}  // namespace

void check_cell_tables(const char *path) {
    llama_model *model = llama_model_load_from_file(path, llama_model_default_params());
    repeat(std::string("cell tables of ") + path, 6, 3, [&](int run) {
        // No tiny model has the other kinds of window and span, but only the cache and its mask depend on them.
        if (llama_model_n_swa(model) > 0) {
            model->hparams.swa_type =
                run % 3 < 2 ? LLAMA_SWA_TYPE_STANDARD : dice.among({LLAMA_SWA_TYPE_CHUNKED, LLAMA_SWA_TYPE_SYMMETRIC});
            model->hparams.non_causal_type = static_cast<llama_non_causal_type>(dice.between(0, 2));
        }
        Trial trial{model};
        for (int step = 0; step < 50; step++) trial.step();
    });
    llama_model_free(model);
}
