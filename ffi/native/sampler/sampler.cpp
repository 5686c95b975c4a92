// Picks tokens from logits, in vLLM's order: mask, bias, penalties, temperature, min_p, top_k, top_p.
#include "row.h"
#include "llama/threads.h"

#include <unordered_map>

struct Sampler {
    int32_t size, top_k;
    float temperature, top_p, min_p, repetition, presence, frequency;
    uint64_t key;
    std::vector<std::pair<llama_token, float>> biases;
    // Each token seen so far, with the number of times that it was generated: 0 if it is only in the prompt.
    std::vector<std::pair<llama_token, int32_t>> seen;
    std::unordered_map<llama_token, size_t> seen_at;
    std::vector<llama_token> ends;
    std::vector<float> held;
};

// One token to pick. Mirrored by ../sampler.ts.
struct Pick {
    Sampler *sampler;
    float *logits;
    const uint32_t *mask;  // or null
    int32_t position;
    int32_t bans_ends;
    int32_t alternatives;  // -1 for no logprobs
    int32_t token;         // in: the token to score, or -1 to draw one; out: the token, or -1 if none is possible
    float logprob;
    int32_t found;
    pl::Candidate likeliest[20];
};
static_assert(sizeof(Pick) == 208);

namespace {

void adjust(const Pick &pick, float *logits) {
    const Sampler &sampler = *pick.sampler;
    if (pick.mask) pl::scans().mask(logits, sampler.size, pick.mask);
    for (auto [token, bias] : sampler.biases) logits[token] += bias;
    for (auto [token, count] : sampler.seen) {
        float &logit = logits[token];
        logit = logit > 0 ? logit / sampler.repetition : logit * sampler.repetition;
        if (count > 0) logit -= sampler.presence + sampler.frequency * count;
    }
}

int32_t draw(const Sampler &sampler, const float *logits, uint64_t key, pl::Row &row) {
    const bool greedy = sampler.temperature < 1e-5f;
    const float scale = greedy ? 1 : 1 / sampler.temperature;
    const int32_t top_k = greedy ? 1 : sampler.top_k > 0 ? std::min(sampler.top_k, sampler.size) : sampler.size;
    const bool takes_all = top_k == sampler.size && sampler.min_p == 0;
    row.read(logits, sampler.size, scale, takes_all);
    if (takes_all) return row.draw(sampler.top_p, key);
    auto &candidates = row.likeliest(top_k, row.top + std::log(sampler.min_p) / scale);
    auto weight = [&](pl::Candidate candidate) { return std::exp((candidate.logit - row.top) * scale); };
    double room = INFINITY;
    if (sampler.top_p < 1) {
        std::sort(candidates.begin(), candidates.end());
        room = 0;
        for (auto candidate : candidates) room += sampler.top_p * weight(candidate);
    }
    pl::Race race{key};
    for (auto candidate : candidates) {
        race.enter(candidate.token, weight(candidate));
        if ((room -= weight(candidate)) <= 0) break;
    }
    return race.winner;
}

// The ban gives way where the mask allows nothing else.
int32_t draw_no_end(const Sampler &sampler, float *logits, uint64_t key, pl::Row &row) {
    std::vector<pl::Candidate> banned;
    for (llama_token token : sampler.ends) banned.push_back({logits[token], token});
    for (llama_token token : sampler.ends) logits[token] = -INFINITY;
    if (const int32_t token = draw(sampler, logits, key, row); token >= 0) return token;
    for (auto [logit, token] : banned) logits[token] = logit;
    return draw(sampler, logits, key, row);
}

void run(Pick &pick) {
    thread_local pl::Row row;
    thread_local std::vector<float> copy;
    const Sampler &sampler = *pick.sampler;
    if (pick.token < 0) {
        float *logits = pick.logits;
        if (pick.alternatives >= 0) {  // Logprobs need the logits as they were.
            copy.assign(logits, logits + sampler.size);
            logits = copy.data();
        }
        adjust(pick, logits);
        const uint64_t key = pl::mix(sampler.key, pick.position);
        pick.token = pick.bans_ends ? draw_no_end(sampler, logits, key, row) : draw(sampler, logits, key, row);
    }
    if (pick.token < 0 || pick.alternatives < 0) return;
    row.read(pick.logits, sampler.size, 1, false);
    const float normaliser = row.top + std::log(row.mass());
    pick.logprob = pick.logits[pick.token] - normaliser;
    pick.found = 0;
    if (pick.alternatives == 0) return;
    auto &likeliest = row.likeliest(std::min<int32_t>(pick.alternatives, std::size(pick.likeliest)), -INFINITY);
    std::sort(likeliest.begin(), likeliest.end());
    for (auto [logit, token] : likeliest) pick.likeliest[pick.found++] = {logit - normaliser, token};
}

}  // namespace

// `settings`: temperature, top_k, top_p, min_p, then the repetition, presence and frequency penalties.
PL_EXPORT Sampler *pl_sampler_new(int32_t size, const double *settings, uint64_t seed, int32_t choice,
                                  const llama_token *ends, int32_t end_count) {
    auto *sampler = new Sampler();
    sampler->size = size;
    sampler->temperature = settings[0], sampler->top_k = std::min<double>(settings[1], size);
    sampler->top_p = settings[2], sampler->min_p = settings[3];
    sampler->repetition = settings[4], sampler->presence = settings[5], sampler->frequency = settings[6];
    sampler->key = pl::mix(pl::mix(0, seed), choice);
    sampler->ends.assign(ends, ends + end_count);
    return sampler;
}

PL_EXPORT void pl_sampler_free(Sampler *sampler) { delete sampler; }

PL_EXPORT void pl_sampler_bias(Sampler *sampler, llama_token token, double bias) { sampler->biases.emplace_back(token, bias); }

// Notes a token for the penalties.
PL_EXPORT void pl_sampler_see(Sampler *sampler, llama_token token, bool generated) {
    auto [place, is_new] = sampler->seen_at.try_emplace(token, sampler->seen.size());
    if (is_new) sampler->seen.emplace_back(token, 0);
    sampler->seen[place->second].second += generated;
}

// Keeps a copy of a row beyond the next decode.
PL_EXPORT float *pl_sampler_hold(Sampler *sampler, const float *logits) {
    sampler->held.assign(logits, logits + sampler->size);
    return sampler->held.data();
}

PL_EXPORT void pl_sample(pl::Threads *threads, Pick *picks, int32_t count) {
    threads->for_each(count, [=](int32_t index) { run(picks[index]); });
}

// Lets a typed array stand in for a row of logits or a mask.
PL_EXPORT const void *pl_address(const void *array) { return array; }
