// Keeps a pass's logits on the GPU, and picks tokens there, so that only the picks cross the bus.
#include "device-sampler.h"

#include <algorithm>
#include <set>

namespace {

thread_local std::set<pl::DeviceSampler *> all;

size_t mask_words(const Pick &pick) { return pick.mask ? (pick.sampler->size + 31) / 32 : 0; }

size_t most_bytes(const Pick &pick) {
    const Sampler &sampler = *pick.sampler;
    const size_t edits = sampler.biases.size() + sampler.seen.size() + sampler.ends.size();
    return sizeof(pl::PickCall) + mask_words(pick) * sizeof(uint32_t) + edits * sizeof(pl::Edit) + 48;
}

// Writes the pick's lists `here`. The call points to the same places `there`.
pl::PickCall pack(const Pick &pick, pl::Carver &here, pl::Carver &there) {
    const Sampler &sampler = *pick.sampler;
    pl::PickCall call{sampler, pl::mix(sampler.key, pick.position), pick.logits};
    call.alternatives = pick.alternatives, call.given = pick.picked.token;
    if (call.given >= 0) return call;
    std::copy_n(pick.mask, mask_words(pick), here.take<uint32_t>(mask_words(pick)));
    if (pick.mask) call.mask = there.take<uint32_t>(mask_words(pick));

    pl::Edit *const edits = here.take<pl::Edit>(0), *next = edits;
    for (auto [token, bias] : sampler.biases) *next++ = {token, bias}, call.biases++;
    for (auto [token, count] : sampler.seen) {
        if (count > 0 || sampler.repetition != 1) *next++ = {token, static_cast<float>(count)}, call.seen++;
    }
    for (size_t i = 0; pick.bans_ends && i < sampler.ends.size(); i++) *next++ = {sampler.ends[i]}, call.banned++;
    here.take<pl::Edit>(next - edits), call.edits = there.take<pl::Edit>(next - edits);
    return call;
}

}  // namespace

pl::DeviceSampler *pl::DeviceSampler::holding(const float *logits) {
    for (DeviceSampler *each : all) {
        const uintptr_t offset = reinterpret_cast<uintptr_t>(logits) - reinterpret_cast<uintptr_t>(each->row(0));
        if (offset < each->rows.size()) return each;
    }
    return nullptr;
}

pl::DeviceSampler::DeviceSampler(const Gpu &gpu, int32_t vocabulary, int32_t count)
    : gpu(gpu), vocabulary(vocabulary), rows(Memory::on(gpu, bytes_for(vocabulary, count))),
      results_there(Memory::on(gpu, count * sizeof(Picked))),
      results_here(Memory::beside(gpu, count * sizeof(Picked))) {
    all.insert(this);
}

pl::DeviceSampler::~DeviceSampler() {
    ggml_backend_synchronize(gpu.backend);
    all.erase(this);
}

void pl::DeviceSampler::keep(const ggml_tensor *logits, int32_t first_row) {
    ggml_tensor target = rows.like(*logits, bytes_for(vocabulary, first_row));
    ggml_backend_tensor_copy_async(gpu.backend, gpu.backend, logits, &target);
}

void pl::DeviceSampler::copy_out(const float *from, float *to) const {
    rows.read(gpu, (from - row(0)) * sizeof(float), to, bytes_for(vocabulary, 1));
    ggml_backend_synchronize(gpu.backend);
}

void pl::DeviceSampler::start(const std::vector<Pick *> &picks) {
    // The last picks' lists may still be on their way.
    results();
    is_running = true;
    if (picks.empty()) return;
    GGML_ASSERT(picks.size() * sizeof(Picked) <= results_here.size());
    size_t bytes = 0;
    for (const Pick *pick : picks) bytes += most_bytes(*pick);
    if (bytes > calls_here.size())
        calls_here = Memory::beside(gpu, 2 * bytes), calls_there = Memory::on(gpu, 2 * bytes);

    Carver here{calls_here.at<char>()}, there{calls_there.at<char>()};
    PickCall *calls = here.take<PickCall>(picks.size());
    there.take<PickCall>(picks.size());
    for (const Pick *pick : picks) *calls++ = pack(*pick, here, there);
    calls_there.write(gpu, 0, here.base, here.used);
    Gpu::require(gpu.kernels.pick(gpu.stream, calls_there.at<PickCall>(), results_there.at<Picked>(), picks.size()));
    results_there.read(gpu, 0, results_here.at<char>(), picks.size() * sizeof(Picked));
}

const pl::Picked *pl::DeviceSampler::results() {
    if (is_running) ggml_backend_synchronize(gpu.backend), arrival = std::chrono::steady_clock::now();
    is_running = false;
    return results_here.at<Picked>();
}
