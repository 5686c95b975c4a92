// For the peer's build. GCC 12's _tile_loadconfig tells the optimiser that it reads 8 bytes of its 64, so ggml's AMX
// configuration is never written, and its first product is an illegal instruction.
#include <immintrin.h>

#define _tile_loadconfig(config) __asm__ volatile("ldtilecfg (%0)" : : "r"(config) : "memory")
