// Reads an attention mask, or cell tables, into groups of tokens, each with its list of cells.
#include "token-groups.h"
#include "simd/attend.h"

#include <algorithm>
#include <numeric>

namespace {

using Group = pl::TokenGroup;

constexpr int32_t largest_group = 64;
// With no mask nothing is wasted on hidden cells. This is whole blocks of queries, whose sums stay in the L2 cache.
constexpr int32_t largest_open_group = 384;
// Reading a cell takes about as long as this many tokens' arithmetic on it.
constexpr double reading_cost = 1.5;
constexpr uint16_t hidden = 0xfc00;  // -infinity in f16

// Whether a token with `own` cells should join a group, whose `cells` would then be `together`.
bool should_join(const Group &group, double cells, double own, double together) {
    return group.tokens < largest_group &&
           (group.tokens + 1) * together <= group.tokens * cells + (1 + reading_cost) * own;
}

// Pads the list of cells, and makes room for the bits. Gives the words for each token.
size_t pad(Group &group) {
    const size_t words = (group.cells.size() + pl::cell_step - 1) / pl::cell_step;
    group.sees.resize(group.tokens * words);
    if (words > 0) group.cells.resize(words * pl::cell_step, group.cells.back());
    return words;
}

const uint16_t *row_of(const ggml_tensor *mask, int32_t token) {
    return reinterpret_cast<const uint16_t *>(static_cast<const char *>(mask->data) + token * mask->nb[1]);
}

Group group_from(const ggml_tensor *mask, int32_t first) {
    const int32_t span = mask->ne[0], end = mask->ne[1];
    Group group{first, 0};
    // A mask that hides the cells that none of the group sees.
    std::vector<uint16_t> joint(span, hidden);
    for (double cells = 0; first + group.tokens < end; group.tokens++) {
        const uint16_t *row = row_of(mask, first + group.tokens);
        int32_t own = 0, together = 0;
        for (int32_t i = 0; i < span; i++) own += row[i] != hidden, together += (row[i] & joint[i]) != hidden;
        if (!should_join(group, cells, own, together)) break;
        for (int32_t i = 0; i < span; i++) joint[i] &= row[i];
        cells = together;
    }
    for (int32_t i = 0; i < span; i++) {
        if (joint[i] != hidden) group.cells.push_back(i);
    }
    const size_t count = group.cells.size(), words = pad(group);
    for (int32_t token = 0; token < group.tokens; token++) {
        const uint16_t *row = row_of(mask, first + token);
        uint64_t *bits = group.sees.data() + token * words;
        for (size_t i = 0; i < count; i++) bits[i / 64] |= uint64_t{row[group.cells[i]] != hidden} << i % 64;
    }
    return group;
}

void set_bits(uint64_t *bits, int32_t begin, int32_t end) {
    for (int32_t word = begin / 64; begin < end; begin = ++word * 64) {
        const int32_t count = std::min(end, word * 64 + 64) - begin;
        bits[word] |= ~uint64_t{0} >> (64 - count) << begin % 64;
    }
}

// One slot's part in a group. It finds its first `shared` cells at the start of the group's list, where the first slot
// put them, and the rest from `tail` on.
struct Member {
    pl::Sight all;
    int32_t shared, tail;
};

Group group_from(const pl::CellTables &tables, int32_t first) {
    Group group{first, 0};
    std::vector<Member> members;
    Member member{{-1}};
    for (size_t token = first; token < tables.sights.size(); token++, group.tokens++) {
        const pl::Sight own = tables.sights[token];
        const int32_t *cells = tables.slots[own.slot].cells.data(), count = group.cells.size();
        if (own.slot != member.all.slot || own.begin < member.all.begin) {
            const auto end = std::mismatch(cells + own.begin, cells + own.end, group.cells.begin(), group.cells.end());
            const int32_t shared = end.first - cells - own.begin;
            member = {{own.slot, own.begin, own.begin + shared}, shared, count};
        }
        const int32_t added = std::max(0, own.end - member.all.end);
        if (!should_join(group, count, own.end - own.begin, count + added)) break;
        group.cells.insert(group.cells.end(), cells + member.all.end, cells + member.all.end + added);
        member.all.end += added;
        members.push_back(member);
    }
    const size_t words = pad(group);
    for (int32_t token = 0; token < group.tokens; token++) {
        const auto [all, shared, tail] = members[token];
        const int32_t begin = tables.sights[first + token].begin - all.begin,
                      end = tables.sights[first + token].end - all.begin;
        uint64_t *bits = group.sees.data() + token * words;
        set_bits(bits, begin, std::min(end, shared));
        set_bits(bits, tail + std::max(0, begin - shared), tail + end - shared);
    }
    return group;
}

}  // namespace

std::vector<Group> pl::token_groups(const ggml_tensor *mask) {
    uint16_t is_biased = 0;
    const uint16_t *all = row_of(mask, 0);
    for (int64_t i = 0, end = ggml_nelements(mask); i < end; i++) is_biased |= (all[i] != 0) & (all[i] != hidden);
    std::vector<Group> groups;
    for (int32_t first = 0; !is_biased && first < mask->ne[1]; first += groups.back().tokens) {
        groups.push_back(group_from(mask, first));
    }
    return groups;
}

std::vector<Group> pl::token_groups(const CellTables &tables) {
    std::vector<Group> groups;
    for (size_t first = 0; first < tables.sights.size(); first += groups.back().tokens) {
        groups.push_back(group_from(tables, first));
    }
    return groups;
}

std::vector<Group> pl::token_groups(int32_t tokens, int32_t cells) {
    std::vector<Group> groups;
    for (int32_t first = 0; first < tokens; first += largest_open_group) {
        Group &group = groups.emplace_back(Group{first, std::min(largest_open_group, tokens - first)});
        group.cells.resize(cells);
        std::iota(group.cells.begin(), group.cells.end(), 0);
        const size_t words = pad(group);
        for (int32_t token = 0; token < group.tokens; token++) set_bits(group.sees.data() + token * words, 0, cells);
    }
    return groups;
}
