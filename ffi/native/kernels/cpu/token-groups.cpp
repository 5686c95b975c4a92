// Reads an attention mask into groups of tokens, each with its list of cells.
#include "token-groups.h"
#include "simd/attend.h"

namespace {

using Group = pl::TokenGroup;

constexpr int32_t largest_group = 64;
// Reading a cell takes about as long as this many tokens' arithmetic on it.
constexpr double reading_cost = 1.5;
constexpr uint16_t hidden = 0xfc00;  // -infinity in f16

const uint16_t *row_of(const ggml_tensor *mask, int32_t token) {
    return reinterpret_cast<const uint16_t *>(static_cast<const char *>(mask->data) + token * mask->nb[1]);
}

Group group_from(const ggml_tensor *mask, int32_t first) {
    const int32_t span = mask->ne[0], end = mask->ne[1];
    Group group{first, 0};
    // A mask that hides the cells that none of the group sees.
    std::vector<uint16_t> joint(span, hidden);
    for (double cells = 0; first + group.tokens < end && group.tokens < largest_group; group.tokens++) {
        const uint16_t *row = row_of(mask, first + group.tokens);
        int32_t own = 0, together = 0;
        for (int32_t i = 0; i < span; i++) own += row[i] != hidden, together += (row[i] & joint[i]) != hidden;
        if ((group.tokens + 1.0) * together > group.tokens * cells + (1 + reading_cost) * own) break;
        for (int32_t i = 0; i < span; i++) joint[i] &= row[i];
        cells = together;
    }
    for (int32_t i = 0; i < span; i++) {
        if (joint[i] != hidden) group.cells.push_back(i);
    }
    const size_t count = group.cells.size(), words = (count + pl::cell_step - 1) / pl::cell_step;
    group.sees.resize(group.tokens * words);
    for (int32_t token = 0; token < group.tokens; token++) {
        const uint16_t *row = row_of(mask, first + token);
        uint64_t *bits = group.sees.data() + token * words;
        for (size_t i = 0; i < count; i++) bits[i / 64] |= uint64_t{row[group.cells[i]] != hidden} << i % 64;
    }
    if (count > 0) group.cells.resize(words * pl::cell_step, group.cells.back());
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
