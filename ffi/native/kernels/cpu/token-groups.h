// Reads an attention mask, or cell tables, into groups of tokens, each with its list of cells.
#pragma once

#include "kernels/cell-tables.h"

#include <ggml.h>

#include <vector>

namespace pl {

// Neighbouring tokens that see much the same cells, such as a prompt's, and so can share the reading of them.
struct TokenGroup {
    int32_t first, tokens;
    std::vector<int32_t> cells;
    // For each token, a bit for each of `cells`.
    std::vector<uint64_t> sees;
};

// Of a contiguous f16 mask. Empty if it does more than hide cells.
std::vector<TokenGroup> token_groups(const ggml_tensor *mask);
std::vector<TokenGroup> token_groups(const CellTables &tables);
// For attention with no mask, in which every token sees every cell.
std::vector<TokenGroup> token_groups(int32_t tokens, int32_t cells);

}  // namespace pl
