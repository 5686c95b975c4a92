// The x86 instructions that products are made of. Every lane is one row of a matrix, so nothing is ever added
// across lanes. Accumulation is in assembly, because GCC otherwise reorders it or copies the sums, and spills them.
#pragma once

#include "vectors.h"

namespace {

#ifdef __AVX512F__
using Register = __m512i;
#define PL_X86(name) _mm512_##name
#else
using Register = __m256i;
#define PL_X86(name) _mm256_##name
#endif

// Each byte of `indices`, which is below 16, becomes that entry of the table.
PL_INLINE Words look_up(const uint8_t (&table)[16], Words indices) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i_u *>(table));
#ifdef __AVX512F__
    return (Words)_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(-1, entries), (Register)indices);
#else
    return (Words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), (Register)indices);
#endif
}

// One unsigned byte, or one unsigned 16-bit number, for each lane.
template <int bytes> PL_INLINE Words widen(const void *numbers) {
    const auto *narrow = static_cast<const __m128i_u *>(numbers);
#ifdef __AVX512F__
    if (bytes == 1) return (Words)_mm512_maskz_cvtepu8_epi32(-1, _mm_loadu_si128(narrow));
    return (Words)_mm512_maskz_cvtepu16_epi32(-1, _mm256_loadu_si256(static_cast<const __m256i_u *>(numbers)));
#else
    return (Words)(bytes == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(narrow))
                              : _mm256_cvtepu16_epi32(_mm_loadu_si128(narrow)));
#endif
}

// Adds four unsigned bytes times four signed ones to each lane. Without VNNI a lane is two 16-bit sums, which may wrap
// on the way, and `total` joins them.
PL_INLINE void add_byte_products(Words &sums, Words codes, Words inputs) {
#if defined(__AVX512VNNI__)
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(inputs));
#elif defined(__AVXVNNI__)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(codes), "x"(inputs));
#else
    asm("vpaddw %1, %0, %0" : "+v"(sums) : "v"(PL_X86(maddubs_epi16)((Register)codes, (Register)inputs)));
#endif
}

PL_INLINE Ints total(Words sums) {
    return has_vnni ? (Ints)sums : (Ints)PL_X86(madd_epi16)((Register)sums, PL_X86(set1_epi16)(1));
}

// Adds two signed 16-bit numbers times two others to each lane.
PL_INLINE void add_short_products(Words &sums, Words a, Words b) {
#if defined(__AVX512VNNI__)
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__)
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#else
    asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(PL_X86(madd_epi16)((Register)a, (Register)b)));
#endif
}

PL_INLINE Words add_shorts(Words a, Words b) { return (Words)PL_X86(add_epi16)((Register)a, (Register)b); }
PL_INLINE Words even_bytes(Words v) { return v & 0x00ff00ff; }
PL_INLINE Words odd_bytes(Words v) { return (Words)PL_X86(srli_epi16)((Register)v, 8); }

#ifdef __AVX512BF16__
// Adds two BF16 numbers times two others to each lane.
PL_INLINE void add_bf16_products(Floats &sums, Words a, Words b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
}
#endif

}  // namespace
