"""Asks the tokenizers library what it makes of every code point, and writes the product's two tables of characters.

Usage: characters.py ROOT. The tables go to their places under ROOT.
"""

import json
import sys
import textwrap
from pathlib import Path

from tokenizers import Regex, normalizers
from tokenizers import pre_tokenizers as pre

# Each step leaves this character as it is, so it can part the others.
FENCE = "\u2603"
CHARACTERS = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000 and chr(point) != FENCE]
EVERY = "".join(sorted([*CHARACTERS, FENCE]))


def removed_by(pre_tokenizer):
    kept = "".join(piece for piece, _ in pre_tokenizer.pre_tokenize_str(EVERY))
    return set(EVERY) - set(kept)


def matching(pattern):
    return removed_by(pre.Split(Regex(pattern), "removed"))


def isolated_by(pre_tokenizer):
    """Every character is tried twice in a row, so only one that is split off is ever alone."""
    pieces = pre_tokenizer.pre_tokenize_str("".join(character * 2 for character in EVERY))
    return {piece for piece, _ in pieces if len(piece) == 1}


def normalized(normalizer, before="", after=""):
    text = FENCE.join(before + character + after for character in CHARACTERS)
    return dict(zip(CHARACTERS, normalizer.normalize_str(text).split(FENCE), strict=True))


def bert(step):
    steps = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalized(normalizers.BertNormalizer(**steps | {step: True}))


def normalization_classes():
    plain = normalized(normalizers.NFKD())
    # U+0345 has the highest combining class, and U+0334 the lowest.
    last, first = normalized(normalizers.NFKD(), before="\u0345"), normalized(normalizers.NFKD(), after="\u0334")
    combining = {c for c in CHARACTERS if last[c][0] != "\u0345" or first[c][0] == "\u0334"} | {"\u0345"}
    changed = {character for character, parts in plain.items() if parts != character}
    return {"combining": combining, "normalizes": combining | changed | {p for c in changed for p in plain[c]}}


def bert_classes():
    return {
        "bertControl": {character for character, result in bert("clean_text").items() if result == ""},
        "bertSpace": removed_by(pre.BertPreTokenizer()),
        "bertAccent": {character for character, result in bert("strip_accents").items() if result == ""},
        "bertIdeograph": {character for character, result in bert("handle_chinese_chars").items() if len(result) > 1},
        "bertPunctuation": isolated_by(pre.BertPreTokenizer()),
    }


def pattern_classes():
    return {
        "space": matching(r"\s"),
        "upper": matching(r"[\p{Lu}\p{Lt}]"),
        "lower": matching(r"\p{Ll}"),
        "caseless": matching(r"[\p{Lm}\p{Lo}]"),
        "mark": matching(r"\p{M}"),
        "number": matching(r"\p{N}"),
        "digit": isolated_by(pre.Digits(individual_digits=True)),
    }


def lines(characters):
    """The lengths of the runs of code points that are outside the class and inside it, in turn."""
    points = {ord(character) for character in characters}
    edges = sorted(points ^ {point + 1 for point in points})
    return textwrap.wrap(" ".join(str(edge - last) for last, edge in zip([0, *edges], edges)), 112)


def main(root):
    header = [
        "// The characters of each class in a splitting pattern. tests/oracle/characters.py writes this file.",
        "// A class is the lengths of the runs of code points that are outside it and inside it, in turn.",
        "#pragma once\n\nnamespace pl::runs {\n",
    ]
    for name, characters in pattern_classes().items():
        header += [f"constexpr const char *{name} =", "\n".join(f'    "{line} "' for line in lines(characters)) + ";\n"]
    table = {name: lines(characters) for name, characters in (normalization_classes() | bert_classes()).items()}
    for path, text in {
        "ffi/native/tokenizer/character-runs.h": "\n".join([*header, "}  // namespace pl::runs"]),
        "engine/tokenizer/character-runs.json": json.dumps(table, indent=2),
    }.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
