// Each .cpp file in this folder is compiled once for each instruction set, with PL_SET as its name.
// They use no standard templates: the linker would keep one copy of each, built for any of the sets.
#pragma once

#define PL_JOIN(name, set) name##_##set
#define PL_IN(name, set) PL_JOIN(name, set)
// What this file's copy of `name` is called.
#define PL_OWN(name) PL_IN(name, PL_SET)

// The copy of `name` that suits this processor best.
#ifdef __x86_64__
#define PL_BEST(name)                                                                                                  \
    (__builtin_cpu_supports("avx512f")                                 ? name##_avx512                                 \
     : __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? name##_avx2                                   \
                                                                       : name##_plain)
#else
#define PL_BEST(name) name##_plain
#endif
