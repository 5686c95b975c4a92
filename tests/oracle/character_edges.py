"""Prints ffi/native/tokenizer/character-edges.h, from what the tokenizers library makes of every code point."""

import textwrap

from characters import matching

HEAD = """// Classes that only one pattern has, beside those of characters.h. tests/oracle/character_edges.py prints this file.
// A class is the first code point of each of its runs and the first after it, in turn.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pl::edges {

template <size_t count> bool within(const uint32_t (&edges)[count], uint32_t point) {
    return (std::upper_bound(edges, edges + count, point) - edges) % 2 == 1;
}
"""

if __name__ == "__main__":
    print(HEAD)
    for name, pattern in {"han": r"\p{Han}", "punctuation_or_symbol": r"[\p{P}\p{S}]"}.items():
        points = set(map(ord, matching(pattern)))
        edges = " ".join(f"0x{edge:X}," for edge in sorted(points ^ {point + 1 for point in points}))
        body = textwrap.fill(edges, 120, initial_indent="    ", subsequent_indent="    ")
        print(f"constexpr uint32_t {name}[] = {{\n{body}\n}};\n")
    print("}  // namespace pl::edges")
