// ggml's weight types, as they lie in a panel, and how to decode them.
//
// A panel is `panel_rows` rows of a matrix, in the bytes that those rows took. For each of ggml's blocks it has every
// row's first narrow field, such as a scale, then every row's second; then their 32-bit words in the same way. So a
// vector holds the same word of `lanes` rows, and decoding is the type's bit arithmetic on four weights of each at
// once.
#pragma once

#include "dots.h"

namespace {

constexpr int panel_vectors = 2, panel_rows = panel_vectors * lanes;

// One block of `lanes` rows.
struct Block {
    const char *words, *fields;

    PL_INLINE Words word(int index) const { return *reinterpret_cast<const Words *>(words + index * panel_rows * 4); }
    PL_INLINE Floats half(int index) const { return from_halves(fields + index * panel_rows * 2); }
    // The same run of bits in each of a word's four bytes, moved to begin at bit `to`. Few ports can shift.
    PL_INLINE Words bits(int index, int from, int count, int to = 0) const {
        const uint32_t mask = ((1u << count) - 1) * 0x01010101u;
        if (!__builtin_constant_p(from)) return (word(index) >> from & mask) << to;
        return (from >= to ? word(index) >> (from - to) : word(index) << (to - from)) & mask << to;
    }
    // A run of bits, counted from the start of the block's words.
    PL_INLINE Ints number(int bit, int count) const { return (Ints)(word(bit / 32) >> bit % 32 & ((1u << count) - 1)); }
};

// A block of ggml's: how many weights, 32-bit words and narrower fields it has, and which of those come first.
template <int weight_count, int word_count, int field_count = 0, int field_size = 2, bool fields_first = true>
struct Layout {
    static constexpr int weights = weight_count, words = word_count, fields = field_count, field_bytes = field_size;
    static constexpr int bytes = 4 * words + fields * field_bytes;
    static constexpr int words_at = fields_first ? fields * field_bytes : 0, fields_at = fields_first ? 0 : 4 * words;

