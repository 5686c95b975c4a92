"""A seeded corpus of the text that tokenizers disagree on."""

import random

from texts import TEXTS

PARTS = [
    [
        *"aAbeEsStTxZ",
        "the",
        "The",
        "HTTP",
        "parseURL",
        "ÉCOLE",
        "école",
        "Straße",
        "İ",
        "ı",
        "ſ",
        "\u212a",
        "ΟΔΟΣ",
        "ς",
    ],
    [*"ПпЖǅǈʰˠªºאب你好世界こカー한글\u1112\u1161\u11ab𝔘𝐚𐐀𐐨\U00020000\uf900\U0002b820\U00031350", "नमस्ते", "สวัสดี"],
    [*"\u0301\u0308\u0323\u0327\u0334\u0345\u093e\u094d\u0e31\u0f71\u0f73\u20dd\ufe0f\u1dfa\U0001d165\U0001e08f"],
    ["'", "’", "'s", "'S", "'ſ", "'t", "'re", "'RE", "'rE", "'ve", "'m", "'ll", "'Ll", "'d", "'D", "'r", "'l", "''"],
    [*"0179٣५１½²Ⅳ①\U0001d7d8\U00011de0", "12", "123", "1234567"],
    [" ", " ", " ", "  ", "    ", "\n", "\n\n", "\r\n", *"\r\t\v\f\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000"],
    [*'!?.,/\\-_=<>[](){}#$^`~|"。、—«¿€©\u2e4f', "//", "...", "=>", "</"],
    ["😀", "👩‍👩‍👧", "🇫🇷", "👍🏽", "✔️", "1️⃣", "\U0001fae9", "ﬁ", "\u212b", "㍿"],
    [*"\x00\x01\x1b\x1c\x1f\x7f\x9b\xad\u180e\u200b\u200d\u202e\u2060\ufeff\ufffd\ue000\U000e0041"],
    [*"\u0378\u2fe0\ufdd0\uffff\U0003fffd\U000e0080\U0010ffff\ua7cb\ua7ce\U00016ea0\U000323b0"],
]
RUNS = ["a", "A", " ", "7", "\n", "=", "é", "你", "\u0301", "😀", "ab", "aA", " \n", "'s", "\t ", "A\u0301", "ha"]


def awkward_texts(seed, count):
    dice = random.Random(seed)

    def part(kinds):
        if dice.random() < 0.03:
            return chr(dice.choice([dice.randrange(0xD800), dice.randrange(0xE000, 0x20000)]))
        return dice.choice(dice.choice(kinds)) * dice.choice([1, 1, 1, 1, 1, 1, 2, 3, 5])

    def text():
        kinds = dice.sample(PARTS, dice.choice([2, 3, 4, len(PARTS)]))
        return "".join(part(kinds) for _ in range(dice.randint(1, 24)))

    runs = [f"{part(PARTS)}{run * dice.randint(500, 3000)}{part(PARTS)}" for run in RUNS]
    words = ["".join(dice.choices(letters, k=40_000)) for letters in ("ab", "etaoinshr", " \t", "-=*", "ACGT")]
    edges = ["é" * 100, "é" * 101, "a" * 99 + "\0\u0301b", "a" * 70_001]
    return TEXTS + [text() for _ in range(count)] + runs + words + edges


def every_character(context):
    """Every code point of the planes that have varied characters, each where `context` has a `{}`."""
    points = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, 0x110000, 61), *range(0xE0000, 0xE0200)]
    texts = [context.replace("{}", chr(point)) for point in points]
    return ["".join(texts[start : start + 64]) for start in range(0, len(texts), 64)]
