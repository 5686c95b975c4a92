// The choice of instruction set, and the list of kernels that follows from it.
#include "catalogue.h"
#include "plumbline.h"
#include "simd/rows.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

namespace {

using pl::Kernel, pl::Operation;

bool is_listed = false;

struct Catalogue {
    std::deque<Kernel> all;
    Kernel *by_operation[static_cast<int>(Operation::product)] = {}, *by_type[GGML_TYPE_COUNT] = {};

    void add(const char *name, Operation operation) {
        by_operation[static_cast<int>(operation)] = &all.emplace_back(name, operation);
    }

    void add(const pl::MatrixKernel &matrix) {
        for (int type = 0; type < GGML_TYPE_COUNT; type++) {
            const char *name = ggml_type_name(static_cast<ggml_type>(type));
            if (!name || std::strcmp(name, matrix.type) != 0) continue;
            by_type[type] = &all.emplace_back(name, Operation::product);
            by_type[type]->type = static_cast<ggml_type>(type), by_type[type]->matrix = &matrix;
        }
    }

    Catalogue() {
        is_listed = true;
        add("barrier", Operation::barrier), add("attention", Operation::attention);
        if (!pl::row_kernels().add) return;
        for (int32_t i = 0; i < pl::matrix_kernels().count; i++) add(pl::matrix_kernels().kernels[i]);
        add("experts", Operation::experts), add("arithmetic", Operation::arithmetic), add("norm", Operation::norm);
        add("swiglu", Operation::swiglu), add("rope", Operation::rope), add("cache-write", Operation::cache_write);
        add("gelu", Operation::gelu), add("cast", Operation::cast);
    }
};

Catalogue &instance() {
    static Catalogue &catalogue = *new Catalogue();
    return catalogue;
}

Kernel *if_enabled(Kernel *kernel) { return kernel && kernel->enabled ? kernel : nullptr; }

}  // namespace

std::deque<Kernel> &pl::catalogue() { return instance().all; }
Kernel *pl::enabled_kernel(Operation operation) {
    return if_enabled(instance().by_operation[static_cast<int>(operation)]);
}
Kernel *pl::enabled_kernel(ggml_type type) { return if_enabled(instance().by_type[type]); }
const pl::MatrixKernel &pl::matrix_kernel(ggml_type type) { return *instance().by_type[type]->matrix; }

// A bit for each instruction set that this processor runs, in the order of simd/sets.h.
PL_EXPORT int32_t pl_sets_supported() {
#ifdef __x86_64__
    __builtin_cpu_init();
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
    const bool avx2 = HAS("avx2") && HAS("fma") && HAS("f16c");
    const bool avx512 = avx2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
    const bool vnni = avx512 && HAS("avx512vnni");
    const bool bf16 = vnni && HAS("avx512bf16");
    // Linux lets a process use the matrix unit's registers once it has asked: ARCH_REQ_XCOMP_PERM, for XTILEDATA.
    const bool amx = bf16 && HAS("amx-tile") && HAS("amx-bf16") && syscall(SYS_arch_prctl, 0x1023, 18) == 0;
    return 1 | avx2 << 1 | (avx2 && HAS("avxvnni")) << 2 | avx512 << 3 | vnni << 4 | bf16 << 5 | amx << 6;
#else
    return 0b11;  // NEON is a part of every 64-bit Arm processor.
#endif
}

int pl::chosen_set = 31 - __builtin_clz(pl_sets_supported());

// -1 keeps the choice as it is, and so does any call once the kernels are listed. Returns the set that is in use.
PL_EXPORT int32_t pl_set_choose(int32_t set) {
    if (set >= 0 && !is_listed) pl::chosen_set = set;
    return pl::chosen_set;
}

PL_EXPORT int32_t pl_kernel_count() { return pl::catalogue().size(); }

PL_EXPORT int32_t pl_kernel_name(int32_t index, char *out, int32_t capacity) {
    return pl::copy_out(pl::catalogue()[index].name, out, capacity);
}

PL_EXPORT void pl_kernel_enable(int32_t index, bool enabled) {
    pl::catalogue()[index].enabled = enabled, pl::revision++;
}

PL_EXPORT double pl_kernel_uses(int32_t index) { return pl::catalogue()[index].uses; }

PL_EXPORT double pl_kernel_test(int32_t index) { return pl::self_test(pl::catalogue()[index]); }
