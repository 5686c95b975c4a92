// Decides where the barriers go, and runs the steps.
#include "schedule.h"

#include <algorithm>

namespace {

// Below this, sharing a step out costs more than it saves.
constexpr int64_t fewest_shared_elements = 4096;

}  // namespace

pl::Access pl::whole(const ggml_tensor *tensor) {
    return {reinterpret_cast<uintptr_t>(tensor->data), ggml_nbytes(tensor), 0};
}

bool pl::Schedule::must_wait(int32_t sharing, Access write, Reads reads) {
    auto races = [&](Access next, bool writes) {
        return std::any_of(pending.begin(), pending.end(), [&](const Touch &earlier) {
            const Access &last = earlier.access;
            if (!(writes || earlier.writes) || next.start >= last.start + last.bytes ||
                last.start >= next.start + next.bytes)
                return false;
            const bool same_items = next.stride > 0 && next.stride == last.stride && next.start == last.start;
            return !(sharing > 0 && sharing == earlier.sharing && (sharing == 1 || same_items));
        });
    };
    const bool waits =
        races(write, true) || std::any_of(reads.begin(), reads.end(), [&](Access read) { return races(read, false); });
    if (waits) pending.clear();
    pending.push_back({write, sharing, true});
    for (Access read : reads) pending.push_back({read, sharing, false});
    return waits;
}

void pl::Schedule::add_by_item(int32_t items, int64_t elements, Access write, Reads reads,
                               std::function<void(int32_t, int32_t)> run) {
    const int32_t sharing = elements <= fewest_shared_elements ? 1 : items;
    steps.push_back({sharing, items, must_wait(sharing, write, reads), std::move(run), nullptr});
}

void pl::Schedule::add_shared(Access write, Reads reads, std::function<void(const Worker &)> run) {
    steps.push_back({0, 0, must_wait(0, write, reads), nullptr, std::move(run)});
}

void pl::Schedule::reset(int threads) { taken = std::make_unique<std::atomic<int32_t>[]>(threads * steps.size()); }

void pl::Schedule::run(size_t first, size_t end, Team &team, int thread, int threads) const {
    for (size_t index = first; index < end; index++) {
        const Step &step = steps[index];
        if (step.waits) team.barrier(thread);
        if (step.sharing == 0) step.shared({thread, threads, &taken[index], steps.size()});
        else if (step.sharing > 1)
            step.by_item(int64_t{step.items} * thread / threads, int64_t{step.items} * (thread + 1) / threads);
        else if (thread == 0) step.by_item(0, step.items);
    }
}
