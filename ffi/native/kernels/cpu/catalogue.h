// Our CPU kernels by name. Each can be turned off, and counts its uses, so that a test can tell that it ran.
#pragma once

#include "simd/multiply.h"

#include <ggml.h>

#include <atomic>
#include <deque>

namespace pl {

enum class Operation { barrier, attention, experts, arithmetic, norm, swiglu, gelu, rope, cache_write, cast, product };

// The prebuilt Arm modules have ggml's barrier inlined into the loop over nodes, where ours cannot stand in for it. So
// on Arm, ours only separates the steps of our own kernels.
#ifdef __aarch64__
constexpr bool waits_between_nodes = false;
#else
constexpr bool waits_between_nodes = true;
#endif

struct Kernel {
    const char *name;
    Operation operation;
    // For a product: the type of the weights, and its functions.
    ggml_type type = GGML_TYPE_COUNT;
    const MatrixKernel *matrix = nullptr;
    bool enabled = false;
    std::atomic<int64_t> uses = 0;

    Kernel(const char *name, Operation operation) : name(name), operation(operation) {}
};

// Those that the chosen instruction set has. All start off.
std::deque<Kernel> &catalogue();

// Counts the changes to kernels' switches and to the packing of weights, each of which outdates any plan that was kept.
inline std::atomic<uint64_t> revision = 0;

// Null if there is none, or it is off.
Kernel *enabled_kernel(Operation operation);
Kernel *enabled_kernel(ggml_type type);
// Whether or not it is on.
const MatrixKernel &matrix_kernel(ggml_type type);

// Runs small graphs with and without a kernel. Gives the largest difference, as a share of the largest result, or
// infinity if the kernel never ran.
double self_test(Kernel &kernel);

}  // namespace pl
