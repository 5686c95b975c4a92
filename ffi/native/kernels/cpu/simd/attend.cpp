// Chooses the attention kernel by how well the queries would fill the lanes.
#include "attend-decode.h"
#include "attend-prefill.h"

namespace {

void attend(const pl::Attention &work) {
    if (work.query_count > 2 * lanes || 4 * work.query_count >= 3 * divide_up(work.query_count, lanes) * lanes) PrefillAttention(work).run();
    else if (work.keys.to_float || work.values.to_float) DecodeAttention<false>(work).run();
    else DecodeAttention<true>(work).run();
}

}  // namespace

const pl::AttentionKernel pl::PL_OWN(attention_kernel) = {attend};
