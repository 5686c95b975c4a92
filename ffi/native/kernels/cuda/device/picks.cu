// The sampler's kernel: a block of threads for each row.
#include "launches.h"
#include "row-picker.h"

namespace {

struct Warp {
    __device__ bool leads() const { return threadIdx.x % pl::warp_lanes == 0; }

    template <class Total> __device__ static Total merged(Total total) {
        uint32_t words[sizeof total / 4];
        for (int32_t distance = pl::warp_lanes / 2; distance > 0; distance /= 2) {
            memcpy(words, &total, sizeof total);
            for (uint32_t &word : words) word = __shfl_xor_sync(~0u, word, distance);
            Total other = total;
            memcpy(&other, words, sizeof total);
            total.merge(other);
        }
        return total;
    }

    template <class Total, class Work> __device__ Total gather(Total total, Work work) const {
        work(threadIdx.x % pl::warp_lanes, total);
        return merged(total);
    }
};

struct Block {
    static constexpr int32_t lanes = 1024, warps = lanes / pl::warp_lanes;
    static_assert(warps == pl::warp_lanes, "each lane takes one warp's total");

    template <class Work> __device__ void each(Work work) const {
        __syncthreads();
        work(threadIdx.x);
        __syncthreads();
    }

    template <class Total, class Work> __device__ Total gather(Total total, Work work) const {
        __shared__ uint32_t totals[warps][sizeof total / 4];
        each([&](int32_t lane) {
            work(lane, total);
            total = Warp::merged(total);
            if (Warp().leads()) memcpy(totals[lane / pl::warp_lanes], &total, sizeof total);
        });
        memcpy(&total, totals[threadIdx.x % pl::warp_lanes], sizeof total);
        return Warp::merged(total);
    }

    template <class Work> __device__ void each_warp(int32_t count, Work work) const {
        each([&](int32_t lane) {
            for (int32_t index = lane / pl::warp_lanes; index < count; index += warps) work(index, Warp());
        });
    }
};

__global__ __launch_bounds__(Block::lanes) void pick(const pl::PickCall *calls, pl::Picked *results) {
    __shared__ pl::RowSummary summary;
    const pl::PickCall call = calls[blockIdx.x];
    pl::RowPicker<Block>(Block(), summary, call).run(results[blockIdx.x]);
}

}  // namespace

cudaError_t pl::launch_picks(cudaStream_t stream, const PickCall *calls, Picked *results, int32_t count) {
    pick<<<count, Block::lanes, 0, stream>>>(calls, results);
    return cudaGetLastError();
}
