// Checks the GPU's attention plans, and our device code as it is compiled for the host.
#include "checks.h"
#include "exports.h"
#include "harness.h"
#include "overrides/paging.h"

#include <algorithm>
#include <cmath>

namespace {

pl::Heads any_heads() {
    const int32_t kv_count = dice.among({1, 2, 8});
    return {kv_count * dice.among({1, 3, 4, 7, 8, 16, 24}), kv_count, dice.among({64, 128, 256})};
}

// Walks the tiles as the kernels do, and counts how many of each token's entries they give it.
void expect_each_entry_once(const pl::AttentionCall &call, const pl::Tiling &tiling, const pl::CellTables &tables,
                            int32_t longest) {
    std::vector<int32_t> covered(call.tokens), parts(call.tokens), writers(tiling.most_rows());
    for (int32_t kind = 0; kind < pl::tile_kinds; kind++) {
        const pl::Tiles &tiles = call.tiles[kind];
        expect(tiles.capacity <= tiling.most_tiles(), "there are more tiles than numbers for them");
        for (int32_t tile = 0; tile < tiles.capacity; tile++) {
            if (!tiles.is_used[tile]) continue;
            expect(tiles.tokens[tile] * call.heads.group() <= pl::tile_queries(kind, call.heads.width),
                   "a tile is too tall");
            for (int32_t i = 0; i < tiles.tokens[tile]; i++) {
                const int32_t token = tiles.first_token[tile] + i, row = tiles.first_row[tile] + i;
                const pl::TokenPlan plan = call.token_plans[token];
                expect(row == plan.first_row + parts[token]++ * plan.row_step && ++writers.at(row) == 1,
                       "a row is misplaced");
                const int32_t end =
                    std::min(plan.first_entry + plan.entries, tiles.first_entry[tile] + tiles.entries[tile]);
                covered[token] += std::max(0, end - std::max(plan.first_entry, tiles.first_entry[tile]));
            }
        }
    }
    for (int32_t token = 0; token < call.tokens; token++) {
        const auto [slot, begin, end] = tables.sights[token];
        const pl::TokenPlan plan = call.token_plans[token];
        expect(plan.first_entry == slot * longest + begin && plan.entries == end - begin,
               "a token has another's entries");
        expect(covered[token] == end - begin && parts[token] == plan.parts, "a token's entries are not covered once");
    }
}

std::vector<float> any_logits(int32_t size) {
    const float spread = dice.among({0.01f, 3.0f, 12.0f}), grain = dice.among({0.0f, 0.0f, 0.5f});
    std::vector<float> logits(size);
    for (float &logit : logits) {
        logit = spread * (dice.real() + dice.real());
        if (grain > 0) logit = grain * std::round(logit / grain);
        if (dice.one_in(500)) logit = -INFINITY;
    }
    if (dice.one_in(50)) std::fill(logits.begin(), logits.end(), NAN);
    return logits;
}

// False if the two draw different tokens.
bool agrees_on_a_pick(const pl::Gpu &gpu) {
    const int32_t size = dice.among({1, 7, 255, 257, 1000, 4097, 30011}), ends[] = {dice.between(0, size - 1), 0, 0};
    const double settings[] = {dice.among({0.0, 0.7, 1.0, 5.0}), dice.among({0.0, 0.0, 0.0, 1.0, 20.0, 3000.0}),
                               dice.among({1.0, 0.9, 0.2, 0.0}), dice.among({0.0, 0.0, 0.0, 0.1, 1.0}),
                               dice.among({1.0, 1.5}),           dice.among({0.0, 1.5}),
                               dice.among({0.0, -0.25})};
    Sampler *sampler = pl_sampler_new(size, settings, dice.next(), 0, ends, 3);
    for (int i = dice.among({0, 2, 300}); i > 0; i--)
        pl_sampler_bias(sampler, dice.between(0, size - 1), 9 * dice.real());
    for (int i = dice.among({0, 3, 2000}); i > 0; i--)
        pl_sampler_see(sampler, dice.between(0, size - 1), dice.one_in(2));
    std::vector<uint32_t> mask((size + 31) / 32);
    for (int token = 0, rarity = dice.among({2, 200, 100000}); token < size; token++) {
        mask[token / 32] |= uint32_t{dice.one_in(rarity) || (token == 0 && dice.one_in(2))} << token % 32;
    }
    std::vector<float> logits = any_logits(size);
    pl::DeviceSampler device(gpu, size, 2);
    std::copy(logits.begin(), logits.end(), device.row(1));
    Pick picks[2] = {{sampler,
                      logits.data(),
                      dice.one_in(3) ? mask.data() : nullptr,
                      dice.between(0, 99),
                      dice.one_in(2),
                      dice.among({-1, 0, 3, 20}),
                      {dice.one_in(8) ? dice.between(0, size - 1) : -1}}};
    picks[1] = picks[0], picks[1].logits = device.row(1);
    expect(pl_sample(&pool_of(1), picks, 2), "sampling failed");
    pl_sampler_free(sampler);
    const pl::Picked &due = picks[0].picked, &got = picks[1].picked;
    if (due.token != got.token) return false;
    if (due.token < 0 || picks[0].alternatives < 0) return true;
    if (std::isfinite(due.logprob)) expect_near(got.logprob, due.logprob, 1e-3, due.token);
    expect(got.found == due.found, "another number of alternatives");
    for (int32_t rank = 0; rank < due.found; rank++) {
        expect(got.likeliest[rank].token == due.likeliest[rank].token, "another alternative");
        expect_near(got.likeliest[rank].logit, due.likeliest[rank].logit, 1e-3, rank);
    }
    return true;
}

}  // namespace