    // What packing does to each vector of words, and its inverse for one row.
    static Words arrange(Words words) { return words; }
    static uint32_t restore(const char *vector, int lane) { return (*reinterpret_cast<const Words *>(vector))[lane]; }
};

template <class Format> PL_INLINE Block block_at(const char *start, int vector) {
    return {start + Format::fields * Format::field_bytes * panel_rows + vector * lanes * 4,
            start + vector * lanes * Format::field_bytes};
}

// A quantised weight is (code - zero) * scale + min, with a scale and perhaps a min for each `group` of weights.
// A block is read in parts of 32 weights: codes(block, part, k) gives weights 4k to 4k + 3 of a part, as unsigned
// bytes. Codes that span a whole byte overflow 16-bit sums, so without VNNI they are `wide`: multiplied as 16-bit
// numbers.
template <int group_size, int zero_code, bool with_min = false> struct Quantised {
    static constexpr int group = group_size, zero = zero_code;
    static constexpr bool is_quantised = true, has_min = with_min, wide = zero == 128 && !has_vnni;
};

// Twice the E2M1 values, plus 12; and the 16 levels of the IQ4 types, plus 128.
constexpr uint8_t fp4_codes[16] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
constexpr uint8_t iq4_codes[16] = {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241};

// 16 bytes whose low nibbles are the first 16 weights, and whose high nibbles are the rest.
PL_INLINE Words nibbles(Block b, int first, int k) { return b.bits(first + k % 4, k / 4 * 4, 4); }

// Word 0 has a fifth bit for each weight.
PL_INLINE Words five_bits(Block b, int k) {
    using Bytes = int8_t __attribute__((vector_size(lanes * 4)));
    const Ints byte_places = (lane_numbers() % 4 * 4 + k / 2) * 0x01010101;
    const auto spread = (Bytes)PL_X86(shuffle_epi8)((Register)b.word(0), (Register)byte_places);
    const auto own_bit = (Bytes)(Words{} + (0x08040201u << k % 2 * 4));
    return nibbles(b, 1, k) | ((Words)((spread & own_bit) == own_bit) & 0x10101010);
}

struct Q8_0 : Layout<32, 8, 1>, Quantised<32, 128> {
    static Words arrange(Words words) { return words ^ 0x80808080; }
    static uint32_t restore(const char *vector, int lane) { return Layout::restore(vector, lane) ^ 0x80808080; }
    static PL_INLINE Words codes(Block b, int, int k) { return b.word(k); }
    static PL_INLINE Floats scale(Block b, int, int) { return b.half(0); }
};

struct Q4_0 : Layout<32, 4, 1>, Quantised<32, 8> {
    static PL_INLINE Words codes(Block b, int, int k) { return nibbles(b, 0, k); }
    static PL_INLINE Floats scale(Block b, int, int) { return b.half(0); }
};

struct Q4_1 : Layout<32, 4, 2>, Quantised<32, 0, true> {
    static PL_INLINE Words codes(Block b, int, int k) { return nibbles(b, 0, k); }
    static PL_INLINE Floats scale(Block b, int, int) { return b.half(0); }
    static PL_INLINE Floats min(Block b, int, int) { return b.half(1); }
};

struct Q5_0 : Layout<32, 5, 1>, Quantised<32, 16> {
    static PL_INLINE Words codes(Block b, int, int k) { return five_bits(b, k); }
    static PL_INLINE Floats scale(Block b, int, int) { return b.half(0); }
};

// This and Q5_K have no zero of their own. One in the middle keeps 16-bit sums in range, and the min makes up for it.
struct Q5_1 : Layout<32, 5, 2>, Quantised<32, 16, true> {
    static PL_INLINE Words codes(Block b, int, int k) { return five_bits(b, k); }
    static PL_INLINE Floats scale(Block b, int, int) { return b.half(0); }
    static PL_INLINE Floats min(Block b, int, int) { return b.half(1) + b.half(0) * zero; }
};

struct MXFP4 : Layout<32, 4, 1, 1>, Quantised<32, 12> {
    static PL_INLINE Words codes(Block b, int, int k) { return look_up(fp4_codes, nibbles(b, 0, k)); }
    // Half of 2^(field - 127). The two smallest would be denormal, and count as 0.
    static PL_INLINE Floats scale(Block b, int, int) {
        return (Floats)((Words)PL_X86(subs_epu16)((Register)widen<1>(b.fields), PL_X86(set1_epi32)(1)) << 23);
    }
};

struct NVFP4 : Layout<64, 9>, Quantised<16, 12> {
    static PL_INLINE Words codes(Block b, int part, int k) {
        return look_up(fp4_codes, b.bits(1 + part * 4 + k / 4 * 2 + k % 2, k / 2 % 2 * 4, 4));
    }
    // Half of an E4M3 number. Its NaN counts as 0, as in ggml.
    static PL_INLINE Floats scale(Block b, int part, int group) {
        const Ints code = b.number((2 * part + group) * 8, 7);
        return code < 8 ? to_floats(code) * 0x1p-10f : code == 127 ? Floats{} : (Floats)((code << 20) + (119 << 23));
    }
};

struct IQ4_NL : Layout<32, 4, 1>, Quantised<32, 128> {
    static PL_INLINE Words codes(Block b, int, int k) { return look_up(iq4_codes, nibbles(b, 0, k)); }
    static PL_INLINE Floats scale(Block b, int, int) { return b.half(0); }
};

struct IQ4_XS : Layout<256, 33, 2>, Quantised<32, 128> {
    static PL_INLINE Words codes(Block b, int part, int k) { return look_up(iq4_codes, nibbles(b, 1 + 4 * part, k)); }
    static PL_INLINE Floats scale(Block b, int part, int) {
        const Ints high = (Ints)(widen<2>(b.fields + panel_rows * 2) >> 2 * part & 3);
        return b.half(0) * to_floats((b.number(4 * part, 4) | high << 4) - 32);
    }
};

struct Q2_K : Layout<256, 20, 2, 2, false>, Quantised<16, 0, true> {
    static PL_INLINE Words codes(Block b, int part, int k) { return b.bits(4 + part / 4 * 8 + k, part % 4 * 2, 2); }
    static PL_INLINE Floats scale(Block b, int part, int group) {
        return b.half(0) * to_floats(b.number((2 * part + group) * 8, 4));
    }
    static PL_INLINE Floats min(Block b, int part, int group) {
        return -b.half(1) * to_floats(b.number((2 * part + group) * 8 + 4, 4));
    }
};

struct Q3_K : Layout<256, 27, 1, 2, false>, Quantised<16, 4> {
    static PL_INLINE Words codes(Block b, int part, int k) {
        return b.bits(8 + part / 4 * 8 + k, part % 4 * 2, 2) | b.bits(k, part, 1, 2);
    }
    static PL_INLINE Floats scale(Block b, int part, int group) {
        const int i = 2 * part + group;
        const Ints low = b.number(24 * 32 + i % 8 * 8 + i / 8 * 4, 4),
                   high = b.number(26 * 32 + i % 4 * 8 + i / 4 * 2, 2);
        return b.half(0) * to_floats((low | high << 4) - 32);
    }
};

// Q4_K and Q5_K keep eight 6-bit scales (`which` is 0) and mins (1) in three words.
PL_INLINE Floats six_bits(Block b, int part, int which) {
    const int byte = part % 4 * 8;
    if (part < 4) return b.half(which) * to_floats(b.number(which * 32 + byte, 6));
    return b.half(which) * to_floats(b.number(64 + byte + which * 4, 4) | b.number(which * 32 + byte + 6, 2) << 4);
}

struct Q4_K : Layout<256, 35, 2>, Quantised<32, 0, true> {
    static PL_INLINE Words codes(Block b, int part, int k) { return b.bits(3 + part / 2 * 8 + k, part % 2 * 4, 4); }
    static PL_INLINE Floats scale(Block b, int part, int) { return six_bits(b, part, 0); }
    static PL_INLINE Floats min(Block b, int part, int) { return -six_bits(b, part, 1); }
};

struct Q5_K : Layout<256, 43, 2>, Quantised<32, 16, true> {
    static PL_INLINE Words codes(Block b, int part, int k) {
        return b.bits(11 + part / 2 * 8 + k, part % 2 * 4, 4) | b.bits(3 + k, part, 1, 4);
    }
    static PL_INLINE Floats scale(Block b, int part, int) { return six_bits(b, part, 0); }
    static PL_INLINE Floats min(Block b, int part, int) { return six_bits(b, part, 0) * zero - six_bits(b, part, 1); }
};

struct Q6_K : Layout<256, 52, 1, 2, false>, Quantised<16, 32> {
    static PL_INLINE Words codes(Block b, int part, int k) {
        return b.bits(part / 4 * 16 + part % 2 * 8 + k, part / 2 % 2 * 4, 4) |
               b.bits(32 + part / 4 * 8 + k, part % 4 * 2, 2, 4);
    }
    static PL_INLINE Floats scale(Block b, int part, int group) {
        return b.half(0) * to_floats((Ints)(b.word(48 + part / 2) << (24 - (part % 2 * 2 + group) * 8)) >> 24);
    }
};

// Float types have no blocks, and are read 32 weights at a time: value(block, k) gives weight k.
struct Float {
    static constexpr bool is_quantised = false;
};

struct F32 : Layout<32, 32>, Float {
    static PL_INLINE Floats value(Block b, int k) { return (Floats)b.word(k); }
};

struct BF16 : Layout<32, 16>, Float {
    static PL_INLINE Floats value(Block b, int k) {
        return (Floats)(k % 2 ? b.word(k / 2) & 0xffff0000 : b.word(k / 2) << 16);
    }
};

// Converting takes adjacent halves, so a vector has all of its words' first halves, and then their second.
struct F16 : Layout<32, 16>, Float {
    using Halves = uint16_t __attribute__((vector_size(lanes * 4), aligned(1), may_alias));

    static Words arrange(Words words) {
        Halves order;
        for (int i = 0; i < 2 * lanes; i++) order[i] = i % lanes * 2 + i / lanes;
        return (Words)__builtin_shuffle((Halves)words, order);
    }
    static uint32_t restore(const char *vector, int lane) {
        const Halves halves = *reinterpret_cast<const Halves *>(vector);
        return halves[lane] | uint32_t{halves[lanes + lane]} << 16;
    }
    static PL_INLINE Floats value(Block b, int k) {
        return from_halves(b.words + k / 2 * panel_rows * 4 + k % 2 * lanes * 2);
    }
};

}  // namespace
