// The CUDA library's one export, and its small kernels. PL_WIDTHS lists the widths of head that it is built for.
#include "attention-parts.h"
#include "launches.h"

#include <cuda_fp16.h>

#include <stdexcept>
#include <string>

namespace {

constexpr int32_t threads = 256;

__device__ int32_t own_index() { return blockIdx.x * threads + threadIdx.x; }
int32_t blocks_for(int64_t count) { return (count + threads - 1) / threads; }

__global__ void change_table(int32_t *table, const pl::TableChange *changes, int32_t count) {
    if (own_index() < count) table[changes[own_index()].entry] = changes[own_index()].cell;
}

__global__ void narrow_queries(const __grid_constant__ pl::AttentionCall call) {
    if (own_index() < element_count(call)) pl::narrow_query<half>(call, own_index());
}

__global__ void join_parts(const __grid_constant__ pl::AttentionCall call) {
    if (own_index() < element_count(call)) pl::join_parts<half>(call, own_index());
}

void require(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// FlashInfer throws too.
template <class Work> const char *failure_of(Work work) {
    static thread_local std::string failure;
    try {
        return work(), nullptr;
    } catch (const std::exception &error) {
        // ggml would take it for an error of its own.
        cudaGetLastError();
        return (failure = error.what()).c_str();
    }
}

template <int32_t... widths> struct Instances {
    static bool have(int32_t width) { return ((width == widths) || ...); }

    template <int32_t kind> static void launch(cudaStream_t stream, const pl::AttentionCall &call) {
        (require(call.heads.width == widths ? pl::launch_tiles<widths, kind>(stream, call) : cudaSuccess), ...);
    }
};
using Built = Instances<PL_WIDTHS>;

const pl::DeviceKernels kernels = {
    pl::calls_version,
    [](int32_t width, int32_t *multiprocessors) {
        return failure_of([&] {
            cudaFuncAttributes attributes;
            require(cudaFuncGetAttributes(&attributes, join_parts));
            require(cudaDeviceGetAttribute(multiprocessors, cudaDevAttrMultiProcessorCount, 0));
            if (!Built::have(width)) throw std::runtime_error("no kernel has heads of width " + std::to_string(width));
        });
    },
    [](void *stream, int32_t *table, const pl::TableChange *changes, int32_t count) {
        return failure_of([&] {
            change_table<<<blocks_for(count), threads, 0, static_cast<cudaStream_t>(stream)>>>(table, changes, count);
            require(cudaGetLastError());
        });
    },
    [](void *opaque, const pl::AttentionCall &call) {
        return failure_of([&] {
            const auto stream = static_cast<cudaStream_t>(opaque);
            narrow_queries<<<blocks_for(element_count(call)), threads, 0, stream>>>(call);
            Built::launch<1>(stream, call), Built::launch<0>(stream, call);
            join_parts<<<blocks_for(element_count(call)), threads, 0, stream>>>(call);
            require(cudaGetLastError());
        });
    },
    [](void *stream, const pl::PickCall *calls, pl::Picked *results, int32_t count) {
        return failure_of([&] { require(pl::launch_picks(static_cast<cudaStream_t>(stream), calls, results, count)); });
    },
};

}  // namespace

const pl::DeviceKernels *pl_device_kernels() { return &kernels; }