void check_tiling() {
    repeat("tiling", 400, 50, [](int) {
        const int32_t slots = dice.among({1, 5, 256}), longest = dice.among({3000, 200000});
        const bool decodes = dice.one_in(2);
        pl::CellTables tables;
        for (int32_t slot = 0, used = dice.between(1, slots), most = dice.among({1, 9, 40, 2048}); slot < used;
             slot++) {
            const int32_t tokens = std::min<int32_t>(dice.between(1, most), 2048 - tables.sights.size());
            const int32_t length = tokens + dice.among({0, 130, dice.between(0, longest - tokens)}),
                          window = dice.among({128, longest});
            for (int32_t end = length - tokens + 1; end <= length; end++)
                tables.sights.push_back({slot, std::max(0, end - window), end});
        }
        const pl::Tiling tiling({any_heads(), slots, longest, 2048, dice.among({2, 132})}, tables.sights.size(),
                                decodes);
        pl::AttentionCall call;
        pl::Carver measure;
        tiling.lay_out(measure, call);
        std::vector<char> memory(measure.used);
        pl::Carver parts{memory.data()};
        tiling.lay_out(parts, call);
        tiling.plan(tables, call);
        expect_each_entry_once(call, tiling, tables, longest);
    });
}

void check_device_kernels() {
    const pl::Gpu gpu = *pl::gpu_for(ggml_backend_dev_init(pl_gpu(0), nullptr));
    repeat("paged attention", 3, 1, [&](int) {
        pl::Heads heads = any_heads();
        heads.count /= heads.kv_count / std::min(heads.kv_count, 2), heads.kv_count = std::min(heads.kv_count, 2);
        expect_near(pl::test_paged_attention(gpu, heads, dice.among({2, 132})), 0, 0.003, heads.count);
    });
    repeat("the device's sampler", 15, 3, [&](int) {
        int disagreements = 0;
        for (int pick = 0; pick < 100; pick++) disagreements += !agrees_on_a_pick(gpu);
        // Sums are rounded in another order, so a near tie may fall the other way.
        expect(disagreements <= 1, "it draws other tokens than the host's");
    });
}
