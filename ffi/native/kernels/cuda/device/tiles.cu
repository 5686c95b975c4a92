// One instance of FlashInfer's paged kernel: PL_WIDTH and PL_KIND say which. To it, each of our tiles is a request of
// its own, with pages of one cell, so its planner and its merging are not used.
#include "attention-parts.h"
#include "launches.h"

#include <flashinfer/attention/default_prefill_params.cuh>
#include <flashinfer/attention/prefill.cuh>

using namespace flashinfer;

// The host code that nvcc writes cannot name a kernel whose types are in an unnamed namespace.
namespace pl {

struct Parameters : BatchPrefillPagedParams<half, half, half, int32_t> {
    pl::Tiles tiles;
    const pl::TokenPlan *token_plans;
};

struct Variant : AttentionVariantBase {
    static constexpr bool use_softmax = true;
    pl::TileView view;
    uint32_t qo_len, kv_len, window_left;
    float sm_scale_log2;

    __device__ Variant(const Parameters &parameters, uint32_t tile, uint8_t *)
        : view(parameters.tiles, tile, parameters.token_plans, parameters.sm_scale, parameters.logits_soft_cap),
          qo_len(view.tokens), kv_len(view.entries), window_left(view.entries), sm_scale_log2(view.outer) {}

    REGISTER_LOGITS_TRANSFORM(parameters, product, tile, token, entry, head, kv_head,
                              { return view.inner > 0 ? math::tanh(product * view.inner) : product; })
    REGISTER_LOGITS_MASK(parameters, tile, token, entry, head, kv_head, { return view.sees(token, entry); })
};

}  // namespace pl

template <> cudaError_t pl::launch_tiles<PL_WIDTH, PL_KIND>(cudaStream_t stream, const AttentionCall &call) {
    const Tiles &tiles = call.tiles[PL_KIND];
    auto halves = [](uint16_t *data) { return reinterpret_cast<half *>(data); };
    Parameters parameters;
    parameters.tiles = tiles, parameters.token_plans = call.token_plans;
    parameters.sm_scale = call.scale, parameters.logits_soft_cap = call.cap;
    parameters.q = halves(call.narrow_queries), parameters.q_indptr = tiles.first_token;
    parameters.q_stride_n = call.heads.count * PL_WIDTH, parameters.q_stride_h = PL_WIDTH;
    parameters.num_qo_heads = call.heads.count, parameters.group_size = uint_fastdiv(call.heads.group());
    // The variant has the lengths, so no last page's length is read.
    parameters.paged_kv = {static_cast<uint32_t>(call.heads.kv_count),
                           1,
                           PL_WIDTH,
                           static_cast<uint32_t>(tiles.capacity),
                           QKVLayout::kNHD,
                           halves(call.keys),
                           halves(call.values),
                           call.table,
                           tiles.first_entry,
                           nullptr};
    parameters.o = halves(call.partials), parameters.lse = call.log_totals, parameters.o_indptr = tiles.first_row;
    parameters.padded_batch_size = tiles.capacity, parameters.block_valid_mask = tiles.is_used;
    parameters.request_indices = call.counting;
    parameters.qo_tile_indices = parameters.kv_tile_indices = call.zeros;
    // It divides by this even when it does not split.
    parameters.kv_chunk_size_ptr = call.counting + 1;
    return BatchPrefillWithPagedKVCacheDispatched<true, tile_queries(PL_KIND, PL_WIDTH), PL_WIDTH, PL_WIDTH,
                                                  PosEncodingMode::kNone, false, MaskMode::kCustom, false, Variant>(
        parameters, nullptr, nullptr, false, stream);
}
