// Questions about one row of logits, answered from its block summary. Nothing here sorts the vocabulary.
#pragma once

#include "kernels/cpu/simd/scan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace pl {

// An index in proportion to its weight, or -1 if none has any.
inline int32_t race_in_teams(const float *weights, int32_t count, uint64_t key) {
    Race teams{mix(key, 0)}, members{mix(key, 1)};
    for (int32_t first = 0; first < count; first += team_size) {
        teams.enter(first, std::reduce(weights + first, weights + std::min(first + team_size, count)));
    }
    if (teams.winner < 0) return -1;
    for (int32_t i = teams.winner; i < std::min(teams.winner + team_size, count); i++) members.enter(i, weights[i]);
    return members.winner;
}

// A token's weight is exp(scale * (logit - top)).
class Row {
  public:
    // The one pass over all the logits. `draw` needs it to weigh them.
    void read(const float *row, int32_t count, float inverse_temperature, bool weighs) {
        logits = row, size = count, scale = inverse_temperature;
        blocks = (size + block_size - 1) / block_size;
        maxima.assign(blocks + block_size, -INFINITY);
        peaks.resize(maxima.size());
        bounds.resize(blocks);
        found_blocks.resize(blocks);
        if (weighs) scans.maxima_and_bounds(logits, size, scale, maxima.data(), bounds.data());
        else scans.maxima(logits, size, maxima.data());
        // The same pass over the maxima gives their own.
        scans.maxima(maxima.data(), blocks, peaks.data());
        top = -INFINITY;
        for (int32_t i = 0; i * block_size < blocks; i++) top = std::max(top, peaks[i]);
    }

    float top;

    // The exact weight of the tokens above `floor`. A second pass, but the row is in the processor's cache by now.
    float mass(float floor = -INFINITY) const { return scans.sum_above(logits, size, scale, top, floor); }

    // The `count` likeliest tokens that reach `floor`, in no order.
    std::vector<Candidate> &likeliest(int32_t count, float floor) {
        floor = std::max(floor, std::numeric_limits<float>::lowest());
        if (count < blocks) floor = std::max(floor, count == 1 ? top : bar_for(count));
        candidates.clear();
        for (int32_t i = 0, end = scans.find(maxima.data(), blocks, floor, found_blocks.data()); i < end; i++) {
            const int32_t start = found_blocks[i] * block_size;
            int32_t offsets[block_size];
            const int32_t found = scans.find(logits + start, std::min(block_size, size - start), floor, offsets);
            for (int32_t j = 0; j < found; j++) candidates.push_back({logits[start + offsets[j]], start + offsets[j]});
        }
        if (candidates.size() > static_cast<size_t>(count)) {
            std::nth_element(candidates.begin(), candidates.begin() + count, candidates.end());
            candidates.resize(count);
        }
        return candidates;
    }

    // Draws from the smallest set of likeliest tokens whose mass reaches `top_p`, by rejection: a token is in it if
    // the likelier ones fall short. After a miss only likelier tokens can be in it, so each round narrows the field.
    int32_t draw(float top_p, uint64_t key) {
        if (!std::isfinite(top)) return -1;
        scans.weigh(maxima.data(), blocks, scale, top, peaks.data());
        const float all = rescale_bounds();
        // Bounds settle nearly every draw. Their ratio of the likelier tokens to the rest is taken `doubt` times.
        auto falls_short = [=](float likelier, float doubt) {
            return doubt * likelier * (1 - top_p) < (all - likelier) * top_p;
        };
        for (float floor = -INFINITY;; key = mix(key, 0)) {
            const int32_t block = race_in_teams(bounds.data(), blocks, mix(key, 1));
            if (block < 0) return -1;
            const int32_t token = draw_within(block, floor, mix(key, 2));
            if (token < 0) continue;
            floor = logits[token];
            if (top_p >= 1 || floor == top || falls_short(bound_of_blocks_above(floor), looseness)) return token;
            scans.bounds_above(logits, size, scale, maxima.data(), floor, bounds.data());
            const float likelier = rescale_bounds();
            if (falls_short(likelier, looseness)) return token;
            if (falls_short(likelier, 1 / looseness) && mass(floor) < top_p * mass()) return token;
        }
    }

  private:
    const Scans &scans = pl::scans();
    const float *logits;
    int32_t size, blocks;
    float scale;
    // For each block: its largest logit, that token's weight, and at least the weight of all its tokens.
    std::vector<float> maxima, peaks, bounds;
    std::vector<float> spare;
    std::vector<int32_t> found_blocks;
    std::vector<Candidate> candidates;

    // A logit that at least `n` tokens reach: the nth largest of the maxima of 2n groups of blocks.
    float bar_for(int32_t n) {
        const int32_t groups = std::min(2 * n, blocks);
        spare.assign(groups, -INFINITY);
        for (int32_t start = 0; start < blocks; start += groups) {
            for (int32_t i = 0; i < groups && start + i < blocks; i++) spare[i] = std::max(spare[i], maxima[start + i]);
        }
        std::nth_element(spare.begin(), spare.begin() + n - 1, spare.end(), std::greater<>());
        return spare[n - 1];
    }

    // A scan measures each block against its own peak. Gives the total.
    float rescale_bounds() {
        for (int32_t block = 0; block < blocks; block++) bounds[block] *= peaks[block];
        return std::reduce(bounds.begin(), bounds.end());
    }

    float bound_of_blocks_above(float floor) {
        float total = 0;
        const int32_t found = scans.find(maxima.data(), blocks, std::nextafter(floor, INFINITY), found_blocks.data());
        for (int32_t i = 0; i < found; i++) total += bounds[found_blocks[i]];
        return total;
    }

    // What the block's bound has beyond its tokens' weight stands for no token, and gives -1.
    int32_t draw_within(int32_t block, float floor, uint64_t key) const {
        const int32_t start = block * block_size;
        float values[block_size], token_weights[block_size + 1];
        for (int32_t i = 0; i < block_size; i++) {
            values[i] = start + i < size && logits[start + i] > floor ? logits[start + i] : -INFINITY;
        }
        scans.weigh(values, block_size, scale, top, token_weights);
        token_weights[block_size] = std::max(0.0f, bounds[block] - std::reduce(token_weights, token_weights + block_size));
        const int32_t winner = race_in_teams(token_weights, block_size + 1, key);
        return winner >= 0 && winner < block_size ? start + winner : -1;
    }
};

}  // namespace pl
