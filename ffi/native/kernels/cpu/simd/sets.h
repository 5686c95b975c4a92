// Instruction sets. Each .cpp file in this folder is compiled once for each set, with PL_SET as its name.
// Those files use no standard templates: the linker would keep one copy of each, built for any of the sets.
#pragma once

// From least to most capable. ffi/instruction-sets.ts has the same list, with each set's compiler options.
#ifdef __x86_64__
#define PL_COPIES(prefix, name)                                                                                        \
    prefix name##_plain, prefix name##_avx2, prefix name##_avxvnni, prefix name##_avx512, prefix name##_avx512vnni,    \
        prefix name##_avx512bf16, prefix name##_amx
#else
#define PL_COPIES(prefix, name) prefix name##_plain, prefix name##_neon
#endif

#define PL_JOIN(name, set) name##_##set
#define PL_IN(name, set) PL_JOIN(name, set)
// What this file's copy of `name` is called.
#define PL_OWN(name) PL_IN(name, PL_SET)

// Declares every set's copy of a table of kernels, and `name()`, which gives the chosen set's.
#define PL_DISPATCH(Table, name)                                                                                       \
    extern const Table PL_COPIES(, name);                                                                              \
    static inline const Table &name() {                                                                                \
        static constexpr const Table *copies[] = {PL_COPIES(&, name)};                                                 \
        return *copies[chosen_set];                                                                                    \
    }

namespace pl {

// An index into the list above. It cannot change once a model has loaded, since packed weights depend on it.
extern int chosen_set;

}  // namespace pl
