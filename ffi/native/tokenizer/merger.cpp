// Applies a vocabulary's merges to a word of any length, in linear time and with little memory.
//
// A row of tokens is a word's encoding exactly when every two neighbours are the encoding of their own text. So a long
// word is merged a window at a time, each with the last few tokens before it. If the first of those comes out as it
// was, the pair before it is unchanged too, and the whole row is right.
#include "merger.h"

#include <algorithm>

namespace {

constexpr size_t window = 512, most_answers = 1 << 16;
// In units. A change reaches back this far only in a vocabulary that was made to do so.
constexpr size_t farthest_back = 16 * window;

}  // namespace

pl::Merger::Merger(Rule rule, size_t units, std::vector<llama_token> &tokens) : rule(std::move(rule)), tokens(tokens) {
    size_t size = 16;
    while (size < std::min(units, most_answers)) size *= 2;
    answers.resize(size);
}

void pl::Merger::add(llama_token unit) {
    units.push_back(unit);
    if (units.size() < settled + window) return;
    settle();
    if (settled < 2 * farthest_back) return;
    const auto kept = std::upper_bound(starts.begin(), starts.end(), settled - farthest_back) - 1;
    const uint32_t forgotten = *kept;
    starts.erase(starts.begin(), kept);
    for (uint32_t &start : starts) start -= forgotten;
    units.erase(units.begin(), units.begin() + forgotten);
    settled -= forgotten;
}

void pl::Merger::end_word() {
    if (units.size() > settled) settle();
    units.clear();
    starts.clear();
    settled = 0;
}

const pl::Merge &pl::Merger::ask(llama_token left, llama_token right) {
    const uint64_t pair = uint64_t(left) << 32 | uint32_t(right);
    Answer &answer = answers[(pair * 0x9E3779B97F4A7C15 >> 48) & (answers.size() - 1)];
    if (answer.left != left || answer.right != right) answer = {left, right, rule(left, right)};
    return answer.merge;
}

void pl::Merger::merge_from(size_t first_unit) {
    const uint32_t count = units.size() - first_unit;
    const auto later = [](const Candidate &a, const Candidate &b) {
        return a.merge.rank != b.merge.rank ? a.merge.rank > b.merge.rank : a.start > b.start;
    };
    const auto offer = [&](uint32_t start) {
        if (start >= count || symbols[start].next == count) return;
        const Symbol &left = symbols[start], &right = symbols[left.next];
        const Merge &merge = ask(left.token, right.token);
        if (merge.token == LLAMA_TOKEN_NULL) return;
        heap.push_back({merge, start, right.next});
        std::push_heap(heap.begin(), heap.end(), later);
    };
    symbols.resize(count);
    for (uint32_t at = 0; at < count; at++) symbols[at] = {units[first_unit + at], at - 1, at + 1};
    for (uint32_t at = 0; at < count; at++) offer(at);
    while (!heap.empty()) {
        std::pop_heap(heap.begin(), heap.end(), later);
        const auto [merge, start, end] = heap.back();
        heap.pop_back();
        Symbol &left = symbols[start];
        if (left.token == LLAMA_TOKEN_NULL || left.next == count || symbols[left.next].next != end) continue;
        symbols[left.next].token = LLAMA_TOKEN_NULL;
        left.token = merge.token;
        left.next = end;
        if (end < count) symbols[end].previous = start;
        offer(left.previous);
        offer(start);
    }
}

void pl::Merger::settle() {
    size_t retaken = std::min<size_t>(2, starts.size()), first_unit;
    for (;; retaken = std::min(4 * retaken, starts.size())) {
        first_unit = retaken > 0 ? starts[starts.size() - retaken] : 0;
        merge_from(first_unit);
        if (retaken == starts.size() || symbols[0].token == tokens[tokens.size() - retaken]) break;
    }
    tokens.resize(tokens.size() - retaken);
    starts.resize(starts.size() - retaken);
    for (uint32_t at = 0; at < symbols.size(); at = symbols[at].next) {
        tokens.push_back(symbols[at].token);
        starts.push_back(first_unit + at);
    }
    settled = units.size();
}
