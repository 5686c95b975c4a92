// Chooses the attention kernel by how well the queries would fill the lanes.
#include "attend-decode.h"
#include "attend-prefill.h"

namespace {

void attend(const pl::Attention &work) {
    if (work.query_count <= 2 * lanes && 4 * work.query_count < 3 * divide_up(work.query_count, lanes) * lanes) {
        return work.keys.to_float || work.values.to_float ? DecodeAttention<false>(work).run()
                                                          : DecodeAttention<true>(work).run();
    }
    for (int32_t head = 0; head < work.heads; head++) {
        pl::Attention one = work;
        one.keys = later_head(work.keys, head), one.values = later_head(work.values, head);
        one.queries += head * work.query_count, one.heads = 1;
        if (!PrefillAttention<prefers_shorts>(one).run()) PrefillAttention<false>(one).run();
    }
}

}  // namespace

const pl::AttentionKernel pl::PL_OWN(attention_kernel) = {attend};
