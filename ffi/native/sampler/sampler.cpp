// Picks tokens from logits, in vLLM's order: mask, bias, penalties, temperature, min_p, top_k, top_p.
#include "sampler.h"
#include "kernels/cuda/device-sampler.h"
#include "llama/threads.h"
#include "row.h"

#include <set>

namespace {

void adjust(const Pick &pick, float *logits) {
    const Sampler &sampler = *pick.sampler;
    if (pick.mask) pl::scans().mask(logits, sampler.size, pick.mask);
    for (auto [token, bias] : sampler.biases) logits[token] += bias;
    for (auto [token, count] : sampler.seen) logits[token] = sampler.penalised(logits[token], count);
}

int32_t draw(const Sampler &sampler, const float *logits, uint64_t key, pl::Row &row) {
    const float scale = sampler.scale();
    row.read(logits, sampler.size, scale, sampler.takes_all());
    if (sampler.takes_all()) return row.draw(sampler.top_p, key);
    auto &candidates = row.likeliest(sampler.kept(), row.top + std::log(sampler.min_p) / scale);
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
    pl::Picked &picked = pick.picked;
    if (picked.token < 0) {
        float *logits = pick.logits;
        if (pick.alternatives >= 0) {  // Logprobs need the logits as they were.
            copy.assign(logits, logits + sampler.size);
            logits = copy.data();
        }
        adjust(pick, logits);
        const uint64_t key = pl::mix(sampler.key, pick.position);
        picked.token = pick.bans_ends ? draw_no_end(sampler, logits, key, row) : draw(sampler, logits, key, row);
    }
    if (picked.token < 0 || pick.alternatives < 0) return;
    row.read(pick.logits, sampler.size, 1, false);
    const float normaliser = row.top + std::log(row.mass());
    picked.logprob = pick.logits[picked.token] - normaliser;
    picked.found = 0;
    if (pick.alternatives == 0) return;
    auto &likeliest = row.likeliest(std::min(pick.alternatives, pl::most_alternatives), -INFINITY);
    std::sort(likeliest.begin(), likeliest.end());
    for (auto [logit, token] : likeliest) picked.likeliest[picked.found++] = {logit - normaliser, token};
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
    const std::set<llama_token> distinct(ends, ends + end_count);
    sampler->ends.assign(distinct.begin(), distinct.end());
    return sampler;
}

PL_EXPORT void pl_sampler_free(Sampler *sampler) { delete sampler; }

PL_EXPORT void pl_sampler_bias(Sampler *sampler, llama_token token, double bias) { sampler->biases[token] += bias; }

// Notes a token for the penalties.
PL_EXPORT void pl_sampler_see(Sampler *sampler, llama_token token, bool generated) {
    auto [place, is_new] = sampler->seen_at.try_emplace(token, sampler->seen.size());
    if (is_new) sampler->seen.emplace_back(token, 0);
    sampler->seen[place->second].second += generated;
}

PL_EXPORT void pl_logits_copy(const float *logits, float *out, int32_t size) {
    if (const auto *device = pl::DeviceSampler::holding(logits)) device->copy_out(logits, out);
    else std::copy_n(logits, size, out);
}

// Keeps a copy of a row beyond the next decode.
PL_EXPORT float *pl_sampler_hold(Sampler *sampler, const float *logits) {
    sampler->held.resize(sampler->size);
    pl_logits_copy(logits, sampler->held.data(), sampler->size);
    return sampler->held.data();
}

// Each pick is made where its row is.
PL_EXPORT bool pl_sample(pl::Threads *threads, Pick *picks, int32_t count) {
    return pl::guarded(false, [&] {
        pl::DeviceSampler *device = nullptr;
        std::vector<Pick *> here, there;
        for (Pick *pick = picks; pick < picks + count; pick++) {
            auto *holder = pl::DeviceSampler::holding(pick->logits);
            if (holder) device = holder;
            (holder ? there : here).push_back(pick);
        }
        if (device) device->start(there);
        threads->for_each(here.size(), [&](int32_t index) { run(*here[index]); });
        for (size_t i = 0; i < there.size(); i++) there[i]->picked = device->results()[i];
        return true;
    });
}

// Starts picks from the device's rows, and does not wait for them.
PL_EXPORT bool pl_sample_start(pl::DeviceSampler *device, Pick *picks, int32_t count) {
    std::vector<Pick *> all(count);
    std::iota(all.begin(), all.end(), picks);
    return pl::guarded(false, [&] { return device->start(all), true; });
}

// Fills in the results of the last start, and gives the milliseconds since they came.
PL_EXPORT double pl_sample_finish(pl::DeviceSampler *device, Pick *picks, int32_t count) {
    const pl::Picked *results = device->results();
    for (int32_t i = 0; i < count; i++) picks[i].picked = results[i];
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - device->arrival).count();
}

// Lets a typed array stand in for a row of logits or a mask.
PL_EXPORT const void *pl_address(const void *array) { return array; }
