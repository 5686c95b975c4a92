// Picks a token from one row of logits with one block of threads. It draws the token that sampler/sampler.cpp draws,
// but for rounding. It compiles for the host too, where it is tested against that.
#pragma once

#include "kernels/cuda/calls.h"

#include <cfloat>
#include <cstring>

// A `Block` has `lanes` threads, all of which run every line here. Its functions begin and end with a barrier.
//   each(work)               calls work(lane)
//   gather(zero, work)       calls work(lane, total) on a copy of `zero`, and gives every thread the merged totals
//   each_warp(count, work)   calls work(index, warp) for each index. `warp` has a gather of its own, over `warp_lanes`
#ifdef __CUDACC__
#define PL_ON_DEVICE __device__ inline
#else
#define PL_ON_DEVICE inline
#endif

namespace pl {

constexpr int32_t warp_lanes = 32;

// Totals. A merge gives the same bits in either order, so that all threads take the same branches.
struct Sum {
    float value = 0;
    PL_ON_DEVICE void merge(Sum other) { value += other.value; }
};

struct Largest {
    float value = -INFINITY;
    PL_ON_DEVICE void merge(Largest other) { value = fmaxf(value, other.value); }
};

struct Best {
    uint64_t value = 0;
    PL_ON_DEVICE void merge(Best other) { value = other.value > value ? other.value : value; }
};

struct Heat : Race {
    PL_ON_DEVICE explicit Heat(uint64_t key) : Race{key} {}
    PL_ON_DEVICE void merge(Heat other) {
        if (other.best < best || (other.best == best && other.winner < winner)) *this = other;
    }
};

// One round of a quickselect: how much is better than the pivot, and a random next pivot on either side.
struct Split {
    Sum better;
    Best above, below;
    PL_ON_DEVICE void merge(Split other) {
        better.merge(other.better), above.merge(other.above), below.merge(other.below);
    }
};

// A number that orders candidates, the likeliest highest. It is never 0.
PL_ON_DEVICE uint64_t rank_of(Candidate candidate) {
    const float logit = candidate.logit + 0.0f;  // -0 is 0
    uint32_t bits;
    memcpy(&bits, &logit, sizeof bits);
    return uint64_t{bits >> 31 ? ~bits : bits | 1u << 31} << 32 | ~static_cast<uint32_t>(candidate.token);
}

PL_ON_DEVICE Candidate ranked(uint64_t rank) {
    const uint32_t high = rank >> 32, bits = high >> 31 ? high & ~(1u << 31) : ~high;
    Candidate candidate{0, static_cast<int32_t>(~static_cast<uint32_t>(rank))};
    memcpy(&candidate.logit, &bits, sizeof bits);
    return candidate;
}

// Shared memory. For each block of logits: its largest, and at least the weight of all its tokens.
struct RowSummary {
    float maxima[largest_vocabulary / block_size], bounds[largest_vocabulary / block_size];
    float token_weights[block_size + 1];
};

template <class Block> class RowPicker {
  public:
    PL_ON_DEVICE RowPicker(Block block, RowSummary &summary, const PickCall &call)
        : block(block), summary(summary), call(call), logits(call.logits), size(call.settings.size),
          blocks((size + block_size - 1) / block_size) {}

    PL_ON_DEVICE void run(Picked &picked) {
        const float normaliser = call.alternatives >= 0 ? list_likeliest(picked) : 0;
        const int32_t token = call.given >= 0 ? call.given : adjust_and_draw();
        block.each([&](int32_t lane) {
            if (lane != 0) return;
            picked.token = token;
            if (token >= 0 && call.alternatives >= 0) picked.logprob = logits[token] - normaliser;
        });
    }

  private:
    Block block;
    RowSummary &summary;
    const PickCall &call;
    float *const logits;
    const int32_t size, blocks;
    float scale, top;

    PL_ON_DEVICE float logit_at(int32_t token) const { return token < size ? logits[token] : -INFINITY; }
    PL_ON_DEVICE float weight_of(float logit) const { return logit > -INFINITY ? expf((logit - top) * scale) : 0; }
    PL_ON_DEVICE static uint64_t lowest_rank(float floor) { return rank_of({fmaxf(floor, -FLT_MAX), INT32_MAX}); }

    template <class Work> PL_ON_DEVICE void for_count(int32_t count, Work work) {
        block.each([&](int32_t lane) {
            for (int32_t index = lane; index < count; index += Block::lanes) work(index);
        });
    }

    template <class Total, class Add> PL_ON_DEVICE Total over_count(int32_t count, Total zero, Add add) {
        return block.gather(zero, [&](int32_t lane, Total &total) {
            for (int32_t index = lane; index < count; index += Block::lanes) add(index, total);
        });
    }

    // Over the tokens of at least this rank. Only the blocks that have one are read.
    template <class Total, class Add> PL_ON_DEVICE Total over_tokens(uint64_t least, Total zero, Add add) {
        const float floor = ranked(least).logit;
        return block.gather(zero, [&](int32_t lane, Total &total) {
            for (int32_t at = lane / warp_lanes; at < blocks; at += Block::lanes / warp_lanes) {
                if (!(summary.maxima[at] >= floor)) continue;
                float values[block_size / warp_lanes];
                const int32_t first = at * block_size + lane % warp_lanes;
                for (int32_t i = 0; i < block_size / warp_lanes; i++) values[i] = logit_at(first + i * warp_lanes);
                for (int32_t i = 0; i < block_size / warp_lanes; i++) {
                    const Candidate candidate{values[i], first + i * warp_lanes};
                    if (candidate.logit >= floor && rank_of(candidate) >= least) add(candidate, total);
                }
            }
        });
    }

    // Sets each block's element of `results` to a total over its logits.
    template <class Total, class Part> PL_ON_DEVICE void summarise(float *results, Part part) {
        block.each_warp(blocks, [&](int32_t at, auto warp) {
            const Total all = warp.gather(Total{}, [&](int32_t lane, Total &total) {
                for (int32_t i = 0; i < block_size / warp_lanes; i++) {
                    total.merge({part(at, logit_at(at * block_size + i * warp_lanes + lane))});
                }
            });
            if (warp.leads()) results[at] = all.value;
        });
    }

    PL_ON_DEVICE void read(float inverse_temperature) {
        scale = inverse_temperature;
        summarise<Largest>(summary.maxima, [](int32_t, float logit) { return logit; });
        top = over_count(blocks, Largest{}, [&](int32_t at, Largest &all) { all.merge({summary.maxima[at]}); }).value;
    }

    PL_ON_DEVICE float mass(uint64_t least) {
        return over_tokens(least, Sum{}, [&](Candidate each, Sum &sum) { sum.value += weight_of(each.logit); }).value;
    }

    // The lowest rank, from `least` up, above which the candidates measure less than `goal` in all.
    template <class Over, class Measure>
    PL_ON_DEVICE uint64_t cut(uint64_t least, double goal, Over over, Measure measure) {
        // The order of the products is as good as random, and they can be undone.
        constexpr uint64_t scramble = 0x9E3779B97F4A7C15, unscramble = 0xF1DE83E19937733D;
        static_assert(scramble * unscramble == 1);
        uint64_t lost = least - 1, kept = UINT64_MAX;
        for (uint64_t pivot = lost; pivot != 0;) {
            const Split split = over([&](Candidate candidate, Split &total) {
                const uint64_t rank = rank_of(candidate);
                if (rank > pivot) total.better.value += measure(candidate.logit);
                if (rank > pivot && rank < kept) total.above.merge({rank * scramble});
                if (rank < pivot && rank > lost) total.below.merge({rank * scramble});
            });
            const bool stays = split.better.value < fmax(goal, DBL_MIN);
            (stays ? kept : lost) = pivot;
            pivot = (stays ? split.below : split.above).value * unscramble;
        }
        return kept > least ? kept : least;
    }

    template <class Measure> PL_ON_DEVICE uint64_t cut_tokens(uint64_t least, double goal, Measure measure) {
        return cut(least, goal, [&](auto add) { return over_tokens(least, Split{}, add); }, measure);
    }

    // A rank that the `count` likeliest tokens reach: that of the likeliest blocks' maxima.
    PL_ON_DEVICE uint64_t bar_for(int32_t count, float floor) {
        if (count == 1) return lowest_rank(top);
        if (count >= blocks) return lowest_rank(floor);
        auto over_maxima = [&](auto add) {
            return over_count(blocks, Split{}, [&](int32_t at, Split &split) {
                if (summary.maxima[at] >= fmaxf(floor, -FLT_MAX)) add({summary.maxima[at], at}, split);
            });
        };
        return lowest_rank(ranked(cut(lowest_rank(floor), count, over_maxima, [](float) { return 1; })).logit);
    }

    PL_ON_DEVICE uint64_t best_below(uint64_t least, uint64_t limit) {
        return over_tokens(least, Best{},
                           [&](Candidate each, Best &best) {
                               if (rank_of(each) < limit) best.merge({rank_of(each)});
                           })
            .value;
    }

    // Gives the logarithm of the softmax's denominator.
    PL_ON_DEVICE float list_likeliest(Picked &picked) {
        read(1);
        const float normaliser = top + logf(mass(lowest_rank(-INFINITY)));
        const int32_t wanted = call.alternatives < most_alternatives ? call.alternatives : most_alternatives;
        const uint64_t least = wanted > 0 ? bar_for(wanted, -INFINITY) : 0;
        int32_t found = 0;
        for (uint64_t rank = UINT64_MAX; found < wanted && (rank = best_below(least, rank)) != 0; found++) {
            for_count(
                1, [&](int32_t) { picked.likeliest[found] = {ranked(rank).logit - normaliser, ranked(rank).token}; });
        }
        for_count(1, [&](int32_t) { picked.found = found; });
        return normaliser;
    }

    // The tokens of one list of edits are distinct.
    template <class Change> PL_ON_DEVICE void edit(Edit *edits, int32_t count, Change change) {
        for_count(count, [&](int32_t index) {
            Edit &each = edits[index];
            each.saved = logits[each.token];
            logits[each.token] = change(each.saved, each.value);
        });
    }

    PL_ON_DEVICE void undo(const Edit *edits, int32_t count) {
        for_count(count, [&](int32_t index) { logits[edits[index].token] = edits[index].saved; });
    }

    // Leaves every logit that the mask allows as it was.
    PL_ON_DEVICE int32_t adjust_and_draw() {
        Edit *biases = call.edits, *seen = biases + call.biases, *banned = seen + call.seen;
        for_count(call.mask ? size : 0, [&](int32_t token) {
            if (!(call.mask[token / 32] >> token % 32 & 1)) logits[token] = -INFINITY;
        });
        edit(biases, call.biases, [](float logit, float bias) { return logit + bias; });
        edit(seen, call.seen, [&](float logit, float count) { return call.settings.penalised(logit, count); });
        edit(banned, call.banned, [](float, float) { return -INFINITY; });
        int32_t token = draw();
        undo(banned, call.banned);
        // The ban gives way where the mask allows nothing else.
        if (token < 0 && call.banned > 0) token = draw();
        undo(seen, call.seen), undo(biases, call.biases);
        return token;
    }

    PL_ON_DEVICE int32_t draw() {
        const SamplerSettings &settings = call.settings;
        read(settings.scale());
        if (!(fabsf(top) <= FLT_MAX)) return -1;
        if (settings.takes_all()) return draw_by_rejection();
        const int32_t kept = settings.kept();
        uint64_t least = bar_for(kept, top + logf(settings.min_p) / scale);
        if (kept == 1) return ranked(best_below(least, UINT64_MAX)).token;
        if (kept < size) least = cut_tokens(least, kept, [](float) { return 1; });
        if (settings.top_p < 1) {
            least =
                cut_tokens(least, double{settings.top_p} * mass(least), [&](float logit) { return weight_of(logit); });
        }
        auto enter = [&](Candidate each, Heat &heat) { heat.enter(each.token, weight_of(each.logit)); };
        return over_tokens(least, Heat(call.key), enter).winner;
    }

    // Exact weights would do here, but which token a key draws depends on the host's rough ones, in simd/scan.cpp.
    PL_ON_DEVICE void bound_above(float floor) {
        summarise<Sum>(summary.bounds, [&](int32_t at, float logit) {
            const float line = (logit - summary.maxima[at]) * (scale * 1.44269504f * 0x1p23f) + 127 * 0x1p23f;
            const int32_t bits = line > 0x1p23f ? static_cast<int32_t>(line) : 1 << 23;
            float rough;
            memcpy(&rough, &bits, sizeof rough);
            return logit > floor ? rough : 0;
        });
        for_count(blocks, [&](int32_t at) { summary.bounds[at] *= weight_of(summary.maxima[at]); });
    }

    PL_ON_DEVICE float sum_of(const float *weights, int32_t count) const {
        float sum = 0;
        for (int32_t i = 0; i < count; i++) sum += weights[i];
        return sum;
    }

    PL_ON_DEVICE int32_t race_in_teams(const float *weights, int32_t count, uint64_t key) {
        auto members = [=](int32_t first) { return count - first < team_size ? count - first : team_size; };
        const int32_t first =
            over_count((count + team_size - 1) / team_size, Heat(mix(key, 0)), [&](int32_t team, Heat &heat) {
                heat.enter(team * team_size, sum_of(weights + team * team_size, members(team * team_size)));
            }).winner;
        if (first < 0) return -1;
        auto enter = [&](int32_t i, Heat &heat) { heat.enter(first + i, weights[first + i]); };
        return over_count(members(first), Heat(mix(key, 1)), enter).winner;
    }

    PL_ON_DEVICE int32_t draw_within(int32_t at, float floor, uint64_t key) {
        float *weights = summary.token_weights;
        for_count(block_size, [&](int32_t i) {
            const float logit = logit_at(at * block_size + i);
            weights[i] = logit > floor ? weight_of(logit) : 0;
        });
        const float all = over_count(block_size, Sum{}, [&](int32_t i, Sum &sum) { sum.value += weights[i]; }).value;
        for_count(1, [&](int32_t) { weights[block_size] = fmaxf(0, summary.bounds[at] - all); });
        const int32_t winner = race_in_teams(weights, block_size + 1, key);
        return winner >= 0 && winner < block_size ? at * block_size + winner : -1;
    }

    // As Row::draw, in sampler/row.h.
    PL_ON_DEVICE int32_t draw_by_rejection() {
        const float top_p = call.settings.top_p, room = top_p < 1 ? top_p * mass(lowest_rank(-INFINITY)) : 0;
        float floor = -INFINITY;
        bound_above(floor);
        for (uint64_t key = call.key;; key = mix(key, 0)) {
            const int32_t at = race_in_teams(summary.bounds, blocks, mix(key, 1));
            if (at < 0) return -1;
            const int32_t token = draw_within(at, floor, mix(key, 2));
            if (token < 0) continue;
            floor = logits[token];
            if (top_p >= 1 || floor == top || mass(lowest_rank(nextafterf(floor, INFINITY))) < room) return token;
            bound_above(floor);
        }
    }
};

}  // namespace pl
