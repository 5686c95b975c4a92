// Matrix products on weights that are packed into panels, for each of ggml's common types. formats.h has the layout.
#pragma once

#include "sets.h"

#include <cstddef>
#include <cstdint>

namespace pl {

// The most rows and tokens of one job.
constexpr int32_t job_rows = 256, job_tokens = 128;

struct alignas(64) JobScratch {
    float sums[job_rows * job_tokens];
    char packed[40 << 10], staged[40 << 10], gathered[512 << 10];
};

// Some rows of a matrix, times some tokens.
struct Job {
    // The first row, which begins a panel. The first `packed_rows` are in panels, and the rest as ggml stores them.
    const char *weights;
    int32_t rows, packed_rows, columns;
    int32_t tokens;
    // For each token: its inputs as `prepare` wrote them, and its results, of which this job writes from `first_row`
    // on.
    const char *const *inputs;
    float *const *results;
    int32_t first_row;
    JobScratch *scratch;
};

struct MatrixKernel {
    // ggml's name for the type.
    const char *type;
    // Packs up to a panel of rows, `stride` bytes apart. Missing rows repeat the last.
    void (*pack)(const char *rows, size_t stride, int32_t count, int32_t columns, char *panel);
    // Writes one row of a panel as ggml stores it.
    void (*unpack)(const char *panel, int32_t row, int32_t columns, char *out);
    // Writes a token's inputs in `input_bytes` for each 32. Kernels with the same function can share its result.
    void (*prepare)(const float *inputs, int32_t count, char *out);
    int32_t input_bytes;
    void (*multiply)(const Job &job);
};

// The plain set has none: on Arm and on old x86, ggml's are kept.
struct MatrixKernels {
    int32_t panel_rows, count;
    const MatrixKernel *kernels;
};

PL_DISPATCH(MatrixKernels, matrix_kernels)

}  // namespace pl
