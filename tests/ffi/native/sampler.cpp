// Checks the sampler's picks, made on several threads at once, against a sort of the whole row.
#include "checks.h"
#include "exports.h"
#include "harness.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

// One pick, with a row and a mask of exactly the vocabulary's size.
struct Request {
    const int size = dice.among({1, 7, 63, 64, 65, 1000, 4097, 20011}), end = dice.between(0, size - 1);
    const double temperature = dice.among({0.0, 0.7, 1.5}), top_k = dice.among({0, 0, 1, 5, 500});
    const double top_p = dice.among({1.0, 0.9, 0.2}), min_p = dice.among({0.0, 0.0, 0.1});
    std::vector<float> logits, given;
    std::vector<uint32_t> mask;
    // The logits once they are masked, biased and penalised.
    std::vector<double> adjusted;
    Pick pick{nullptr, nullptr, nullptr, 0, 0, -1, {-1}};

    Request() : logits(size), mask((size + 31) / 32) {
        const double settings[] = {temperature, top_k, top_p, min_p, 2, 0.5, 0.25};
        pick.sampler = pl_sampler_new(size, settings, dice.next(), 0, &end, 1);
        for (float &logit : logits) logit = 8 * dice.real();
        given = logits, adjusted.assign(logits.begin(), logits.end());
        pick.logits = dice.one_in(3) ? pl_sampler_hold(pick.sampler, given.data()) : given.data();
        pick.alternatives = dice.among({-1, 0, 3, 20}), pick.bans_ends = dice.one_in(2);

        const int favoured = dice.between(0, size - 1), seen = ranked(adjusted)[0];
        pl_sampler_bias(pick.sampler, favoured, 6), adjusted[favoured] += 6;
        for (bool generated : {false, true, true}) pl_sampler_see(pick.sampler, seen, generated);
        adjusted[seen] = adjusted[seen] * (adjusted[seen] > 0 ? 0.5 : 2) - 1;
        if (dice.one_in(2)) hide_some();
        const auto allowed = std::count_if(adjusted.begin(), adjusted.end(), [](double x) { return std::isfinite(x); });
        if (pick.bans_ends && allowed > 1) adjusted[end] = -INFINITY;
    }

    void hide_some() {
        pick.mask = mask.data();
        for (int token = 0, rarity = dice.among({2, 50, 100000}); token < size; token++) {
            if (dice.one_in(rarity)) mask[token / 32] |= 1u << token % 32;
            else adjusted[token] = -INFINITY;
        }
    }

    static std::vector<int> ranked(const std::vector<double> &values) {
        std::vector<int> order(values.size());
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return values[a] > values[b]; });
        return order;
    }

    void expect_allowed_token() const {
        const auto order = ranked(adjusted);
        const double top = adjusted[order[0]];
        if (std::isinf(top)) return expect(pick.picked.token == -1, "a token was picked where none is allowed");
        const int rank = std::find(order.begin(), order.end(), pick.picked.token) - order.begin();
        const int kept = temperature == 0 ? 1 : top_k > 0 ? std::min<int>(top_k, size) : size;
        expect(rank < kept && std::isfinite(adjusted[pick.picked.token]), "the token is masked, or outside top_k");
        if (temperature == 0 || rank >= kept) return;
        auto weight = [&](int at) { return std::exp((adjusted[order[at]] - top) / temperature); };
        double likelier = 0, all = 0;
        for (int at = 0; at < kept; at++) all += weight(at), likelier += at < rank ? weight(at) : 0;
        expect(weight(rank) >= min_p * 0.999, "the token is below min_p");
        expect(likelier <= all * top_p * 1.001, "the token is outside top_p");
    }

    void expect_logprobs() const {
        if (pick.picked.token < 0 || pick.alternatives < 0) return;
        double total = 0;
        for (double logit : logits) total += std::exp(logit);
        expect_near(pick.picked.logprob, logits[pick.picked.token] - std::log(total), 1e-4, pick.picked.token);
        expect(pick.picked.found == std::min(pick.alternatives, size), "alternatives are missing");
        const auto order = ranked({logits.begin(), logits.end()});
        for (int i = 0; i < pick.picked.found; i++) {
            expect(pick.picked.likeliest[i].token == order[i], "an alternative is out of order");
            expect_near(pick.picked.likeliest[i].logit, logits[order[i]] - std::log(total), 1e-4, order[i]);
        }
    }
};

void check_batch(int) {
    std::vector<Request> requests(dice.between(1, 12));
    std::vector<Pick> picks;
    for (const Request &request : requests) picks.push_back(request.pick);
    pl_sample(&pool_of(dice.between(1, most_threads)), picks.data(), picks.size());
    for (size_t i = 0; i < picks.size(); i++) {
        requests[i].pick = picks[i];
        requests[i].expect_allowed_token(), requests[i].expect_logprobs();
        pl_sampler_free(picks[i].sampler);
    }
}

}  // namespace

void check_sampler() { repeat("a batch of picks", 100, 10, check_batch); }
